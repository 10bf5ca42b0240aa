import pandas as pd
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from analysis.datasets.export import export_dataset
from analysis.datasets.layouts import TABLES
from analysis.evidence.approval import RATINGS
from analysis.evidence.held import SurveyTable
from analysis.evidence.table import Scope
from surveys.models import Answer, Assignment, DemographicAnswer, PageTime, Rating, ScreeningAnswer, Stance
from tests.analysis.evidence.rows import assign, fail_checks, person, rate, stored_study

pytestmark = pytest.mark.django_db


@pytest.fixture
def study():
    """Rows of people who answer in turn, with every link and cell that may be missing."""
    study = stored_study()
    ann, bob, cat = person(study, "ann"), person(study, "bob", "pilot"), person(study, "cat")
    blocks = [rate(each, side="against", feedback=each.pseudonym) for each in (cat, bob, ann)]
    blocks.append(rate(ann, "guns1-even", good="No", seconds=2.5))
    rate(person(study, "gone", consent_revoked=True))
    fail_checks(blocks[1])
    Rating.objects.filter(assignment=blocks[0]).update(position=None)
    Assignment.objects.filter(pk=blocks[0].pk).update(position=None)
    Stance.objects.create(participant=cat, issue=study.issues.get(key="guns"))
    assign(bob, "guns2-plain", rival=study.stimuli.get(key="guns2-even"), vote="left", state="rated")
    for each, block in [(cat, None), (ann, blocks[2])]:
        Answer.objects.create(participant=each, assignment=block, key="why", answer="So", status="answered")
        DemographicAnswer.objects.create(participant=each, key="age", answer="30")
        ScreeningAnswer.objects.create(participant=each, key="adult", answer="Yes", passed=True)
        PageTime.objects.create(participant=each, step=0, page="consent", seconds=1)
    return study


@pytest.mark.slow
def test_held_rows_give_what_the_databases_joins_give(study, monkeypatch):
    monkeypatch.setattr("analysis.evidence.table.CHUNK_ROWS", 2)
    scope = Scope(study, ["real", "pilot"])
    tables = {t.name: t for kind in TABLES.values() for t in kind.values() if isinstance(t, SurveyTable)}
    assert {"ratings", "answers", "votes"} <= tables.keys()
    for name, table in tables.items():
        held, joined = (pd.concat(each.read(scope)) for each in (table, table.narrowed(table.rows(scope))))
        assert len(held), name
        pd.testing.assert_frame_equal(held, joined, obj=name)


@pytest.mark.slow
def test_an_export_reads_the_ratings_once(study, tmp_path):
    with CaptureQueriesContext(connection) as queries:
        export_dataset(study, tmp_path)
    assert sum('FROM "surveys_rating"' in query["sql"] for query in queries) == 1


def test_a_row_that_came_after_those_held_is_an_error_and_not_a_blank(study):
    scope = Scope(study, ["real"])
    list(RATINGS.read(scope))
    PageTime.objects.create(participant=person(study, "late"), step=0, page="consent", seconds=1)
    with pytest.raises(KeyError):
        list(TABLES["approval"]["page_times"].read(scope))
