import pytest

from annotation.labelling.reviews import Entry, label_problems, reveal, save_labels, stored_entries
from annotation.models import Review
from tests.annotation_factories import make_campaign

pytestmark = pytest.mark.django_db


def first_review(mode="review"):
    make_campaign(mode)
    review = Review.objects.first()
    review.sample.shown["verdict"]["framing"]["score"] = 1
    return review


def everywhere(review, entry):
    return dict.fromkeys(review.sample.shown["verdict"], entry)


def test_a_label_keeps_only_what_applies():
    review = first_review()
    for given, kept in [
        (
            Entry(2, "first", "disagree", "too low", 3, " a\r\nb "),
            Entry(None, "", "disagree", "too low", 3, "a\nb"),
        ),
        (Entry(None, "", "agree", "too low", 3, "why"), Entry(agreement="agree")),
        (Entry(None, "", "unsure", "too low", 3, "why"), Entry(agreement="unsure", justification="why")),
        (Entry(None, "", "disagree", "too high", 3), Entry(agreement="disagree", reason="too high")),
        (Entry(None, "", "disagree", "truncated", 3), Entry(agreement="disagree", reason="truncated")),
        (Entry(agreement="perhaps"), Entry()),
    ]:
        save_labels(review, {"framing": given})
        assert stored_entries(review)["framing"] == kept
    assert not review.labels.exists()


def test_problems_name_the_field():
    review = first_review()
    for entry, fields in [
        (Entry(), ["agreement"]),
        (Entry(agreement="disagree"), ["reason"]),
        (Entry(agreement="disagree", reason="too low"), ["corrected_score"]),
        (Entry(agreement="disagree", reason="too low", corrected_score=1), ["corrected_score"]),
        (Entry(agreement="disagree", reason="too high", corrected_score=0), []),
        (Entry(agreement="unsure", justification="x" * 1001), ["justification"]),
    ]:
        assert list(label_problems(review, "framing", entry)) == fields
    review.sample.shown["verdict"]["framing"]["score"] = 3
    assert list(label_problems(review, "framing", Entry(agreement="disagree", reason="too low"))) == [
        "reason"
    ]


def test_a_review_is_complete_only_while_every_label_is_finished():
    review = first_review()
    save_labels(review, everywhere(review, Entry(agreement="agree")))
    assert Review.objects.get(pk=review.pk).completed_at
    save_labels(review, {"framing": Entry(agreement="disagree")})
    assert Review.objects.get(pk=review.pk).completed_at is None


def test_blind_scores_come_first_and_then_lock_even_for_a_stale_row():
    review = first_review("blind")
    stale = Review.objects.get(pk=review.pk)
    save_labels(review, everywhere(review, Entry(0, "first", "agree")) | {"framing": Entry(2)})
    assert stored_entries(review)["severity"] == Entry(0, "neither")
    assert not reveal(review)

    save_labels(review, {"framing": Entry(2, "second")})
    assert review.completed_at is None
    assert reveal(review)
    save_labels(stale, everywhere(review, Entry(3, "first", "agree")))
    assert stored_entries(review)["framing"] == Entry(2, "second", "agree")
    assert stale.completed_at
