"""Which pages have Back and reload fetch their address, instead of sending a form again."""

import pytest
from django.template.loader import render_to_string
from django.urls import reverse

from tests.analysis.evidence.rows import stored_study
from tests.api.calling import member

SCRIPT = "/static/history."


@pytest.mark.django_db
def test_a_form_that_comes_back_does_unless_its_address_takes_no_get(client):
    assert SCRIPT in client.post(reverse("sign-in"), {"username": "nobody"}).text
    client.force_login(member("olga", "owner", stored_study()).user)
    assert (
        SCRIPT
        in client.post(address := reverse("members", args=["small"]), {"action": "invite", "role": "x"}).text
    )
    assert SCRIPT not in client.get(address).text
    missing = client.post(reverse("revoke-api-token", args=[999]))
    assert missing.status_code == 404 and SCRIPT not in missing.text


def test_an_annotators_unsaved_answers_are_sent_again(rf):
    def notice(**context):
        return render_to_string("annotation/notice.html", context, rf.post("/"))

    assert SCRIPT in notice(cause="revoked")
    assert SCRIPT not in notice(cause="retry", posted=[("refused", ["true"])])
