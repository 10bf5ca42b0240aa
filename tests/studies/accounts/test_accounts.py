import logging
import re
import sys
from io import StringIO

import pytest
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from evenhand.errors import InputError
from evenhand.log_filter import Redact
from evenhand.server import serving
from evenhand.studies.accounts import members
from evenhand.studies.accounts.sign_in import administrator, create_link
from evenhand.studies.models import Invitation, RateCount, User
from evenhand.studies.tokens import new_token
from tests.people import PASSWORD, TWICE, is_signed_in, researcher

NEW = {"password": "seven green ladders", "again": "seven green ladders"}


pytestmark = pytest.mark.django_db


def printed(*arguments):
    call_command(*arguments, stdout=(output := StringIO()))
    return output.getvalue()


def sign_in(client, username="ann", password=PASSWORD, **more):
    return client.post("/sign-in/", {"username": username, "password": password, **more})


def test_serve_prints_a_set_up_link_until_there_is_an_account(client, monkeypatch):
    for name in ("serve", "check_address", "point_links_at"):
        monkeypatch.setattr(serving, name, lambda *_: None)
    old, link = (re.search(r"/set-up/\S+", printed("serve"))[0] for _ in range(2))
    assert not User.objects.exists()
    assert client.get(old).status_code == 403
    assert [client.get(link).status_code, client.head(link).status_code] == [200, 200]
    client.post(link, {"username": " Ann ", **TWICE})
    assert list(User.objects.values_list("username", "is_admin")) == [("ann", True)]
    assert is_signed_in(client)
    assert Client().post(link, {"username": "bob", **TWICE}).status_code == 403
    assert not re.search("set-up|sign-in", printed("serve"))


def test_a_set_up_link_dies_with_the_first_account_however_it_is_made(client):
    link = members.create_set_up_link()
    administrator()
    assert client.post(link, {"username": "bob", **TWICE}).status_code == 403


def test_of_two_uses_of_an_invitation_one_gets_in():
    members.invite(administrator())
    first, second = Invitation.objects.get(), Invitation.objects.get()
    assert not members.join(first, "bob", PASSWORD).is_admin
    with pytest.raises(members.SpentInvitationError):
        members.join(second, "cy", PASSWORD)


@pytest.mark.parametrize(
    ("username", "password", "again", "problem"),
    [
        ("ann", "k9!xq", "k9!xq", "too short"),
        ("ann", "password123", "password123", "too common"),
        ("ann", "583920174655", "583920174655", "entirely numeric"),
        ("ann.example", "ann.example1", "ann.example1", "too similar"),
        ("ann", PASSWORD, "another", "differ"),
        ("an n", PASSWORD, PASSWORD, "no spaces"),
        ("an\0n", PASSWORD, PASSWORD, "Null characters"),
    ],
)
def test_a_refused_form_spends_no_link(client, username, password, again, problem):
    link = members.create_set_up_link()
    assert problem in client.post(link, {"username": username, "password": password, "again": again}).text
    assert not User.objects.exists()
    assert client.get(link).status_code == 200


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/account/?a=1", "/account/?a=1"), ("//example.org/", "/"), ("https://example.org", "/"), ("x", "/")],
)
def test_signing_in_leads_only_to_this_site(client, wanted, reached):
    researcher("ann")
    assert sign_in(client, "Ann", next=wanted).url == reached
    assert is_signed_in(client)


def test_guesses_are_limited_alike_for_known_and_unknown_names(client):
    researcher("ann")
    researcher("bob")

    def answers(name):
        pages = [sign_in(client, name.upper() if n % 2 else name, "wrong") for n in range(11)]
        return [(page.status_code, re.search('role="alert">(.*?)<', page.text)[1]) for page in pages]

    known = answers("ann")
    assert known == answers("nobody")
    assert [status for status, _ in known] == [400] * 10 + [429]
    assert sign_in(client).status_code == 429
    assert sign_in(Client(), "bob").status_code == 302
    RateCount.objects.update(resets_at=timezone.now())
    assert sign_in(client).status_code == 302


def test_changing_the_password_needs_the_old_one_and_ends_other_sessions(client):
    ann = researcher("ann")
    sign_in(client)
    link = create_link(ann.user)
    assert "not your current" in ann.post("/account/", {"current": "wrong", **NEW}).text
    assert ann.post("/account/", NEW).status_code == 400
    ann.post("/account/", {"current": PASSWORD, **NEW})
    assert (is_signed_in(ann), is_signed_in(client)) == (True, False)
    assert client.get(link).status_code == 403
    assert sign_in(client, password=NEW["password"]).status_code == 302


def test_the_signin_command_recovers_a_password_once(client):
    researcher("ann")
    client.get(printed("signin", "--user", "Ann").strip())
    assert client.post("/account/", NEW).status_code == 302
    assert client.post("/account/", TWICE).status_code == 400
    assert User.objects.get().check_password(NEW["password"])
    with pytest.raises(InputError, match="The accounts are: ann"):
        printed("signin", "--user", "bob")


def test_an_account_without_a_password_can_set_one(client):
    client.force_login(administrator())
    assert sign_in(Client(), "admin").status_code == 400
    client.post("/account/", TWICE)
    assert sign_in(Client(), "admin").status_code == 302


def test_refusals_are_designed_pages():
    stale = Client(enforce_csrf_checks=True).post("/sign-in/")
    assert (stale.status_code, "This form was not accepted" in stale.text) == (403, True)
    assert "You may not do this" in researcher("ann").get("/people/").text


def test_tokens_stay_out_of_messages_and_tracebacks():
    token = new_token()
    try:
        raise ValueError(f"/sign-in/?next=%2Fjoin%2F{token}%2F")
    except ValueError:
        record = logging.LogRecord("", 40, "", 0, "Failed: %s", (f"/reset/{token}/",), sys.exc_info())
    Redact().filter(record)
    line = logging.Formatter().format(record)
    assert token not in line
    assert "Failed: /reset/[token]/" in line
    assert line.endswith("ValueError")
