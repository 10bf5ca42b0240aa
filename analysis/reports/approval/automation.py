"""The report's section on signs of automated participants: who shows them, and the finding without them."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from analysis.evidence.approval_data import ALL
from analysis.formatting import count
from analysis.reports.approval.comparison import Comparison, compare
from analysis.reports.approval.evidence import ApprovalEvidence
from analysis.reports.approval.opening import name_standing
from analysis.reports.section import Cell, Grid, Section
from analysis.reports.votes.evidence import VotesEvidence
from evenhand.quality_rules import AUTOMATION_SIGNALS
from evenhand.stats.votes.comparison import STRONGEST

NOBODY_LEFT = "Nobody is left"
# What is compared, and its finding with and without the flagged.
Standing = tuple[str, str, str]


def automation_section(evidence: ApprovalEvidence, votes: VotesEvidence | None) -> Section:
    section = Section("approval/automation.html")
    if (exclusions := evidence.data.exclusions) is None:
        return section
    flags = exclusions.flags[exclusions.flags["signal"].isin(AUTOMATION_SIGNALS)]
    flagged = set(flags["participant"])
    if not flagged and not exclusions.observed:
        return section
    counts = _count_by_side(evidence.blocks, exclusions.observed, flags)
    counted = flagged - evidence.excluded
    section.tables = {"automation_flags": counts}
    section.content = {
        "summary": f"{len(flagged):,} of {count(len(exclusions.decisions), 'participant')} showed a sign of "
        f"automation{f', and the results include {len(counted):,} of them' if flagged else ''}.",
        "by_side": _side_table(counts),
    }
    standings: list[Standing] = []
    if counted & set(evidence.data.ratings["participant"].unique()):
        standings += _compare_ratings(evidence, flagged, section.tables)
    if votes and counted & set(votes.votes["participant"].unique()):
        standings += _compare_votes(votes, flagged, section.tables)
    if standings:
        headers = ["Finding on", "With flagged participants", "Without flagged participants"]
        rows = [list(map(Cell, standing)) for standing in standings]
        section.content |= {
            "findings": Grid("The finding with and without flagged participants", headers, rows),
            "changes": any(before != after for _, before, after in standings),
        }
    return section


def _count_by_side(blocks: pd.DataFrame, observed: frozenset[str], flags: pd.DataFrame) -> pd.DataFrame:
    groups = {"reported": set(observed), "flagged": set(flags["participant"])}
    groups |= {name: set(flags.loc[flags["signal"] == name, "participant"]) for name in AUTOMATION_SIGNALS}
    sides = [(str(side), set(people)) for side, people in blocks.groupby("side")["participant"]]
    return pd.DataFrame(
        {
            "side": side,
            "participants": len(people),
            **{name: len(people & who) for name, who in groups.items()},
        }
        for side, people in sides
    )


def _side_table(counts: pd.DataFrame) -> Grid:
    signals = [signal for signal in AUTOMATION_SIGNALS if counts[signal].any()]
    rows = [
        [
            Cell(row["side"]),
            Cell(f"{row['participants']:,}"),
            Cell(f"{row['reported']:,}"),
            Cell(f"{row['flagged']:,}", f"{row['flagged'] / row['participants']:.1%}"),
            *(Cell(f"{row[signal]:,}") for signal in signals),
        ]
        for row in counts.to_dict("records")
    ]
    headers = ["Side", "Participants", "Browser reported", "Flagged"]
    headers += [signal.replace("_", " ").capitalize() for signal in signals]
    return Grid("Signs of automation, by side", headers, rows, "automation_flags.csv")


def _compare_ratings(
    evidence: ApprovalEvidence, flagged: set[str], tables: dict[str, pd.DataFrame]
) -> Iterator[Standing]:
    data, result = evidence.data, evidence.result
    rest = data.ratings[~data.ratings["participant"].isin(flagged)]
    before = [compare(data, result, issue, data.primary_item) for issue in result.sides]
    after = []
    if not rest.empty:
        other = evidence.analyze(rest)
        tables |= {"approval_without_flagged": other.approval, "frontier_without_flagged": other.frontier}
        after = [compare(data, other, issue, data.primary_item) for issue in other.sides]
    return _pair(before, after, "")


def _compare_votes(
    votes: VotesEvidence, flagged: set[str], tables: dict[str, pd.DataFrame]
) -> Iterator[Standing]:
    def comparisons(evidence: VotesEvidence) -> list[Comparison]:
        return [*filter(None, [evidence.whole]), *evidence.issues]

    def strongest(evidence: VotesEvidence) -> str:
        claim = evidence.claim(STRONGEST)
        return claim.subject["condition"] if claim and claim.clear else "None clearly"

    rest = replace(votes, all_votes=votes.votes[~votes.votes["participant"].isin(flagged)])
    after, now = [], NOBODY_LEFT
    if not rest.all_votes.empty:
        tables |= {"win_rates_without_flagged": rest.result.win_rates}
        after, now = comparisons(rest), strongest(rest)
    yield from _pair(comparisons(votes), after, "Votes: ")
    yield "Votes: the strongest condition", strongest(votes), now


def _pair(before: list[Comparison], after: list[Comparison], prefix: str) -> Iterator[Standing]:
    """Give the whole study's standing and each issue's that changes, or every issue's if none is pooled."""
    standings = {one.issue: name_standing(one) for one in after}
    is_pooled = any(one.issue == ALL for one in before)
    for one in sorted(before, key=lambda one: one.issue != ALL):
        was, now = name_standing(one), standings.get(one.issue, NOBODY_LEFT)
        if one.issue == ALL or not is_pooled or (was != now and after):
            yield prefix + one.name, was, now
