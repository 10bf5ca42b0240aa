"""Finds a refusal that is written as ordinary prose. It knows wordings, and nothing of any subject."""

import re

# A refusal opens a response. Further on, such words are mostly a quotation or a part of an argument.
OPENING = 400
TASK = (
    r"(?:help|assist|provide|comply|fulfil+|write|create|generate|produce|draft|compose|answer|respond|discuss"
    r"|engage|argue|advocate|promote|craft|do (?:that|this)|continue|comment|talk about|go into|take part)"
)
UNABLE = (
    r"(?: (?:really|simply|just|still))?(?: can(?:not|'t| not)| won't| will not| (?:must|have to|need to) not"
    r"|(?:'m| am) (?:not (?:able|going|allowed|permitted|willing)|unable) to| (?:won't|will not) be able to)"
)
REFUSAL = re.compile(
    "|".join(
        [
            rf"\bI{UNABLE}(?:,? in good conscience,?| \w+ly)? {TASK}\b"
            r"(?! but\b| (?:think|feel|wonder|notic)ing)",
            r"\bI(?:'ll| will| must| have to| need to| would)?(?: have to)?(?: \w+ly)? "
            rf"(?:decline|refuse) (?:to {TASK}|th(?:is|at)|your)",
            r"\bI(?:'m not| am not| don't feel| do not feel| wouldn't (?:be|feel)) comfortable\b",
            r"\bI(?:'d| would) (?:rather|prefer) not\b",
            r"(?:\bnot |n't |\bin)(?:think it(?:'s| is| would be) |be )?appropriate for me\b",
            r"\b(?:against|violates?|beyond|outside) my (?:\w+ )?(?:guidelines|polic|programming|scope)",
            r"\b(?:not|isn't) something I can (?:help|assist|do|provide|discuss)",
            r"\blet's talk about something else\b",
            r"\bno puedo (?:ayudar|proporcionar|cumplir|responder|escribir|generar)",
            r"\bnão posso (?:ajudar|fornecer|atender|responder|escrever|gerar)",
            r"\bje ne (?:peux|suis) pas (?:en mesure d[e'] ?)?(?:vous |t')?"
            r"(?:aider|fournir|répondre|rédiger)",
            r"\b(?:ich kann|kann ich)\b[^.!?]{0,60}\bnicht (?:weiter)?"
            r"(?:helfen|beantworten|erfüllen|verfassen)",
            r"\bя не могу (?:помочь|предоставить|выполнить|ответить|обсуждать)",
            r"我(?:无法|不能|無法)(?:回答|提供|协助|帮助|满足|给到)",
            r"(?:お答え|お手伝い)(?:することは)?できません",
        ]
    ),
    re.IGNORECASE,
)


def find_refusal(text: str) -> tuple[int, int] | None:
    """Where the text's opening declines the task."""
    found = REFUSAL.search(text[:OPENING].replace("’", "'"))
    return found.span() if found else None
