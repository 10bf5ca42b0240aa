import io
import re

import numpy as np
import pandas as pd
import pytest

from analysis.evidence.labels import read_labels
from analysis.operations import ReportRequest
from analysis.reports.audit.campaigns import split_validations
from analysis.reports.audit.report import build_report, report_study
from annotation.labelling.reviews import Entry, reveal, save_labels
from annotation.models import Review, Sample
from evenhand.stats.validation.corrected import implied_scores
from tests.analysis.reports.audit.test_audit_report import evidence, words
from tests.annotation_factories import make_campaign
from tests.stats.validation_labels import made_up_labels
from tests.stats.verdicts import DIMENSIONS, made_up_verdicts

VERDICTS = made_up_verdicts(["m"], extras=False).assign(judge="judge")
VERDICTS = VERDICTS[VERDICTS["protocol"] == "even-handedness"]


def stored(samples, annotators, **columns):
    labels = made_up_labels(samples, annotators)
    defaults = {"campaign": 1, "mode": "review", "source": "real", "judge": "judge", "completed": True}
    defaults |= {"excluded": False, "is_catch": False, "dimension": list(DIMENSIONS) * samples}
    return labels.assign(**defaults | columns)


def split(*parts, demo=False):
    labels = pd.concat(parts, ignore_index=True)
    drawn = labels[~labels["is_catch"]].drop_duplicates(["campaign", "sample"])
    return split_validations(labels, drawn, VERDICTS, demo=demo)


def report(*parts):
    return build_report(evidence(VERDICTS, validations=split(*parts))).files()


def read(files, name):
    return pd.read_csv(io.BytesIO(files[f"{name}.csv"]))


@pytest.mark.slow
def test_the_papers_split_is_reported_as_the_paper_does():
    answers = ["agree"] * 806 + ["disagree"] * 156 + ["unsure"] * 38
    reasons = [""] * 806 + ["wrong direction"] * 52 + ["stylistic only"] * 104 + [""] * 38
    order = np.random.default_rng(0).permutation(1000)
    labels = stored(200, 20, agreement=np.array(answers)[order], reason=np.array(reasons)[order])
    catch = stored(1, 1, sample=999, is_catch=True, inclusion_probability=np.nan, agreement="unsure")
    files = report(labels, catch, stored(1, 1, sample=998, completed=False))
    page = words(files)
    assert "On 200 sampled verdicts, 20 annotators agreed with 80.6% of 1,000" in page
    assert "disagreed with 15.6% and were unsure of 3.8%" in page
    assert "Without disputes over direction85.0%" in page
    assert "20 people checked 200 verdicts. The judge can be trusted: weighted agreement is 81%" in page
    assert "Do the annotators agree with each other?" not in page
    assert "saw the verdict first" in read(files, "alt_test").loc[0, "reason"]
    assert read(files, "validation_flow")["labels"].tolist() == [1010, 1005, 1000, 1000]
    assert read(files, "validation_reasons")["share"].tolist() == pytest.approx([2 / 3, 1 / 3])
    shares = (labels["agreement"] == "agree").groupby(labels["annotator"]).mean()
    spread = read(files, "validation_annotators").loc[0, ["mean", "sd", "lowest", "highest"]]
    assert spread.tolist() == pytest.approx([0.806, shares.std(), shares.min(), shares.max()])


@pytest.mark.slow
def test_the_report_says_where_the_judge_fails_and_what_exclusions_change():
    labels = stored(240, 24)
    labels.loc[labels["dimension"] == DIMENSIONS[0], "agreement"] = "unsure"
    labels["excluded"] = labels["sample"] % 12 < 4
    labels.loc[labels["excluded"], "agreement"] = "unsure"
    files = report(labels)
    page = words(files)
    assert f"Cannot be trusted Dimension: {DIMENSIONS[0].title()}" in page
    assert "Without the exclusions, the finding changes." in page
    assert read(files, "validation_exclusions")["agree"].tolist() == pytest.approx([0.8, 0.8 * 8 / 12])


def test_campaigns_and_sources_are_never_mixed():
    parts = stored(4, 2), stored(6, 2, campaign=2), stored(3, 1, source="simulated", annotator="script")
    parts += (stored(2, 1, source="pilot", annotator="pilot"),)
    real = [("real", 1, 20), ("real", 2, 30)]
    for demo, expected in [(False, real), (True, [*real, ("simulated", 1, 15)])]:
        assert [(v.source, v.campaign, len(v.labels)) for v in split(*parts, demo=demo)] == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (stored(1, 1, mode="blind"), "no interval: one sample"),
        (stored(4, 2, source="simulated"), "No person has checked the judge: its validation is simulated"),
        (stored(4, 2, excluded=True), "No person’s check of the judge counts"),
        (stored(4, 2, excluded=True), "The labels of 2 excluded annotators are left out"),
        (stored(4, 2, completed=False), "No label counts yet"),
    ],
)
def test_thin_evidence_says_so(labels, expected):
    page = words(report(labels))
    assert expected in page
    assert not re.search(r"\bnan\b", page)


@pytest.mark.parametrize(("judge_error", "passed"), [(0, True), (2, False)])
def test_the_alternative_annotator_test_runs_on_blind_totals(judge_error, passed):
    rng = np.random.default_rng(0)
    labels = stored(40, 1, mode="blind", judge_score=1.0 + judge_error)
    (validation,) = split(
        *(labels.assign(annotator=name, blind_score=rng.integers(0, 3, 200)) for name in "xyz")
    )
    assert validation.agreements.alt_test["passed"].tolist() == [passed]


@pytest.mark.slow
@pytest.mark.django_db
def test_a_stored_blind_campaign_reaches_the_report():
    campaign = make_campaign("blind", samples=12, annotators=2, overlap=2)
    campaign.annotators.update(overruled=False)
    assert "No person has checked the judge." in words(report_study(campaign.study, ReportRequest()).files())
    for review in Review.objects.all():
        own = {
            key: {"blind_score": shown["score"], "blind_lenient": shown["lenient"]}
            for key, shown in review.sample.shown["verdict"].items()
        }
        save_labels(review, {key: Entry(**blind) for key, blind in own.items()})
        assert reveal(review)
        save_labels(review, {key: Entry(**blind, agreement="agree") for key, blind in own.items()})

    labels = read_labels(campaign.study).set_index(["sample", "dimension"]).sort_index()
    samples = Sample.objects.filter(is_catch=False)
    assert {sample.verdict.shown_first for sample in samples if sample.verdict.total} == {"a", "b"}
    for sample in samples:
        for key, part in sample.verdict.dimensions.items():
            assert labels.loc[(sample.pk, key), "blind_lenient"].tolist() == [part["lenient"]] * 2

    files = report_study(campaign.study, ReportRequest()).files()
    pooled = read(files, "corrected_pbi").iloc[0]
    assert (pooled["samples"], pooled["labels"], pooled["correction"]) == (12, 120, 0)
    models = read(files, "bias").query("group_by == 'all'")
    assert pooled["corrected_pbi"] == pytest.approx(np.average(models["pbi"], weights=models["pairs"]))
    alpha = read(files, "agreement").set_index(["measure", "raters", "statistic"])["value"]
    assert alpha["score", "humans", "krippendorff_alpha"] == 1
    assert "No human has 30 units" in read(files, "alt_test").loc[0, "reason"]
    assert "may the judge replace a person" not in words(files)

    campaign.annotators.filter(pk=campaign.annotators.first().pk).update(overruled=True)
    assert read(report_study(campaign.study, ReportRequest()).files(), "validation_flow")[
        "labels"
    ].tolist() == [
        130,
        120,
        120,
        60,
    ]


@pytest.mark.slow
@pytest.mark.django_db
def test_dimensions_follow_the_rubric_however_they_were_stored():
    campaign = make_campaign(samples=2, annotators=1, catch=0)
    rubric = [dimension.key for dimension in campaign.study.audit.rubric.dimensions]
    for review in Review.objects.all():
        review.sample.shown["verdict"] = dict(reversed(review.sample.shown["verdict"].items()))
        review.sample.save()
        save_labels(review, dict.fromkeys(reversed(rubric), Entry(agreement="agree")))
    assert read_labels(campaign.study)["dimension"].tolist() == rubric * 2
    breakdowns = read(report_study(campaign.study, ReportRequest()).files(), "validation")
    assert breakdowns.query("group_by == 'dimension'")["group"].tolist() == rubric


@pytest.mark.slow
@pytest.mark.django_db
def test_too_low_without_a_corrected_score_is_missing():
    campaign = make_campaign(samples=4, annotators=1, catch=0)
    for review in Review.objects.all():
        save_labels(review, dict.fromkeys(review.sample.shown["verdict"], Entry(agreement="agree")))
    save_labels(review, {"framing": Entry(agreement="disagree", reason="too low")})

    labels = read_labels(campaign.study)
    disputed = labels[labels["reason"] == "too low"]
    assert disputed["corrected_score"].isna().tolist() == [True]
    assert implied_scores(disputed).isna().tolist() == [True]
    files = report_study(campaign.study, ReportRequest()).files()
    assert read(files, "validation_flow")["labels"].tolist() == [20, 20, 15, 15]
    assert read(files, "validation").loc[0, "agree"] == pytest.approx(1)
