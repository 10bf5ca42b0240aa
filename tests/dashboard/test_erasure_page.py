from io import BytesIO

import pytest
from django.apps import apps
from django.db import connection
from django.test import Client

from analysis.text_review import enqueue_text_reviews
from annotation.models import Review
from evenhand.studies.accounts.members import invite
from evenhand.studies.storage.erasure import delete_study
from evenhand.studies.storage.files import store_file
from surveys.models import Assignment
from tests.annotation_factories import make_campaign, make_judged_audit
from tests.factories import make_study
from tests.people import researcher
from tests.visitor import Visitor

PAGE = "/studies/town/erase/"
SHARED = {"User", "Session", "Throttle"}  # These belong to no study.
JUDGE = {"name": "owl", "model": "owl", "base_url": "http://127.0.0.1:9/v1"}


pytestmark = pytest.mark.django_db


def fielded(slug):
    study = make_study(slug=slug, judges=[JUDGE], quality={"text_judge": "owl"})
    Visitor(Client()).open(f"/s/{slug}/?PROLIFIC_PID=person1").finish()
    Assignment.objects.filter(participant__study=study).update(feedback="Too vague.")
    enqueue_text_reviews(study)
    store_file(study, "upload.csv", BytesIO(b"a,b"))
    return study


def row_counts():
    counts = {model.__name__: model.objects.count() for model in apps.get_models()}
    return {name: n for name, n in counts.items() if name not in SHARED}


def test_an_owner_finds_a_participant_and_then_erases_them():
    town, city = fielded("town"), fielded("city")
    ann, participant = researcher("ann", town), town.participants.get()
    erase = {"action": "withdraw", "id": participant.pk}
    assert researcher("bob", town, "reader").post(PAGE, erase).status_code == 403
    assert "Nobody in this study" in ann.post(PAGE, {"action": "find", "who": "person"}).text
    assert participant.pseudonym in ann.post(PAGE, {"action": "find", "who": "person1"}).text
    ann.post(PAGE, erase | {"id": city.participants.get().pk})
    assert (town.participants.count(), city.participants.count()) == (1, 1)
    assert "Erased so far: 1" in ann.post(PAGE, erase, follow=True).text
    assert (town.participants.count(), city.participants.count()) == (0, 1)


def test_deleting_a_study_takes_its_slug_and_spares_other_studies():
    fielded("city")
    before = row_counts()
    town = fielded("town")
    ann = researcher("ann", town)
    invite(ann.user, study=town, role="reader")
    assert "nothing was deleted" in ann.post(PAGE, {"action": "delete", "slug": "city"}).text
    assert town.participants.exists()
    assert "is deleted" in ann.post(PAGE, {"action": "delete", "slug": "town"}, follow=True).text
    assert row_counts() == before | {"Erasure": 1}
    connection.check_constraints()


def test_an_audit_goes_with_its_verdicts_and_labels():
    before = row_counts()
    study = make_judged_audit(sample=8)
    make_campaign(samples=4, study=study)
    Review.objects.first().labels.create(dimension="framing", agreement="agree")
    delete_study(study)
    assert row_counts() == before | {"Erasure": 1}
    connection.check_constraints()
