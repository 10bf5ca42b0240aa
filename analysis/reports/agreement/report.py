"""The agreement report's evidence, and its sections in order."""

from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version

import evenhand
from analysis.formatting import count, listing
from analysis.readers.labels import LabelsFile
from analysis.reports.agreement import exhibits, findings
from analysis.reports.agreement.exhibits import Rows, name_raters, statistics_table
from analysis.reports.section import Exhibit, Section
from analysis.reports.writer import Report
from evenhand.stats.agreement import HUMANS, AgreementResult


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
        return [name for name in findings.STATISTICS if name in present and name not in leading]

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
    figure = exhibits.draw_alpha(evidence.main, simulated=evidence.simulated)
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
        "leading": statistics_table("Agreement, with 95% intervals", main, shown),
        "others": statistics_table("Other statistics, with 95% intervals", main, evidence.other_statistics),
        "pairs": statistics_table("Pairs of raters, with 95% intervals", pairs, leading),
        "reasons": _reasons(evidence.result),
    }
    return Section("agreement/statistics.html", content, tables={"agreement": evidence.result.agreement})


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
        section.content = {"findings": sentences, "table": exhibits.alt_test_table(result.alt_test)}
    return section


def _confusion_section(evidence: AgreementEvidence) -> Section:
    result, level = evidence.result, evidence.settings.level
    consensus = "the humans' majority" if level == "nominal" else "the humans' mean, to the nearest label"
    compared = {f"{judge}|{HUMANS}": (judge, consensus) for judge in result.judges}
    if len(result.humans) == 2:
        compared["|".join(result.humans)] = (result.humans[0], result.humans[1])
    cells = result.confusion
    tables = [
        exhibits.confusion_table(cells[cells["raters"] == key], *names) for key, names in compared.items()
    ]
    content = {"confusions": [table for table in tables if table]} if any(tables) else {}
    return Section("agreement/confusion.html", content, tables={"confusion": cells})


def _method_section(evidence: AgreementEvidence) -> Section:
    statistics = [*findings.LEADING[evidence.settings.level], *evidence.other_statistics]
    content = {
        "humans": evidence.result.humans,
        "judges": evidence.result.judges,
        "settings": evidence.settings,
        "meanings": [findings.STATISTICS[name] for name in statistics],
        "software": f"Evenhand {evenhand.__version__} and krippendorff {version('krippendorff')}",
    }
    return Section("agreement/method.html", content)


def _reasons(result: AgreementResult) -> list[str]:
    """Give each reason for an undefined value once, with the statistics and raters that it holds for."""
    undefined = result.agreement[result.agreement["reason"] != ""]
    sentences = []
    for reason, rows in undefined.groupby("reason", sort=False):
        statistics = listing([findings.STATISTICS[name][0] for name in rows["statistic"].unique()])
        raters = [name_raters(name) for name in rows["raters"].unique()]
        more = f"; {len(raters) - 3:,} more" if len(raters) > 3 else ""
        sentences.append(f"{reason} This affects {statistics} ({'; '.join(raters[:3])}{more}).")
    return sentences
