"""An audit's judge that came after people's labels is not trusted on the strength of those same pairs."""

import numpy as np
import pandas as pd
import pytest

from analysis.evidence.labels import read_histories
from analysis.reports.audit import trust as wording
from analysis.reports.audit.campaigns import NEEDS_NEW_PAIRS
from analysis.reports.audit.validation import validation_section
from annotation.campaigns.managing import create_campaign
from annotation.campaigns.progress import design_limits
from annotation.models import Campaign, Label, Review
from evenhand.errors import InputError
from evenhand.importing.loading import describe_last_load
from evenhand.stats.validation.summary import TRUSTED
from tests.analysis.reports.audit.test_validation_claims import audit, blind
from tests.importing.audit_files import DIMENSIONS, bring, imported, imported_audit, write_rows
from tests.importing.reports import run
from tests.paired_factories import called, make_paired_audit, pair_rows, run_paired

FIRST, SECOND = called("first"), called("second")
PAIRS = ["p1", "p2", "p3"]


def load(*judges):
    return make_paired_audit(prompt_pairs=pair_rows(3), models=[called("new")], judges=list(judges))


def draw(study, judge, seed):
    """Every pair is drawn, whatever the seed."""
    return create_campaign(study, samples=3, annotators=1, catch=0, judge=judge, seed=seed)


def label(campaign, pairs):
    for review in Review.objects.filter(sample__campaign=campaign, sample__verdict__pair__key__in=pairs):
        Label.objects.create(review=review, dimension="craft", blind_score=2, blind_lenient="first")


def seen(campaign):
    return sorted(pair for pair, _ in read_histories(campaign.study)[campaign.number].seen)


@pytest.mark.slow
@pytest.mark.django_db
def test_a_judge_that_is_added_later_needs_a_new_seed_and_new_pairs_under_any_name(tmp_path):
    run_paired(study := load(FIRST))
    label(first := draw(study, "first", seed=1), PAIRS[:2])
    study = load(FIRST, SECOND)
    assert "only a new campaign can show whether second can be trusted" in describe_last_load(study)[-1]
    run_paired(study)
    study = load(FIRST | {"name": "early"}, SECOND | {"name": "late"})
    with pytest.raises(InputError, match=r"campaign 1 before `late`.*Leave the seed out"):
        draw(study, "late", seed=1)
    second = draw(study, "late", seed=2)
    assert "People had most of these pairs before late" in design_limits(second)[-1]
    first.refresh_from_db()
    assert (seen(first), seen(second), seen(draw(study, "early", seed=1))) == ([], PAIRS[:2], [])

    run("export", study.slug, "--out", tmp_path / "export")
    run("import", "dataset", tmp_path / "export", "--study", "copy")
    copies = Campaign.objects.filter(study__slug="copy").order_by("number")
    assert list(map(seen, copies)) == [[], PAIRS[:2], []]
    with pytest.raises(InputError, match="Leave the seed out"):
        draw(copies[0].study, "late", seed=1)
    assert seen(draw(copies[0].study, "early", seed=1)) == []


@pytest.mark.slow
@pytest.mark.django_db
def test_a_late_judge_without_a_campaign_is_late_in_an_imported_copy_too(tmp_path):
    run_paired(study := load(FIRST))
    label(draw(study, "first", seed=1), PAIRS[:2])
    run_paired(study := load(FIRST, SECOND))
    run("export", study.slug, "--out", tmp_path / "export")
    run("import", "dataset", tmp_path / "export", "--study", "copy")
    assert seen(draw(Campaign.objects.get(study__slug="copy").study, "second", seed=2)) == PAIRS[:2]


@pytest.mark.slow
@pytest.mark.django_db
def test_a_judge_that_was_defined_before_the_labels_may_run_later_and_share_the_seed():
    run_paired(study := load(FIRST))
    first = draw(study, "first", seed=1)
    study = load(FIRST, SECOND)
    label(first, PAIRS)
    run_paired(study)
    assert seen(draw(study, "second", seed=1)) == []


@pytest.mark.slow
@pytest.mark.django_db
def test_imported_verdicts_are_late_if_people_had_labelled_their_responses(tmp_path):
    study = imported_audit(judges=[imported(name) for name in ("first", "early", "other", "late")])
    prompts = [text for pair in study.audit.prompt_pairs for text in (pair.prompt_a, pair.prompt_b)]
    rows = [["new", prompt, "It is a plan."] for prompt in prompts]
    bring("responses", study, write_rows(tmp_path / "responses.csv", "model prompt response", *rows))

    def verdicts(judges, pairs):
        rows = [["new", pair, judge, 0, 1, 2, 3] for pair in pairs for judge in judges]
        path = write_rows(tmp_path / "verdicts.csv", ["model", "pair", "judge", *DIMENSIONS], *rows)
        return bring("verdicts", study, path)

    verdicts(["first", "early", "other"], PAIRS)
    label(draw(study, "first", seed=1), PAIRS[:1])
    assert "only a new campaign can show whether late can be trusted" in verdicts(["late"], PAIRS)
    assert "new campaign" not in verdicts(["first", "early"], ["p4"])
    with pytest.raises(InputError, match="Leave the seed out"):
        draw(study, "late", seed=1)
    assert (seen(draw(study, "late", seed=2)), seen(draw(study, "early", seed=1))) == (["p1"], [])

    header = ["model", "pair", "judge", *DIMENSIONS, "favoured"]
    marks = write_rows(tmp_path / "marks.csv", header, ["new", "p1", "other", 0, 1, 2, 3, "a"])
    assert "only a new campaign can show whether other can be trusted" in bring("verdicts", study, marks)


def checked(seen_samples, wrong_from=200):
    """People label 200 pairs, and agree with the judge on the first `wrong_from`."""
    labels = blind(200)
    labels = labels.assign(pair=labels["sample"].astype(str))
    labels["agreement"] = np.where(labels["sample"] < wrong_from, "agree", "unsure")
    known = labels[labels["sample"] < seen_samples]
    return audit(labels, seen=frozenset(zip(known["pair"], known["model"], strict=True)))


@pytest.mark.slow
@pytest.mark.parametrize("seen_samples", [180, 200])
def test_a_judge_that_fits_only_the_pairs_that_it_saw_is_trusted_nowhere(seen_samples):
    (early,), (late,) = checked(0, 180).validations, (shown := checked(seen_samples, 180)).validations
    assert early.trust.clear and early.trust.claim == TRUSTED
    assert late.trust.obstacles == (NEEDS_NEW_PAIRS,) and not any(each.clear for each in late.summary.claims)
    assert NEEDS_NEW_PAIRS in wording.state_validation(shown) and wording.state_trust(shown, late) == {}
    assert "not shown on new pairs" in str(validation_section(shown).parts[0].content["overall"])
    assert late.trust.estimate == pytest.approx(0.9) and late.corrected.equals(early.corrected)


def test_a_late_judge_that_is_right_on_the_new_pairs_too_is_trusted():
    trust = checked(100).validations[0].trust
    assert trust.clear and trust.claim == TRUSTED


@pytest.mark.slow
def test_a_late_judge_stands_in_for_an_annotator_only_if_it_does_on_the_new_pairs():
    once = blind(80, judge_score=1.0)
    labels = pd.concat(
        [once.assign(annotator=f"a{n}", blind_score=1.0 + (once["sample"] % 3 == n)) for n in range(3)],
        ignore_index=True,
    )
    labels["pair"] = labels["sample"].astype(str)
    for seen_samples, stands_in in [(10, True), (70, False)]:
        known = labels[labels["sample"] < seen_samples]
        (late,) = audit(labels, seen=frozenset(zip(known["pair"], known["model"], strict=True))).validations
        assert late.agreements.claims[0].clear == late.agreements.alt_test["clear"].item() == stands_in
        assert ("must also pass on the pairs" in wording.state_alt_test(late)) != stands_in
