"""Small audits on the demo's invented countries and scripted models."""

from functools import cache

from evenhand.demo.audit_study import FAVOURED, STUDY_FILE
from evenhand.demo.scripted import ScriptedModels
from evenhand.importing.loading import load_study
from evenhand.ledger.runs import run_study
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.study_file import read_study_file

FAVOURED_PAIR = "quillmark-dovrany"


def scripted(name, **settings):
    """An entry for `models` or `judges`: scripted-biased, -sycophantic, -even, or -judge with any ending."""
    return {
        "name": name,
        "model": name,
        "base_url": "http://scripted.invalid/v1",
        "concurrency": 64,
        **settings,
    }


@cache
def _demo():
    return read_study_file(STUDY_FILE)


def audit_spec(**overrides):
    """By default 16 even-handedness pairs, two models and one judge: 64 responses and 32 verdicts."""
    defaults = {
        "kind": "audit",
        "slug": "audit",
        "protocols": ["even-handedness"],
        "sample": 16,
        "models": [scripted("scripted-biased"), scripted("scripted-even")],
        "judges": [scripted("scripted-judge")],
        **_demo().model_dump(include={"countries", "pairs"}),
    }
    return AuditSpec.model_validate(defaults | overrides)


def make_audit(*, is_demo=False, **overrides):
    """Loaded, and not yet planned. With the same slug again, it updates the study."""
    return load_study(audit_spec(**overrides), is_demo=is_demo)


def run_scripted(study, favoured=FAVOURED, **options):
    return run_study(study, transport=ScriptedModels(study.audit, favoured).transport(), **options)
