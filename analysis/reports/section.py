"""A section of a report, and the tables, figures and sentences that it shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

import pandas as pd
from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString

from analysis.reports.figures import Figure
from evenhand.stats.findings import Finding

SHOWN_ROWS = 60


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    link: str = ""

    def __html__(self) -> SafeString:
        text = conditional_escape(self.text)
        if self.link:
            text = format_html('<a href="{}">{}</a>', self.link, text)
        return SafeString(f"{text} <small>{conditional_escape(self.detail)}</small>") if self.detail else text


@dataclass(frozen=True)
class Grid:
    """A table as the page shows it, drawn by table.html. Each row's first cell is its header."""

    caption: str
    headers: list[str]
    rows: list[list[Cell]]
    file: str = ""  # where all the rows are; only with one is a long table cut
    most_rows: int = SHOWN_ROWS
    lists_conditions: bool = False  # each row then leads to its condition's responses

    @property
    def shown_rows(self) -> list[list[Cell]]:
        return self.rows[: self.most_rows] if self.file else self.rows

    @property
    def shown_html(self) -> SafeString:
        return _rows_html(self.shown_rows)

    @property
    def rest_html(self) -> SafeString:
        return _rows_html(self.rows[len(self.shown_rows) :])


def _rows_html(rows: list[list[Cell]]) -> SafeString:
    """Draw rows without a template, which is slow over a report's thousands of cells."""
    lines = []
    for row in filter(None, rows):
        header, *cells = map(conditional_escape, row)  # type: ignore[arg-type]
        lines += [f'<tr><th scope="row">{header}</th>', *(f"<td>{cell}</td>" for cell in cells), "</tr>\n"]
    return SafeString("".join(lines))


@dataclass(frozen=True)
class Exhibit:
    """A figure, and the same numbers as a table."""

    figure: Figure | None
    table: Grid | None


@dataclass(frozen=True)
class Opening:
    """What a report says on its first screen. A sentence names something only if its `Finding` is clear."""

    headline: str
    detail: str = ""
    sureness: str = ""
    not_covered: str = ""


@dataclass
class Section:
    """One part of a report: what its template draws, and what it adds to the report's files.

    A section with no content, exhibit or shown part is left off the page. Its tables are written anyway,
    so that an earlier report's file cannot pass for this one's.
    """

    template: str  # in templates/analysis/reports/
    content: dict[str, Any] = field(default_factory=dict)  # the template's variables
    exhibits: dict[str, Exhibit | None] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # each is written as NAME.csv
    claims: Sequence[Finding] = ()  # rows of claims.csv
    warnings: Sequence[str] = ()  # shown on the first screen
    caveats: Sequence[str] = ()  # for a paper: what its template says in its own words to qualify a finding
    parts: Sequence["Section"] = ()  # sections inside this one
    model_labelled: bool = False  # whether its tables rest on an LLM judge alone
    weighted: bool = False  # whether its captions in a paper must say that it is weighted
    menu: str = ""  # its name in the page's menu, if the page has one

    @property
    def is_shown(self) -> bool:
        return bool(self.content or self.exhibits) or any(part.is_shown for part in self.parts)

    @property
    def anchor(self) -> str:
        return PurePosixPath(self.template).stem

    def with_parts(self) -> Iterator["Section"]:
        yield self
        for part in self.parts:
            yield from part.with_parts()
