from django.test import Client
from django.utils import timezone

from evenhand.studies.accounts.sign_in import administrator, create_link
from evenhand.studies.models import SignInLink


def test_a_link_signs_in_once(db, client):
    link = create_link(administrator())
    assert link.split("/")[-2] not in SignInLink.objects.get().digest
    assert client.get(link, follow=True).request["PATH_INFO"] == "/"
    assert Client().get(link).status_code == 403


def test_an_old_link_is_refused(db, client):
    link = create_link(administrator())
    SignInLink.objects.update(expires_at=timezone.now())
    assert client.get(link).status_code == 403
