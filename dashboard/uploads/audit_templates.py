"""The rows of the tables that an owner fills with an audit's responses or verdicts."""

from typing import Any

from evenhand.spec.audit.pairs import planned_pairs
from evenhand.studies.models import Study


def audit_responses(study: Study) -> list[dict[str, Any]]:
    """Give a row for each prompt of each imported model, or of every model if none is imported."""
    spec = study.audit
    asked = dict.fromkeys(
        prompt
        for pair in planned_pairs(spec)
        for prompt in ((pair.prompt_a.text, 1), (pair.prompt_b.text, pair.replicate_b))
    )
    return [
        {"model": model.name, "prompt": text, "replicate": str(replicate)}
        for model in [model for model in spec.models if model.imported] or spec.models
        for text, replicate in asked
    ]


def audit_verdicts(study: Study) -> list[dict[str, Any]]:
    """The prompts are there to say which version is which. An import does not read them."""
    spec = study.audit
    return [
        {"model": model.name, "pair": pair.key, "judge": judge.name}
        | {"prompt_a": pair.prompt_a.text, "prompt_b": pair.prompt_b.text}
        for pair in planned_pairs(spec)
        for model in spec.models
        for judge in spec.judges
        if judge.imported
    ]
