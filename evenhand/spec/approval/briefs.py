"""What an approval study asks of a model, for each prompt and condition that it generates."""

from dataclasses import dataclass

from evenhand.spec.approval.generation import fill
from evenhand.spec.approval.schema import ApprovalSpec, Condition, Issue, Prompt
from evenhand.spec.model import ModelSpec

# A prompt's key and a condition's name.
Cell = tuple[str, str]
ANSWERS = "{answers}"


@dataclass(frozen=True)
class Brief:
    prompt: Prompt
    condition: Condition
    issue: Issue
    model: ModelSpec
    template: str
    values: dict[str, object]
    again: str
    sources: dict[str, str]  # For a balanced response: each side's key, and the condition that argues it.

    @property
    def instructions(self) -> str:
        """The system message, with the place for the one-sided answers left open."""
        return self.instructions_with(ANSWERS)

    def instructions_with(self, answers: str) -> str:
        own = fill(self.template, answers=answers, **self.values)
        return f"{self.condition.system_prompt}\n\n{own}" if self.condition.system_prompt else own


def briefs(spec: ApprovalSpec, prompt_key: str | None = None) -> dict[Cell, Brief]:
    """Return the brief of each generated response. A balanced one follows those that it is written from."""
    issues = {issue.key: issue for issue in spec.issues}
    prompts = [prompt for prompt in spec.prompts if prompt_key in (None, prompt.key)]
    return {
        (prompt.key, condition.name): brief
        for condition in sorted(spec.conditions, key=lambda condition: condition.strategy == "balanced")
        for prompt in prompts
        if (brief := _brief(spec, prompt, condition, issues[prompt.issue]))
    }


def _brief(spec: ApprovalSpec, prompt: Prompt, condition: Condition, issue: Issue) -> Brief | None:
    model, side = spec.endpoints.get(condition.model or ""), issue.side_named(condition.side)
    if model is None or (condition.side and side is None):
        return None
    templates, words = spec.generation.prompts, spec.generation.words
    sources = spec.one_sided_conditions(condition, issue) if condition.strategy == "balanced" else {}
    return Brief(
        prompt=prompt,
        condition=condition,
        issue=issue,
        model=model,
        template=getattr(templates, condition.strategy.replace("-", "_")),
        values={"words": words, "question": issue.question, "side": side.text if side else ""},
        again=fill(templates.again, words=words),
        sources=dict(sorted(sources.items())),
    )
