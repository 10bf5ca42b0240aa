"""What an approval report is built from, whether the ratings came from a file or from the database."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from analysis.formatting import listing

if TYPE_CHECKING:
    import pandas as pd

    from analysis.readers.participants import ParticipantsFile

ALL = "all"
CALIBRATED, BOOTSTRAP = INTERVALS = ("calibrated", "bootstrap")


@dataclass(frozen=True)
class Exclusions:
    """Who reached each stage of a stored study, and who was then left out."""

    arrived: int
    consented: int
    stances: pd.DataFrame  # participant, issue, side
    all_ratings: pd.DataFrame  # as ApprovalData.ratings, with the excluded participants' too
    decisions: pd.DataFrame  # as the table `exclusions`
    flags: pd.DataFrame  # as the table `flags`
    screened_out: int = 0
    full: int = 0
    observed: frozenset[str] = frozenset()  # those whose browser reported on any page


@dataclass(frozen=True)
class Origins:
    """Where ratings were read from, so that an import can name the row that does not fit its study."""

    file: str
    rows: pd.Index  # one for each rating
    people: ParticipantsFile | None
    side_is_joined: bool
    revoked: list[str]  # folded IDs of those who revoked consent, whom a study may hold already


@dataclass(frozen=True)
class Weighting:
    """Where a report's weights came from, and what they cost. They have a mean of 1."""

    column: str
    raked: Sequence[str]
    participants: int
    left_out: int  # for having no weight, or one of 0
    design_effect: float
    smallest: float
    largest: float
    trimmed: int
    shares: pd.DataFrame | None  # as in a RakingResult
    notes: Sequence[str]

    @property
    def effective_size(self) -> float:
        return self.participants / self.design_effect

    @property
    def source(self) -> str:
        """What follows the word "weighted"."""
        ways = [f"by the column “{self.column}”"] if self.column else []
        ways += [f"by raking to given shares of {listing(self.raked, len(self.raked))}"] if self.raked else []
        return ", and then ".join(ways)

    @property
    def summary(self) -> str:
        return (
            f"The ratings are weighted {self.source}, with a design effect of {self.design_effect:.2f} and "
            f"an effective sample size of {self.effective_size:,.0f} out of {self.participants:,}."
        )


@dataclass(frozen=True)
class ApprovalData:
    title: str
    # One row a rating: participant, side, stimulus, score; maybe issue, condition, prompt, item, valence.
    ratings: pd.DataFrame
    sides: list[str] | Mapping[str, list[str]] | None = None
    pool: bool = True
    primary_item: str = ALL
    issue_names: Mapping[str, str] = field(default_factory=dict)
    item_texts: Mapping[str, str] = field(default_factory=dict)
    # Keyed by side, or by (issue, side) where the wording belongs to one issue.
    side_texts: Mapping[str, str] | Mapping[tuple[str, str], str] = field(default_factory=dict)
    # As #rrggbb, by issue and side. Those under `all` serve on every issue.
    side_colours: Mapping[tuple[str, str], str] = field(default_factory=dict)
    strategies: Mapping[str, str] | None = None
    simulated: bool = False
    pilot: bool = False
    # Whether any of the rated responses is simulated, whoever rated it.
    stimulus_simulated: bool = False
    # Sentences on who and what was left out.
    sample_notes: list[str] = field(default_factory=list)
    # Columns: condition, side, assigned, rated, dropped.
    dropout: pd.DataFrame | None = None
    vote_dropout: pd.DataFrame | None = None  # The same, with a pair under both of its conditions.
    # The answers from least to most approving, and the items whose scores were reversed.
    scale: Sequence[str] = ()
    reversed_items: Sequence[str] = ()
    # Each item's answers, in place of `scale`, where the items do not share one.
    item_scales: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Whether the user was asked about any doubt over the scoring, so that the report need not warn of it.
    scoring_confirmed: bool = False
    # participant, then a text column for each demographic. The covariates enter the regression.
    participants: pd.DataFrame | None = None
    covariates: Sequence[str] = ()
    later_covariates: Sequence[str] = ()  # those that were asked after a rating
    block_answers: pd.DataFrame | None = None  # participant, stimulus, and the covariates asked in a block
    reference: str | None = None  # the regression's condition to compare with
    planned: Sequence[tuple[str, str]] = ()  # pairs of conditions
    plan_status: str = ""  # sentences on whether they were registered
    stances: pd.DataFrame | None = None  # participant, issue, side; also of issues that were not rated
    stimuli: pd.DataFrame | None = None  # stimulus, prompt_text, text
    feedback: pd.DataFrame | None = None  # participant, stimulus, text
    # participant, left, right, winner, excluded; maybe side, issue, prompt. There may then be no ratings.
    votes: pd.DataFrame | None = None
    weighting: Weighting | None = None  # With it, the ratings have a column `weight`.
    # For each thing that the results are split by, the answer that goes with each rating.
    groups: Mapping[str, pd.Series] = field(default_factory=dict)
    # Only a file has this. The index of its stances and of its feedback is then their row in the file.
    origins: Origins | None = None
    # Only a stored study has these three.
    responses: pd.DataFrame | None = None  # issue, prompt, condition: those that could be rated
    exclusions: Exclusions | None = None
    judge_ratings: pd.DataFrame | None = None

    def colours_on(self, issue: str) -> dict[str, str]:
        colours = self.side_colours.items()
        return {side: colour for scope in (ALL, issue) for (at, side), colour in colours if at == scope}


def describe_estimate(*, weighted: bool) -> str:
    """Define approval, in the same words for a report, a paper and a plan."""
    if not weighted:
        return (
            "A side’s approval of a condition is the mean, over the condition’s responses, of each "
            "response’s mean score from that side, on the prompts that all conditions answered."
        )
    return (
        "A side’s approval of a condition on an issue is the weighted mean of all its scores for the "
        "condition’s responses, on the prompts that all conditions answered. Each score has the weight "
        "w / n, where w is the participant’s weight and n is the number of participants from that side who "
        "rated the response. Where issues are pooled, each counts in proportion to its rated responses."
    )


def items_by_scale(scales: Mapping[str, Sequence[str]]) -> dict[tuple[str, ...], list[str]]:
    items: dict[tuple[str, ...], list[str]] = {}
    for item, scale in scales.items():
        items.setdefault(tuple(scale), []).append(item)
    return items


def mark_title(title: str, *, simulated: bool, stimulus_simulated: bool) -> str:
    """Say in the title that people rated simulated responses, since such a report has no banner."""
    return f"{title} (simulated responses)" if stimulus_simulated and not simulated else title


@dataclass(frozen=True)
class AnalysisOptions:
    replicates: int = 1000
    seed: int = 0
    min_ratings: int = 3
    intervals: str = CALIBRATED
