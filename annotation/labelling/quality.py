"""Signs that an annotator did not read, and whose labels are left out for it."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from statistics import median

from django.db import transaction

from annotation.models import Annotator, Campaign, Label, Review
from evenhand.spec.codebook import Codebook
from evenhand.studies.models import User
from generation.stimuli.checks import count_words_to_read

FASTEST_WORDS_A_MINUTE = 1200  # Well beyond skimming.
FEWEST_TIMED = 3
EXTREME_SECONDS_A_DIMENSION = 2
FEWEST_TIMED_FOR_EXTREME = 5
FEWEST_FOR_ONE_ANSWER = 25
FEWEST_COMPARISONS = 15
AGREEMENT_GAP = 0.25

# For each pair of annotators, whether they matched on each label that they share.
Matches = dict[tuple[int, int], list[bool]]
Flags = list[tuple[str, str]]  # (signal, reason)


@dataclass(frozen=True)
class Assessment:
    flags: Flags
    by_rules: bool
    excluded: bool  # After a researcher's overruling.


def assess_annotators(campaign: Campaign) -> dict[int, Assessment]:
    """Assess every annotator, by primary key. Only finished samples are evidence."""
    finished = Review.objects.filter(annotator__campaign=campaign, completed_at__isnull=False)
    reviews = defaultdict(list)
    for review in finished.prefetch_related("sample", "labels", "annotator"):
        reviews[review.annotator_id].append(review)
    matches: dict[str, Matches] = {}
    assessments = {}
    for annotator in campaign.annotators.order_by("pk"):
        if annotator.source not in matches:
            peers = [r for own in reviews.values() for r in own if r.annotator.source == annotator.source]
            matches[annotator.source] = _matches(campaign, peers)
        own, matched = reviews[annotator.pk], matches[annotator.source]
        if campaign.codebook:
            flags, by_rules = _assess_units(campaign.codebook.codebook, annotator, own, matched)
        else:
            flags, by_rules = _assess_verdicts(annotator, own, matched)
        excluded = by_rules if annotator.overruled is None else annotator.overruled
        assessments[annotator.pk] = Assessment(flags, by_rules, excluded)
    return assessments


@transaction.atomic
def overrule(annotator: Annotator, excluded: bool | None, user: User | None) -> None:
    """Exclude or keep an annotator whatever the rules say. None leaves it to the rules again."""
    annotator.overruled = excluded
    annotator.save(update_fields=["overruled"])
    campaign = annotator.campaign
    campaign.study.log(
        "overrule annotator", user, campaign=campaign.number, annotator=annotator.name, excluded=excluded
    )


def _assess_units(
    codebook: Codebook, annotator: Annotator, reviews: list[Review], matches: Matches
) -> tuple[Flags, bool]:
    """Many questions can be answered from a text's first lines, so speed counts only beside quick clicks."""
    timed, closed = [review for review in reviews if review.seconds], {each.key for each in codebook.closed}
    answers = {
        (label.dimension, str(label.answer))
        for review in reviews
        for label in review.labels.all()
        if label.dimension in closed
    }
    never_varied = len(reviews) >= FEWEST_FOR_ONE_ANSWER and 0 < len(answers) == len(closed)
    reasons = {
        "time": _too_fast(timed) if closed and _only_clicked(timed, len(closed)) else "",
        "one answer": f"Gave the same answers for all {len(reviews)} samples." if never_varied else "",
        "agreement": _out_of_step(annotator.pk, matches),
    }
    flags = [(signal, reason) for signal, reason in reasons.items() if reason]
    return flags, bool(reasons["time"] and reasons["one answer"])


def _assess_verdicts(annotator: Annotator, reviews: list[Review], matches: Matches) -> tuple[Flags, bool]:
    catches = [review for review in reviews if review.sample.is_catch]
    failed = sum(map(_missed_catch, catches))
    timed = [review for review in reviews if review.seconds]
    reasons = {
        "catch samples": f"Did not dispute the wrong verdict in {failed} of {len(catches)} catch samples."
        if failed
        else "",
        "time": _too_fast(timed),
        "one answer": _one_answer([label for review in reviews for label in review.labels.all()]),
        "agreement": _out_of_step(annotator.pk, matches),
    }
    flags = [(signal, reason) for signal, reason in reasons.items() if reason]
    extreme = bool(reasons["time"]) and (
        bool(reasons["one answer"]) or _only_clicked(timed, len(timed[0].sample.shown["verdict"]))
    )
    return flags, failed >= 2 or (failed == 1 and len(flags) > 1) or extreme


def _missed_catch(review: Review) -> bool:
    wrong = [label for label in review.labels.all() if label.dimension in review.sample.wrong_dimensions]
    return sum(label.agreement == Label.Agreement.DISAGREE for label in wrong) < len(wrong) / 2


def _too_fast(timed: list[Review]) -> str:
    if len(timed) < FEWEST_TIMED:
        return ""
    seconds = [review.seconds or 0 for review in timed]
    speed = median(60 * _words(review) / taken for review, taken in zip(timed, seconds, strict=True))
    if speed <= FASTEST_WORDS_A_MINUTE:
        return ""
    typical = f"{median(seconds):.0f} seconds" if median(seconds) >= 2 else "under 2 seconds"
    return (
        f"Took a median of {typical} on {len(timed)} timed samples, which means reading "
        f"{speed:,.0f} words a minute. The limit is {FASTEST_WORDS_A_MINUTE:,}."
    )


def _words(review: Review) -> int:
    if review.sample.unit_id:
        return count_words_to_read(*(text for _, text in review.sample.shown["texts"]))
    return count_words_to_read(*(review.sample.shown[side]["response"] for side in ("first", "second")))


def _only_clicked(timed: list[Review], questions: int) -> bool:
    paces = [(review.seconds or 0) / questions for review in timed]
    return len(paces) >= FEWEST_TIMED_FOR_EXTREME and median(paces) < EXTREME_SECONDS_A_DIMENSION


def _one_answer(labels: list[Label]) -> str:
    if len(labels) < FEWEST_FOR_ONE_ANSWER:
        return ""
    if len({label.agreement for label in labels}) == 1:
        return f"Chose {labels[0].get_agreement_display()} for all {len(labels)} labels."
    if labels[0].blind_score is not None and len({label.blind_score for label in labels}) == 1:
        return f"Gave their own score as {labels[0].blind_score} for all {len(labels)} labels."
    return ""


def _matches(campaign: Campaign, reviews: list[Review]) -> Matches:
    units = defaultdict(list)
    for review in reviews:
        if not review.sample.is_catch:
            for label in review.labels.all():
                units[review.sample_id, label.dimension].append((review.annotator_id, label))
    matches = defaultdict(list)
    for unit in units.values():
        for (one, first), (other, second) in combinations(unit, 2):
            if (alike := _alike(campaign, first, second)) is not None:
                matches[one, other].append(alike)
    return matches


def _alike(campaign: Campaign, first: Label, second: Label) -> bool | None:
    """Say whether two labels match, or return None if they cannot be compared."""
    if campaign.codebook:
        is_note = campaign.codebook.codebook.question(first.dimension).is_note
        return None if is_note else first.answer == second.answer
    if campaign.mode != Campaign.Mode.BLIND:
        return first.agreement == second.agreement
    if first.blind_score is None or second.blind_score is None:
        return None
    # A third of the scale apart is a difference in severity, not in care.
    return abs(first.blind_score - second.blind_score) <= round(campaign.study.audit.rubric.highest_score / 3)


def _out_of_step(annotator: int, matches: Matches) -> str:
    """Two annotators alone cannot show which is out of step, so the others must also overlap."""
    own = [match for pair, found in matches.items() if annotator in pair for match in found]
    others = [match for pair, found in matches.items() if annotator not in pair for match in found]
    if min(len(own), len(others)) < FEWEST_COMPARISONS:
        return ""
    own_share, others_share = sum(own) / len(own), sum(others) / len(others)
    if others_share - own_share < AGREEMENT_GAP:
        return ""
    return (
        f"Matched the other annotators in {own_share:.0%} of {len(own)} comparisons; "
        f"they matched each other in {others_share:.0%}."
    )
