"""The agreement report: four tables, and one page that explains them."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import evenhand
from analysis.agreement import report_tables, wording
from analysis.agreement.labels_file import LabelsFile
from analysis.agreement.report_tables import Rows, name_raters, statistics_table
from analysis.formatting import Table, count, listing
from analysis.page import render_page
from evenhand.stats.agreement import HUMANS, AgreementResult
from evenhand.stats.findings import tabulate_findings
from evenhand.tables import table_bytes

TABLES = ("agreement", "alt_test", "confusion")


@dataclass(frozen=True)
class Settings:
    level: str
    epsilon: float
    replicates: int
    seed: int


def build_report(
    data: LabelsFile,
    result: AgreementResult,
    settings: Settings,
    *,
    simulated: bool = False,
    counted: bool = False,
) -> dict[str, bytes]:
    groups: Rows = {}
    for row in result.agreement.itertuples():
        groups.setdefault(row.raters, {})[row.statistic] = row
    main = {name: groups.pop(name) for name in [HUMANS, *(f"{judge}|{HUMANS}" for judge in result.judges)]}
    labels = data.labels.dropna(subset="label")
    context = {
        "title": data.name,
        "simulated": simulated,
        "settings": settings,
        "consensus": "majority" if settings.level == "nominal" else "mean",
        "humans": result.humans,
        "judges": result.judges,
        "sample": f"{count(len(labels), 'label')} of {count(labels['unit'].nunique(), 'unit')}",
        "counted": counted,
        "of_sets": isinstance(labels["label"].iloc[0], frozenset),
        "clustered": "cluster" in labels,
        "notes": data.notes,
        "warnings": [*data.warnings, *result.notes],
        "figure": report_tables.draw_alpha(main, simulated=simulated),
        "alt_test": report_tables.alt_test_table(result.alt_test),
        "confusions": _confusions(result, settings.level),
        "reasons": _reasons(result),
        "software": f"Evenhand {evenhand.__version__} and krippendorff {version('krippendorff')}",
        **_findings(main, result, settings.level),
        **_statistics(main, groups, settings.level),
    }
    files = {"report.html": render_page("analysis/agreement_report.html", context)}
    marks = {"simulated": True} if simulated else {}
    tables = {name: getattr(result, name) for name in TABLES} | {"claims": tabulate_findings(result.claims)}
    return files | {f"{name}.csv": table_bytes(table.assign(**marks)) for name, table in tables.items()}


def _findings(main: Rows, result: AgreementResult, level: str) -> dict[str, Any]:
    return {
        "opening": wording.state_opening(result, main[HUMANS], level),
        "judge_findings": [
            (test.judge, wording.describe_judge(main[f"{test.judge}|{HUMANS}"], test, result.claims, level))
            for test in result.alt_test.itertuples()
        ],
    }


def _statistics(main: Rows, pairs: Rows, level: str) -> dict[str, Any]:
    leading = wording.LEADING[level]
    present = {statistic for found in main.values() for statistic in found}
    others = [name for name in wording.STATISTICS if name in present and name not in leading]
    shown = [name for name in leading if name in present]
    return {
        "leading": statistics_table("Agreement, with 95% intervals", main, shown),
        "others": statistics_table("Other statistics, with 95% intervals", main, others),
        "pairs": statistics_table("Pairs of raters, with 95% intervals", pairs, leading),
        "meanings": [wording.STATISTICS[name] for name in [*leading, *others]],
    }


def _confusions(result: AgreementResult, level: str) -> list[Table]:
    consensus = "the humans' majority" if level == "nominal" else "the humans' mean, to the nearest label"
    compared = {f"{judge}|{HUMANS}": (judge, consensus) for judge in result.judges}
    if len(result.humans) == 2:
        compared["|".join(result.humans)] = (result.humans[0], result.humans[1])
    cells = result.confusion
    tables = [
        report_tables.confusion_table(cells[cells["raters"] == key], *names)
        for key, names in compared.items()
    ]
    return [table for table in tables if table]


def _reasons(result: AgreementResult) -> list[str]:
    """Each reason once, with the statistics and the raters that it holds for."""
    undefined = result.agreement[result.agreement["reason"] != ""]
    sentences = []
    for reason, rows in undefined.groupby("reason", sort=False):
        statistics = listing([wording.STATISTICS[name][0] for name in rows["statistic"].unique()])
        raters = [name_raters(name) for name in rows["raters"].unique()]
        more = f"; {len(raters) - 3:,} more" if len(raters) > 3 else ""
        sentences.append(f"{reason} This affects {statistics} ({'; '.join(raters[:3])}{more}).")
    return sentences
