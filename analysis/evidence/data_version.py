"""A digest that changes whenever a report or dataset of the study could. It reads counts, never texts."""

from typing import Any

from django.db.models import BigIntegerField, Count, F, Max, QuerySet, Sum
from django.db.models.functions import Cast

import evenhand
from analysis.evidence.sample import ANALYSABLE, still_reserved
from annotation.models import Annotator, Label, Review, Sample
from evenhand.kinds import Feature
from evenhand.ledger.jobs import job_key, stored_results
from evenhand.studies.models import Attempt, Study
from surveys.models import Answer, Assignment, DemographicAnswer, Rating, ScreeningAnswer, Stance


def data_version(study: Study) -> str:
    """Return the digest of the study's evidence as it is now.

    Whatever changes a row in place must either show in these counts or log an event.
    """
    return job_key(
        evenhand.__version__,
        study.definition_digest,
        study.state,
        tally(study.events.all()),
        tally(study.jobs.all(), "state"),
        tally(Attempt.objects.filter(job__study=study)),
        [tally(rows.filter(job=None)) for rows in stored_results(study)],
        _survey_evidence(study) if study.has(Feature.SURVEY) else _campaign_evidence(study),
        *(_theme_evidence(study) if study.has(Feature.SURVEY) and study.has(Feature.UNITS) else ()),
    )


def tally(rows: QuerySet[Any], *groups: str, **more: Any) -> str:
    """Count the rows. Ids are never reused, so their sum tells when one row has taken another's place."""
    totals = {"rows": Count("pk"), "ids": Sum("pk"), **more}
    if groups:
        return str(list(rows.values_list(*groups).annotate(**totals).order_by(*groups)))
    return str(rows.aggregate(**totals))


def _survey_evidence(study: Study) -> list[str]:
    people = study.participants.filter(source__in=ANALYSABLE)
    blocks = Assignment.objects.filter(participant__in=people)
    return [
        tally(study.stimuli.all(), "simulated"),
        tally(people, "source", "status", "overruled", "repeated_entry", steps=Sum("step")),
        # A reservation that runs out becomes a dropout without any write.
        tally(blocks, "state", reserved=Count("pk", filter=still_reserved())),
        tally(Rating.objects.filter(assignment__participant__in=people)),
        tally(Stance.objects.filter(participant__in=people)),
        tally(ScreeningAnswer.objects.filter(participant__in=people)),
        tally(Answer.objects.filter(participant__in=people)),
        tally(DemographicAnswer.objects.filter(participant__in=people)),
    ]


def _theme_evidence(study: Study) -> list[str]:
    return [tally(study.units.all()), *_campaign_evidence(study)]


def _campaign_evidence(study: Study) -> list[str]:
    annotators = Annotator.objects.filter(campaign__study=study)
    return [
        tally(study.campaigns.all()),
        tally(Sample.objects.filter(campaign__study=study)),
        tally(annotators, "source", "overruled"),
        tally(
            Review.objects.filter(annotator__in=annotators),
            completed=Count("completed_at"),
            last_completed=Max("completed_at"),
            revealed=Count("revealed_at"),
            time=Sum(Cast(F("seconds") * 1000, BigIntegerField())),  # A sum of floats depends on their order.
        ),
        tally(Label.objects.filter(review__annotator__in=annotators), changed=Max("updated_at")),
    ]
