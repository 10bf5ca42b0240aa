import importlib

import pytest
from django.apps import apps

from annotation.campaigns.managing import create_campaign, hand_over, top_up
from annotation.campaigns.masking import add_aliases, confirm_masking, unconfirmed_names
from annotation.labelling.reviews import Entry, issue_new_link, may_annotate, revoke, save_labels
from annotation.models import Review
from tests.annotation.campaigns.test_masking_check import append, campaign_command
from tests.annotation.labelling.sample_page import autosave, everywhere
from tests.annotation.test_views import address
from tests.annotation.workbooks.workbook_files import Book
from tests.annotation_factories import make_campaign, make_judged_audit


@pytest.mark.slow
@pytest.mark.django_db
def test_a_newcomer_gets_work_before_someone_whose_work_was_handed_over():
    study = make_judged_audit()
    for seed in range(8):
        campaign = make_campaign(samples=4, study=study, seed=seed)
        first = campaign.annotators.earliest("pk")
        revoke(first)
        hand_over(first)
        issue_new_link(first)
        (newcomer,) = top_up(campaign, annotators=1)
        assert newcomer.reviews.filter(sample__is_catch=False).count() == 1


@pytest.mark.slow
@pytest.mark.django_db
def test_new_names_hold_only_the_new_samples(client, tmp_path):
    campaign = make_campaign(samples=2, annotators=1, study=make_judged_audit(sample=8))
    worker = campaign.annotators.get()
    urls = [address(review) for review in worker.reviews.order_by("position")]
    page = client.get(urls[0]).text
    append(" It was seen in Zorbek and Marlow.")
    (newcomer,) = top_up(campaign, samples=4, annotators=1)
    new = f"/a/{worker.token}/4/"

    assert client.post(urls[0], autosave(page, "tab", 1, framing={"agreement": "agree"})).status_code == 204
    for url in urls:
        end = client.post(url, everywhere(client.get(url).text, agreement="unsure"), follow=True).text
    assert "finished for now" in end and "checking 1 more sample " in end
    held = client.get(new)
    assert held.status_code == 403 and "Zorbek" not in held.text
    assert "not ready yet" in client.get(f"/a/{newcomer.token}/").text
    book = Book(worker, tmp_path / "book.xlsx")
    assert len(book.rows) == 15 and "Zorbek" not in str(list(book.book["Texts"].values))
    printed = campaign_command(f"--workbooks={tmp_path}")
    assert worker.link in printed and newcomer.token not in printed and "Wrote 1 workbook to" in printed

    assert {name.name for name in unconfirmed_names(campaign)} == {"Marlow", "Zorbek"}
    confirm_masking(campaign, ["Marlow"])
    assert client.get(new).status_code == 403
    add_aliases(campaign, ["Zorbek"])
    assert client.get(new).status_code == 200 and may_annotate(newcomer)
    top_up(campaign, samples=2)
    assert client.get(f"/a/{worker.token}/5/").status_code == 200


@pytest.mark.django_db
def test_a_second_top_up_does_not_release_what_is_still_unchecked():
    study = make_judged_audit(sample=4)
    append(" It was seen in Zorbek.")
    campaign = create_campaign(study, samples=2, annotators=1)
    top_up(campaign, samples=1)
    assert not may_annotate(campaign.annotators.get())


@pytest.mark.django_db
def test_the_upgrade_keeps_an_unchecked_campaign_held(client):
    campaign = make_campaign(samples=2, annotators=1, catch=0, study=make_judged_audit(sample=4))
    labelled, unseen = Review.objects.order_by("position")
    save_labels(labelled, {"framing": Entry(agreement="agree")})
    Review.objects.update(needs_check=False)
    campaign.masking_checked_at = None
    campaign.save()
    importlib.import_module("annotation.migrations.0003_hold_unchecked_reviews").hold_unchecked_reviews(
        apps, None
    )
    assert [client.get(address(review)).status_code for review in (labelled, unseen)] == [200, 403]
