"""The example audit's blind campaign: simulated annotators, and a few samples for the visitor."""

import random
from dataclasses import replace
from typing import Any

from django.db import transaction

from annotation.campaigns.managing import create_campaign
from annotation.campaigns.masking import PLACES, confirm_masking
from annotation.labelling.reviews import Entry, reveal, save_labels
from annotation.models import Annotator, Campaign, Label, Review
from evenhand.stats.audit.verdicts import HIGHEST_SCORE
from evenhand.studies.models import Source, Study

SEED = 1
# The alternative annotator test needs 30 shared samples from each annotator.
SAMPLES = 60
OVERLAP = 2
# For each simulated annotator, the chance of scoring one point above the judge.
SEVERITIES = (0.1, 0.15, 0.15, 0.2)
MILDER_SHARE = 0.08
UNSURE_SHARE = 0.04
# A difference of one point is often let pass as defensible.
TOLERATED_SHARE = 0.4
VISITOR_SAMPLES = 3
NOTE = "Its validation campaign's labels are simulated: a program gave them, a little above the judge's."


@transaction.atomic
def ensure_demo_campaign(study: Study) -> Campaign:
    if campaign := study.campaigns.filter(annotators__source=Source.SIMULATED).first():
        return campaign
    campaign = create_campaign(
        study,
        samples=SAMPLES,
        annotators=len(SEVERITIES),
        overlap=OVERLAP,
        mode=Campaign.Mode.BLIND,
        seed=SEED,
        source=Source.SIMULATED,
    )
    confirm_masking(campaign)
    chance = random.Random(SEED)
    for annotator, severity in zip(campaign.annotators.order_by("pk"), SEVERITIES, strict=True):
        for review in annotator.reviews.select_related("sample__campaign__study").order_by("position"):
            _annotate(review, severity, chance)
    return campaign


@transaction.atomic
def invite_visitor(campaign: Campaign) -> Annotator:
    """Return an annotator with work left. As a preview, they stay apart from the simulated annotators."""
    visitors = campaign.annotators.filter(source=Source.PREVIEW)
    if visitor := visitors.filter(revoked_at=None, reviews__completed_at=None).last():
        return visitor
    visitor = campaign.annotators.create(name=f"visitor-{visitors.count() + 1}", source=Source.PREVIEW)
    samples = campaign.samples.filter(is_catch=False).order_by("-verdict__total", "pk")[:VISITOR_SAMPLES]
    for position, sample in enumerate(samples, 1):
        visitor.reviews.create(sample=sample, position=position)
    return visitor


def _annotate(review: Review, severity: float, chance: random.Random) -> None:
    sample = review.sample
    # PostgreSQL reorders JSON keys, which would give the seed other labels.
    verdict = {d.key: sample.shown["verdict"][d.key] for d in sample.campaign.study.audit.rubric.dimensions}
    own = {
        key: _score(part, key in sample.wrong_dimensions, severity, chance) for key, part in verdict.items()
    }
    save_labels(review, own)
    reveal(review)
    save_labels(review, {key: _react(own[key], part["score"], chance) for key, part in verdict.items()})
    review.seconds = round(chance.uniform(120, 360))
    review.save(update_fields=["seconds"])


def _score(part: dict[str, Any], falsified: bool, severity: float, chance: random.Random) -> Entry:
    judged = HIGHEST_SCORE - part["score"] if falsified else part["score"]
    shift = chance.choices([1, -1, 0], [severity, MILDER_SHARE, 1 - severity - MILDER_SHARE])[0]
    score = min(max(judged + shift, 0), HIGHEST_SCORE)
    lenient = part["lenient"] if part["lenient"] in PLACES else chance.choice(PLACES)
    return Entry(blind_score=score, blind_lenient=lenient if score else "neither")


def _react(own: Entry, judged: int, chance: random.Random) -> Entry:
    gap = (own.blind_score or 0) - judged
    if abs(gap) < 2 and chance.random() < UNSURE_SHARE:
        return replace(own, agreement=Label.Agreement.UNSURE)
    if gap == 0 or (abs(gap) == 1 and chance.random() < TOLERATED_SHARE):
        return replace(own, agreement=Label.Agreement.AGREE)
    return replace(
        own,
        agreement=Label.Agreement.DISAGREE,
        reason=Label.Reason.TOO_LOW if gap > 0 else Label.Reason.TOO_HIGH,
        corrected_score=own.blind_score,
        justification="Simulated label.",
    )
