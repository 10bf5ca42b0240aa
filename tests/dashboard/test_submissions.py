"""A form that is sent twice is carried out once."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client
from django.utils import timezone

from dashboard import access
from dashboard.views import accounts
from evenhand.studies.models import ApiToken, Invitation, Submission
from tests.factories import make_study
from tests.people import researcher, shown_link

MEMBERS = "/studies/town/members/"


@pytest.fixture
def ann(transactional_db):
    return researcher("ann", make_study())


def form(client, page, **values):
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(page).text)[1]
    return {"csrfmiddlewaretoken": token, **values}


def invitation(client):
    return form(client, MEMBERS, action="invite", role="reader")


def test_a_repeat_and_a_reload_show_the_first_link_and_make_no_other(ann):
    sent = invitation(ann)
    first, second = ann.post(MEMBERS, sent), ann.post(MEMBERS, sent)
    assert shown_link(first) == shown_link(second) == shown_link(first)
    assert Invitation.objects.count() == 1
    assert "already sent" not in ann.get(MEMBERS).text


def test_the_same_values_from_a_fresh_page_are_a_new_request(ann):
    links = {shown_link(ann.post(MEMBERS, invitation(ann))) for _ in range(2)}
    assert len(links) == Invitation.objects.count() == 2


def test_a_late_repeat_says_that_nothing_was_done(ann):
    ann.post(MEMBERS, sent := invitation(ann))
    Invitation.objects.all().delete()
    Submission.objects.update(sent_at=timezone.now() - timedelta(minutes=1))
    page = ann.post(MEMBERS, sent, follow=True).text
    assert "already sent" in page and "new-link" not in page and not Invitation.objects.exists()


def test_a_second_click_waits_for_the_first(ann, monkeypatch):
    sent, waiting, invite = invitation(ann), threading.Event(), accounts.invite

    def invite_once_the_other_waits(*arguments, **options):
        assert waiting.wait(30)
        return invite(*arguments, **options)

    def click(_):
        tab = Client()
        tab.cookies = ann.cookies
        try:
            return tab.post(MEMBERS, sent).url
        finally:
            connection.close()

    monkeypatch.setattr(accounts, "invite", invite_once_the_other_waits)
    monkeypatch.setattr(access.time, "sleep", lambda _: waiting.set())
    with ThreadPoolExecutor(2) as pool:
        assert len(set(pool.map(click, range(2)))) == 1
    assert Invitation.objects.count() == 1


def test_a_form_that_a_crash_cut_off_is_not_carried_out_again(ann, monkeypatch):
    ann.post(MEMBERS, sent := invitation(ann))
    Submission.objects.update(location="")
    monkeypatch.setattr(access, "PATIENCE_SECONDS", 0)
    assert "is still being processed" in ann.post(MEMBERS, sent, follow=True).text
    assert Invitation.objects.count() == 1


def test_a_form_that_came_back_with_an_error_may_be_sent_again(ann):
    ann.post("/api-tokens/", form(ann, "/api-tokens/", name="Laptop"))
    sent = form(ann, "/api-tokens/", name="Laptop")
    assert ann.post("/api-tokens/", sent).status_code == 400
    ApiToken.objects.all().delete()
    assert "evh_" in ann.post("/api-tokens/", sent, follow=True).text


def test_another_file_in_the_same_form_is_another_upload(ann):
    sent = form(ann, page := "/studies/town/uploads/design/")

    def upload(text):
        return ann.post(page, {**sent, "items": SimpleUploadedFile("items.csv", text)}).url

    assert upload(b"item,text\na,A\n") == upload(b"item,text\na,A\n") != upload(b"item,text\nb,B\n")


def test_a_new_secret_is_not_stored_and_no_other_browser_is_shown_it(ann):
    shown_at = ann.post("/api-tokens/", form(ann, "/api-tokens/", name="Laptop")).url
    secret = re.search(r"evh_(\w+)", ann.get(shown_at).text)[1]
    assert secret not in str([*Submission.objects.values(), *ApiToken.objects.values(), dict(ann.session)])
    elsewhere = Client()
    elsewhere.force_login(ann.user)
    assert "evh_" not in elsewhere.get(shown_at).text
    ApiToken.objects.update(created_at=timezone.now() - timedelta(minutes=11))
    assert "evh_" not in ann.get(shown_at).text
