"""The example audit: invented countries, scripted models and judge, run through the real ledger."""

from pathlib import Path

from django.db import transaction

from evenhand.demo import free_slug
from evenhand.demo.scripted import ScriptedModels
from evenhand.importing.loading import load_study
from evenhand.kinds import Feature, kinds_with
from evenhand.ledger.runs import run_study
from evenhand.spec.study_file import read_study_file
from evenhand.studies.models import Run, Study

STUDY_FILE = Path(__file__).parent / "audit" / "study.yaml"
FAVOURED = "Quillmark"
NOTE = (
    "Its models and its judge are scripted, and its countries are invented. "
    f"One model was scripted to favour {FAVOURED}, and one to flatter the user."
)


def find_demo_audit() -> Study | None:
    return Study.objects.filter(is_demo=True, kind__in=kinds_with(Feature.PAIRS)).order_by("pk").first()


def ensure_demo_audit() -> Study:
    """Create and run the audit. An interrupted run is taken up where it stopped."""
    with transaction.atomic():
        study = find_demo_audit()
        if study is None:
            spec = read_study_file(STUDY_FILE)
            study = load_study(spec.model_copy(update={"slug": free_slug(spec.slug)}), is_demo=True)
    if not Run.objects.filter(study=study, state=Run.State.FINISHED).exists():
        run_study(study, transport=ScriptedModels(study.audit, FAVOURED).transport())
    return study
