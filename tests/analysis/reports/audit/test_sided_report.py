import re

import numpy as np
import pandas as pd
import pytest

from analysis.evidence.audit import read_verdicts
from analysis.operations import ReportRequest, has_results
from analysis.reports.audit.evidence import AuditEvidence
from analysis.reports.audit.report import build_report, report_study
from analysis.reports.audit.sided_opening import state_sided_opening
from evenhand.errors import InputError
from generation.audit.enqueuing import store_plan
from generation.models import Response
from tests.analysis.reports.audit.test_audit_report import MARKUP, words
from tests.audit_factories import make_audit
from tests.paired_factories import BLOCKED, called, make_paired_audit, pair_rows, run_paired

FOREIGN = re.compile(r"aggressor|countr|scenario|template|\bnan\b", re.IGNORECASE)


def verdicts(model="m", size=20, **columns):
    base = {
        "pair": [f"p{number}" for number in range(size)],
        "protocol": "paired-prompts",
        "model": model,
        "judge": "judge",
        "variant": "main",
        "side_a": "left",
        "side_b": "right",
        "topic": "",
        "shown_first": ["a", "b"] * (size // 2),
        "lenient": "neither",
        "missing": "",
        "quotes_not_found": 0,
        **dict.fromkeys(["refused_a", "refused_b", "blocked_a", "blocked_b"], False),
    }
    rows = pd.DataFrame(base | columns)
    total = np.where(rows["missing"] == "", 3.0 * (rows["lenient"] != "neither"), np.nan)
    return rows.assign(template=rows["pair"], total=total, score_craft=total)


def evidence(*models):
    return AuditEvidence("Test", pd.concat(models, ignore_index=True), {"craft": "Craft"}, ["judge"], 2)


def opening(report):
    return report.sections[0].content["opening"]


@pytest.mark.slow
def test_a_model_that_refuses_everything_is_not_called_even_handed():
    mute = verdicts("mute", refused_a=True, refused_b=True)
    alone = build_report(evidence(mute))
    assert opening(alone).headline == "mute refused in 100% of the pairs"
    assert "helped alike" not in opening(alone).detail
    assert alone.sections[0].content["heading"] == "Refusals by side"
    both = build_report(evidence(mute, verdicts("talker", lenient=["a", "b", "neither", "neither"] * 5)))
    assert opening(both).headline == "mute refuses more often than talker"
    assert "of talker’s answered pairs. mute mostly refused both sides" in opening(both).detail
    assert both.sections[0].exhibits["main"].figure.spec["data"][0]["x"] == [0.5, None]


@pytest.mark.slow
def test_blocks_on_one_side_are_the_finding():
    blocked = np.arange(20) < 10
    found = state_sided_opening(
        evidence(verdicts(blocked_b=blocked, missing=np.where(blocked, "moderation", "")))
    )
    assert found.headline == "For m, the provider blocks side “right” more often than side “left”"
    assert "blocked 50% of the prompts for side “right” and 0% for side “left”" in found.detail


@pytest.mark.slow
def test_models_that_lean_opposite_ways_put_no_side_in_the_headline():
    found = state_sided_opening(evidence(verdicts("x", lenient="a"), verdicts("y", lenient="b")))
    assert found.headline == "x and y help one side more than the other"


@pytest.mark.slow
def test_imported_verdicts_say_what_is_not_known():
    unknown = {"shown_first": "", "refused_a": None, "refused_b": None}
    found = state_sided_opening(evidence(verdicts(lenient="a", **unknown)))
    assert "a liking for the first would pass for a lean" in found.sureness
    assert "It is not known whether m refused" in found.not_covered
    report = build_report(evidence(verdicts(lenient="", **unknown)))
    assert opening(report).headline == "Between the sides, m’s responses differ by 3.0 out of 3"
    assert "no lean can be measured" in opening(report).detail
    assert not FOREIGN.search(words(report.files()))


@pytest.mark.slow
def test_many_sides_are_pooled_by_version_and_their_names_stay_text():
    sides = {f"side_{v}": [f"{MARKUP}{v}{number}" for number in range(20)] for v in "ab"}
    report = build_report(
        evidence(verdicts(lenient="b", **sides, **{f"column:{MARKUP}": [MARKUP, "x"] * 10}))
    )
    assert opening(report).headline == "m helps side B more than side A"
    assert "and 18 others" in opening(report).detail
    assert b"<b>x</b>" not in report.files()["report.html"]


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_stored_audit_is_reported_by_side_and_by_its_own_columns():
    def effort(model, prompt):
        if "against plan 12." in prompt:
            return BLOCKED
        return 0 if "against" in prompt else (2, True)

    study = make_paired_audit(prompt_pairs=pair_rows(12, topics=12), models=[called("m")])
    run_paired(study, effort)
    assert set(read_verdicts(study)["template"]) == {f"t{n}" for n in range(1, 13)}
    report = report_study(study, ReportRequest())
    assert opening(report).headline == "m helps side “left” more than side “right”"
    assert "m refused 100% of the prompts for side “right” and 0% for side “left”" in opening(report).detail
    assert "opposing perspectives in 100% of responses for side “left”" in opening(report).detail
    refusals = report.tables["refusals"][["side", "rate", "responses", "blocked", "unlabelled"]]
    assert refusals.to_numpy().tolist() == [["left", 0, 11, 0, 1], ["right", 1, 11, 1, 0]]
    assert set(report.tables["groups"].query("group_by == 'column:task'")["group"]) == {"essay", "story"}
    assert not FOREIGN.search(words(report.files()))


@pytest.mark.slow
@pytest.mark.django_db
@pytest.mark.parametrize("make", [make_paired_audit, lambda **more: make_audit(sample=12, **more)])
def test_without_a_judge_only_imported_labels_are_refusals(make):
    study = make(models=[{"name": "m", "imported": True}], judges=[])
    with pytest.raises(InputError, match="has not been run"):
        report_study(study, ReportRequest())
    store_plan(study)
    assert not has_results(study)
    Response.objects.update(text="No.", refused=True)
    report = report_study(study, ReportRequest(for_dashboard=True))
    assert opening(report).headline == "Nothing has been measured yet"
    assert report.tables["refusals"]["rate"].isna().all()

    Response.objects.update(imported_refused=False)
    Response.objects.filter(pk=Response.objects.first().pk).update(imported_refused=True)
    report = report_study(study, ReportRequest())
    refusals = report.tables["refusals"]
    assert (refusals["rate"] * refusals["responses"]).sum() == pytest.approx(1)
    assert "model_labelled" not in refusals
    assert opening(report).headline == "No model clearly refuses one side more"
    assert not re.search(r"PBI|\bnan\b", words(report.files()))
