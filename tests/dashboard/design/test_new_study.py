import io
import zipfile

import pytest
import yaml
from django.core.files.uploadedfile import SimpleUploadedFile

from evenhand.spec.starter import PLACEHOLDER_CODES
from evenhand.studies.models import AllowedEndpoint, Study, User
from tests.dashboard.design.design_forms import errors, submit
from tests.factories import make_definition

pytestmark = pytest.mark.django_db
ALLOWED = "http://127.0.0.1:9/v1"
PROMPTS = b"prompt,issue,text\np1,bridge,Why?\n"


@pytest.fixture(autouse=True)
def user(client):
    user = User.objects.create(username="ada", creates_studies=True)
    client.force_login(user)
    return user


def create(client, starter, **fields):
    return client.post("/new/", {"title": "Über Rents", "starter": starter, **fields})


def study_file(**overrides):
    return SimpleUploadedFile("mine.yaml", yaml.safe_dump(make_definition(["bridge"], **overrides)).encode())


def test_approval_starters_belong_to_their_maker_and_call_nothing(client, user):
    assert create(client, "small").url == "/studies/uber-rents/design/"
    assert create(client, "approval").url == "/studies/uber-rents-2/design/"
    small, full = Study.objects.filter(memberships__user=user, memberships__role="owner").order_by("pk")
    assert (small.issues.count(), full.issues.count(), full.prompts.count()) == (1, 20, 200)
    assert "Liberal" in str(full.spec.demographics) and "Liberal" not in str(small.spec.demographics)
    assert not small.spec.endpoints and not full.spec.endpoints
    assert small.spec.completion_codes.complete not in (
        full.spec.completion_codes.complete,
        *PLACEHOLDER_CODES,
    )

    AllowedEndpoint.objects.create(name="Lab", base_url=ALLOWED)
    submit(client, "/studies/uber-rents-2/design/models/entry/", model="oak")
    assert list(full.conditions.values_list("name", flat=True)) == ["oak/default"]


def test_a_taken_slug_gives_no_access_to_its_study(client):
    create(client, "small", slug="rents")
    client.force_login(other := User.objects.create(username="other", creates_studies=True))
    assert "slug" in errors(create(client, "approval", slug="rents"))
    assert not other.memberships.exists() and Study.objects.get().issues.count() == 1


def test_an_audit_uses_only_an_allowed_endpoint(client):
    assert "administrator" in errors(create(client, "audit"))["starter"]
    endpoint = AllowedEndpoint.objects.create(name="Lab", base_url=ALLOWED)
    create(client, "audit", endpoint=endpoint.pk, model="lab/oak", judge="lab/oak")
    models = Study.objects.get().spec.endpoints
    assert {name: model.base_url for name, model in models.items()} == {"oak": ALLOWED, "oak-judge": ALLOWED}


@pytest.mark.parametrize("zipped", [False, True])
def test_a_study_file_comes_with_its_tables(client, zipped):
    files = [study_file(prompts="prompts.csv"), SimpleUploadedFile("prompts.csv", PROMPTS)]
    if zipped:
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for file in files:
                archive.writestr(f"folder/{file.name}", file.read())
        files = [SimpleUploadedFile("study.zip", content.getvalue())]
    assert create(client, "file", uploads=files).status_code == 302
    assert [prompt.text for prompt in Study.objects.get(slug="uber-rents").spec.prompts] == ["Why?"]


def test_a_study_file_cannot_name_the_servers_files(client, tmp_path, monkeypatch):
    (table := tmp_path / "prompts.csv").write_bytes(PROMPTS)
    monkeypatch.chdir(tmp_path)
    for name in (str(table), "prompts.csv", f"../../..{table}"):
        assert (
            "not among the files"
            in errors(create(client, "file", uploads=study_file(prompts=name)))["uploads"]
        )
    create(client, "small", slug="town")
    text = study_file(prompts=str(table)).read().decode()
    assert "cannot be named" in errors(submit(client, "/studies/town/design/file/", text=text))["text"]


@pytest.mark.parametrize("role", ["models", "judges"])
@pytest.mark.parametrize(("address", "key"), [("http://127.0.0.1:8/v1", "LAB_KEY"), (ALLOWED, "OTHER_KEY")])
def test_a_study_file_cannot_point_a_model_elsewhere(client, role, address, key):
    AllowedEndpoint.objects.create(name="Lab", base_url=ALLOWED, api_key_env="LAB_KEY")
    name = "hidden-ash" if role == "models" else "referee"
    file = study_file(**{role: [{"name": name, "model": "m", "base_url": address, "api_key_env": key}]})
    assert "does not allow" in errors(create(client, "file", uploads=file))["uploads"]
    assert not Study.objects.exists()


@pytest.mark.parametrize("files", [[], [("a.zip", b"not a zip")], [("a.yaml", b"\xff\x00")]])
def test_unreadable_uploads_are_explained(client, files):
    assert "uploads" in errors(create(client, "file", uploads=[SimpleUploadedFile(*file) for file in files]))
