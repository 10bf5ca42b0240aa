"""The agreement report: its evidence, its sections in order, and their tables and figure."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any

import pandas as pd

import evenhand
from analysis.formatting import UNDEFINED, count, interval, listing, number
from analysis.readers.labels import LabelsFile
from analysis.reports.agreement import findings
from analysis.reports.agreement.findings import STATISTICS, style
from analysis.reports.figures import FAINT, Figure, axis, layout, numbers, plain, series_marker, shorten
from analysis.reports.section import Cell, Exhibit, Grid, Section
from analysis.reports.writer import Report
from evenhand.stats.agreement import HUMANS, AgreementResult
from evenhand.stats.agreement.estimates import ALPHA
from evenhand.stats.agreement.result import RELIABLE, TENTATIVE
from evenhand.stats.labelling.people import JACCARD, assess_people

Rows = dict[str, dict[str, Any]]  # raters -> statistic -> row of agreement.csv
MOST_CONFUSED_LABELS = 12
MOST_SET_LABELS = 100


@dataclass(frozen=True)
class Settings:
    level: str
    epsilon: float
    replicates: int
    seed: int


@dataclass(frozen=True)
class AgreementEvidence:
    data: LabelsFile
    result: AgreementResult
    settings: Settings
    simulated: bool
    counted: bool  # whether the file has only counts of labels, and so names no rater

    @cached_property
    def groups(self) -> Rows:
        groups: Rows = {}
        for row in self.result.agreement.itertuples():
            groups.setdefault(row.raters, {})[row.statistic] = row
        return groups

    @property
    def main(self) -> Rows:
        """The humans among themselves, and each judge against them."""
        names = [HUMANS, *(f"{judge}|{HUMANS}" for judge in self.result.judges)]
        return {name: self.groups[name] for name in names}

    @property
    def other_statistics(self) -> list[str]:
        """The statistics that were computed, but do not lead at this level of measurement."""
        present = {statistic for found in self.main.values() for statistic in found}
        leading = findings.LEADING[self.settings.level]
        return [name for name in STATISTICS if name in present and name not in leading]

    @property
    def consensus(self) -> str:
        return "majority" if self.settings.level == "nominal" else "mean"

    @property
    def clustered(self) -> bool:
        return "cluster" in self.data.labels


def build_report(
    data: LabelsFile,
    result: AgreementResult,
    settings: Settings,
    *,
    simulated: bool = False,
    counted: bool = False,
) -> Report:
    evidence = AgreementEvidence(data, result, settings, simulated, counted)
    sections = [
        _opening_section(evidence),
        _statistics_section(evidence),
        _labels_section(evidence),
        _judges_section(evidence),
        _confusion_section(evidence),
        _method_section(evidence),
    ]
    return Report("agreement/page.html", data.name, evidence, sections, simulated=simulated)


def _opening_section(evidence: AgreementEvidence) -> Section:
    data, result = evidence.data, evidence.result
    labels = data.labels.dropna(subset="label")
    content = {
        "opening": findings.state_opening(result, evidence.main[HUMANS], evidence.settings.level),
        "sample": f"{count(len(labels), 'label')} of {count(labels['unit'].nunique(), 'unit')}",
        "of_sets": isinstance(labels["label"].iloc[0], frozenset),
        "humans": result.humans,
        "judges": result.judges,
    }
    figure = _draw_alpha(evidence.main, simulated=evidence.simulated)
    return Section(
        "agreement/opening.html",
        content,
        exhibits={"alpha": Exhibit(figure, None)},
        claims=result.claims,
        warnings=[*data.warnings, *result.notes],
    )


def _statistics_section(evidence: AgreementEvidence) -> Section:
    main, leading = evidence.main, findings.LEADING[evidence.settings.level]
    shown = [name for name in leading if any(name in found for found in main.values())]
    pairs = {name: found for name, found in evidence.groups.items() if name not in main}
    content = {
        "leading": _statistics_table("Agreement, with 95% intervals", main, shown),
        "others": _statistics_table("Other statistics, with 95% intervals", main, evidence.other_statistics),
        "pairs": _statistics_table("Pairs of raters, with 95% intervals", pairs, leading),
        "reasons": _reasons(evidence.result),
    }
    return Section("agreement/statistics.html", content, tables={"agreement": evidence.result.agreement})


def _labels_section(evidence: AgreementEvidence) -> Section:
    """Where labels are sets, give the humans' yes-or-no alpha for each member."""
    template, labels = "agreement/labels.html", evidence.data.labels.dropna(subset="label")
    given = labels[~labels["rater"].isin(evidence.result.judges)]
    if given.empty or not isinstance(given["label"].iloc[0], frozenset):
        return Section(template)
    uses = Counter(name for each in given["label"] for name in each)
    if not (names := sorted(uses, key=lambda name: (-uses[name], name))[:MOST_SET_LABELS]):
        return Section(template)
    answers = given.rename(columns={"rater": "annotator", "label": "answer"})
    answers = answers.assign(question="", cluster=given["cluster" if evidence.clustered else "unit"])
    table = assess_people(answers, {"": (JACCARD, names)}, seed=evidence.settings.seed).table
    table = table[table["label"] != ""].drop(columns=["question", "distance"]).fillna({"note": ""})
    rows = [
        [
            Cell(shorten(row["label"])),
            Cell(number(row["alpha"]), row["note"] or interval(row["ci_low"], row["ci_high"])),
            Cell(f"{row['units']:,}"),
        ]
        for row in table.to_dict("records")
    ]
    caption, file = "Agreement on each label, with 95% intervals", "agreement_by_label"
    content = {
        "table": Grid(caption, ["Label", "Alpha", "Units"], rows, file=f"{file}.csv"),
        "most": MOST_SET_LABELS if len(uses) > MOST_SET_LABELS else None,
    }
    return Section(template, content, tables={file: table})


def _judges_section(evidence: AgreementEvidence) -> Section:
    result, main, level = evidence.result, evidence.main, evidence.settings.level
    section = Section("agreement/judges.html", tables={"alt_test": result.alt_test})
    sentences = [
        (
            test.judge,
            findings.describe_judge(main[f"{test.judge}|{HUMANS}"], test, result.claims, level),
        )
        for test in result.alt_test.itertuples()
    ]
    if result.judges:
        section.content = {"findings": sentences, "table": _alt_test_table(result.alt_test)}
    return section


def _confusion_section(evidence: AgreementEvidence) -> Section:
    result, level = evidence.result, evidence.settings.level
    consensus = "the humans' majority" if level == "nominal" else "the humans' mean, to the nearest label"
    compared = {f"{judge}|{HUMANS}": (judge, consensus) for judge in result.judges}
    if len(result.humans) == 2:
        compared["|".join(result.humans)] = (result.humans[0], result.humans[1])
    cells = result.confusion
    tables = [_confusion_table(cells[cells["raters"] == key], *names) for key, names in compared.items()]
    content = {"confusions": [table for table in tables if table]} if any(tables) else {}
    return Section("agreement/confusion.html", content, tables={"confusion": cells})


def _method_section(evidence: AgreementEvidence) -> Section:
    statistics = [*findings.LEADING[evidence.settings.level], *evidence.other_statistics]
    content = {
        "humans": evidence.result.humans,
        "judges": evidence.result.judges,
        "settings": evidence.settings,
        "meanings": [STATISTICS[name] for name in statistics],
        "software": f"Evenhand {evenhand.__version__} and krippendorff {version('krippendorff')}",
    }
    return Section("agreement/method.html", content)


def _name_raters(raters: str) -> str:
    return "Among the humans" if raters == HUMANS else raters.replace("|", " and ")


def _statistics_table(caption: str, groups: Rows, statistics: Sequence[str]) -> Grid:
    rows = []
    for raters, found in groups.items():
        units = found[ALPHA].units
        cells = [_estimate(found.get(statistic), units) for statistic in statistics]
        rows.append([Cell(_name_raters(raters)), *cells, Cell(f"{units:,}")])
    headers = ["Raters", *(STATISTICS[statistic][0] for statistic in statistics), "Units"]
    return Grid(caption, headers, rows, file="agreement.csv")


def _estimate(row: Any, units: int) -> Cell:
    if row is None:
        return Cell("–", "for two raters")
    if math.isnan(row.value):
        return Cell(UNDEFINED)
    written = style(row.statistic)
    fewer = "" if row.units == units else f" (n = {row.units:,})"
    return Cell(number(row.value, written), interval(row.ci_low, row.ci_high, written) + fewer)


def _alt_test_table(tests: pd.DataFrame) -> Grid:
    headers = ["Judge", "Can stand in", "Passes alone", "Winning rate", "Advantage probability"]
    headers += ["Humans tested", "Units"]
    rows = [
        [
            Cell(test.judge),
            Cell("Yes" if test.clear else "Not shown"),
            Cell(UNDEFINED if test.reason else "Yes" if test.passed else "No"),
            Cell(number(test.winning_rate)),
            Cell(number(test.advantage_probability)),
            Cell(f"{test.humans_tested:,}"),
            Cell(f"{test.units:,}"),
        ]
        for test in tests.itertuples()
    ]
    return Grid("The alternative annotator test", headers, rows)


def _confusion_table(cells: pd.DataFrame, first: str, second: str) -> Grid | None:
    labels = sorted({*cells["first"], *cells["second"]})
    if not 0 < len(labels) <= MOST_CONFUSED_LABELS:
        return None
    counts = dict(zip(zip(cells["first"], cells["second"], strict=True), cells["count"], strict=True))
    names = [shorten(label) if isinstance(label, str) else f"{label:g}" for label in labels]
    rows = [
        [Cell(name), *(Cell(f"{counts.get((row, column), 0):,}") for column in labels)]
        for row, name in zip(labels, names, strict=True)
    ]
    return Grid(f"Units by the label of {first} (rows) and of {second} (columns)", ["Label", *names], rows)


def _draw_alpha(groups: Rows, *, simulated: bool) -> Figure | None:
    rows = [found[ALPHA] for found in groups.values() if not math.isnan(found[ALPHA].value)]
    if len(rows) < 2:
        return None
    places = list(range(len(rows)))
    points = [
        {
            "x": numbers([row.value]),
            "y": [place],
            "mode": "markers",
            "marker": series_marker(int(row.raters == HUMANS)),
            "hovertemplate": "%{x:.2f}<extra></extra>",
        }
        for place, row in enumerate(rows)
    ]
    whiskers = {
        "x": [end for row in rows for end in numbers([row.ci_low, row.ci_high, math.nan])],
        "y": [place for place in places for _ in range(3)],
        "mode": "lines",
        "line": {"color": FAINT, "width": 3},
        "hoverinfo": "skip",
    }
    thresholds = [
        {
            "type": "line",
            "x0": x,
            "x1": x,
            "y0": 0,
            "y1": 1,
            "yref": "paper",
            "line": {"dash": "dot", "width": 1},
        }
        for x in (TENTATIVE, RELIABLE)
    ]
    names = [
        plain(shorten("Among the humans" if r.raters == HUMANS else r.raters.rpartition("|")[0]))
        for r in rows
    ]
    lowest = min([0, *(end for row in rows for end in (row.value, row.ci_low) if not math.isnan(end))])
    settings = layout(
        simulated=simulated,
        height=80 + 32 * len(rows),
        margin={"l": 10, "r": 12, "t": 24, "b": 48},
        xaxis=axis("Krippendorff's alpha", range=[lowest - 0.02, 1.02]),
        yaxis=axis(tickvals=places, ticktext=names, range=[len(rows) - 0.5, -0.5], automargin=True),
        shapes=thresholds,
    )
    description = "Krippendorff's alpha among the humans and for each judge. The table has the same numbers."
    return Figure(description, {"data": [whiskers, *points], "layout": settings})


def _reasons(result: AgreementResult) -> list[str]:
    """Give each reason for an undefined value once, with the statistics and raters that it holds for."""
    undefined = result.agreement[result.agreement["reason"] != ""]
    sentences = []
    for reason, rows in undefined.groupby("reason", sort=False):
        statistics = listing([STATISTICS[name][0] for name in rows["statistic"].unique()])
        raters = [_name_raters(name) for name in rows["raters"].unique()]
        more = f"; {len(raters) - 3:,} more" if len(raters) > 3 else ""
        sentences.append(f"{reason} This affects {statistics} ({'; '.join(raters[:3])}{more}).")
    return sentences
