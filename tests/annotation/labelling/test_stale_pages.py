"""Requests that come twice, late, or from a page that is out of date."""

import pytest

from annotation.labelling.reviews import Entry, save_labels, stored_entries
from annotation.models import Label, Review
from tests.annotation.labelling.sample_page import autosave, everywhere, form_data
from tests.annotation.test_views import address, first_review
from tests.annotation_factories import make_campaign

pytestmark = pytest.mark.django_db
AGREE, UNSURE = {"agreement": "agree"}, {"agreement": "unsure"}


@pytest.fixture
def review():
    return first_review(make_campaign())


def stored():
    return list(Label.objects.order_by("pk").values()), list(Review.objects.order_by("pk").values())


def test_a_post_sent_again_changes_nothing(client, review):
    url = address(review)
    first = form_data(client.get(url).text, framing=AGREE)
    page = client.post(url, first, follow=True)
    assert page.redirect_chain and "not finished" in page.text
    client.post(url, everywhere(page.text, **AGREE))
    before = stored()
    for intent in ("", "pause"):
        assert client.post(url, first | {"intent": intent, "opened": "0"}).status_code == 302
    assert stored() == before


def test_an_old_post_does_not_return_when_the_label_is_back_to_what_it_saw(client, review):
    url = address(review)
    save_labels(review, {"framing": Entry(**AGREE)})
    old = form_data(client.get(url).text, framing=UNSURE)
    client.post(url, old)
    client.post(url, form_data(client.get(url).text, framing=AGREE))
    client.post(url, old)
    assert stored_entries(review)["framing"] == Entry(**AGREE)


@pytest.mark.slow
def test_a_stale_page_adds_labels_and_its_conflicting_answer_is_shown(client, review):
    url = address(review)
    stale = client.get(url).text
    save_labels(review, {"framing": Entry(**AGREE), "severity": Entry(**AGREE)})
    data = form_data(stale, framing=UNSURE | {"justification": "<b>Long thought</b>"}, argument=UNSURE)
    page = client.post(url, data | {"intent": "pause"}, follow=True).text
    kept = dict(review.labels.values_list("dimension", "agreement"))
    assert kept == {"framing": "agree", "severity": "agree", "argument": "unsure"}
    assert "Unsure, “&lt;b&gt;Long thought&lt;/b&gt;”" in page
    assert "Long thought" not in client.post(url, form_data(page), follow=True).text


def test_a_stale_page_leaves_alone_what_it_did_not_change(client, review):
    url = address(review)
    save_labels(review, {"framing": Entry(**AGREE)})
    stale = client.get(url).text
    save_labels(review, {"framing": Entry(**UNSURE)})
    page = client.post(url, form_data(stale), follow=True).text
    assert "out of date" in page and "not saved" not in page
    assert stored_entries(review)["framing"] == Entry(**UNSURE)


@pytest.mark.parametrize("order", [(1, 2), (2, 1), (1, 2, 1), (2, 2, 1)])
@pytest.mark.parametrize("saved", [{}, AGREE])
def test_a_pages_latest_change_wins_in_whatever_order_they_arrive(client, review, order, saved):
    save_labels(review, {"framing": Entry(**saved)})
    page = client.get(address(review)).text
    for change in order:
        data = autosave(page, "tab", change, framing={1: UNSURE, 2: AGREE}[change])
        assert client.post(address(review), data).status_code == 204
    assert stored_entries(review)["framing"] == Entry(**AGREE)


def test_a_page_cannot_replace_what_a_workbook_saved_over_its_own_answer(client, review):
    page = client.get(address(review)).text
    client.post(address(review), autosave(page, "tab", 1, framing=UNSURE))
    save_labels(review, {"framing": Entry(**AGREE)})
    assert client.post(address(review), autosave(page, "tab", 2, framing=UNSURE)).status_code == 409
    assert stored_entries(review)["framing"] == Entry(**AGREE)


def test_a_form_belongs_to_its_sample(client, review):
    other = address(review.annotator.reviews.get(position=2))
    data = everywhere(client.get(address(review)).text, **AGREE)
    answer_names = {name for name in data if "-" in name}
    assert answer_names and not answer_names & set(everywhere(client.get(other).text, **AGREE))
    assert "not for this sample" in client.post(other, data, follow=True).text
    assert client.post(other, data | {"intent": "autosave"}).status_code == 409
    assert not Label.objects.exists()


def test_only_scores_that_the_page_showed_are_locked_and_twice_is_once(client):
    review = first_review(make_campaign("blind"))
    url = address(review)
    client.post(url, everywhere(client.get(url).text, blind_score="0") | {"intent": "pause"})
    stale = client.get(url).text
    save_labels(review, {"framing": Entry(3, "first")})
    page = client.post(url, form_data(stale), follow=True).text
    assert "your own scores" in page and stored_entries(review)["framing"] == Entry(3, "first")
    assert [client.post(url, form_data(page)).url for _ in range(2)] == [url, url]
    assert "review the verdict" in client.get(url).text


def test_a_look_at_a_workbooks_labels_is_not_their_time(client, review):
    save_labels(review, dict.fromkeys(review.sample.shown["verdict"], Entry(**AGREE)))
    client.post(address(review), autosave(client.get(address(review)).text, "tab", 0) | {"seconds_here": "2"})
    assert Review.objects.get(pk=review.pk).seconds is None
