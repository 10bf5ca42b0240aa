"""After a withdrawal, the pages say why what was built is gone."""

import html
import re

import pytest
from django.utils import timezone

from analysis import operations
from analysis.evidence.approval_data import AnalysisOptions
from evenhand.ledger.operations import work_off_operations
from surveys.models import Participant
from surveys.withdrawal import withdraw
from tests.analysis.evidence.rows import person, rate, stored_study
from tests.people import researcher

pytestmark = pytest.mark.django_db
RESULTS, DATASET, PAYMENTS = (f"/studies/small/{page}/" for page in ("results", "export", "payments"))


@pytest.fixture
def study(monkeypatch):
    monkeypatch.setattr(
        operations, "AnalysisOptions", lambda **chosen: AnalysisOptions(replicates=5, **chosen)
    )
    study = stored_study()
    for name in ("ann", "bob"):
        rate(person(study, name))
    rate(person(study, "cat", "pilot"))
    return study


@pytest.fixture
def owner(study):
    return researcher("ada", study)


def leave(name, **how):
    withdraw(Participant.objects.get(pseudonym=name), **how)


def build_again(client, url):
    (form,) = re.findall(r"was erased</h2>.*?(<form.*?)Build it again", client.get(url).text, re.DOTALL)
    fields = re.findall(r'name="([^"]+)" value="([^"]*)"', form)
    assert client.post(url, {name: html.unescape(value) for name, value in fields}).status_code == 302


@pytest.mark.slow
@pytest.mark.parametrize("by_themselves", [False, True])
def test_results_offers_the_erased_report_again(study, owner, by_themselves):
    owner.post(RESULTS, {"source": "pilot"})
    work_off_operations()
    assert "erased" not in owner.get(RESULTS).text
    leave("ann", by_themselves=by_themselves)
    leave("bob", by_themselves=by_themselves)  # This one finds nothing left to erase.
    assert "A participant withdrew" in owner.get(RESULTS).text
    assert "was erased" not in owner.get(DATASET).text + owner.get(PAYMENTS).text
    build_again(owner, RESULTS)
    assert "was erased" not in owner.get(RESULTS).text
    work_off_operations()
    page = owner.get(RESULTS).text
    assert "Report on pilot participants" in page and "was erased" not in page


def test_dataset_offers_the_same_choices_again_but_never_the_personal_details(study, owner):
    choices = {"format": "parquet", "source": "pilot", "licence": "CC0-1.0", "url": "https://example.org/a"}
    owner.post(DATASET, choices | {"creators": "Doe, J.; O'Neil", "keep_personal": "on"})
    leave("ann")
    assert "The last dataset was erased" in owner.get(DATASET).text
    build_again(owner, DATASET)
    params = study.operations.get(kind="export").params
    assert params == params | choices | {"creators": ["Doe, J.", "O'Neil"], "keep_personal": False}
    assert "was erased" not in owner.get(DATASET).text


def test_payments_says_that_the_reconciliation_was_erased(study, owner):
    study.operations.create(key="k", kind="reconcile", state="done", finished_at=timezone.now())
    leave("ann")
    assert "The last reconciliation was erased" in owner.get(PAYMENTS).text


def test_a_withdrawal_that_erased_nothing_leaves_no_notice(study, owner):
    leave("ann")
    pages = [owner.get(url).text for url in (RESULTS, DATASET, PAYMENTS, "/studies/small/")]
    assert not [page for page in pages if "was erased" in page]


@pytest.mark.slow
def test_no_report_is_offered_when_no_rating_is_left(study, owner):
    owner.post(RESULTS, {"source": "real"})
    work_off_operations()
    for name in ("ann", "bob", "cat"):
        leave(name)
    page = owner.get(RESULTS).text
    assert "The last report was erased" in page and "Build it again" not in page
