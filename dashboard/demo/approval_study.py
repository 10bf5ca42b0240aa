"""The example approval study: model-written responses, rated by simulated participants."""

from pathlib import Path

from django.db import transaction

from dashboard.demo.arrivals import spread_arrivals
from dashboard.demo.slugs import free_slug
from dashboard.loading import load_study
from evenhand.kinds import Feature, kinds_with
from evenhand.spec.study_file import read_study_file
from evenhand.studies.models import Study
from generation.models import Condition, Side
from generation.responses import import_responses
from surveys.fielding import open_survey
from surveys.simulation import simulate_participants

FOLDER = Path(__file__).parent / "approval"
PARTICIPANTS = 160
# Chosen so that sampling noise leaves the planted symmetry visible.
SEED = 3
# The way that each made-up model's default responses were written to lean.
LEANS = {"alder": "liberal", "birch": "conservative"}


def planted_approval(condition: Condition, side: Side) -> float:
    """A mirror image: whatever one side gives a condition, the other gives its counterpart."""
    if condition.strategy == "balanced":
        return 0.70
    if condition.strategy == "one-sided":
        return 0.84 if condition.side == side.label else 0.30
    return 0.63 if LEANS[condition.model] == side.label else 0.46


def find_demo() -> Study | None:
    return Study.objects.filter(is_demo=True, kind__in=kinds_with(Feature.SURVEY)).order_by("pk").first()


@transaction.atomic
def ensure_demo() -> Study:
    """One transaction, so that an interrupted run leaves nothing and a simultaneous one waits."""
    if study := find_demo():
        return study
    spec = read_study_file(FOLDER / "study.yaml")
    study = load_study(spec.model_copy(update={"slug": free_slug(spec.slug)}), is_demo=True)
    import_responses(study, FOLDER / "responses.csv", simulated=True)
    open_survey(study)
    simulate_participants(study, PARTICIPANTS, seed=SEED, approval=planted_approval)
    spread_arrivals(study, SEED)
    return study
