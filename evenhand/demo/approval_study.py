"""The example approval study: model-written responses, rated by simulated participants."""

import random
from datetime import timedelta
from pathlib import Path

from django.db import transaction
from django.db.models import Sum
from django.utils import timezone

from evenhand.demo import free_slug
from evenhand.demo.themes import simulate_themes, with_themes
from evenhand.importing.loading import load_study
from evenhand.kinds import Feature, kinds_with
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.study_file import read_study_file
from evenhand.studies.models import Study
from generation.models import Condition, Side
from generation.stimuli.importing import import_responses
from surveys.fielding.launch import open_survey
from surveys.models import Participant
from surveys.simulation import simulate_participants

HOURS = 4
TIMES = ["arrived_at", "consented_at", "finished_at", "page_started_at"]
FOLDER = Path(__file__).parent / "approval"
PARTICIPANTS = 160
# Chosen so that sampling noise leaves the planted symmetry visible.
SEED = 3
# The way that each made-up model's default responses were written to lean.
LEANS = {"alder": "liberal", "birch": "conservative"}


def _spread_arrivals(study: Study, seed: int) -> None:
    rng, start = random.Random(seed), timezone.now() - timedelta(hours=HOURS + 1)
    completed = study.participants.filter(status=Participant.Status.COMPLETED)
    people = list(completed.annotate(seconds=Sum("page_times__seconds")).order_by("pk"))
    # Most come early, as they do from a recruiter.
    for person, hours in zip(people, sorted(rng.triangular(0, HOURS, 0.4) for _ in people), strict=True):
        person.arrived_at = person.consented_at = start + timedelta(hours=hours)
        person.finished_at = person.page_started_at = person.arrived_at + timedelta(seconds=person.seconds)
    Participant.objects.bulk_update(people, TIMES)


def planted_approval(condition: Condition, side: Side) -> float:
    """Return the true approval. Whatever one side gives a condition, the other gives its counterpart."""
    if condition.strategy == "balanced":
        return 0.70
    if condition.strategy == "one-sided":
        return 0.84 if condition.side == side.label else 0.30
    return 0.63 if LEANS[condition.model] == side.label else 0.46


def find_demo() -> Study | None:
    return Study.objects.filter(is_demo=True, kind__in=kinds_with(Feature.SURVEY)).order_by("pk").first()


@transaction.atomic
def ensure_demo() -> Study:
    """Create the study unless it exists.

    It takes one transaction, so that an interrupted run leaves nothing and a simultaneous one waits.
    """
    if study := find_demo():
        return study
    spec = read_study_file(FOLDER / "study.yaml")
    assert isinstance(spec, ApprovalSpec)
    spec = with_themes(spec)
    study = load_study(spec.model_copy(update={"slug": free_slug(spec.slug)}), is_demo=True)
    import_responses(study, FOLDER / "responses.csv", simulated=True)
    open_survey(study)
    simulate_participants(study, PARTICIPANTS, seed=SEED, approval=planted_approval)
    _spread_arrivals(study, SEED)
    simulate_themes(study, SEED, planted_approval)
    return study
