"""The report's section on quality filtering: who was left out, from which side, and to what effect."""

from typing import Any

import pandas as pd

from analysis.evidence.approval_data import ALL, ApprovalData, Exclusions
from analysis.formatting import UNDEFINED, count
from analysis.reports.approval.comparison import compare
from analysis.reports.approval.evidence import ApprovalEvidence
from analysis.reports.approval.opening import name_standing, state_sensitivity
from analysis.reports.approval.views import comparison_table
from analysis.reports.section import Cell, Grid, Section
from evenhand.stats import ApprovalResult
from evenhand.stats.findings import Finding

NO_SIDE_YET = Cell("–")


def exclusion_section(evidence: ApprovalEvidence) -> Section:
    section = Section("approval/quality.html")
    if (exclusions := evidence.data.exclusions) is None:
        return section
    section.content = {
        "overruling": _describe_overruling(exclusions.decisions),
        "flow": _flow_table(exclusions, evidence.name_sides(exclusions.stances), evidence.blocks),
        "signals": _signal_table(exclusions.flags, evidence.excluded),
    }
    if evidence.excluded:
        section.content["evenness"] = _describe_evenness(evidence.blocks, evidence.exclusion_claims)
    if evidence.all_ratings.empty:  # The study has only votes.
        section.claims = evidence.exclusion_claims
        return section
    section.tables = {
        "approval_without_exclusions": evidence.unfiltered.approval,
        "frontier_without_exclusions": evidence.unfiltered.frontier,
    }
    if evidence.excluded:
        section.content |= {
            "by_condition": _condition_table(evidence.blocks, by_side=evidence.data.pool),
            **_sensitivity(evidence.data, evidence.result, evidence.unfiltered),
        }
    return section


def _describe_overruling(decisions: pd.DataFrame) -> str:
    added = (decisions["excluded"] & ~decisions["by_rules"]).sum()
    kept = (~decisions["excluded"] & decisions["by_rules"]).sum()
    if not added and not kept:
        return ""
    return f"A researcher overruled the rules to exclude {count(added, 'participant')} and to keep {kept:,}."


def _flow_table(exclusions: Exclusions, stances: pd.DataFrame, blocks: pd.DataFrame) -> Grid:
    def stages(stances: pd.DataFrame, rated: pd.DataFrame) -> list[Cell]:
        groups = [stances, rated, rated[rated["excluded"]], rated[~rated["excluded"]]]
        return [*(Cell(f"{group['participant'].nunique():,}") for group in groups), _excluded_share(rated)]

    turned_away = {"Screened out": exclusions.screened_out, "Study or quota full": exclusions.full}
    entry = {"Arrived": exclusions.arrived, "Consented": exclusions.consented}
    entry |= {ending: people for ending, people in turned_away.items() if people}
    entered = [Cell(f"{people:,}") for people in entry.values()]
    rows = [[Cell("Everyone"), *entered, *stages(stances, blocks)]]
    rows += [
        [Cell(str(side)), *[NO_SIDE_YET] * len(entry), *stages(holders, blocks[blocks["side"] == side])]
        for side, holders in stances.groupby("side")
    ]
    headers = ["Side", *entry, "Took a side", "Rated", "Excluded", "Analysed", "Blocks excluded"]
    return Grid("Participants from arrived to analysed", headers, rows)


def _excluded_share(blocks: pd.DataFrame) -> Cell:
    if blocks.empty:
        return Cell(UNDEFINED, "none rated")
    return Cell(f"{blocks['excluded'].mean():.1%}", f"{blocks['excluded'].sum():,} of {len(blocks):,}")


def _condition_table(blocks: pd.DataFrame, *, by_side: bool) -> Grid:
    sides = sorted(blocks["side"].unique()) if by_side else []
    rows = [
        [
            Cell(str(name)),
            _excluded_share(rated),
            *(_excluded_share(rated[rated["side"] == s]) for s in sides),
        ]
        for name, rated in blocks.groupby("condition")
    ]
    return Grid("Blocks excluded, by condition", ["Condition", "Everyone", *sides], rows)


def _signal_table(flags: pd.DataFrame, excluded: set[str]) -> Grid | None:
    rows = [
        [
            Cell(signal.replace("_", " ").capitalize(), "model-labelled" if by_model else ""),
            Cell(f"{people.nunique():,}"),
            Cell(f"{len(excluded.intersection(people)):,}"),
        ]
        for (signal, by_model), people in flags.groupby(["signal", "model_labelled"])["participant"]
    ]
    return Grid("Participants by signal", ["Signal", "Flagged", "Of them, excluded"], rows) if rows else None


def _describe_evenness(blocks: pd.DataFrame, claims: list[Finding]) -> str:
    harder = [_describe_harder_hit(blocks, claim) for claim in claims if claim.clear]
    shares = blocks.groupby("side")["excluded"].mean()
    unclear = (
        f"The sides lost from {shares.min():.1%} to {shares.max():.1%} of their blocks. "
        "Chance could explain that difference."
        if shares.nunique() > 1
        else ""
    )
    return " ".join(harder) or unclear


def _describe_harder_hit(blocks: pd.DataFrame, claim: Finding) -> str:
    side = claim.subject["side"]
    shares = blocks.groupby(blocks["side"] == side)["excluded"].mean()
    return (
        f"The side “{side}” lost {shares.loc[True]:.1%} of its blocks, against {shares.loc[False]:.1%} "
        f"for the rest (a gap of {100 * claim.estimate:.0f} points, 95% interval "
        f"{100 * claim.ci_low:.0f} to {100 * claim.ci_high:.0f})."
    )


def _sensitivity(data: ApprovalData, result: ApprovalResult, unfiltered: ApprovalResult) -> dict[str, Any]:
    pairs = {
        issue: [compare(data, one, issue, data.primary_item) for one in (result, unfiltered)]
        for issue in unfiltered.sides
    }
    # A lone issue is the whole study.
    pooled = pairs.popitem()[1] if len(pairs) == 1 else pairs.pop(ALL, None)
    changed = [pair for pair in pairs.values() if name_standing(pair[0]) != name_standing(pair[1])]
    changes = pooled and name_standing(pooled[0]) != name_standing(pooled[1])
    shown = [pooled] if pooled and (changes or changed) else []
    if len(pairs) > 1 or not pooled:
        shown += changed
    rows = [[Cell(pair[0].name), *(Cell(name_standing(one)) for one in pair)] for pair in shown]
    headers = ["Issue", "With the exclusions", "Without the exclusions"]
    numbers = comparison_table(pooled[1], without_exclusions=True) if pooled and pooled[1].points else None
    return {
        "verdict": state_sensitivity([pooled] if pooled else list(pairs.values())),
        "findings": Grid("The overall finding, and each issue where it changes", headers, rows)
        if rows
        else None,
        "numbers": numbers,
    }
