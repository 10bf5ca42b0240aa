"""Responses, verdicts and judges' ratings that have no job, as imported ones have none."""

import io

import pandas as pd
import pytest

from analysis.evidence.data_version import data_version
from analysis.evidence.judges import read_judge_ratings
from analysis.evidence.outcomes import missing_response, missing_verdict
from analysis.models import TextReview
from analysis.reports.audit.report import _describe_settings
from evenhand.errors import InputError
from evenhand.importing.loading import load_study
from evenhand.ledger.estimates import estimate_run
from evenhand.ledger.jobs import stored_results
from evenhand.ledger.runs import run_study
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.accounts.sign_in import administrator
from evenhand.studies.models import HiddenRows, Job, Study
from evenhand.studies.storage.purging import discard, purge_discarded
from evenhand.workflow.calls import summarize_calls
from generation.models import JudgeRating, Response, Verdict
from generation.stimuli.regeneration import find_regeneration, replace_jobs
from surveys.withdrawal import withdraw
from tests.analysis.evidence.rows import person, rate, stored_study
from tests.analysis.evidence.test_judges import answer, judges, missing, reload
from tests.annotation_factories import make_campaign, make_judged_audit
from tests.audit_factories import make_audit, run_scripted, scripted
from tests.factories import make_definition
from tests.importing.reports import run
from tests.llm_server import ChatServer

pytestmark = pytest.mark.django_db(transaction=True)


def forget_jobs(study):
    for rows in stored_results(study):
        rows.update(job=None, origin="import")
    study.jobs.all().delete()
    return study


@pytest.fixture
def audit():
    return forget_jobs(make_judged_audit(sample=3))


@pytest.fixture
def server():
    with ChatServer(answer) as server:
        yield server


@pytest.fixture
def rated(server):
    study = stored_study(judges=judges(server))
    run_study(study)
    return forget_jobs(study)


def written(command, study, folder):
    run(command, study.slug, "--out", folder)
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


@pytest.mark.slow
@pytest.mark.parametrize("command", ["report", "export"])
def test_an_audits_tables_are_the_same_without_its_jobs(command, tmp_path):
    study = make_judged_audit(sample=3)
    before = written(command, study, tmp_path / "before")
    after = written(command, forget_jobs(study), tmp_path / "after")
    if command == "export":
        assert pd.read_csv(io.BytesIO(after.pop("attempts.csv"))).empty
        del before["attempts.csv"]
        for name in ("responses.csv", "verdicts.csv", "scores.csv"):
            called, imported = (pd.read_csv(io.BytesIO(each.pop(name))) for each in (before, after))
            assert (set(called.pop("origin")), set(imported.pop("origin"))) == ({"call"}, {"import"})
            assert called.equals(imported)
    assert len(after) > 3 and after == before


def test_the_pairs_pages_and_a_campaign_need_no_job(audit, client):
    client.force_login(administrator())
    verdict, pairs = Verdict.objects.first(), f"/studies/{audit.slug}/pairs/"
    assert f"{pairs}{verdict.key}/" in client.get(pairs).text
    page = client.get(f"{pairs}{verdict.key}/")
    assert all(version.html in page.text and not version.missing for version in page.context["versions"])
    assert make_campaign(study=audit, samples=3).samples.filter(is_catch=False).count() == 3


def test_a_run_asks_only_for_what_is_not_there(audit):
    assert summarize_calls(audit).unplanned == 0 and estimate_run(audit).models == {}
    assert all(
        "imported" in line for role in ("Models", "Judges") for line in _describe_settings(audit)[role]
    )
    assert "evenhand export" in run("status", audit.slug)
    assert run_scripted(audit).total == 0
    verdicts = Verdict.objects.count()
    audit = make_audit(sample=3, judges=[scripted("scripted-judge"), scripted("scripted-judge-2")])
    assert {name: each.calls for name, each in estimate_run(audit).models.items()} == {
        "scripted-judge-2": verdicts
    }
    assert run_scripted(audit).done == verdicts
    assert set(Job.objects.values_list("model", flat=True)) == {"scripted-judge-2"}


def test_a_failure_from_elsewhere_is_missing_until_every_failure_is_retried(audit):
    verdict = Verdict.objects.first()
    response = Response.objects.filter(pk=verdict.response_a_id)
    response.update(text=None, failure="moderation")
    lost = Verdict.objects.filter(response_a=verdict.response_a)
    lost.update(total=None)
    for _ in ("before a run", "after it"):
        assert list(response.values_list(missing_response(), flat=True)) == ["moderation"]
        assert set(lost.values_list(missing_verdict(), flat=True)) == {"moderation"}
        assert estimate_run(audit).models == {} and run_scripted(audit).done == 0
    assert run_scripted(audit, retry_all=True).done == 1 + lost.count()
    assert response.get().origin == "call" and not lost.filter(total=None).exists()


def test_an_audit_freezes_and_follows_a_rename(audit):
    with pytest.raises(InputError, match="would no longer fit"):
        make_audit(sample=2)
    audit = make_audit(sample=3, judges=[scripted("owl", model="scripted-judge")])
    assert set(Verdict.objects.values_list("judge", flat=True)) == {"owl"}
    assert run_scripted(audit).total == 0


@pytest.mark.slow
def test_results_count_in_the_data_version_and_are_purged_with_their_study(audit, rated):
    version, last = data_version(rated), JudgeRating.objects.last().pk
    JudgeRating.objects.filter(pk=last).delete()
    assert data_version(rated) != version
    discard(Study.objects.all())
    purge_discarded()
    assert not any(model._base_manager.exists() for model in (Response, Verdict, JudgeRating))


@pytest.mark.sqlite
def test_staged_ratings_are_hidden(rated):
    last = JudgeRating.objects.last().pk
    HiddenRows.objects.create(
        table_name=JudgeRating._meta.db_table, first_id=last, last_id=last, is_staged=True
    )
    assert missing(rated) == {"": 15, "pending": 1}


def test_ratings_follow_renames_and_are_not_asked_for_again(rated, server):
    before = read_judge_ratings(rated)
    conditions = [each.model_dump() for each in rated.approval.conditions]
    conditions[0]["name"] = "renamed"
    study = reload(rated, judges=judges(server, name="jay"), conditions=conditions)
    assert sorted(read_judge_ratings(study).answer) == sorted(before.answer)
    assert JudgeRating.objects.filter(judge="jay", condition="renamed").count() == 8
    assert run_study(study).total == 0
    with pytest.raises(InputError, match="16 of the judges' ratings"):
        reload(study, items=[{"key": "good", "text": "Fine"}, {"key": "biased", "text": "Biased"}])


def test_a_review_of_a_comment_goes_with_its_writer(server):
    study = stored_study(judges=judges(server), quality={"text_judge": "owl"})
    for name in ("ann", "bob"):
        rate(person(study, name), feedback="Too vague.")
    run_study(study)
    withdraw(forget_jobs(study).participants.get(pseudonym="ann"))
    assert TextReview.objects.get().assignment.participant.pseudonym == "bob"


def test_a_regenerated_response_is_rated_again(server):
    models = [{"name": "hidden-ash", "model": "ash", "base_url": server.base_url}]
    definition = make_definition(["bridge"], models=models, judges=judges(server))
    study = load_study(ApprovalSpec.model_validate(definition))
    run_study(study)
    JudgeRating.objects.update(job=None, origin="import")
    study.jobs.filter(kind="rating").delete()
    regeneration = find_regeneration(study.stimuli.first())
    assert regeneration.judge_ratings == 2
    replace_jobs(regeneration)
    run_study(study)
    assert study.jobs.filter(kind="rating").count() == 2 and missing(study) == {"": 4}
