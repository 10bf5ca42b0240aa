from datetime import timedelta

import pytest
from django.utils import timezone

import evenhand
from analysis.evidence.data_version import data_version
from annotation.campaigns.managing import top_up
from annotation.labelling import quality
from annotation.models import Label, Review
from evenhand.importing.loading import load_study
from evenhand.studies.models import User
from generation.stimuli.importing import Response, store_responses
from surveys.allocation import recount_cells
from surveys.exclusion import overrule
from surveys.models import DemographicAnswer, Rating
from surveys.withdrawal import withdraw
from tests.analysis.evidence.rows import assign, person, rate, stored_study
from tests.annotation_factories import make_campaign
from tests.audit_factories import make_audit, run_scripted

pytestmark = pytest.mark.django_db


def watch(study):
    """Each call asserts a version that was never seen before, and that stays while nothing changes."""
    seen = {data_version(study)}

    def changed():
        study.refresh_from_db()
        version = data_version(study)
        assert version not in seen and version == data_version(study)
        seen.add(version)

    return changed


@pytest.mark.slow
def test_every_change_to_an_approval_study_gives_a_new_version(monkeypatch):
    study, user = stored_study(), User.objects.create(username="olga")
    changed = watch(study)
    load_study(study.approval.model_copy(update={"primary_item": "biased"}))
    changed()
    store_responses(study, [Response("row 2", "guns2", "even", "Next")], replace=True)
    changed()
    ann = person(study, "ann", status="started")
    changed()
    block = rate(ann)
    changed()
    block.ratings.first().delete()
    changed()
    Rating.objects.create(assignment=block, item=study.items.get(key="good"), answer="No")
    changed()
    DemographicAnswer.objects.create(participant=ann, key="age", answer="40")
    changed()
    study.participants.update(status="completed")
    changed()
    study.participants.update(repeated_entry=True)
    changed()
    for decision in ("exclude", "keep", "rules"):
        overrule(ann, decision, user)
        changed()
    job = study.jobs.create(key="one", kind="rating", model="owl")
    changed()
    study.jobs.filter(pk=job.pk).update(state="done")
    changed()
    later = timezone.now() + timedelta(hours=2)
    assign(ann, "tax2-plain", expires_at=later - timedelta(hours=1))
    changed()
    monkeypatch.setattr(timezone, "now", lambda: later)
    changed()
    recount_cells(study)
    withdraw(ann)
    changed()
    monkeypatch.setattr(evenhand, "__version__", "99")
    changed()


def test_previews_and_other_studies_change_nothing():
    study = stored_study()
    before = data_version(study)
    rate(person(study, "me", "preview"))
    rate(person(stored_study(slug="other"), "ann"))
    assert data_version(study) == before


def test_every_change_to_an_audit_gives_a_new_version():
    study = make_audit(sample=4)
    changed = watch(study)
    run_scripted(study)
    changed()
    campaign = make_campaign(samples=2, annotators=1, study=study, catch=0)
    changed()
    review = Review.objects.first()
    label = Label.objects.create(review=review, dimension="framing", agreement="agree")
    changed()
    label.agreement = "unsure"
    label.save()
    changed()
    for field, value in [("seconds", 30), ("revealed_at", timezone.now()), ("completed_at", timezone.now())]:
        Review.objects.filter(pk=review.pk).update(**{field: value})
        changed()
    quality.overrule(review.annotator, True, None)
    changed()
    top_up(campaign, samples=1, annotators=0)
    changed()
