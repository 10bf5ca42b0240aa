"""The methods of a paper, with the numbers of one report."""

from collections.abc import Iterator, Sequence

import evenhand
from analysis.evidence.approval_data import ALL, ApprovalData, describe_estimate
from analysis.formatting import count, listing
from analysis.reports.approval.evidence import ApprovalEvidence
from analysis.reports.votes.evidence import VotesEvidence
from evenhand.stats.approval.cells import CALIBRATED
from evenhand.stats.approval.differences import DIFFERENCE
from evenhand.stats.findings import Finding, select
from evenhand.stats.intervals import T_INTERVAL, WILSON

VOTES = (
    "Strengths were estimated from the unweighted votes by Davidson’s model of wins and ties, with 95% "
    "t-intervals clustered by participant and, where the votes name it, by prompt."
)
INTERVAL_NAMES = {CALIBRATED: "calibrated intervals", T_INTERVAL: "t-intervals", WILSON: "Wilson intervals"}
NOUNS = ("condition", "prompt", "issue")


def describe_methods(evidence: ApprovalEvidence, votes: VotesEvidence | None) -> str:
    data = evidence.data
    people = ["No result here is evidence about real people."] if data.simulated else []
    if not data.ratings.empty:
        people += _sample(evidence)
    if votes:
        people.append(f"The pairwise comparisons comprise {votes.sample}.")
    paragraphs = [[*people, *_exclusions(evidence)]]
    if not data.ratings.empty:
        paragraphs += [[*part(evidence)] for part in (_estimator, _intervals, _findings)]
    if votes:
        paragraphs.append([VOTES, *_planned(data, votes.result.claims)])
    paragraphs[-1].append(f"The analysis was run with Evenhand {evenhand.__version__}.")
    return "\n\n".join(" ".join(filter(None, sentences)) for sentences in paragraphs)


def _sample(evidence: ApprovalEvidence) -> Iterator[str]:
    ratings = evidence.data.ratings
    responses = count(ratings["stimulus"].nunique(), "response")
    design = [count(ratings[noun].nunique(), noun) for noun in NOUNS if noun in ratings]
    yield f"We analysed {evidence.sample}, on {responses}{f' ({listing(design)})' if design else ''}."
    each = ratings.groupby("participant", observed=True)["stimulus"].nunique().median()
    yield f"The median participant rated {each:,g} of the responses."
    if ALL in evidence.result.sides or len(evidence.result.sides) == 1:
        sides = evidence.result.sides.get(ALL) or next(iter(evidence.result.sides.values()))
        people = ratings.groupby(ratings["side"].astype(str))["participant"].nunique()
        sizes = [f"{side} ({people.get(side, 0):,})" for side in sides]
        overlap = ", counting someone under each side that they took" * bool(
            people.sum() > ratings["participant"].nunique()
        )
        yield f"The participants’ sides were {listing(sizes, len(sizes))}{overlap}."


def _exclusions(evidence: ApprovalEvidence) -> Iterator[str]:
    if (exclusions := evidence.data.exclusions) is None:
        yield "This analysis screened nobody for quality."
        return
    decisions = exclusions.decisions
    yield (
        f"Of the {count(exclusions.arrived, 'person', 'people')} who arrived, {len(decisions):,} answered, "
        f"and we excluded {len(evidence.excluded):,} of those for quality."
    )
    if overruled := int((decisions["excluded"] != decisions["by_rules"]).sum()):
        yield f"A researcher overruled the quality rules for {count(overruled, 'participant')}."


def _estimator(evidence: ApprovalEvidence) -> Iterator[str]:
    data = evidence.data
    yield f"Answers {_describe_scale(data)}were scored from 0 to 1."
    if measure := evidence.shown.measure.description:
        yield f"Approval was measured by {measure}."
    yield describe_estimate(weighted=bool(data.weighting))
    if evidence.shown.panels:
        yield f"The issues were analysed one by one{' and pooled' * (ALL in evidence.result.sides)}."
    yield data.weighting.summary if data.weighting else "The results are unweighted."
    if data.weighting:
        yield from data.weighting.notes
        yield "The regression and the description of the participants are not weighted."
    if groups := list(data.groups):
        yield f"The results were also split by {listing(groups, len(groups))}, with Holm’s correction."


def _describe_scale(data: ApprovalData) -> str:
    if len(data.scale) > 1:
        return f"on a {len(data.scale)}-point scale from “{data.scale[0]}” to “{data.scale[-1]}” "
    return "on each item’s own scale " if data.item_scales else ""


def _intervals(evidence: ApprovalEvidence) -> Iterator[str]:
    result = evidence.result
    rows = result.approval[result.approval["item"] == evidence.data.primary_item]
    methods = rows["interval"].dropna().value_counts().drop("", errors="ignore")
    kinds = {
        INTERVAL_NAMES.get(str(name), f"intervals from a {name}"): total for name, total in methods.items()
    }
    if len(kinds) == 1:
        yield f"Approval is given with 95% {next(iter(kinds))}."
    elif kinds:
        used = [f"{name} for {count(total, 'estimate')}" for name, total in kinds.items()]
        yield f"Approval is given with 95% {listing(used)}."
    else:
        yield "No interval of approval could be computed."
    if CALIBRATED in methods:
        yield "A calibrated interval is a t-interval that is clustered by prompt and by participant."
    source = "from the estimates’ sampling distribution" if result.intervals == CALIBRATED else "by bootstrap"
    yield "No interval is corrected for the number of intervals."
    yield f"We made {result.replicates:,} draws {source}, with seed {result.seed}."


def _findings(evidence: ApprovalEvidence) -> Iterator[str]:
    yield (
        "Following Stray et al. (arXiv 2605.28911), maximum equal approval (MEA) goes to the condition on "
        "the Pareto frontier with the smallest gap between its highest and lowest sides, among those with at "
        f"least {count(evidence.result.min_ratings, 'rating')} from every side."
    )
    yield (
        "A condition was named the winner only if it came first in at least 97.5% of the draws, and in more "
        "where it was picked from several issues."
    )
    if not evidence.result.differences.empty:
        yield "Differences between conditions were tested with Holm’s correction, at a level of 0.05."
    yield from _planned(evidence.data, evidence.result.claims)
    if covariates := list(evidence.data.covariates):
        yield f"The covariates asked for in the regression were {listing(covariates, len(covariates))}."


def _planned(data: ApprovalData, claims: Sequence[Finding]) -> Iterator[str]:
    if planned := select(claims, DIFFERENCE):
        pairs = [" against ".join(pair) for pair in data.planned]
        yield (
            f"The planned comparisons ({'; '.join(pairs)}) were corrected by Holm’s method as a family of "
            f"their own, with {count(planned[0].family.size, 'test')}."
        )
        yield data.plan_status
