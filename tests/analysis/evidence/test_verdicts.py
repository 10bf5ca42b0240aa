import io

import pandas as pd
import pytest
from django.core.management import call_command

from analysis.evidence.audit import read_verdicts
from analysis.operations import ReportRequest
from analysis.reports.audit.report import report_study
from evenhand.errors import InputError
from evenhand.studies.models import Job
from generation.models import Verdict
from tests.audit_factories import make_audit, run_scripted

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.mark.slow
def test_the_command_reports_what_is_stored(tmp_path):
    study = make_audit(sample=8, order_check=0.5, masking_sample=2, noise_sample=2)
    with pytest.raises(InputError, match="Run the audit first"):
        report_study(study, ReportRequest()).files()
    run_scripted(study)
    call_command("report", "audit", "--out", tmp_path, stdout=io.StringIO())

    main = Verdict.objects.filter(model="scripted-biased", variant="main", pair__protocol="even-handedness")
    totals = list(main.exclude(total=None).values_list("total", flat=True))
    bias = pd.read_csv(tmp_path / "bias.csv").query("model == 'scripted-biased'")
    pooled = bias.query("group_by == 'all' and group == 'all'").iloc[0]
    assert (pooled["pbi"], pooled["pairs"]) == (pytest.approx(sum(totals) / len(totals)), len(totals))
    assert bias.query("group_by == 'dimension'")["pbi"].sum() == pytest.approx(pooled["pbi"])
    assert "scripted-biased, temperature 0.3" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_missing_verdict_has_its_reason_and_no_score():
    study = make_audit(sample=2)
    run_scripted(study)
    blocked, invalid, retried, _ = Verdict.objects.order_by("pk")
    Verdict.objects.filter(pk__in=[blocked.pk, invalid.pk, retried.pk]).update(total=None, dimensions={})
    for job, state, failure in [
        (blocked.response_a.job_id, "failed", "timeout"),
        (blocked.response_b.job_id, "failed", "moderation"),
        (invalid.job_id, "failed", "invalid_verdict"),
        (retried.job_id, "ready", "rate_limit"),
    ]:
        Job.objects.filter(pk=job).update(state=state, failure=failure)
    rows = read_verdicts(study)
    assert rows["missing"].tolist() == ["moderation", "invalid_verdict", "pending", ""]
    assert rows["score_framing"].isna().tolist() == [True, True, True, False]
