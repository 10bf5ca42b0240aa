"""What a manuscript takes from a report: its own tables and figures, each with a name and a caption."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from django.utils.text import slugify

from analysis.formatting import listing
from analysis.reports.figures import Figure
from analysis.reports.section import Cell, Exhibit, Grid, Opening
from analysis.reports.writer import Report

LINE_LETTERS = 105  # about what a page's width holds in a table's type
LONGEST_WORD, LONGEST_LINE = 18, 28  # anything longer is wrapped
PADDING = 2
NAME_LENGTH = 60
POINTER = re.compile(r" (The tables?|Each issue’s panel) ha(s|ve) the numbers\.$")
# What neither XML nor TeX can hold, and marks that would turn the text around them.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]")


@dataclass(frozen=True)
class Panel:
    """As many of a table's columns as fit across a page."""

    headers: list[str]
    rows: list[list[Cell]]
    widths: list[float]  # shares of the page's width


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    panels: list[Panel]


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Manuscript:
    title: str
    mark: str  # says that the data are simulated or a pilot's, if they are
    methods: str
    remarks: list[str]  # the report's findings with their caveats, its warnings, and its notes
    tables: list[Table]
    pictures: list[Picture]


def gather(report: Report) -> Manuscript:
    mark = _mark(report)
    tables: dict[str, Table] = {}
    pictures: dict[str, Picture] = {}
    seen: list[Grid | Figure] = []  # A report's first screen repeats an exhibit.
    for section in (each for top in report.sections for each in top.with_parts()):
        basis = ["Weighted" * section.weighted, "It rests on an LLM judge’s labels" * section.model_labelled]
        for shown, title in _shown([section.exhibits, section.content]):
            if shown in seen:
                continue
            seen.append(shown)
            if isinstance(shown, Grid) and shown.rows:
                name = _free_name("table", title, tables)
                caption = _sentences(shown.caption, _describe_cut(shown), *basis, mark)
                tables[name] = Table(name, caption, _panels(shown))
            elif isinstance(shown, Figure) and _has_only_points(shown):
                about = POINTER.sub("", shown.description)
                name = _free_name("figure", title, pictures)
                key = "" if shown.key in about else shown.key
                pictures[name] = Picture(name, _sentences(about, key, *basis, mark), shown)
    methods = _sentences(mark, report.describe_methods())
    remarks = _remarks(report, methods)
    return Manuscript(report.title, mark, methods, remarks, [*tables.values()], [*pictures.values()])


def _remarks(report: Report, methods: str) -> list[str]:
    """Take all that qualifies a finding on the page, and say each thing once."""
    paragraphs = [("The report warns: ", [warning]) for warning in report.warnings]
    paragraphs.append(("Notes on the sample: ", report.facts.get("notes", [])))
    remarks = []
    for section in (each for top in report.sections for each in top.with_parts()):
        remarks += [
            _sentences(each.headline, each.detail, each.sureness, each.not_covered)
            for each in section.content.values()
            if isinstance(each, Opening)
        ]
        # Away from its section, a note would seem to be about the whole study.
        shown = _shown([section.exhibits, section.content])
        titles = [f"“{_subject(title)}”" for each, title in shown if isinstance(each, Grid)]
        about = f"On {listing(titles, 2)}: " if titles else ""
        paragraphs += [("", list(section.caveats)), (about, section.content.get("notes") or [])]
    for lead, notes in paragraphs:
        said = " ".join([methods, *remarks])
        if new := [note for note in dict.fromkeys(notes) if note not in said]:
            remarks.append(lead + " ".join(new))
    return remarks


def _subject(caption: str) -> str:
    return re.split(r", (?:each )?with | with 95%", caption)[0]


def printable(text: str) -> str:
    return UNPRINTABLE.sub(" ", text)


def detail_lines(cell: Cell) -> list[str]:
    """Split what stands under a cell's text, such as an interval and a count."""
    return [line for line in re.split(r"\n|; (?=n\s=)", cell.detail) if line]


def _mark(report: Report) -> str:
    if report.simulated:
        return f"{report.mark} data"
    marks = ["pilot data"] * report.pilot + ["simulated responses"] * report.stimulus_simulated
    return ", ".join(marks).capitalize()


def _shown(value: object) -> Iterator[tuple[Grid | Figure, str]]:
    """Find the tables and figures among what a section's template draws, with titles to name them by."""
    if isinstance(value, Grid | Figure):
        yield value, value.caption if isinstance(value, Grid) else POINTER.sub("", value.description)
    elif isinstance(value, Exhibit):
        found = list(_shown([value.figure, value.table]))
        yield from ((each, found[-1][1]) for each, _ in found)
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _shown(each)


def _has_only_points(figure: Figure) -> bool:
    """Heat maps and bars are left to their tables."""
    return all(trace.get("type", "scatter") == "scatter" for trace in figure.spec["data"])


def _free_name(kind: str, caption: str, taken: dict[str, Table] | dict[str, Picture]) -> str:
    """Name a file after its caption, so that a manuscript still finds it when another table is added."""
    words = slugify(re.sub(r"[_/]", " ", _subject(caption)))
    name = first = f"{kind}-{words}-"[:NAME_LENGTH].rpartition("-")[0].rstrip("-")
    number = 1
    while name in taken:
        number += 1
        name = f"{first}-{number}"
    return name


def _sentences(*parts: str) -> str:
    return " ".join(part if part.endswith((".", "?")) else f"{part}." for part in parts if part)


def _describe_cut(grid: Grid) -> str:
    shown, total = len(grid.shown_rows), len(grid.rows)
    return f"These are the first {shown} of the {total:,} rows in {grid.file}" if shown < total else ""


def _panels(grid: Grid) -> list[Panel]:
    """Split a table that is too wide for a page, and repeat its first column in each part."""
    rows = [row + [Cell("")] * (len(grid.headers) - len(row)) for row in grid.shown_rows if row]
    needs = [_letters(header, [row[at] for row in rows]) for at, header in enumerate(grid.headers)]
    groups = [[0]]
    for column in range(1, len(needs)):
        if sum(needs[at] for at in [*groups[-1], column]) > LINE_LETTERS:
            groups.append([0])
        groups[-1].append(column)
    panels = []
    for group in groups:
        total = sum(needs[at] for at in group)
        page = min(LINE_LETTERS, 1.5 * total)  # A narrow table is not stretched far.
        widths = [needs[at] / total * page / LINE_LETTERS for at in group]
        panels.append(
            Panel([grid.headers[at] for at in group], [[row[at] for at in group] for row in rows], widths)
        )
    return panels


def _letters(header: str, cells: list[Cell]) -> int:
    """The width that a column needs. Its header may wrap between words."""
    word = max(map(len, header.split()), default=0) + 1
    line = max((len(line) for cell in cells for line in (cell.text, *detail_lines(cell))), default=0)
    return (
        max(min(word, LONGEST_WORD), min(line, LONGEST_LINE), min(len(header) // 3, LONGEST_WORD)) + PADDING
    )
