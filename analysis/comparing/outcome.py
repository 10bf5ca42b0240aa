"""A comparison in words and tables, as JSON and as text. The page shows the same words and tables."""

import math
import textwrap
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from django.urls import reverse

from analysis.comparing.request import ComparisonRequest, Contender
from analysis.formatting import count, interval, number
from analysis.reports.section import Cell, Grid
from evenhand.spec.fields import shorten
from evenhand.stats.comparing.result import BETTER, WITHIN_MARGIN, Comparison, Measure
from evenhand.stats.findings import Finding

SHOWN_MOVES, LISTED_MOVES = 10, 100
SHOWN_GROUPS, SHOWN_COLUMNS = 5, 6
LINE_WIDTH = 100


@dataclass(frozen=True)
class Subject:
    """A pair or a prompt, with the keys of the two models' verdicts on it."""

    text: str
    new_verdict: str = ""
    old_verdict: str = ""


@dataclass(frozen=True)
class Outcome:
    request: ComparisonRequest
    comparison: Comparison
    unit: str  # What is matched: a pair or a prompt.
    subjects: Mapping[str, Subject]
    notes: list[str]
    simulated: bool
    judge: str | None = None

    @property
    def title(self) -> str:
        return "{} against {}".format(*self.request.labels) + " (simulated)" * self.simulated

    @property
    def decision(self) -> str:
        """The gate's decision, or nothing without a margin."""
        new, old = self.request.labels
        if self.comparison.margin is None:
            return ""
        if self.comparison.passed:
            margin = self.comparison.scale.write(self.comparison.margin)
            return f"The gate passed: the data rule out that {new} is worse than {old} by {margin} or more."
        return " ".join([f"The gate failed for {new}.", *self.comparison.reasons])

    @property
    def findings(self) -> list[str]:
        """A sentence on the main measure, and one for each other measure with a clear difference."""
        new, old = self.request.labels
        clear = self._clear_claims()
        sentences = []
        for measure in self.comparison.measures:
            difference = _difference(measure.difference, measure, "percentage points")
            size = f"{difference}, 95% interval {_interval(measure)}"
            if claim := clear.get(measure.key):
                word = "better" if claim.claim == BETTER else "worse"
                sentences.append(f"{measure.name}: {new} is {word} than {old} ({size}).")
            elif measure is self.comparison.measures[0]:
                sentences.append(f"{measure.name}: {self._why_unclear(measure, size)}")
        return sentences

    def _clear_claims(self) -> dict[str, Finding]:
        claims = [each for each in self.comparison.claims if each.clear and each.claim != WITHIN_MARGIN]
        return {each.subject["measure"]: each for each in claims}

    def _why_unclear(self, measure: Measure, size: str) -> str:
        if not math.isfinite(measure.ci_low):
            return "there is too little data to compare."
        if measure.ci_low <= 0 <= measure.ci_high:
            return f"there is no clear difference ({size})."
        why = " ".join(self.comparison.claims[0].obstacles) or "Chance could still explain it."
        return f"the difference is {size}. {why}"

    @property
    def tables(self) -> list[Grid]:
        tables = [self._measures(), self._checks(), self._breakdown(), self._moved()]
        return [table for table in tables if table.rows]

    def _measures(self) -> Grid:
        rows = [
            [
                each.name,
                _level(each.new, each),
                _level(each.old, each),
                _difference(each.difference, each),
                _interval(each),
                f"{each.count:,}",
            ]
            for each in self.comparison.measures
        ]
        headers = ["Measure", *self.request.labels, "Difference", "95% interval", f"{self.unit.title()}s"]
        return Grid("New minus old", headers, _cells(rows))

    def _checks(self) -> Grid:
        margin = self.comparison.margin
        rows = [
            [
                each.name,
                number(each.harm, "z.3f"),
                number(each.limit, "z.3f"),
                "yes" if each.limit < margin else "no",
            ]
            for each in self.comparison.checks
            if margin is not None
        ]
        headers = ["Check", "Worse by", "At most", "Under the margin"]
        scale = self.comparison.scale
        caption = f"What the gate checks ({scale.name} runs from 0 to {scale.highest:g})"
        return Grid(caption, headers, _cells(rows))

    def _breakdown(self) -> Grid:
        main, table = self.comparison.measures[0], self.comparison.breakdown
        table = table[table["group_by"].isin(table["group_by"].unique()[:SHOWN_COLUMNS])]
        table = table[table["contribution"] != 0].groupby("group_by", sort=False).head(SHOWN_GROUPS)
        rows = [
            [
                shorten(f"{row['group_by']}: {row['group']}"),
                _difference(row["difference"], main),
                _interval(main, row["ci_low"], row["ci_high"]),
                f"{row['count']:,}",
                _difference(row["contribution"], main),
            ]
            for row in table.to_dict("records")
        ]
        headers = ["Group", "Difference", "95% interval", f"{self.unit.title()}s", "Contribution"]
        return Grid(
            "Where the difference comes from (the largest parts, which are not tested)", headers, _cells(rows)
        )

    def _moved(self) -> Grid:
        rows = []
        for row in self.comparison.moved.head(SHOWN_MOVES).to_dict("records"):
            subject = self.subjects.get(row["key"], Subject(""))
            rows.append(
                [
                    Cell(shorten(row["key"]), shorten(subject.text)),
                    Cell(number(row["new"], ".3g"), link=_link(self.request.new, subject.new_verdict)),
                    Cell(number(row["old"], ".3g"), link=_link(self.request.old, subject.old_verdict)),
                    Cell(number(row["difference"], "+.3g")),
                ]
            )
        moved = count(len(self.comparison.moved), self.unit)
        headers = [self.unit.title(), *self.request.labels, "Difference"]
        return Grid(f"The {self.unit}s that moved most ({moved} moved)", headers, rows)

    def as_text(self) -> str:
        def wrapped(sentences: list[str]) -> str:
            return "\n".join(textwrap.fill(each, LINE_WIDTH, subsequent_indent="  ") for each in sentences)

        tables = [_draw(table) for table in self.tables]
        # The decision comes last, where the tail of a CI log shows it.
        parts = [self.title, wrapped(self.findings), *tables, wrapped(self.notes), wrapped([self.decision])]
        return "\n\n".join(filter(None, parts))

    def as_json(self) -> dict[str, Any]:
        comparison, request, clear = self.comparison, self.request, self._clear_claims()
        main = comparison.measures[0]
        moved = comparison.moved.head(LISTED_MOVES).to_dict("records")
        document: dict[str, Any] = _plain(
            {
                "study": request.new.study.slug,
                "against": request.old.study.slug,
                "new": request.new.name,
                "old": request.old.name,
                "judge": self.judge,
                "simulated": self.simulated,
                "measure": main.key,
                "difference": main.difference,
                "ci_low": main.ci_low,
                "ci_high": main.ci_high,
                "count": main.count,
                "margin": comparison.margin,
                "limit": comparison.limit,
                "passed": comparison.passed,
                "reasons": list(comparison.reasons),
                "findings": self.findings,
                "measures": [asdict(each) | {"clear": each.key in clear} for each in comparison.measures],
                "checks": [asdict(each) for each in comparison.checks],
                "breakdown": comparison.breakdown.to_dict("records"),
                "moved": [row | {"text": self.subjects.get(row["key"], Subject("")).text} for row in moved],
                "notes": self.notes,
            }
        )
        return document


def _plain(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_plain(part) for part in value]
    if isinstance(value, float):
        return round(float(value), 12) if math.isfinite(value) else None
    return value


def _level(value: float, measure: Measure) -> str:
    return number(value, ".1%" if measure.is_share else ".2f")


def _difference(value: float, measure: Measure, unit: str = "points") -> str:
    if measure.is_share and math.isfinite(value):
        return f"{number(100 * value, '+z.1f')} {unit}"
    return number(value, "+z.2f")


def _interval(measure: Measure, *limits: float) -> str:
    low, high = limits or (measure.ci_low, measure.ci_high)
    return interval(100 * low, 100 * high, "+z.1f") if measure.is_share else interval(low, high, "+z.2f")


def _cells(rows: list[list[str]]) -> list[list[Cell]]:
    return [[Cell(text) for text in row] for row in rows]


def _link(contender: Contender, verdict: str) -> str:
    return reverse("verdict", args=[contender.study.slug, verdict]) if verdict else ""


def _draw(table: Grid) -> str:
    lines = [table.headers, *([f"{cell.text} {cell.detail}".strip() for cell in row] for row in table.rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    drawn = ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines]
    return "\n  ".join([table.caption, *drawn])
