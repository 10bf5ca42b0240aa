import re

import pytest
from django.test import Client

from annotation.campaigns.managing import top_up
from annotation.labelling.reviews import Entry, save_labels
from annotation.models import Annotator, Campaign, Sample
from evenhand.studies.accounts.sign_in import administrator
from evenhand.studies.models import Membership, User
from generation.models import Response
from tests.accessibility import assert_accessible
from tests.annotation_factories import make_campaign, make_judged_audit
from tests.installed_database import query
from tests.migrated import migrated

LIST = "/studies/audit/campaigns/"
PAGE = f"{LIST}1/"
WORKBOOK = f"{PAGE}annotator-01.xlsx"
DESIGN = {
    "annotators": 2,
    "mode": "blind",
    "judge": "scripted-judge",
    "overlap": 1,
    "overlap_share": 1,
    "catch": 1,
}


@pytest.fixture
def study(db):
    return make_judged_audit(sample=4)


@pytest.fixture
def owner(client, db):
    client.force_login(administrator())
    return client


def seen_on(page):
    return re.findall(r'name="seen" value="(\w+)"', page)


@pytest.mark.slow
def test_an_owner_creates_checks_the_masking_and_invites(owner, study):
    Response.objects.update(text="It was <script>seen</script> in Zorbek and Marlow.")
    assert LIST in owner.get("/studies/audit/").text
    assert owner.get(LIST).context["form"].initial == {"samples": 8, "annotators": 1}
    refused = owner.post(LIST, DESIGN | {"samples": 999})
    assert refused.status_code == 400 and "Ask for fewer" in refused.text and 'value="999"' in refused.text
    page = owner.post(LIST, DESIGN | {"samples": 4}, follow=True).text
    annotator = Campaign.objects.get(mode="blind").annotators.earliest("pk")
    assert "<mark>Zorbek</mark>" in page and "<script>" not in page and annotator.token not in page
    assert "needs 10 samples or more, and the campaign has 4" in page
    assert "are held" in owner.get("/studies/audit/").text
    assert owner.get(WORKBOOK).status_code == 403
    assert owner.post(PAGE, {"action": "add-aliases", "aliases": "Zorbek=Nowhere"}).status_code == 400

    checked = {"action": "confirm-masking", "aliases": "Zorbek", "names": "Marlow Zorbek "}
    assert annotator.link in owner.post(PAGE, checked, follow=True).text
    assert Campaign.objects.get().confirmed_names == ["Marlow"]
    assert owner.get(WORKBOOK).content.startswith(b"PK")
    for action, outcome in [("revoke", "Revoked"), ("hand-over", "annotator-03"), ("new-link", "a new link")]:
        seen = seen_on(owner.get(PAGE).text)[0]
        page = owner.post(
            PAGE, {"action": action, "annotator": annotator.name, "seen": seen}, follow=True
        ).text
        assert outcome in page and annotator.token not in page
    assert owner.post(PAGE, {"action": "top-up", "annotators": "many"}).status_code == 400
    assert "annotator-04" in owner.post(PAGE, {"action": "top-up", "annotators": 1}, follow=True).text


def test_a_stale_tab_draws_and_tops_up_nothing_and_keeps_the_input(owner, study):
    for url, data, words, count in [
        (LIST, DESIGN | {"samples": 2}, "Campaign 1 was drawn after", Campaign.objects.count),
        (PAGE, {"action": "top-up", "samples": 2, "annotators": 0}, "has had top-up 1", Sample.objects.count),
    ]:
        stale = data | {"seen": seen_on(owner.get(url).text)[-1]}
        assert owner.post(url, stale).status_code == 302
        before, refused = count(), owner.post(url, stale)
        assert refused.status_code == 400 and words in refused.text and count() == before
        assert 'name="samples" value="2"' in refused.text
        assert owner.post(url, data | {"seen": seen_on(refused.text)[-1]}).status_code == 302
        assert count() > before


def test_a_stale_tab_does_not_stop_a_link_that_it_never_showed(owner, study):
    make_campaign(samples=2, annotators=1, study=study)
    data = {"action": "new-link", "annotator": "annotator-01", "seen": seen_on(owner.get(PAGE).text)[0]}
    owner.post(PAGE, data)
    link = Annotator.objects.get().link
    refused = owner.post(PAGE, data)
    assert refused.status_code == 400 and link in refused.text and Annotator.objects.get().link == link


def test_an_unused_top_up_and_campaign_are_deleted_on_the_page(owner, study):
    campaign = make_campaign(samples=2, annotators=1, catch=0, study=study)
    top_up(campaign, samples=2)
    assert "Delete the latest top-up" in owner.get(PAGE).text
    undo = {"action": "delete-top-up", "top_up": 1}
    for unconfirmed in (undo, {"action": "delete"}):
        assert "Tick the box" in owner.post(PAGE, unconfirmed).text and Sample.objects.count() == 4
    page = owner.post(PAGE, undo | {"unused": "on"}, follow=True).text
    assert "Delete the latest top-up" not in page and Sample.objects.count() == 2
    page = owner.post(PAGE, {"action": "delete", "unused": "on"}, follow=True).text
    assert "Campaign 1 has been deleted" in page and not Campaign.objects.exists()
    assert owner.post(PAGE, {"action": "top-up", "samples": 1}).url == LIST
    assert owner.get(f"{LIST}2/").status_code == 404


def test_flags_are_explained_and_can_be_overruled(owner, study):
    annotator = make_campaign(samples=2, annotators=1, catch=2, study=study).annotators.get()
    for review in annotator.reviews.all():
        save_labels(review, dict.fromkeys(review.sample.shown["verdict"], Entry(agreement="agree")))
    page = owner.get(PAGE).text
    assert "4 of 4 finished" in page and "2 of 2 catch samples" in page and "Excluded by the rules" in page
    for action, outcome in [
        ("keep", "Kept by a researcher"),
        ("exclude", "Excluded by a researcher"),
        ("follow-rules", "Excluded by the rules"),
    ]:
        assert outcome in owner.post(PAGE, {"action": action, "annotator": annotator.name}, follow=True).text


def test_only_owners_see_links_or_change_anything(client, study):
    annotator = make_campaign(samples=2, annotators=1, study=study).annotators.get()
    revoke = {"action": "revoke", "annotator": annotator.name}
    assert client.get(PAGE).status_code == 302
    user = User.objects.create(username="colleague")
    client.force_login(user)
    assert {client.get(address).status_code for address in (LIST, PAGE, WORKBOOK)} == {404}
    Membership.objects.create(study=study, user=user, role="reader")
    page = client.get(PAGE).text
    assert "0 of 3 finished" in page and annotator.token not in page and 'name="action"' not in page
    without_csrf = Client(enforce_csrf_checks=True)
    without_csrf.force_login(administrator())
    refused = [
        client.get(WORKBOOK),
        client.post(PAGE, revoke),
        client.post(LIST, DESIGN | {"samples": 2}),
        without_csrf.post(PAGE, revoke),
    ]
    assert {response.status_code for response in refused} == {403}
    assert Campaign.objects.get().annotators.get().revoked_at is None


@pytest.mark.browser
def test_the_pages_are_accessible_from_the_form_to_the_invitations(installation, browser, tmp_path):
    migrated(installation).run("demo", "--no-serve")
    query(installation, "UPDATE generation_response SET text = text || ' It was seen in Zorbek and Marlow.'")
    sign_in = re.search(r"/sign-in/\S+", installation.run("signin").stdout)[0]
    page = browser.new_page()
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))

    def check(name):
        for width in (360, 1100):
            page.set_viewport_size({"width": width, "height": 900})
            page.screenshot(path=tmp_path / f"{name}-{width}.png", full_page=True)
        assert [text for text in complaints if "Content Security" in text] == []
        page.set_viewport_size({"width": 360, "height": 900})
        assert_accessible(page)
        complaints.clear()

    with installation.serving() as url:
        page.goto(url + sign_in)
        page.goto(f"{url}/studies/demo-audit/campaigns/")
        check("list")
        page.get_by_label("Samples", exact=True).fill("4")
        page.get_by_label("Annotators", exact=True).fill("2")
        page.get_by_role("button", name="Draw the sample").click()
        check("masking")
        page.get_by_label("Names to mask").fill("Zorbek")
        page.get_by_role("button", name="Mask these names").click()
        page.get_by_role("button", name="The rest may be shown").click()
        page.get_by_role("button", name="Revoke").first.click()
        check("invitations")
        assert page.locator("code", has_text="/a/").count() == 1
        page.get_by_label("More samples").fill("2")
        page.get_by_role("button", name="Top up").click()
        check("deletion")
        for what in ("the latest top-up", "this campaign"):
            page.get_by_label("Nobody is filling in").first.check()
            page.get_by_role("button", name=f"Delete {what}").click()
        assert "Campaign 2 has been deleted" in page.content()
