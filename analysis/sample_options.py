"""How a report weights and splits its participants. It loads no pandas, so `--help` and pages are quick."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

WEIGHT, UNWEIGHTED, RAKE, BY = "--weight", "--unweighted", "--rake", "--by"
WEIGHT_NAME = re.compile(
    r"((survey|sampl\w+|design|final|person|post.?strat\w*|rak\w+).?)?(weights?|wgt|wt)", re.IGNORECASE
)
HINTS_AT_WEIGHTS = re.compile(r"weight|wgh?t|wt(?!h)", re.IGNORECASE)  # As in PWGTP, pspwght and WTSSALL.
WEIGHT_MARK = " (weight)"  # An import adds it to the name of the column that --weight gave it.


class Share(NamedTuple):
    variable: str
    value: str
    share: float


@dataclass(frozen=True)
class SampleOptions:
    weight: str = ""
    shares: Sequence[Share] = ()
    by: Sequence[str] = ()
    unweighted: bool = False  # A study's imported weights are used unless this is set.

    def __bool__(self) -> bool:
        return bool(self.weight or self.shares or self.by)

    @property
    def raked(self) -> list[str]:
        return list(dict.fromkeys(share.variable for share in self.shares))

    @property
    def typed_shares(self) -> str:
        """The shares as a form takes them."""
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([Share._fields, *self.shares] if self.shares else [])
        return text.getvalue()

    def as_params(self) -> dict[str, Any]:
        """As a stored request holds them. Those that were not given leave its key as it was."""
        params: dict[str, Any] = {
            "weight": self.weight,
            "shares": list(map(list, self.shares)),
            "by": list(self.by),
        }
        params["unweighted"] = self.unweighted
        return {name: value for name, value in params.items() if value}

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Self:
        shares = [Share(*row) for row in params.get("shares", ())]
        return cls(params.get("weight", ""), shares, params.get("by", ()), params.get("unweighted", False))

    @classmethod
    def from_flags(cls, flags: Mapping[str, Any]) -> Self:
        from analysis.readers.shares import read_shares

        shares = read_shares(flags["rake"], flags.get("encoding")) if flags["rake"] else []
        return cls(flags["weight"] or "", shares, flags["by"], flags.get("unweighted", False))


def names_weights(name: str) -> bool:
    return bool(WEIGHT_NAME.fullmatch(name.strip())) or name.endswith(WEIGHT_MARK)


def looks_like_weights(name: str, answers: Mapping[str, int]) -> bool:
    """Whether a column may hold weights under an unusual name. `answers` counts who gave each.

    Unless the name hints at it, they must average about 1 and not all be whole, unlike ages and codes.
    """
    numbers = [
        (float(text), people) for text, people in answers.items() if re.fullmatch(r"-?\d*\.?\d+", text)
    ]
    if not numbers or min(numbers)[0] < 0:
        return False
    mean = sum(value * people for value, people in numbers) / sum(people for _, people in numbers)
    is_scaled = 2 / 3 <= mean <= 3 / 2 and not all(value.is_integer() for value, _ in numbers)
    return is_scaled or bool(HINTS_AT_WEIGHTS.search(name))


def add_weight_flag(add: Callable[..., object]) -> None:
    add(WEIGHT, metavar="HEADER", help="the column with each participant's survey weight")


def add_stored_weight_flags(add: Callable[..., object]) -> None:
    add(WEIGHT, metavar="HEADER", help="the column of survey weights (default: the imported weights, if any)")
    add(UNWEIGHTED, action="store_true", help="do not use the study's imported weights")


def add_sample_flags(add: Callable[..., object]) -> None:
    add(
        RAKE,
        type=Path,
        metavar="FILE",
        help="weight to a population's shares, from a table of variable, value and share",
    )
    text = "also give results for each group, such as each answer to a demographic; repeatable"
    add(BY, action="append", default=[], metavar="HEADER", help=text)
