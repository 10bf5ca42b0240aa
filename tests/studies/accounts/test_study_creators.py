"""Creating studies is a right of the account, because an owner spends on the allowed keys."""

import pytest
from django.test import Client

from evenhand.studies.accounts.members import invite
from evenhand.studies.models import Study, User
from tests.api.calling import Api
from tests.people import TWICE, researcher, shown_link

pytestmark = pytest.mark.django_db
STARTER = {"title": "Rents", "starter": "approval"}


@pytest.fixture
def admin():
    return researcher("ada", is_admin=True)


def join(link):
    client = Client()
    assert client.post(link, {"username": "newcomer", **TWICE}).status_code == 302
    return client


def test_an_administrators_invitation_gives_the_right(admin):
    newcomer = join(shown_link(admin.post("/people/", {"action": "invite"})))
    assert 'href="/new/"' in newcomer.get("/").text
    assert newcomer.post("/new/", STARTER).status_code == 302
    assert Study.objects.get().memberships.get().user.username == "newcomer"


@pytest.mark.parametrize("role", ["reader", "owner"])
def test_an_invitation_to_a_study_does_not_even_from_an_administrator(admin, role):
    admin.post("/new/", STARTER)
    study = Study.objects.get()
    newcomer = join(invite(admin.user, study=study, role=role))
    assert 'href="/new/"' not in newcomer.get("/").text

    page = newcomer.post("/new/", STARTER | {"title": "Mine"})
    definition = study.spec.model_dump(mode="json") | {"slug": "mine"}
    answer = Api(User.objects.get(username="newcomer")).post("", {"definition": definition})
    for refusal in (page, answer):
        assert refusal.status_code == 403
        assert "may not create studies" in refusal.text
    assert Study.objects.count() == 1


def test_the_people_page_gives_and_takes_the_right_and_leaves_the_studies(admin):
    colleague = researcher("bea")
    admin.post("/people/", {"action": "allow-studies", "id": colleague.user.pk})
    design = colleague.post("/new/", STARTER).url
    admin.post("/people/", {"action": "forbid-studies", "id": colleague.user.pk})
    assert colleague.get("/new/").status_code == 403
    assert colleague.get(design).status_code == 200
