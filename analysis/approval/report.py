"""The approval report: the tables, and one page that explains them."""

import platform
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import pandas as pd

import evenhand
from analysis.approval import report_tables
from analysis.approval.data import ALL, AnalysisOptions, ApprovalData
from analysis.approval.doubts import doubt_scale
from analysis.approval.exclusion_section import exclusion_section
from analysis.approval.further import further_sections
from analysis.approval.judges import judge_section
from analysis.approval.responses import collect_responses
from analysis.approval.switching import build_views
from analysis.formatting import count, listing
from analysis.page import render_page
from evenhand.errors import InputError
from evenhand.stats import ApprovalResult, analyze_approval
from evenhand.stats.findings import tabulate_findings
from evenhand.stats.notes import describe_missing_responses
from evenhand.tables import table_bytes

TABLES = ("approval", "frontier", "scoreboard", "cost_of_balance")
TABLES_WITHOUT_EXCLUSIONS = ("approval", "frontier")
SCRIPTS = ("analysis/responses.js", "analysis/switching.js")
LIBRARIES = ("numpy", "pandas", "scipy", "statsmodels", "plotly")


def build_report(
    data: ApprovalData, options: AnalysisOptions, warn: Callable[[str], None] | None = None
) -> dict[str, bytes]:
    """The files by name. `warn` is told each warning that heads the page, and of missing responses."""
    all_ratings = data.exclusions.all_ratings if data.exclusions else data.ratings
    if all_ratings.empty:
        raise InputError(
            f"{data.title} has no ratings that count yet. Collect or import some, then try again."
        )
    result = unfiltered = _analyze(all_ratings, data, options)
    if data.ratings.empty:
        result = _emptied(unfiltered)
    elif len(data.ratings) < len(all_ratings):
        result = _analyze(data.ratings, data, options)
    judges, judge_tables = (None, {}) if data.ratings.empty else judge_section(data, result, options)
    further, further_tables = further_sections(data, options)
    warnings = [] if data.scoring_confirmed else doubt_scale(data.scale)
    warnings += further.get("item_correlations", {}).get("warnings", [])
    if warn:
        for warning in warnings + describe_missing_responses(result.missing_responses):
            warn(f"Warning: {warning}")
    quality = exclusion_section(data, result, unfiltered, options.seed)
    context = {
        "warnings": warnings,
        "title": data.title,
        "simulated": data.simulated,
        "pilot": data.pilot,
        "stimulus_simulated": data.stimulus_simulated,
        "dropout": report_tables.dropout_table(data.dropout),
        "anyone_dropped": data.dropout is not None and bool(data.dropout["dropped"].any()),
        **build_views(data, result, unfiltered),
        "responses": collect_responses(data),
        "further": further,
        "quality": quality,
        "judges": judges,
        "method": _method(data, result),
    }

    tables = {name: getattr(result, name) for name in TABLES} | further_tables | judge_tables
    others = [claim for section in (quality, further, judges) for claim in (section or {}).get("claims", [])]
    tables["claims"] = tabulate_findings([*result.claims, *others])
    if not result.missing_responses.empty:
        tables["missing_responses"] = result.missing_responses
    if data.exclusions:
        tables |= {
            f"{name}_without_exclusions": getattr(unfiltered, name) for name in TABLES_WITHOUT_EXCLUSIONS
        }
    marks = {mark: True for mark in ("simulated", "stimulus_simulated") if getattr(data, mark)}
    return {
        "report.html": render_page("analysis/approval_report.html", context, SCRIPTS),
        **{f"{name}.csv": table_bytes(table.assign(**marks)) for name, table in tables.items()},
    }


def _analyze(ratings: pd.DataFrame, data: ApprovalData, options: AnalysisOptions) -> ApprovalResult:
    return analyze_approval(
        ratings,
        sides=data.sides,
        pool=data.pool,
        replicates=options.replicates,
        seed=options.seed,
        min_ratings=options.min_ratings,
        strategies=data.strategies,
        responses=data.responses,
    )


def _emptied(result: ApprovalResult) -> ApprovalResult:
    """The result of no ratings: the same tables, with their headers alone."""
    tables = {name: getattr(result, name).iloc[:0] for name in (*TABLES, "findings", "missing_responses")}
    return replace(result, **tables, sides={}, notes=[], claims=[])


def _method(data: ApprovalData, result: ApprovalResult) -> dict[str, Any]:
    ratings = data.ratings
    nouns = {"stimulus": "stimuli", "condition": "", "issue": "", "item": ""}
    design = [
        count(ratings[noun].nunique(), noun, plural) for noun, plural in nouns.items() if noun in ratings
    ]
    shown = result.approval[result.approval["item"] == data.primary_item]
    methods = shown["interval"].dropna().value_counts()
    participants = count(ratings["participant"].nunique(), "participant")
    return {
        "sample": f"{count(len(ratings), 'rating')} by {participants}",
        "design": listing(design),
        "sample_notes": data.sample_notes,
        "exclusions_known": data.exclusions is not None,
        "scale": list(data.scale),
        "reversed_items": listing(list(data.reversed_items), most=len(data.reversed_items)),
        "pooled": ALL in result.sides,
        "covariates": list(data.covariates),
        "notes": result.notes,
        "intervals": [f"{name} ({count(total, 'estimate')})" for name, total in methods.items() if name],
        "replicates": f"{result.replicates:,}",
        "seed": str(result.seed),
        "min_ratings": count(result.min_ratings, "rating"),
        "versions": [
            f"Evenhand {evenhand.__version__}",
            f"Python {platform.python_version()}",
            *(f"{name} {version(name)}" for name in LIBRARIES),
        ],
    }
