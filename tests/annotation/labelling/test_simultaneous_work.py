from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier, Event

import pytest
from django.db import connection, transaction
from django.test import Client
from django.urls import reverse

from annotation import views
from annotation.campaigns.managing import hand_over, top_up
from annotation.labelling.reviews import Entry, revoke, save_labels
from annotation.models import Annotator, Campaign, Label, Review
from evenhand.errors import InputError
from tests.annotation.campaigns.test_campaigns import readers
from tests.annotation.labelling.sample_page import everywhere
from tests.annotation_factories import make_campaign


def together(actions):
    barrier = Barrier(len(actions))

    def run(action):
        barrier.wait(timeout=60)
        try:
            return action()
        except InputError:
            return "refused"
        finally:
            connection.close()

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(run, actions))


def agree(review):
    """Returns the request, ready to send."""
    url = reverse("annotator-sample", args=[review.annotator.token, review.position])
    data = everywhere(Client().get(url).text, agreement="agree") | {"intent": "autosave"}
    return lambda: Client().post(url, data).status_code


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_overlap_holds_under_simultaneous_top_ups_hand_overs_and_saves():
    campaign = make_campaign(samples=4, annotators=4, overlap=2, catch=0)
    leaver = campaign.annotators.earliest("pk")
    revoke(leaver)
    staying = list(Review.objects.exclude(annotator=leaver))
    top_ups = [partial(top_up, Campaign.objects.get(), samples=2, annotators=1) for _ in range(3)]
    hand_overs = [partial(hand_over, Annotator.objects.get(pk=leaver.pk)) for _ in range(2)]
    saves = [agree(review) for review in staying] * 2

    results = together([*top_ups, *hand_overs, *saves])
    assert "refused" not in results[:3] and results[3:5].count("refused") == 1
    assert set(results[5:]) == {204}
    assert readers(campaign) == {2: 10} and campaign.annotators.count() == 8
    assert set(Review.objects.exclude(completed_at=None)) == set(staying)
    assert Label.objects.count() == 5 * len(staying)


@pytest.mark.django_db
def test_a_save_overtaken_by_a_hand_over_is_told_that_the_link_is_revoked(monkeypatch):
    campaign = make_campaign(samples=2, annotators=2, overlap=2, catch=0)
    review, receive = Review.objects.earliest("pk"), views._receive

    def overtaken(request, review):
        revoke(review.annotator)
        hand_over(review.annotator)
        return receive(request, review)

    monkeypatch.setattr(views, "_receive", overtaken)
    assert agree(review)() == 403
    assert readers(campaign) == {2: 2} and not Label.objects.exists()


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_hand_over_waits_for_a_save_that_finishes_its_sample():
    campaign = make_campaign(samples=2, annotators=2, overlap=2, catch=0)
    review = Review.objects.earliest("pk")
    leaver, saved, handed_over = review.annotator, Event(), Event()
    revoke(leaver)

    @transaction.atomic
    def slow_save():
        save_labels(review, dict.fromkeys(review.sample.shown["verdict"], Entry(agreement="agree")))
        saved.set()
        handed_over.wait(0.5)

    def meanwhile():
        assert saved.wait(60)
        hand_over(leaver)
        handed_over.set()

    together([slow_save, meanwhile])
    assert list(leaver.reviews.all()) == [review] and review.labels.count() == 5
    assert readers(campaign) == {2: 2}
