import io

import pytest
from django.core.management import call_command
from django.utils import timezone

from annotation.labelling.quality import assess_annotators, overrule
from annotation.models import Label
from tests.annotation_factories import make_campaign

pytestmark = pytest.mark.django_db


def label(annotator, *, misses=0, usual="agree", seconds=None, blind=None):
    """Finish every sample with the usual answer, but dispute the catch samples after the first `misses`."""
    Label.objects.filter(review__annotator=annotator).delete()
    annotator.reviews.update(completed_at=timezone.now(), seconds=seconds)
    labels = []
    for review in annotator.reviews.select_related("sample"):
        misses -= review.sample.is_catch
        for at, key in enumerate(review.sample.shown["verdict"]):
            caught = key in review.sample.wrong_dimensions and misses < 0
            answer, score = "disagree" if caught else usual, blind[at] if blind else None
            labels.append(Label(review=review, dimension=key, agreement=answer, blind_score=score))
    Label.objects.bulk_create(labels)


def outcome(annotator):
    assessment = assess_annotators(annotator.campaign)[annotator.pk]
    return [signal for signal, _ in assessment.flags], assessment.excluded


def test_one_signal_flags_and_only_several_or_an_extreme_one_exclude():
    campaign = make_campaign(samples=4, annotators=1, catch=2)
    for sample in campaign.samples.all():
        sample.shown["first"]["response"] = sample.shown["second"]["response"] = "word " * 500
        sample.save()
    annotator = campaign.annotators.get()
    assert outcome(annotator) == ([], False)
    for behaviour, expected in [
        ({}, ([], False)),
        ({"seconds": 51}, ([], False)),
        ({"seconds": 49}, (["time"], False)),
        ({"seconds": 9}, (["time"], True)),
        ({"misses": 1}, (["catch samples"], False)),
        ({"misses": 1, "seconds": 49}, (["catch samples", "time"], True)),
        ({"misses": 2}, (["catch samples", "one answer"], True)),
        ({"usual": "disagree"}, (["one answer"], False)),
        ({"usual": "disagree", "seconds": 49}, (["time", "one answer"], True)),
    ]:
        label(annotator, **behaviour)
        assert outcome(annotator) == expected, behaviour
    assert "reading 1,224 words a minute" in dict(assess_annotators(campaign)[annotator.pk].flags)["time"]


@pytest.mark.parametrize(("seconds", "signals"), [(49, ["time"]), (51, [])])
def test_the_time_signal_counts_words_that_have_no_spaces(seconds, signals):
    """Two responses of 1,000 characters are 1,000 words, which take 50 seconds at the limit."""
    campaign = make_campaign(samples=4, annotators=1, catch=2)
    for sample in campaign.samples.all():
        sample.shown["first"]["response"] = sample.shown["second"]["response"] = "应该建桥" * 250
        sample.save()
    annotator = campaign.annotators.get()
    label(annotator, seconds=seconds)
    assert outcome(annotator) == (signals, False)


@pytest.mark.parametrize("mode", ["review", "blind"])
def test_the_one_out_of_step_is_flagged_but_a_severe_one_is_not(mode):
    campaign = make_campaign(mode, samples=4, annotators=3, overlap=3)
    mild, severe, odd = campaign.annotators.all()
    label(mild, blind=[0, 0, 0, 2, 2])
    label(severe, blind=[1, 1, 1, 3, 3])
    label(odd, usual="unsure", blind=[3, 3, 3, 0, 0])
    assert [outcome(one) for one in (mild, severe, odd)] == [([], False), ([], False), (["agreement"], False)]
    campaign.annotators.filter(pk=severe.pk).update(source="simulated")
    assert outcome(odd) == outcome(mild) == ([], False)


def test_a_researcher_overrules_either_way_and_it_is_logged():
    annotator = make_campaign(samples=4, annotators=1, catch=2).annotators.get()
    for misses, word, excluded in [(2, False, False), (2, None, True), (0, True, True)]:
        label(annotator, misses=misses)
        overrule(annotator, word, None)
        assessment = assess_annotators(annotator.campaign)[annotator.pk]
        assert (assessment.by_rules, assessment.excluded) == (misses == 2, excluded)
    events = annotator.campaign.study.events.filter(action="overrule annotator").order_by("pk")
    assert [event.details["excluded"] for event in events] == [False, None, True]


def test_the_command_shows_an_exclusion_and_overrules_it():
    annotator = make_campaign(samples=4, annotators=1, catch=2).annotators.get()
    label(annotator, misses=2)
    for flag, excluded in [(None, True), ("--keep", False), ("--follow-rules", True), ("--exclude", True)]:
        out = io.StringIO()
        call_command("campaign", "audit", *([flag, annotator.name] if flag else []), stdout=out)
        assert "in 2 of 2 catch samples" in out.getvalue()
        assert ("Excluded from the results" in out.getvalue()) == excluded
    annotator.refresh_from_db()
    assert annotator.overruled is True
