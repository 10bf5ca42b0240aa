"""Researchers with signed-in test clients."""

import re

from django.test import Client

from evenhand.studies.models import User

PASSWORD = "marble kettle orbit"
TWICE = {"password": PASSWORD, "again": PASSWORD}


def researcher(name, study=None, role="owner", **fields):
    """A client, with its account as `.user`."""
    client = Client()
    client.user = User(username=name, **fields)
    client.user.set_password(PASSWORD)
    client.user.save()
    if study:
        study.memberships.create(user=client.user, role=role)
    client.force_login(client.user)
    return client


def is_signed_in(client):
    return client.get("/account/").status_code == 200


def shown_link(response):
    if response.status_code == 302:
        response = response.client.get(response.url)
    return re.search(r'id="new-link" value="http://[^/]+([^"]+)"', response.text)[1]
