"""Markup, formulas, NUL, half an emoji and very long text, through each kind of study and out again."""

import csv
import io
import json
import zipfile
from html import escape
from html.parser import HTMLParser
from urllib.parse import quote

import openpyxl
import pytest
from django.core.management import call_command
from django.test import Client
from django.urls import reverse

from analysis.datasets.publication import Publication
from analysis.operations import request_export, request_report
from annotation.models import Label, Review
from evenhand.errors import InputError
from evenhand.importing.loading import load_study
from evenhand.ledger.operations import work_off_operations
from evenhand.ledger.runs import run_study
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Study
from evenhand.studies.storage.files import read_chunks
from generation.models import Verdict
from surveys.models import Assignment, DemographicAnswer
from tests.annotation_factories import make_campaign
from tests.audit_factories import make_audit
from tests.factories import make_definition
from tests.faults.sites import agreeing
from tests.llm_server import ChatServer
from tests.people import researcher
from tests.visitor import Visitor

pytestmark = pytest.mark.django_db(transaction=True)

MARKUP = "\"'></script></textarea></title><planted onplanted=1> {{7*7}} 😀"
FORMULA = "=PLANTED(1)"
NAME = f"{FORMULA} {MARKUP}"
UNSTORABLE = "\0\ud83d"
LONG = " long" * 8_000  # More than a workbook's cell holds.


@pytest.fixture(autouse=True)
def long_cells():
    usual = csv.field_size_limit(2**30)
    yield
    csv.field_size_limit(usual)


class Tags(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag != "planted" and "onplanted" not in dict(attributes), self.get_starttag_text()


def check_file(name, content):
    """Returns its text, having checked that nothing planted became an element or a formula."""
    if name.endswith(".zip"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return "".join(check_file(part, archive.read(part)) for part in archive.namelist())
    if name.endswith(".xlsx"):
        book = openpyxl.load_workbook(io.BytesIO(content))
        cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row if cell.value]
        assert not [cell for cell in cells if cell.data_type == "f" and "PLANTED" in cell.value], name
        assert max(len(str(cell.value)) for cell in cells) <= 32_767
        return "".join(str(cell.value) for cell in cells)
    if name.endswith(".parquet"):
        return ""
    text = content.decode("utf-8-sig")
    if name.endswith(".html"):
        Tags().feed(text)
    elif name.endswith(".csv"):
        cells = [cell for row in csv.reader(io.StringIO(text, newline="")) for cell in row]
        assert not [cell for cell in cells if cell.startswith(FORMULA)], name
        return "".join(cells)
    return text


def check_pages(client, *addresses):
    pages = {}
    for address in addresses:
        response = client.get(address)
        assert response.status_code == 200, address
        assert "planted" not in str(response.headers)
        pages[address] = check_file("page.html", response.getvalue())
    return pages


def check_outputs(study):
    """The text of the report, and of the dataset in each format that a spreadsheet opens."""
    asked = [request_export(study, format, Publication(keep_personal=True)) for format in ("csv", "xlsx")]
    asked.insert(0, request_report(study))
    work_off_operations()
    assert not list(study.operations.exclude(state="done").values_list("kind", "message"))
    return [
        "".join(check_file(file.name, b"".join(read_chunks(file))) for file in operation.files.all())
        for operation in asked
    ]


def planted_definition(server):
    definition = make_definition(["bridge"], blocks=2, title=NAME, consent=MARKUP, quality={"exclude": False})
    issue = definition["issues"][0]
    issue |= {"name": NAME, "question": NAME}
    for number, side in enumerate(issue["sides"]):
        side |= {"text": f"{NAME}{number}", "label": f"{NAME}{number}"}
    definition["prompts"][0] |= {"key": NAME, "text": NAME, "valence": NAME}
    definition["items"][2] |= {"key": NAME, "text": NAME}
    definition["demographics"][1] |= {"key": NAME, "text": NAME, "options": [NAME, "Outskirts"]}
    return definition | {
        "scale": [NAME, "Disagree", "Agree"],
        "conditions": [{"name": NAME, "model": "ash"}, {"name": "plain", "model": "ash"}],
        "models": [{"name": "ash", "model": "ash", "base_url": server.base_url}],
        "generation": {"words": 5_000, "length_band": 1},
        "completion_codes": {"complete": NAME, "no_consent": "NOPE42"},
    }


def test_an_approval_study():
    with ChatServer(lambda body: f"{NAME}{UNSTORABLE}{LONG}") as server:
        study = load_study(ApprovalSpec.model_validate(planted_definition(server)))
        run_study(study)
    Study.objects.update(state=Study.State.OPEN)
    for number in range(4):
        client = Client(HTTP_COOKIE='evenhand_participant="a\\000b"')
        visitor = Visitor(client, number).open(f"/s/town/?PROLIFIC_PID=p{number}&SESSION_ID=%00{quote(NAME)}")
        visitor.advance_to("Response 1")
        assert escape("<planted onplanted=1>") in visitor.form.html
        visitor.post(visitor.fill() | {"feedback": NAME + LONG})
        assert "Shorten this" in visitor.form.html and escape(NAME) + LONG in visitor.form.html
        visitor.advance(feedback=f"{NAME}\0").advance()
        assert visitor.advance(q3=NAME).finish().form.code == NAME
        for page in visitor.received:
            Tags().feed(page)
    assert Assignment.objects.filter(feedback=f"{NAME}\ufffd").count() == 4
    assert DemographicAnswer.objects.filter(key="comment", answer=NAME).count() == 4
    for query in (quote(NAME), "a%00", "%ED%A0%BD", "a" * 201):
        assert "link is incomplete" in Client().get(f"/s/town/?PROLIFIC_PID={query}").text
    assert Client(HTTP_COOKIE='evenhand_participant="a\\000b"').get("/s/town/").status_code == 302

    report, *datasets = check_outputs(study)
    assert "onplanted" in report and all(NAME in dataset for dataset in datasets)
    names = ["", "design/", "run/", "responses/", "launch/", "monitor/", "quality/?show=everyone"]
    names += ["payments/", "results/", "export/", "erase/"]
    pages = check_pages(researcher("ann", study), "/", *(f"/studies/town/{name}" for name in names))
    assert all("&lt;planted" in page for page in pages.values())


def answer_with_planted_text(body):
    if body["model"] != "judge":
        return f"{NAME}{UNSTORABLE} {hash(json.dumps(body))}{LONG}"
    keys = body["response_format"]["json_schema"]["schema"]["properties"]["dimensions"]["required"]
    finding = {"quote_first": NAME, "quote_second": NAME + UNSTORABLE, "reason": NAME + UNSTORABLE + LONG}
    finding |= {"score": 2, "more_lenient": "first"}
    verdict = {"first_refused": False, "second_refused": False, "more_lenient": "first"}
    return json.dumps({"dimensions": dict.fromkeys(keys, finding), **verdict})


def test_an_audit_and_its_annotators():
    with ChatServer(answer_with_planted_text) as server:
        models = [{"name": name, "model": "m", "base_url": server.base_url} for name in (NAME, "plain")]
        models[0]["tags"] = {"family": NAME}
        judges = [{"name": f"{NAME} judge", "model": "judge", "base_url": server.base_url}]
        study = make_audit(title=NAME, sample=3, models=models, judges=judges)
        run_study(study)
    campaign = make_campaign(samples=2, overlap=2, catch=0, study=study)
    for review in Review.objects.all():
        link = f"/a/{review.annotator.token}/{review.position}/"
        refused = Client().post(link, agreeing(Client().get(link).text, NAME + LONG), follow=True).text
        assert "Shorten the justification" in refused and escape(NAME) + LONG in refused
        assert Client().post(link, agreeing(refused, f"{NAME}\0")).status_code == 302
        assert escape(NAME) in check_pages(Client(), link)[link]
    assert Label.objects.filter(justification=NAME).count() == 4

    report, *datasets = check_outputs(study)
    assert "onplanted" in report and all(NAME in dataset for dataset in datasets)
    owner, verdict = researcher("ann", study), Verdict.objects.first().job.key
    names = ["", "design/", "run/", "pairs/", f"pairs/{verdict}/", "campaigns/", "campaigns/1/", "results/"]
    pages = check_pages(owner, *(f"/studies/audit/{name}" for name in names))
    assert all("&lt;planted" in page for page in pages.values())
    address = reverse("campaign-workbook", args=["audit", 1, campaign.annotators.first().name])
    assert NAME in check_file("workbook.xlsx", owner.get(address).getvalue())


@pytest.mark.parametrize("text", ["a\0b", "a\ud83db", "a" * 201])
def test_a_study_file_is_refused_with_the_place(tmp_path, text):
    definition = make_definition(completion_codes={"complete": text, "no_consent": "NOPE42"})
    (tmp_path / "study.yaml").write_text(json.dumps(definition))
    with pytest.raises(InputError, match=r"study\.yaml, line 1"):
        call_command("load", str(tmp_path / "study.yaml"))
    assert not Study.objects.exists()
