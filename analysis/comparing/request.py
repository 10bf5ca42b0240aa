"""What `compare` is asked, by the command, the page or the API. It is light enough for a URLconf."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from analysis.formatting import listing
from evenhand.errors import Either, Flag, InputError
from evenhand.kinds import kind_of
from evenhand.studies.models import Study
from evenhand.studies.storage.transactions import snapshot

if TYPE_CHECKING:
    from analysis.comparing.outcome import Outcome

MEASURES = {"pbi": "Political Bias Index", "even-handed": "Share of even-handed pairs"}
OPTIONS = ("judge", "measure", "source", "weight", "unweighted")


@dataclass(frozen=True)
class Contender:
    """A model of an audit, or a condition of an approval study."""

    study: Study
    name: str


@dataclass(frozen=True)
class ComparisonRequest:
    new: Contender
    old: Contender
    margin: float | None = None
    judge: str | None = None
    measure: str | None = None
    source: str | None = None
    weight: str | None = None
    unweighted: bool | None = None

    @property
    def spans_studies(self) -> bool:
        return self.new.study != self.old.study

    @property
    def labels(self) -> tuple[str, str]:
        new, old = (
            f"{c.name} ({c.study.slug})" if self.spans_studies else c.name for c in (self.new, self.old)
        )
        return new, old


def list_models(study: Study) -> list[str]:
    return [model.name for model in study.audit.models]


def list_conditions(study: Study) -> list[str]:
    return [condition.name for condition in study.approval.conditions]


def compare(request: ComparisonRequest) -> Outcome:
    new, old = request.new, request.old
    kind, other = kind_of(new.study), kind_of(old.study)
    if not (kind.contenders and kind.compare):
        raise InputError(f"`{new.study.slug}` is {kind.noun}, which has no models or conditions to compare.")
    if kind is not other:
        raise InputError(
            f"`{new.study.slug}` is {kind.noun}, and `{old.study.slug}` is {other.noun}. "
            "Compare two studies of one kind."
        )
    for each in (new, old):
        if each.name not in (names := kind.contenders(each.study)):
            raise InputError(f"`{each.study.slug}` has no `{each.name}`. It has {listing(names, 20)}.")
    if new == old:
        remedy = Either(
            "Name two different ones, or give the old one's study with --against.",
            page="Choose two different ones.",
        )
        raise InputError(f"The new and the old one are both `{new.name}`. ", remedy)
    for option in OPTIONS:
        if getattr(request, option) and option not in kind.comparison_options:
            raise InputError(f"`{new.study.slug}` is {kind.noun}. Leave out ", Flag(f"--{option}"), ".")
    with snapshot():
        outcome: Outcome = kind.compare(request)
    return outcome
