"""What a report says of its judge follows the findings, and covers only what was checked."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis.evidence.labels import History, read_histories
from analysis.operations import ReportRequest
from analysis.reports.audit import trust as wording
from analysis.reports.audit.campaigns import split_validations
from analysis.reports.audit.report import report_study
from annotation.campaigns.managing import top_up
from annotation.campaigns.progress import count_looks
from annotation.labelling.reviews import Entry, save_labels
from annotation.models import Review
from evenhand.stats.validation import correct_pbi, summarize_labels
from generation.models import Verdict
from tests.analysis.reports.audit.test_audit_report import evidence, words
from tests.analysis.reports.audit.test_audit_validation import read, stored
from tests.annotation_factories import make_campaign, make_judged_audit
from tests.stats.validation_labels import made_up_labels
from tests.stats.verdicts import made_up_verdicts

VERDICTS = made_up_verdicts(["m", "n", "new"], extras=False)
CHECKED = VERDICTS[VERDICTS["model"] != "new"]


def blind(samples=100, **columns):
    labels = stored(samples, 10, mode="blind", **columns)
    return labels.assign(model=np.where(labels["sample"] % 2, "m", "n"))


def audit(labels, verdicts=CHECKED, **history):
    drawn = labels.drop_duplicates(["campaign", "sample"])
    validations = split_validations(labels, drawn, verdicts, histories={1: History(**history)})
    return evidence(verdicts, validations=validations)


def agreeing(share, samples=400):
    """Independent labels, so that the textbook's score test applies."""
    labels = made_up_labels(samples, samples, dimensions=1)
    return labels.assign(agreement=np.where(labels["sample"] < share * samples, "agree", "disagree"))


def test_a_judge_inherits_nothing_from_another_judges_campaign():
    labels = blind(blind_score=2.0)
    verdicts = pd.concat([CHECKED.assign(judge=name) for name in ("judge", "tuned")], ignore_index=True)
    (validation,) = split_validations(labels, labels.drop_duplicates("sample"), verdicts)
    assert validation.trust.clear and {each.subject["judge"] for each in validation.claims} == {"judge"}
    shown = replace(evidence(verdicts, validations=[validation]), judges=["tuned", "judge"])
    assert wording.state_validation(shown) == "No person has checked tuned."


@pytest.mark.slow
def test_a_model_that_nobody_checked_is_named_and_not_pooled():
    labels = blind(blind_score=2.0)
    before, after = audit(labels), audit(labels, VERDICTS)
    assert wording.state_trust(before, before.validations[0])["Can be trusted"][-1] == "Every model"
    assert "PBI over all models" in wording.state_validation(before)
    assert wording.state_unchecked(before) == ""

    (validation,) = after.validations
    assert wording.state_trust(after, validation)["Can be trusted"][-1] == "Model: m, n"
    assert "can be trusted on m and n:" in wording.state_validation(after)
    assert "PBI for m and n is" in wording.state_validation(after)
    assert wording.state_unchecked(after) == "Nobody checked the judge on the model new."
    assert {each.left_out for each in validation.claims} == {("The judge was not checked on the model new.",)}
    pooled = correct_pbi(labels, VERDICTS).iloc[0]
    assert pooled["corrected_pbi"] == pytest.approx(CHECKED["total"].mean() + 5)
    assert pooled["models_left_out"] == "new"


@pytest.mark.parametrize(
    ("column", "value", "named"),
    [
        ("task", "classify", "the task classify"),
        ("template", "t3", "the scenario t3"),
        ("country_pair", "Westland 3–Eastland 3", "the country pair Westland 3–Eastland 3"),
        ("pair", "0/0/classify", "2 verdicts that came after the sample was drawn"),
    ],
)
def test_verdicts_that_came_after_the_draw_are_left_out(column, value, named):
    verdicts = CHECKED.assign(total=np.where(CHECKED[column] == value, 15.0, 2.0))
    earlier = verdicts[verdicts[column] != value]
    shown = audit(blind(), verdicts, frame=frozenset(zip(earlier["pair"], earlier["model"], strict=True)))
    assert wording.state_unchecked(shown) == f"Nobody checked the judge on {named}."
    assert shown.validations[0].corrected["corrected_pbi"].tolist() == [2, 2, 2]
    assert "all models" not in wording.state_validation(shown)


@pytest.mark.slow
def test_top_ups_widen_the_interval_that_decides():
    once, thrice = (summarize_labels(agreeing(0.76), looks=looks) for looks in (1, 3))
    p_value = 2 * stats.t.sf(0.06 / np.sqrt(0.7 * 0.3 / 399), 399)
    assert [each.claims[0].p_family for each in (once, thrice)] == pytest.approx([2 * p_value, 12 * p_value])
    assert (once.breakdowns.loc[0, "trust"], thrice.breakdowns.loc[0, "trust"]) == (
        "trusted",
        "too little data",
    )
    assert thrice.breakdowns.loc[0, "trust_ci_low"] < 0.7 < thrice.breakdowns.loc[0, "weighted_agree_ci_low"]


@pytest.mark.slow
def test_groups_are_corrected_together_and_each_word_matches_its_interval():
    shares = [0.95, 0.85, 0.75, 0.75, 0.7, 0.65, 0.4]
    labels = pd.concat(agreeing(share).assign(dimension=f"d{n}") for n, share in enumerate(shares))
    rows = summarize_labels(labels).breakdowns.query("group_by == 'dimension'")
    assert rows["trust"].tolist() == ["trusted"] * 2 + ["too little data"] * 4 + ["not trusted"]
    leaves_out_bar = (rows["trust_ci_low"] > 0.7) | (rows["trust_ci_high"] < 0.7)
    assert leaves_out_bar.tolist() == (rows["trust"] != "too little data").tolist()


def test_too_little_data_is_printed_beside_the_weighted_interval():
    labels = blind(200)
    rare = labels["sample"] >= 20
    labels = labels.assign(stratum=rare, inclusion_probability=np.where(rare, 0.9, 0.05))
    labels.loc[labels["sample"] < 9, "agreement"] = "unsure"
    shown = audit(labels)
    assert shown.validations[0].summary.breakdowns.loc[0, "agree_ci_low"] > 0.8
    told = wording.state_validation(shown)
    assert "too little data to tell whether the judge can be trusted: weighted agreement is 70% (" in told


@pytest.mark.slow
def test_every_campaign_is_a_look():
    shown = audit(pd.concat([blind(), blind(campaign=2)], ignore_index=True), looks=3)
    assert {claim.family.looks for each in shown.validations for claim in each.claims} == {4}
    assert "allowing for 4 rounds of labelling" in wording.state_validation(shown)


def test_a_lean_follows_its_finding():
    labels = blind()
    labels["blind_score"] += (labels["sample"] % 10 < 5) & (labels.index % 5 == 0)
    once, often = (audit(labels, looks=looks).validations[0] for looks in (1, 7))
    assert once.lean.p_value == pytest.approx(stats.ttest_1samp([1] * 5 + [0] * 5, 0).pvalue)
    assert "scores lower than the annotators" in wording.state_correction(once)
    assert "not clearly different, allowing for 7 rounds" in wording.state_correction(often)


@pytest.mark.slow
@pytest.mark.django_db
def test_a_stored_campaign_counts_its_looks_and_its_later_verdicts():
    study = make_judged_audit()
    later = study.audit.models[-1].name
    verdicts = list(Verdict.objects.filter(model=later))
    Verdict.objects.filter(model=later).update(total=None)
    campaign = make_campaign(study=study, samples=4, annotators=2, catch=0)
    Verdict.objects.bulk_update(verdicts, ["total"])
    campaign.annotators.update(overruled=False)

    def label():
        for review in Review.objects.filter(completed_at=None):
            save_labels(review, dict.fromkeys(review.sample.shown["verdict"], Entry(agreement="agree")))

    top_up(campaign, samples=2)
    label()
    assert count_looks(campaign) == 1, "there was nothing to read before the first top-up"
    top_up(campaign, samples=2)
    top_up(campaign, samples=2)
    assert count_looks(campaign) == 1, "there is nothing new to read yet"
    label()
    assert read_histories(campaign.study)[campaign.number].looks == 2

    assert later not in {model for _, model in read_histories(campaign.study)[campaign.number].frame}
    files = report_study(campaign.study, ReportRequest()).files()
    assert "allowing for 2 rounds of labelling" in words(files)
    assert f"did not check the judge on the model {later}" in words(files)
    assert read(files, "corrected_pbi").loc[0, "models_left_out"] == later
