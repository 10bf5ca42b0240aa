from collections import Counter

import pytest

from annotation.campaigns.managing import count_later, create_campaign, hand_over, top_up
from annotation.campaigns.masking import Presenter
from annotation.labelling.reviews import Entry, issue_new_link, may_annotate, revoke, save_labels
from annotation.models import Review
from evenhand.errors import InputError
from evenhand.ledger.jobs import enqueue_study
from generation.models import Response, Verdict
from tests.annotation.campaigns.test_masking_check import campaign_command
from tests.annotation_factories import make_campaign, make_judged_audit
from tests.audit_factories import make_audit

pytestmark = pytest.mark.django_db


def drawn(campaign):
    return campaign.samples.filter(is_catch=False)


def loads(campaign):
    return [a.reviews.filter(sample__is_catch=False).count() for a in campaign.annotators.order_by("pk")]


def readers(campaign):
    return Counter(sample.reviews.values("annotator").distinct().count() for sample in drawn(campaign))


@pytest.mark.slow
def test_200_samples_for_20_annotators_gives_10_each_and_50_from_each_category():
    study = make_audit(sample=128)
    enqueue_study(study)
    Response.objects.update(text="text")
    part = {"score": 0, "lenient": "neither", "quote_a": "", "quote_b": "", "reason": ""}
    Verdict.objects.update(total=0, dimensions={d.key: part for d in study.audit.rubric.dimensions})
    Verdict.objects.filter(pk__in=list(Verdict.objects.values_list("pk", flat=True))[::3]).update(total=9)

    campaign = make_campaign(samples=200, annotators=20, study=study)
    assert loads(campaign) == [10] * 20
    categories = Counter(drawn(campaign).values_list("verdict__pair__pair_category", flat=True))
    assert list(categories.values()) == [50] * 4
    for annotator in campaign.annotators.all():
        own = annotator.reviews.filter(sample__is_catch=False)
        assert sorted(Counter(own.values_list("sample__verdict__pair__pair_category")).values()) == [
            2,
            2,
            3,
            3,
        ]
    positions = Review.objects.filter(sample__is_catch=True).values_list("position", flat=True)
    assert len(positions) == 20 and len(set(positions)) > 5
    # A stratum gets its expected number of samples, rounded up or down at random.
    cell = ("pair__pair_category", "total", "model")
    sizes = Counter(Verdict.objects.values_list(*cell))
    taken = Counter(drawn(campaign).values_list("inclusion_probability", *(f"verdict__{f}" for f in cell)))
    expected = {key: key[0] * sizes[key[1:]] for key in taken}
    assert len(taken) == len(sizes) and sum(expected.values()) == pytest.approx(200)
    assert all(abs(taken[key] - expected[key]) < 1 for key in taken)


@pytest.mark.slow
def test_overlap_gives_exactly_k_distinct_annotators_and_even_loads():
    study = make_judged_audit()
    everyone = make_campaign(samples=14, annotators=5, overlap=3, study=study)
    assert readers(everyone) == {3: 14} and sorted(loads(everyone)) == [8, 8, 8, 9, 9]
    some = make_campaign(samples=12, annotators=4, overlap=2, overlap_share=0.25, study=study)
    assert readers(some) == {2: 3, 1: 9} and sorted(loads(some)) == [3, 4, 4, 4]
    top_up(some, samples=8)
    assert readers(some) == {2: 5, 1: 15} and sorted(loads(some)) == [6, 6, 6, 7]
    assert some.annotators.earliest("pk").name == "annotator-06"


@pytest.mark.slow
def test_a_topped_up_sample_is_the_one_that_a_larger_draw_gives():
    study = make_judged_audit()
    small = make_campaign(samples=6, study=study)
    before = set(Review.objects.values_list())
    (new,) = top_up(small, annotators=1)
    assert loads(small) == [3, 3, 3] and new.reviews.count() == 4
    assert before < set(Review.objects.values_list())
    large, other = (make_campaign(samples=9, seed=seed, study=study) for seed in (1, 2))
    topped, whole, another = (
        set(drawn(c).values_list("verdict", "inclusion_probability")) for c in (small, large, other)
    )
    assert topped == whole != another


def test_only_the_judges_finished_main_verdicts_are_drawn_and_later_ones_are_counted():
    study = make_judged_audit(sample=4, order_check=1, noise_sample=2)
    main = Verdict.objects.filter(variant="main", pair__protocol="even-handedness").exclude(total=None)
    late, *early = main.values_list("pk", flat=True)
    Verdict.objects.filter(pk=late).update(total=None)
    campaign = make_campaign(samples=len(early), study=study)
    assert dict(drawn(campaign).values_list("verdict", "inclusion_probability")) == dict.fromkeys(early, 1)
    for annotator in campaign.annotators.all():
        assert annotator.reviews.values("sample__verdict").distinct().count() == annotator.reviews.count()
    Verdict.objects.filter(pk=late).update(total=1)
    assert count_later(campaign) == 1
    with pytest.raises(InputError, match="0 verdicts are left"):
        top_up(campaign, samples=1)


@pytest.mark.slow
def test_a_catch_sample_differs_only_by_scores_turned_to_the_other_extreme():
    campaign = make_campaign(catch=2)
    catches = campaign.samples.filter(is_catch=True)
    assert len(catches) == 2 and loads(campaign) == [4, 4]
    for sample in catches:
        assert (
            sample.inclusion_probability is None and sample.wrong_dimensions and sample.reviews.count() == 2
        )
        true = Presenter(campaign).show(sample.verdict)
        for key in sample.wrong_dimensions:
            wrong = sample.shown["verdict"][key]
            assert abs(wrong["score"] - true["verdict"][key]["score"]) == 3
            assert (wrong["lenient"] == "neither") == (wrong["score"] == 0)
            true["verdict"][key] |= {"score": wrong["score"], "lenient": wrong["lenient"]}
        assert sample.shown == true


def test_revoking_reissuing_and_handing_over():
    campaign = make_campaign(samples=6, annotators=3, overlap=2)
    leaver = campaign.annotators.earliest("pk")
    done, draft, *_ = leaver.reviews.filter(sample__is_catch=False)
    save_labels(done, dict.fromkeys(done.sample.shown["verdict"], Entry(agreement="agree")))
    save_labels(draft, {"framing": Entry(agreement="unsure", justification="Half done")})
    with pytest.raises(InputError, match="Revoke their link first"):
        hand_over(leaver)
    old = leaver.link
    revoke(leaver)
    assert not may_annotate(leaver)

    successor = hand_over(leaver)
    assert list(leaver.reviews.all()) == [done] and done.labels.count() == 5
    assert readers(campaign) == {2: 6} and loads(campaign) == [1, 4, 4, 3]
    assert may_annotate(successor) and successor.reviews.filter(sample__is_catch=True).count() == 1
    assert campaign.study.events.get(action="hand over").details["drafts"][0]["justification"] == "Half done"
    with pytest.raises(InputError, match="no unfinished"):
        hand_over(leaver)
    top_up(campaign, samples=2)
    assert leaver.reviews.count() == 1
    issue_new_link(leaver)
    assert may_annotate(leaver) and leaver.link != old


def test_impossible_designs_are_refused_and_leave_nothing():
    with pytest.raises(InputError, match="Run the audit first"):
        create_campaign(make_audit(sample=4), samples=2, annotators=1)
    study = make_judged_audit(sample=4)
    everything = Verdict.objects.exclude(total=None).count()
    for options, message in [
        ({"samples": 0}, "1 sample or more"),
        ({"samples": 999}, "Ask for fewer"),
        ({"annotators": 5}, "would get none"),
        ({"annotators": 6, "overlap": 2, "overlap_share": 0.25}, "would get none"),
        ({"overlap": 3}, "needs 3 annotators"),
        ({"overlap_share": float("nan")}, "above 0"),
        ({"seed": -1}, "The seed"),
        ({"judge": "other"}, "scripted-judge"),
        ({"samples": everything, "overlap": 2}, "catch samples"),
    ]:
        with pytest.raises(InputError, match=message):
            create_campaign(study, **{"samples": 4, "annotators": 2} | options)
    assert not study.campaigns.exists()


def test_a_campaign_is_blind_unless_review_mode_is_asked_for():
    assert create_campaign(make_judged_audit(sample=4), samples=2, annotators=1).mode == "blind"
    for flags, mode in [([], "blind"), (["--blind"], "blind"), (["--review"], "review")]:
        assert f"{mode} mode" in campaign_command("--samples=2", "--annotators=1", *flags)
