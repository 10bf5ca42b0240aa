"""A study's pairwise votes, and the estimates that their sections share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from analysis.evidence.approval_data import ALL, AnalysisOptions, ApprovalData
from analysis.formatting import count
from analysis.reports.approval.comparison import Approval, Comparison, Point, issue_name
from evenhand.stats import Finding, VotesResult, analyze_comparisons
from evenhand.stats.findings import select
from evenhand.stats.votes.comparison import MEA, SIDES_DIFFER, STRONGEST
from evenhand.stats.votes.result import COLUMNS


@dataclass(frozen=True)
class VotesEvidence:
    data: ApprovalData
    all_votes: pd.DataFrame  # with those of excluded participants
    options: AnalysisOptions

    @cached_property
    def votes(self) -> pd.DataFrame:
        return self.all_votes[~self.all_votes["excluded"]]

    @cached_property
    def unfiltered(self) -> VotesResult:
        """The result without the exclusions."""
        return self._analyze(self.all_votes)

    @cached_property
    def result(self) -> VotesResult:
        if self.votes.empty:
            headers = {name: getattr(self.unfiltered, name).iloc[:0] for name in (*COLUMNS, "differences")}
            return replace(self.unfiltered, **headers, sides={}, claims=[], notes=[])
        return self._analyze(self.votes) if len(self.votes) < len(self.all_votes) else self.unfiltered

    def _analyze(self, votes: pd.DataFrame) -> VotesResult:
        return analyze_comparisons(
            votes,
            sides=self.data.sides,
            pool=self.data.pool,
            replicates=self.options.replicates,
            seed=self.options.seed,
            min_votes=self.options.min_ratings,
            # Where there are ratings, the planned comparisons are tested on those.
            planned=self.data.planned if self.data.ratings.empty else (),
        )

    @property
    def sample(self) -> str:
        voters = count(self.votes["participant"].nunique(), "participant")
        return f"{count(len(self.votes), 'vote')} by {voters}"

    @property
    def sensitivity(self) -> str:
        """A sentence on whether the exclusions decide what is named, which is empty without any."""
        if self.result is self.unfiltered:
            return ""
        is_same = _list_winners(self.result) == _list_winners(self.unfiltered)
        return f"Without the exclusions, the votes’ finding {'is the same' if is_same else 'changes'}."

    def claim(self, kind: str) -> Finding | None:
        """The finding on everyone's votes."""
        return next(iter(select(self.result.claims, kind)), None)

    def strengths(self, side: str = ALL) -> list[Any]:
        """The rows of the whole study's strengths for one side."""
        table = self.result.strengths
        return list(table[(table["issue"] == ALL) & (table["side"] == side)].itertuples())

    @cached_property
    def whole(self) -> Comparison | None:
        """The sides' comparison on the whole study. None without sides, or if issues cannot be pooled."""
        return self._compare(ALL) if ALL in self.result.sides else None

    @cached_property
    def issues(self) -> list[Comparison]:
        found = [self._compare(issue) for issue in self.result.sides if issue != ALL]
        return sorted(found, key=lambda one: one.name.casefold())

    def _compare(self, issue: str) -> Comparison:
        result, sides = self.result, self.result.sides[issue]
        rates, frontier, findings = (
            list[Any](table[table["issue"] == issue].itertuples())
            for table in (result.win_rates, result.frontier, result.findings)
        )
        (finding,) = findings
        cells = {(r.condition, r.side): Approval(r.win_rate, r.ci_low, r.ci_high, r.votes) for r in rates}
        points = [
            Point.from_row(row, [cells[row.condition, side] for side in sides], finding.winner)
            for row in frontier
        ]
        return Comparison(
            issue=issue,
            name=issue_name(self.data, issue) if len(result.sides) > 1 else "All votes",
            sides=sides,
            points=sorted(points, key=lambda point: point.rank),
            absent=finding.not_compared,
            winner=finding.winner,
            contenders=finding.contenders,
            reason=finding.reason,
            simulated=self.data.simulated,
            stimulus_simulated=self.data.stimulus_simulated,
            leader=finding.leader,
            pools_issues=issue == ALL and len(result.sides) > 1,
            colours=self.data.colours_on(issue),
            claims={
                kind: claim
                for kind in (MEA, SIDES_DIFFER)
                for claim in select(result.claims, kind, issue=issue)
            },
        )


def _list_winners(result: VotesResult) -> list[tuple[str, dict[str, str]]]:
    return [
        (each.claim, each.subject) for each in result.claims if each.claim in (MEA, STRONGEST) and each.clear
    ]
