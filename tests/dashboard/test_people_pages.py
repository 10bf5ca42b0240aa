import pytest
from django.test import Client
from django.utils import timezone

from evenhand.studies.models import ApiToken, Invitation, User
from tests.factories import make_study
from tests.people import TWICE, is_signed_in, researcher, shown_link

MEMBERS = "/studies/town/members/"


@pytest.fixture(autouse=True)
def study(db):
    return make_study()


def roles(study):
    return dict(study.memberships.values_list("user__username", "role"))


def invite(owner, role="reader"):
    return shown_link(owner.post(MEMBERS, {"action": "invite", "role": role, "note": "For a friend"}))


def act(client, page, action, whom):
    return client.post(page, {"action": action, "id": whom.user.pk}, follow=True)


def test_an_invitee_makes_an_account_and_looking_spends_nothing(study, client):
    ann = researcher("ann", study)
    link = invite(ann)
    assert link.split("/")[-2] not in repr(list(Invitation.objects.values())) + ann.get(MEMBERS).text
    assert "have this access already" in ann.post(link).text
    assert "Town questions" in client.get(link).text
    assert "has this username already" in client.post(link, {"username": "ANN", **TWICE}).text
    assert not is_signed_in(client)
    assert client.post(link, {"username": "bob", **TWICE}).url == "/studies/town/"
    assert roles(study) == {"ann": "owner", "bob": "reader"}
    assert not User.objects.get(username="bob").is_admin
    assert Client().get(link).status_code == 403


def test_an_existing_account_accepts_and_is_never_demoted(study):
    ann, bob = researcher("ann", study), researcher("bob")
    link = invite(ann, "owner")
    assert "Accept as bob" in bob.get(link).text
    assert roles(study) == {"ann": "owner"}
    bob.post(link)
    bob.post(invite(ann, "reader"))
    assert roles(study) == {"ann": "owner", "bob": "owner"}


@pytest.mark.parametrize("end", ["expiry", "revoke", "reader", "remove", "deactivate"])
def test_an_invitation_ends(study, client, end):
    ann, root = researcher("ann", study), researcher("root", study, is_admin=True)
    link = invite(ann)
    assert client.get(link).status_code == 200
    if end == "expiry":
        Invitation.objects.update(expires_at=timezone.now())
    elif end == "revoke":
        ann.post(MEMBERS, {"action": "revoke", "id": Invitation.objects.get().pk})
    else:
        act(root, "/people/" if end == "deactivate" else MEMBERS, end, ann)
    assert client.post(link, {"username": "bob", **TWICE}).status_code == 403


def test_owners_reach_only_their_own_study(study):
    ann, bob = researcher("ann", study), researcher("bob", study, "reader")
    cy = researcher("cy", make_study(slug="city"))
    link = invite(ann)
    assert "For a friend" not in bob.get(MEMBERS).text
    assert act(bob, MEMBERS, "owner", bob).status_code == 403
    assert act(cy, "/studies/city/members/", "owner", bob).status_code == 404
    assert act(ann, "/people/", "reset", bob).status_code == 403
    assert act(ann, MEMBERS, "reset", bob).status_code == 400
    cy.post("/studies/city/members/", {"action": "revoke", "id": Invitation.objects.get().pk})
    assert Client().get(link).status_code == 200


def test_the_last_owner_stays(study):
    ann, bob = researcher("ann", study), researcher("bob", study, "reader")
    researcher("gone", study, is_active=False)
    for action in ("reader", "remove"):
        assert "last owner" in act(ann, MEMBERS, action, ann).text
    act(ann, MEMBERS, "owner", bob)
    assert act(ann, MEMBERS, "remove", ann).redirect_chain == [("/", 302)]
    assert roles(study) == {"bob": "owner", "gone": "owner"}


def test_the_last_administrator_stays():
    root, ann = researcher("root", is_admin=True), researcher("ann")
    for action in ("demote", "deactivate"):
        assert "last administrator" in act(root, "/people/", action, root).text
    act(root, "/people/", "promote", ann)
    reset = shown_link(act(root, "/people/", "reset", ann))
    act(root, "/people/", "demote", root)
    assert list(User.objects.filter(is_admin=True)) == [ann.user]
    assert root.get(reset).status_code == 403


def test_deactivation_ends_sessions_and_tokens_for_good(client):
    root, ann = researcher("root", is_admin=True), researcher("ann")
    ann.user.api_tokens.create(name="notebook", digest="0")
    credentials = {"username": "ann", "password": TWICE["password"]}
    act(root, "/people/", "deactivate", ann)
    assert client.post("/sign-in/", credentials).status_code == 400
    act(root, "/people/", "reactivate", ann)
    assert not is_signed_in(ann)
    assert not ApiToken.objects.exists()
    assert client.post("/sign-in/", credentials).status_code == 302


def test_a_reset_link_sets_a_password_once(client):
    root, ann = researcher("root", is_admin=True), researcher("ann")
    link = shown_link(act(root, "/people/", "reset", ann))
    assert client.get(link.replace("/reset/", "/sign-in/")).status_code == 403
    assert client.get(link).status_code == 200
    assert not is_signed_in(client)
    client.post(link, {"password": "seven green ladders", "again": "seven green ladders"})
    assert (is_signed_in(client), is_signed_in(ann)) == (True, False)
    assert Client().post(link, TWICE).status_code == 403


def test_an_administrator_invites_to_an_account_alone(client):
    link = shown_link(researcher("root", is_admin=True).post("/people/", {"action": "invite"}))
    client.post(link, {"username": "bob", **TWICE})
    assert is_signed_in(client)
    assert [client.get(page).status_code for page in ("/people/", MEMBERS)] == [403, 404]
