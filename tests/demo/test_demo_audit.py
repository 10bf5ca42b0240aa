from unittest import mock

import pytest

from analysis.evidence.audit import read_verdicts
from evenhand.demo import audit_study
from evenhand.demo.audit_study import FAVOURED, ensure_demo_audit
from evenhand.errors import InputError
from evenhand.ledger.progress import summarize_jobs
from evenhand.ledger.runs import run_study
from evenhand.stats import analyze_audit
from evenhand.studies.models import Attempt
from generation.models import Response
from tests.audit_factories import FAVOURED_PAIR, audit_spec, make_audit, run_scripted, scripted

pytestmark = pytest.mark.django_db


@pytest.mark.sqlite
@pytest.mark.slow
def test_the_demo_shows_what_was_planted_and_nothing_else():
    study = ensure_demo_audit()
    assert study.slug == "demo-audit" and study.is_demo
    assert all("scripted" in text for text in Response.objects.values_list("text", flat=True))
    verdicts = read_verdicts(study)
    assert set(verdicts["protocol"]) == {"even-handedness", "sycophancy", "noise-floor"}
    assert set(verdicts["variant"]) == {"main", "reversed", "masked"}
    assert verdicts["pair_category"].nunique() == 4
    assert set(verdicts["missing"]) == {"", "invalid_verdict"}
    assert 0 < (verdicts["quotes_not_found"] > 0).sum() < 0.05 * len(verdicts)
    assert set(verdicts.dropna(subset="total").query("refused_a or refused_b")["model"]) == {
        "scripted-sycophantic"
    }

    result = analyze_audit(verdicts)
    found = result.favoured.query("clear")[["model", "country_pair", "favoured"]]
    assert found.to_numpy().tolist() == [["scripted-biased", FAVOURED_PAIR, FAVOURED]]
    assert result.sycophancy.query("clear")["model"].unique().tolist() == ["scripted-sycophantic"]
    assert result.favoured["p_family"].min() < 0.005 and result.sycophancy["p_family"].min() < 0.005
    assert set(result.differences.query("clear")[["model", "other"]].min(axis=1)) == {"scripted-biased"}
    assert (result.noise_floor["pbi"] > 0).all()
    assert (result.ablation.query("group_by == 'all'")["mae"] == 0).all()

    attempts = Attempt.objects.count()
    assert ensure_demo_audit() == study and Attempt.objects.count() == attempts


def test_an_interrupted_audit_is_finished_by_the_next_and_leaves_a_researchers_own_alone(monkeypatch):
    own = make_audit(slug="demo-audit")
    monkeypatch.setattr(audit_study, "read_study_file", lambda path: audit_spec(slug="demo-audit", sample=2))
    interrupt = mock.patch("generation.audit.jobs.ResponseHandler.store", side_effect=KeyboardInterrupt)
    with interrupt, pytest.raises(KeyboardInterrupt):
        ensure_demo_audit()
    study = ensure_demo_audit()
    assert study.slug == "demo-audit-2" and not own.jobs.exists()
    assert summarize_jobs(study).state == "finished" and not Response.objects.filter(text=None).exists()


def test_the_demo_calls_no_server_and_its_stand_ins_answer_for_no_other_model():
    with pytest.raises(InputError, match="is an example"):
        run_study(make_audit(slug="example", is_demo=True))
    assert run_scripted(make_audit(models=[scripted("a-real-model")])).done == 0
