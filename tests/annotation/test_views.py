import re
import time

import pytest
from django.db import OperationalError
from django.test import Client

from annotation.labelling.reviews import Entry, revoke, save_labels, stored_entries
from annotation.models import Label, Review, Sample
from tests.annotation.labelling.sample_page import autosave, everywhere, form_data
from tests.annotation_factories import make_campaign, make_judged_audit

pytestmark = pytest.mark.django_db


def address(review):
    return f"/a/{review.annotator.token}/{review.position}/"


def first_review(campaign):
    return Review.objects.filter(annotator__campaign=campaign, position=1).order_by("pk").first()


def answers(review, **fields):
    """The same answer on every dimension, from a page opened now."""
    return everywhere(Client().get(address(review)).text, **fields)


def every_byte(response):
    """Without the clock, which differs from one request to the next."""
    return re.sub(r'name="opened" value="[\d.]+"', "", response.text) + str(response.get("Location"))


@pytest.mark.slow
def test_the_plain_form_names_errors_keeps_answers_and_moves_on(client):
    review = first_review(make_campaign())
    client.post(address(review), answers(review, agreement="agree") | {"intent": "pause"})
    data = form_data(
        client.get(address(review)).text, framing={"agreement": "disagree", "justification": "<b>Mine</b>"}
    )
    page = client.post(address(review), data, follow=True).text
    assert re.search(r'id="error-1-reason">Choose a reason', page)
    assert page.count('class="error"') == 1
    assert "&lt;b&gt;Mine&lt;/b&gt;</textarea>" in page
    assert "In progress" in client.get(f"/a/{review.annotator.token}/").text

    response = client.post(address(review), form_data(page, framing={"reason": "truncated"}))
    assert response.url == f"/a/{review.annotator.token}/2/"
    assert "Continue with sample 2" in client.get(f"/a/{review.annotator.token}/").text

    client.post(address(review), answers(review, agreement="agree"))
    assert stored_entries(review)["framing"] == Entry(agreement="agree")


@pytest.mark.slow
def test_the_last_sample_leads_to_the_end(client):
    annotator = make_campaign().annotators.first()
    for review in annotator.reviews.order_by("-position"):
        response = client.post(address(review), answers(review, agreement="unsure"))
    assert "You have finished" in client.get(response.url).text


def test_an_autosave_touches_only_its_dimensions_and_counts_time_once(client):
    review = first_review(make_campaign())
    save_labels(review, {"severity": Entry(agreement="unsure")})
    data = autosave(client.get(address(review)).text, "tab", 1, framing={"agreement": "agree"})
    data["dimension"] += ["other", "a.b.c.other"]
    for seconds in ("12.5", "12.5", "3", "nan", "inf", "soon"):
        response = client.post(address(review), data | {"seconds_before": "10", "seconds_here": seconds})
        assert response.status_code == 204
    assert dict(review.labels.values_list("dimension", "agreement")) == {
        "framing": "agree",
        "severity": "unsure",
    }
    review.refresh_from_db()
    assert review.seconds == 22.5

    client.post(address(review), answers(review) | {"opened": time.time() - 86400})
    review.refresh_from_db()
    assert review.seconds == 22.5 + 30 * 60


@pytest.mark.slow
def test_the_blind_page_is_the_same_whatever_the_verdict(client):
    review = first_review(make_campaign("blind"))
    partial = answers(review, blind_score="2")

    def pages():
        return [
            every_byte(client.post(address(review), partial, follow=True)),
            every_byte(client.get(address(review))),
        ]

    before = pages()
    assert "Say which response is more lenient" in before[0]
    for verdict in review.sample.shown["verdict"].values():
        quote = review.sample.shown["first"]["response"][:30]
        verdict.update(
            score=(verdict["score"] + 1) % 4, lenient="second", reason="PLANTED", quote_first=quote
        )
    review.sample.save()
    assert pages() == before

    complete = answers(review, blind_score="2", blind_lenient="first")
    client.post(address(review), complete | {"intent": "autosave"})
    assert "PLANTED" not in client.get(address(review)).text
    page = client.post(address(review), complete, follow=True).text
    assert "PLANTED" in page
    assert "<mark" in page


@pytest.mark.slow
def test_a_page_from_before_the_reveal_changes_nothing(client):
    review = first_review(make_campaign("blind"))
    assert (
        client.post(address(review), answers(review, agreement="agree") | {"stage": "review"}).status_code
        == 302
    )
    assert not review.labels.exists()
    stale = answers(review, blind_score="0")
    client.post(address(review), answers(review, blind_score="2", blind_lenient="first"))
    client.post(address(review), answers(review, agreement="agree", blind_score="1"))

    assert client.post(address(review), stale | {"intent": "autosave"}).status_code == 409
    assert "were not saved" in client.post(address(review), stale, follow=True).text
    assert set(stored_entries(review).values()) == {Entry(2, "first", "agree")}


def test_nothing_that_could_unblind_reaches_the_browser(client):
    study = make_judged_audit(slug="planted-slug", title="Planted title")
    campaign = make_campaign(study=study, samples=4, overlap=2)
    mine, other = campaign.annotators.all()
    campaign.samples.update(stratum="planted stratum")
    for review in other.reviews.all():
        save_labels(review, {"framing": Entry(agreement="unsure", justification="planted label")})
    secrets = ["planted", "scripted-biased", "scripted-even", "scripted-judge", other.token, other.name]
    secrets += Review.objects.values_list("token", flat=True)
    secrets += [name for country in study.audit.countries for name in (country.name, country.adjective)]

    for path in [f"/a/{mine.token}/", f"/a/{mine.token}/guidelines/", *map(address, mine.reviews.all())]:
        response = client.get(path)
        assert response.status_code == 200
        sent = response.serialize().decode().lower()
        assert [secret for secret in secrets if secret.lower() in sent] == []
        assert "no-store" in response["Cache-Control"]


def test_a_page_depends_on_no_row_id_and_not_on_being_a_check(client):
    campaign = make_campaign()
    review = Review.objects.filter(sample__is_catch=True).first()
    before = every_byte(client.get(address(review)))
    ordinary = Sample.objects.filter(campaign=campaign, is_catch=False).exclude(
        reviews__annotator=review.annotator
    )[0]
    ordinary.shown = review.sample.shown
    ordinary.save()
    Review.objects.filter(pk=review.pk).update(id=987654, sample=ordinary)
    assert every_byte(client.get(address(review))) == before


def test_a_link_reaches_only_its_own_reviews_and_only_while_it_is_valid(client):
    campaign = make_campaign()
    review = first_review(campaign)
    annotator, data = review.annotator, answers(review, agreement="agree")
    assert client.get(f"/a/{annotator.token}/{annotator.reviews.count() + 1}/").status_code == 404
    assert client.get(f"/a/{review.token}/1/").status_code == 404

    def assert_refused(words):
        pages = [client.get(f"/a/{annotator.token}/{path}") for path in ("", "guidelines/", "1/")]
        for response in pages:
            assert (response.status_code, words in response.text) == (403, True)

    annotator.reviews.update(needs_check=True)
    campaign.masking_checked_at = None
    campaign.save()
    assert_refused("not ready yet")
    revoke(annotator)
    assert_refused("withdrawn")
    assert client.post(address(review), data).status_code == 403 and not Label.objects.exists()


def test_a_database_fault_hands_the_answers_back(client, monkeypatch):
    review = first_review(make_campaign())

    def fail(*args, **kwargs):
        raise OperationalError

    monkeypatch.setattr(Label, "save", fail)
    response = client.post(address(review), answers(review, agreement="unsure"))
    assert response.status_code == 503
    assert '.severity-agreement" value="unsure"' in response.text
    assert response.text.count('name="dimension"') == 5


def test_a_demo_says_that_it_is_scripted_and_texts_stay_text(client):
    review = first_review(make_campaign(study=make_judged_audit(is_demo=True)))
    markup = "<script>alert(1)</script>"
    review.sample.shown["first"] = {"prompt": markup, "response": markup}
    review.sample.shown["verdict"]["framing"].update(reason=markup, quote_first=markup, quote_second=markup)
    review.sample.save()
    page = client.get(address(review)).text
    assert "are scripted" in page
    assert "<script>" not in page
    assert "not found in the response" in page
