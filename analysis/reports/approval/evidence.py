"""An approval study's data, and the estimates from it that several sections of the report share."""

from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from analysis.datasets.anonymity import mask_rare_answers
from analysis.evidence.approval_data import AnalysisOptions, ApprovalData
from analysis.formatting import count
from analysis.reports.approval.comparison import issue_name
from analysis.reports.approval.responses import Responses, collect_responses
from analysis.reports.approval.views import Item, build_items
from evenhand.stats import ApprovalResult, Finding, analyze_approval
from evenhand.stats.quality.screening import compare_exclusions

RESULT_TABLES = ("approval", "frontier", "scoreboard", "cost_of_balance", "findings", "missing_responses")


@dataclass(frozen=True)
class ApprovalEvidence:
    data: ApprovalData
    options: AnalysisOptions

    @property
    def all_ratings(self) -> pd.DataFrame:
        """The ratings, with those of excluded participants."""
        return self.data.exclusions.all_ratings if self.data.exclusions else self.data.ratings

    @cached_property
    def unfiltered(self) -> ApprovalResult:
        """The result without the exclusions."""
        return self._analyze(self.all_ratings)

    @cached_property
    def result(self) -> ApprovalResult:
        ratings = self.data.ratings
        if ratings.empty:
            headers = {name: getattr(self.unfiltered, name).iloc[:0] for name in RESULT_TABLES}
            return replace(self.unfiltered, **headers, sides={}, notes=[], claims=[])
        return self._analyze(ratings) if len(ratings) < len(self.all_ratings) else self.unfiltered

    def _analyze(self, ratings: pd.DataFrame) -> ApprovalResult:
        return analyze_approval(
            ratings,
            sides=self.data.sides,
            pool=self.data.pool,
            replicates=self.options.replicates,
            seed=self.options.seed,
            min_ratings=self.options.min_ratings,
            strategies=self.data.strategies,
            responses=self.data.responses,
        )

    @cached_property
    def items(self) -> list[Item]:
        """The result on each item that a reader can choose."""
        return build_items(self.data, self.result, self.unfiltered)

    @property
    def shown(self) -> Item:
        """The item that the report opens with."""
        return self.items[0]

    @property
    def has_choices(self) -> bool:
        return len(self.items) > 1 or len(self.shown.views) > 1

    @cached_property
    def responses(self) -> Responses:
        return collect_responses(self.data)

    @cached_property
    def sample(self) -> str:
        ratings = self.data.ratings
        return f"{count(len(ratings), 'rating')} by {count(ratings['participant'].nunique(), 'participant')}"

    @cached_property
    def coded_ratings(self) -> pd.DataFrame:
        """The ratings with their labels as categories, which each further estimate reads quickly."""
        ratings = self.data.ratings
        return ratings.astype({name: "category" for name in ratings if name not in ("score", "answer")})

    @cached_property
    def participants(self) -> pd.DataFrame | None:
        """The demographics, without any answer that singles people out."""
        return None if self.data.participants is None else mask_rare_answers(self.data.participants)

    @cached_property
    def excluded(self) -> set[str]:
        if self.data.exclusions is None:
            return set()
        decisions = self.data.exclusions.decisions
        return set(decisions.loc[decisions["excluded"], "participant"])

    @property
    def exclusion_summary(self) -> str:
        """A sentence on how many were excluded, which is empty if nobody was screened."""
        if self.data.exclusions is None:
            return ""
        rated, excluded = count(len(self.data.exclusions.decisions), "participant"), len(self.excluded)
        verb = "was" if excluded == 1 else "were"
        return f"{excluded:,} of the {rated} who rated {verb} excluded for quality."

    @cached_property
    def blocks(self) -> pd.DataFrame:
        """One row for each rated block, and whether it is `excluded`."""
        blocks = self.name_sides(self.all_ratings.drop_duplicates(["participant", "stimulus"]))
        return blocks.assign(excluded=blocks["participant"].isin(self.excluded).astype(bool))

    @cached_property
    def exclusion_claims(self) -> list[Finding]:
        """For each side, the finding on whether the exclusions hit it harder than the rest."""
        return compare_exclusions(self.blocks, self.options.seed) if self.excluded else []

    @property
    def exclusions_are_uneven(self) -> bool:
        return any(claim.clear for claim in self.exclusion_claims)

    def name_sides(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Put the issue before each side, unless sides are shared: `for` is another camp on each issue."""
        if self.data.pool:
            return rows
        issues = rows["issue"].map(lambda issue: issue_name(self.data, issue))
        return rows.assign(side=issues + ": " + rows["side"])
