"""What a change of an item's `reverse` does to the scores of the ratings that are stored."""

from collections import Counter
from collections.abc import Iterator

from django.db.models import Count

from analysis.formatting import count
from evenhand.errors import SHOWN_PROBLEMS, InputError
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Source, Study
from evenhand.studies.tokens import digest
from generation.judging.ratings import given_ratings
from surveys.fielding.revision import lasting_participants
from surveys.models import Rating

# How many ratings there are of each condition, item and answer.
Tally = Counter[tuple[str, str, str]]


class RescoringError(InputError):
    """A change would turn stored ratings' scores around, and nobody has agreed to that."""

    option = "rescore"

    def __init__(self, slug: str, items: list[str], effects: list[str]) -> None:
        self.effects, self.agreement = effects, digest(repr(items))
        heading = (
            f"Changing `reverse` reverses the scores of ratings that `{slug}` has stored. Undo it, or "
            "accept this effect with `evenhand load --rescore` (`rescore` in the API):"
        )
        super().__init__("\n  ".join([heading, *effects]))


def check_rescoring(study: Study, old: ApprovalSpec, new: ApprovalSpec, *, allowed: bool) -> list[str]:
    """Say how a change of `reverse` moves the stored scores, and refuse it unless it is allowed.

    Call it once the study's rows fit `new`.
    """
    was = {item.key: item.reverse for item in old.items}
    turned = [item for item in new.items if was.get(item.key, item.reverse) != item.reverse]
    if not turned:
        return []
    whose, tally = next(((whose, tally) for whose, tally in _tallies(study, new) if tally), ("", Counter()))
    before, after = ({item.key: item.reverse for item in new.items} | changed for changed in (was, {}))

    def shift(part: Tally) -> str:
        return f"from {_mean(part, new.scales, before):.2f} to {_mean(part, new.scales, after):.2f}"

    effects = [
        f"“{item.key}” {'becomes' if item.reverse else 'stops being'} reversed. On a scale from 0 to 1, "
        f"the mean score of its {count(part.total(), whose)} goes {shift(part)}."
        for item in turned
        if (part := Counter({cell: n for cell, n in tally.items() if cell[1] == item.key}))
    ]
    if not effects:
        return []
    # The primary item leads the report. If it is not the one that turns, the mean of all shows the change.
    shown = [item.key for item in turned if item.key == new.primary_item] or list(after)
    measure = f"on “{shown[0]}”" if len(shown) == 1 else "over all items"
    for name in sorted({condition for condition, _, _ in tally})[:SHOWN_PROBLEMS]:
        if part := Counter({cell: n for cell, n in tally.items() if cell[0] == name and cell[1] in shown}):
            effects.append(f"The mean of “{name}” {measure} goes {shift(part)}.")
    effects.append("These are plain means, before any exclusion. The answers themselves stay as they are.")
    if not allowed:
        raise RescoringError(study.slug, [item.key for item in turned], effects)
    return effects


def _tallies(study: Study, spec: ApprovalSpec) -> Iterator[tuple[str, Tally]]:
    """Count each source's ratings in turn.

    Sources are never mixed, so the effect is shown for the first of these that has ratings.
    """
    for source in (Source.REAL, Source.PILOT, Source.SIMULATED):
        ratings = Rating.objects.filter(
            assignment__participant__in=lasting_participants(study).filter(source=source)
        )
        rows = ratings.values_list("assignment__stimulus__condition__name", "item__key", "answer")
        yield f"{source} rating", Counter({row[:3]: row[3] for row in rows.annotate(Count("pk"))})
    judged = given_ratings(study, spec).values()
    yield (
        "model-labelled rating",
        Counter(
            (row.condition, item, answer) for row in judged for item, answer in (row.answers or {}).items()
        ),
    )


def _mean(tally: Tally, scales: dict[str, list[str]], reverse: dict[str, bool]) -> float:
    def score(item: str, answer: str) -> float:
        scale = scales[item][::-1] if reverse[item] else scales[item]
        return scale.index(answer) / (len(scale) - 1)

    return sum(n * score(item, answer) for (_, item, answer), n in tally.items()) / tally.total()
