from django.test import Client

from evenhand.studies.accounts.sign_in import create_token
from evenhand.studies.models import User


class Api:
    """Calls with a token. A path without a slash in front is under /api/v1/studies/."""

    def __init__(self, user):
        self.user, self.token = user, create_token(user, "test")
        self.client = Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {self.token}"})

    def call(self, method, path, body=None):
        url = path if path.startswith(("/", "http")) else f"/api/v1/studies/{path}"
        if method == "get":
            return self.client.get(url)
        return getattr(self.client, method)(url, {} if body is None else body, "application/json")

    def get(self, path):
        return self.call("get", path)

    def post(self, path, body=None):
        return self.call("post", path, body)

    def rows(self, path):
        rows = []
        while path is not None:
            response = self.get(path)
            assert response.status_code == 200, response.json()
            rows, path = rows + response.json()["results"], response.json()["next"]
        return rows


def member(name, role=None, *studies):
    user = User.objects.create(username=name, creates_studies=role != "reader")
    for study in studies:
        study.memberships.create(user=user, role=role)
    return Api(user)
