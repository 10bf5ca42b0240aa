"""A side that only one issue has is no missing response on the others."""

import pytest

from evenhand.api.studies import StudySerializer
from surveys.fielding.launch import check_study
from tests.dashboard.uploads.test_uploads import member
from tests.factories import make_definition, make_study
from tests.importing.reports import run

pytestmark = pytest.mark.django_db


@pytest.fixture
def study():
    """It has all 8 possible responses: 6 by the plain condition, and 2 on the bridge for the ferry."""
    issues = make_definition()["issues"]
    issues[0]["sides"].append({"key": "ferry", "text": "Run a ferry", "label": "hidden-ferry"})
    conditions = [{"name": "plain"}, {"name": "ferry", "strategy": "one-sided", "side": "ferry"}]
    study = make_study(issues=issues, conditions=conditions)
    study.stimuli.filter(condition__name="ferry").exclude(prompt__issue__key="bridge").delete()
    study.state, study.frozen_at = study.State.DRAFT, None
    study.save()
    return study


def gaps(study):
    return [finding.text for finding in check_study(study) if "pairs have no response" in finding.text]


def test_nothing_is_missing_anywhere(study):
    client = member(study)
    assert client.get("/studies/town/").context["overview"].expected_responses == 8
    page = client.get("/studies/town/responses/", {"show": "missing"})
    assert (page.context["counts"]["missing"], page.context["cards"]) == (0, [])
    assert "missing responses" not in run("status", "town")
    assert StudySerializer().get_counts(study)["expected_responses"] == 8
    assert not gaps(study)


def test_a_response_outside_the_design_hides_no_missing_one(study):
    ferry = study.stimuli.filter(condition__name="ferry").first()
    ferry.prompt = study.prompts.get(key="hidden-library-0")
    ferry.save()
    assert member(study).get("/studies/town/responses/").context["counts"]["missing"] == 1
    assert "missing responses" in run("status", "town")
    (gap,) = gaps(study)
    assert gap.startswith("1 of 9 ") and "ferry (1)" in gap
