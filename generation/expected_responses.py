"""Which responses an approval study should have. Every count of missing ones starts here."""

from evenhand.spec.briefs import Cell
from evenhand.studies.models import Study


def expected_responses(study: Study) -> list[Cell]:
    """Each prompt with each condition, unless the condition argues a side that the prompt's issue lacks.

    A response that was imported for such a pair counts all the same, so that it cannot hide a missing one.
    """
    spec = study.approval
    issues = {issue.key: issue for issue in spec.issues}
    stored = set(study.stimuli.values_list("prompt__key", "condition__name"))
    return [
        (prompt.key, condition.name)
        for prompt in spec.prompts
        for condition in spec.conditions
        if not condition.side
        or issues[prompt.issue].side_named(condition.side)
        or (prompt.key, condition.name) in stored
    ]
