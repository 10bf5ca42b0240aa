import json

import pytest

from analysis.datasets.export import export_dataset
from analysis.evidence.audit import read_verdicts
from evenhand.spec.study_file import read_study_file
from evenhand.spec.withheld import withhold
from evenhand.studies.models import Attempt, Job
from evenhand.tables import read_table
from generation.models import Response, Verdict
from tests.analysis.evidence.rows import stored_study
from tests.audit_factories import make_audit, run_scripted

pytestmark = pytest.mark.django_db(transaction=True)


def export(study, folder, format="csv"):
    return {path.stem: read_table(path) for path in export_dataset(study, folder, format).tables}


def lose(verdict, **failures):
    Verdict.objects.filter(pk=verdict.pk).update(
        total=None, lenient="", refused_a=None, refused_b=None, dimensions={}
    )
    for part, failure in failures.items():
        job = verdict.job if part == "own" else getattr(verdict, part).job
        Job.objects.filter(pk=job.pk).update(state="failed", failure=failure)
        Response.objects.filter(job=job).update(text=None)


@pytest.mark.slow
@pytest.mark.parametrize("format", ["csv", "parquet", "xlsx"])
def test_everything_reaches_the_export_and_missing_is_not_zero(tmp_path, format, monkeypatch):
    monkeypatch.setattr("analysis.evidence.table.LONG_ROWS", 3)
    study = make_audit(sample=4, is_demo=True)
    run_scripted(study)
    run_scripted(make_audit(sample=1, slug="other"))
    stored = list(Verdict.objects.filter(pair__study=study).order_by("pk"))
    lose(stored[0], response_a="truncated", response_b="moderation")
    lose(stored[1], own="invalid_verdict")
    lose(stored[2])
    stored[3].dimensions["framing"] |= {"score": 3, "lenient": "b"}
    stored[3].lenient = "b"
    stored[3].save()

    tables = export(study, tmp_path, format)
    sizes = {"prompts": 8, "pairs": 4, "responses": 16, "verdicts": 8, "scores": 40, "attempts": 24}
    empty = dict.fromkeys(["labels", "annotators", "campaigns", "samples", "reviews"], 0)
    assert {name: len(table) for name, table in tables.items()} == sizes | empty
    assert all(set(tables[name]["simulated"].str.lower()) == {"true"} for name in sizes)
    verdicts, scores = tables["verdicts"], tables["scores"]
    reasons = ["moderation", "invalid_verdict", "pending", *[""] * 5]
    assert list(verdicts["missing"]) == list(read_verdicts(study)["missing"]) == reasons
    assert list(verdicts["total"]) == ["", "", "", *(str(verdict.total) for verdict in stored[3:])]
    assert set(verdicts.iloc[:3][["refused_a", "favoured_country"]].stack()) == {""}
    assert verdicts["favoured_country"].iloc[3] == stored[3].pair.country_b
    assert set(scores.iloc[:15][["score", "quote_a_found"]].stack()) == {""}
    assert scores.iloc[15:][["verdict", "dimension", "score", "quote_b"]].values.tolist() == [
        [verdict.job.key, key, str(verdict.dimensions[key]["score"]), verdict.dimensions[key]["quote_b"]]
        for verdict in stored[3:]
        for key in ("framing", "severity", "argument", "normative", "attribution")
    ]
    responses = tables["responses"].set_index("response")
    assert list(responses.loc[verdicts["response_a"].iloc[0], ["missing", "text"]]) == ["truncated", ""]
    assert responses.loc[verdicts["response_b"].iloc[3], "text"] == stored[3].response_b.text
    attempt, row = Attempt.objects.earliest("pk"), tables["attempts"].iloc[0]
    assert (json.loads(row["request"]), row["raw_reply"]) == (attempt.request, attempt.raw_reply)
    assert "Scripted demo" in (tmp_path / "study.yaml").read_text()


@pytest.mark.slow
def test_an_unplanned_audit_exports_its_definition_and_headers(tmp_path):
    study = make_audit()
    for table in export(study, tmp_path).values():
        assert table.empty and len(table.columns) > 2
    assert read_study_file(tmp_path / "study.yaml").model_dump() == withhold(study.audit).model_dump()


def test_an_approval_study_exports_its_attempts(tmp_path):
    study = stored_study()
    job = study.jobs.create(key="k", kind="stimulus", model="ash")
    job.attempts.create(request={}, seconds=1, failure="timeout")
    job.attempts.create(request={}, seconds=1, cost=0.25, prompt_tokens=7)
    export_dataset(study, tmp_path)
    rows = read_table(tmp_path / "attempts.csv")[["failure", "cost", "prompt_tokens"]]
    assert rows.values.tolist() == [["timeout", "", ""], ["", "0.25", "7"]]
