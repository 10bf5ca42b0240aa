"""An approval study's data, the estimates that sections share, and the responses behind each point."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from analysis.datasets.anonymity import mask_rare_answers
from analysis.evidence.approval_data import ALL, AnalysisOptions, ApprovalData
from analysis.evidence.personal_details import KnownSecrets, screen_text
from analysis.formatting import count
from analysis.reports.approval.comparison import issue_name
from analysis.reports.approval.views import Item, build_items
from evenhand.stats import ApprovalResult, Finding, analyze_approval
from evenhand.stats.quality.screening import compare_exclusions
from evenhand.stats.ratings import distinguish_from_all


@dataclass(frozen=True)
class Responses:
    payload: dict[str, Any]  # for static/analysis/responses.js; it names no participant
    feedback_count: str


def collect_responses(data: ApprovalData, ratings: pd.DataFrame) -> Responses:
    ratings = ratings.dropna(subset="score")
    # One row for a participant's ratings of one response.
    by_block = ratings.groupby(["participant", "stimulus", "side"], observed=True, sort=False)
    blocks = by_block["score"].mean().reset_index()
    scores = _scores(ratings, blocks)
    feedback = _feedback(data.feedback, blocks)
    texts = {}
    if data.stimuli is not None:
        texts = {row["stimulus"]: row for row in data.stimuli.fillna("").to_dict("records")}

    firsts = ratings.drop_duplicates("stimulus").to_dict("records")
    issues = _names({row.get("issue", ALL) for row in firsts}, "issue")
    responses = [
        {
            "name": str(row["stimulus"]),
            "issue": issues[row.get("issue", ALL)],
            "condition": str(row.get("condition", row["stimulus"])),
            "prompt": texts.get(row["stimulus"], {}).get("prompt_text", ""),
            "text": texts.get(row["stimulus"], {}).get("text", ""),
            "sides": [
                {"side": side, "scores": by_item, "feedback": sorted(feedback[row["stimulus"], side])}
                for side, by_item in sorted(scores[row["stimulus"]].items())
            ],
        }
        for row in firsts
    ]
    responses.sort(key=lambda response: (response["issue"], response["name"]))
    total = sum(map(len, feedback.values()))
    payload = {"responses": responses, "hasFeedback": total > 0}
    return Responses(payload, count(total, "piece of feedback", "pieces of feedback") if total else "")


def _scores(ratings: pd.DataFrame, blocks: pd.DataFrame) -> dict[Any, dict[str, dict[str, list[float]]]]:
    """Give the mean score and the number of ratings, by stimulus, side and item."""
    scores: dict[Any, dict[str, dict[str, list[float]]]] = defaultdict(lambda: defaultdict(dict))
    items = {}
    frames = [blocks.assign(item=None)]
    if "item" in ratings:
        items = _names(set(ratings["item"].unique()), "item")
        frames.append(ratings)
    for frame in frames:
        grouped = frame.groupby(["stimulus", "side", "item"], observed=True, dropna=False)["score"]
        cells = grouped.agg(["mean", "size"]).round(4).reset_index()
        for stimulus, side, item, mean, size in zip(*(cells[name].tolist() for name in cells), strict=True):
            scores[stimulus][str(side)][items.get(item, ALL)] = [mean, size]
    return scores


def _feedback(feedback: pd.DataFrame | None, blocks: pd.DataFrame) -> dict[tuple[Any, str], list[str]]:
    """Collect the comments on the ratings that count, which leaves out excluded participants' words."""
    texts: dict[tuple[Any, str], list[str]] = defaultdict(list)
    if feedback is None or feedback.empty or blocks.empty:
        return texts
    written = feedback[["participant", "stimulus", "text"]].dropna()
    # A file may name its participants by their recruiter's IDs, which people also type into comments.
    ids = KnownSecrets(map(str, blocks["participant"].unique()))
    counted = written.merge(blocks, on=["participant", "stimulus"])
    for stimulus, side, text in zip(
        *(counted[c].tolist() for c in ("stimulus", "side", "text")), strict=True
    ):
        if text.strip():
            texts[stimulus, str(side)].append(screen_text(text.strip(), ids, Counter()))
    return texts


def _names(labels: set[Any], role: str) -> dict[Any, str]:
    """Map each label to the name that the result's tables give it."""
    written = sorted(map(str, labels))
    return {label: distinguish_from_all(str(label), written, role, []) for label in labels}


RESULT_TABLES = (
    "approval",
    "frontier",
    "scoreboard",
    "cost_of_balance",
    "findings",
    "missing_responses",
    "differences",
)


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
        if len(self.all_ratings) > len(self.data.ratings):
            return self.analyze(self.all_ratings)
        return self.analyze(self.coded_ratings, all_pairs=True)

    @cached_property
    def result(self) -> ApprovalResult:
        ratings = self.coded_ratings
        if ratings.empty:
            headers = {name: getattr(self.unfiltered, name).iloc[:0] for name in RESULT_TABLES}
            return replace(self.unfiltered, **headers, sides={}, notes=[], claims=[])
        return (
            self.analyze(ratings, all_pairs=True) if len(ratings) < len(self.all_ratings) else self.unfiltered
        )

    def analyze(self, ratings: pd.DataFrame, *, all_pairs: bool = False) -> ApprovalResult:
        """A check of the result on other ratings needs only the planned pairs' differences."""
        return analyze_approval(
            ratings,
            sides=self.data.sides,
            pool=self.data.pool,
            replicates=self.options.replicates,
            seed=self.options.seed,
            min_ratings=self.options.min_ratings,
            strategies=self.data.strategies,
            responses=self.data.responses,
            planned=self.data.planned,
            primary_item=self.data.primary_item,
            all_pairs=all_pairs,
            intervals=self.options.intervals,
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
    def leads_with_plan(self) -> bool:
        return bool(self.data.planned) and not self.data.ratings.empty

    @property
    def has_choices(self) -> bool:
        return len(self.items) > 1 or len(self.shown.views) > 1

    @cached_property
    def responses(self) -> Responses:
        return collect_responses(self.data, self.coded_ratings)

    @cached_property
    def sample(self) -> str:
        ratings = self.coded_ratings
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
        return f"{excluded:,} of the {rated} who evaluated responses {verb} excluded for quality."

    @cached_property
    def blocks(self) -> pd.DataFrame:
        """One row for each rated block or vote (which has no condition), and whether it is `excluded`."""
        blocks = self.all_ratings.drop_duplicates(["participant", "stimulus"])
        if self.data.votes is not None:
            blocks = pd.concat([blocks, self.data.votes[["participant", "issue", "side"]]], ignore_index=True)
        blocks = self.name_sides(blocks)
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
