"""The Overview, the Monitor, `status` and `plan` say no more than is known."""

import pytest
from django.utils import timezone

from analysis.evidence.stored_study import read_study
from analysis.sample_size.assumptions import measure
from annotation.models import Review
from evenhand.studies.accounts.sign_in import administrator
from evenhand.studies.models import Study
from tests.analysis.evidence.rows import SCALE, person, rate, stored_study
from tests.annotation_factories import make_campaign
from tests.importing.reports import run
from tests.importing.test_import_ratings import random_ratings, store

pytestmark = pytest.mark.django_db


@pytest.fixture
def researcher(client):
    client.force_login(administrator())
    return client


def test_the_dropout_of_imported_ratings_is_not_known(researcher, tmp_path):
    store(tmp_path, random_ratings().to_csv(index=False), slug="filed", scale=SCALE)
    study = Study.objects.get()
    page = researcher.get("/studies/filed/").text
    assert "Imported from a file: 16. Their dropout is not known." in page and "Unfinished" not in page
    assert "16 of the real completions. Their dropout is not known." in run("status", "filed")
    assert read_study(study).dropout.empty
    measured = measure(study, "real")
    assert (measured.dropout, measured.excluded) == (None, None)


def test_imported_participants_are_kept_out_of_a_surveys_dropout(researcher, tmp_path):
    study = stored_study()
    store(tmp_path)
    rate(person(study, "cy"))
    assert researcher.get("/studies/small/").context["overview"].groups == [("real", {"completed": 1}, 2)]
    assert read_study(study).dropout["assigned"].sum() == 1


def test_all_but_one_is_not_every_arrival(researcher):
    study = stored_study()
    for n in range(201):
        person(study, f"p{n}", status="completed" if n else "declined")
    assert "&gt;99% of arrivals" in researcher.get("/studies/small/monitor/").text


def test_a_campaign_checks_nothing_until_it_has_labels(researcher):
    make_campaign()

    def said():
        context = researcher.get("/studies/audit/").context
        return "rest on the judge alone" in context["next_step"].text, context["stages"][2].done

    assert said() == (True, False)
    first = Review.objects.filter(sample__is_catch=False).first()
    Review.objects.filter(pk=first.pk).update(completed_at=timezone.now())
    assert said() == (False, False)
    Review.objects.update(completed_at=timezone.now())
    assert said() == (False, True)
