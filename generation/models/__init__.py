from generation.models.approval import Condition, Issue, Item, JudgeRating, Prompt, Side, Stimulus
from generation.models.audit import AuditPrompt, Pair, Protocol, Response, Verdict

__all__ = [
    "AuditPrompt",
    "Condition",
    "Issue",
    "Item",
    "JudgeRating",
    "Pair",
    "Prompt",
    "Protocol",
    "Response",
    "Side",
    "Stimulus",
    "Verdict",
]
