import io

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client

from annotation.models import Label
from dashboard.uploads import design_tables, forms
from dashboard.uploads.importing import import_upload
from dashboard.uploads.kinds import kinds_of
from dashboard.uploads.receiving import plain_name
from evenhand.importing.loading import load_study
from evenhand.importing.revisions import revise_study
from evenhand.ledger.operations import work_off_operations
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Study, User
from evenhand.tables import read_table, table_bytes
from surveys.models import DemographicAnswer, Rating
from tests.annotation.workbooks.workbook_files import Book
from tests.annotation_factories import make_campaign
from tests.factories import make_definition, make_study
from tests.surveys.recruiting.test_reconciliation import HEADER, enter, row

pytestmark = pytest.mark.django_db
PERSON = "5f3c9a1b2d4e6f7a8b9c0d1e"
ISSUES = (
    "issue,question,side,text\npark,Build a park?,for,Yes\npark,,against,No\n"  # None of the study's issues.
)
PROMPTS = "prompt,issue,text\np1,park,Is a park good?\n"
RATINGS = f"Who;side;stimulus;item;answer\n{PERSON};for;hidden-bridge-0:hidden-ash/default;approve;4\n"
CODED = {"columns": "participant=Who", "scale": "1,2,3,4,5"}


def member(study, role="owner"):
    user = User.objects.create(username=f"{role}-{study.slug}")
    study.memberships.create(user=user, role=role)
    client = Client()
    client.force_login(user)
    return client


def draft():
    return load_study(ApprovalSpec.model_validate(make_definition()))


def file(content, name="my table.csv"):
    return SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)


def send(client, address, **fields):
    """Post, let the worker do its part, and return the address and the text of the page that follows."""
    address = client.post(address, fields).url
    work_off_operations()
    return address, client.get(address, follow=True).text


def upload(client, study, what, **fields):
    return send(client, f"/studies/{study.slug}/uploads/{what}/", **fields)


def stored(study):
    return Study.objects.get(pk=study.pk).spec


def test_new_issues_need_their_prompts_and_are_stored_only_when_confirmed():
    client = member(study := draft())
    _, page = upload(client, study, "design", issues=file(ISSUES))
    assert "upload prompts that fit together with this" in page
    assert "Confirm" not in page
    assert not study.files.exists()

    preview, page = upload(client, study, "design", issues=file(ISSUES), prompts=file(PROMPTS))
    assert "Issues: 1 added (park), 0 changed, 3 removed (bridge, library, stadium)" in page
    assert "Is a park good?" in page
    assert len(stored(study).issues) == 3

    assert "Imported" in send(client, preview)[1]
    assert [prompt.key for prompt in stored(study).prompts] == ["p1"]
    assert not study.files.exists()


def test_errors_name_the_file_the_row_and_the_column():
    client = member(study := draft())
    prompts = file("prompt,issue,text\na,bridge,<b>One</b>\nb,brigde,Two\n", "Übersicht (2).csv")
    preview, page = upload(client, study, "design", prompts=prompts)
    assert "Übersicht (2).csv, row 3, column <code>issue</code>: <code>brigde</code> is not an issue" in page
    assert "<b>One" not in page
    send(client, preview)
    assert len(stored(study).prompts) == 6


def test_a_preview_of_an_older_design_is_not_imported():
    client = member(study := draft())
    preview, page = upload(client, study, "design", items=file("item,text\ngood,It is good.\n"))
    assert "The primary item is gone" in page
    revise_study(study, {"title": "Another"}, None)
    assert "changed since the preview" in send(client, preview)[1]
    assert len(stored(study).items) == 3


def test_responses_are_deleted_only_by_consent():
    client = member(study := make_study())
    Study.objects.update(state="draft", frozen_at=None)
    _, page = upload(client, study, "design", issues=file(ISSUES), prompts=file(PROMPTS))
    assert "by ticking “Delete the responses that no longer fit”" in page
    _, page = upload(client, study, "design", issues=file(ISSUES), prompts=file(PROMPTS), drop_responses="on")
    assert "Responses deleted: 12." in page
    assert study.stimuli.count() == 12


@pytest.mark.parametrize(("kind", "format"), [("approval", "xlsx"), ("approval", "csv"), ("audit", "csv")])
def test_the_current_tables_upload_without_a_change(kind, format):
    if kind == "audit":
        study = make_campaign("review", samples=2, annotators=2).study
    else:
        study = revise_study(draft(), {"items": [{"key": "approve", "text": "=1+1", "reverse": True}]}, None)
    client, before = member(study), stored(study)
    address = f"/studies/{study.slug}/uploads/design/"
    keys = [table.key for table in kinds_of(study)["design"].tables]
    files = {key: file(client.get(f"{address}{key}.{format}").content) for key in keys}
    preview, page = send(client, address, **files)
    assert page.count("0 added, 0 changed, 0 removed") == len(keys)
    assert "Imported" in send(client, preview)[1]
    assert stored(study) == before


def test_the_template_of_responses_can_be_filled_in():
    client = member(study := draft())
    table = read_table(client.get("/studies/town/uploads/responses/responses.xlsx").content)
    preview, page = upload(client, study, "responses", responses=file(table_bytes(table.assign(text="Hi"))))
    assert ("12 added" in page, study.stimuli.count()) == (True, 0)
    send(client, preview)
    assert study.stimuli.count() == 12
    _, page = upload(client, study, "responses", responses=file(table_bytes(table.assign(text="Bye"))))
    assert "tick “Replace stored responses”" in page


@pytest.mark.slow
def test_ratings_are_imported_once_and_no_id_stands_beside_them():
    client = member(study := make_study())
    _, page = upload(client, study, "ratings", ratings=file(RATINGS))
    assert "under “Other headers”, as participant=HEADER" in page
    assert PERSON not in page
    two_sides = RATINGS + RATINGS.splitlines()[1].replace(PERSON, "other").replace("for", "against")
    preview, page = upload(client, study, "ratings", ratings=file(two_sides), **CODED)
    assert ("Ratings: 2 added" in page, PERSON in page, Rating.objects.count()) == (True, False, 0)

    assert client.post(preview).url == client.post(preview).url
    work_off_operations()
    assert "Ratings: 2 added" in send(client, preview)[1]
    # As after a crash between the import and its end.
    assert import_upload(study.operations.latest("pk")).result["lines"][-2].startswith("Ratings: 2 added")
    assert list(Rating.objects.values_list("answer", flat=True)) == ["Agree", "Agree"]
    assert study.events.filter(action="upload").count() == 1

    _, page = upload(client, study, "ratings", ratings=file(two_sides.replace(";4", ";1")), **CODED)
    assert ("row 2" in page, "already stored" in page, PERSON in page) == (True, True, False)
    preview, _ = upload(client, study, "participants", participants=file(HEADER + row(PERSON)))
    send(client, preview)
    assert DemographicAnswer.objects.get().answer == "30"
    assert PERSON not in str(list(study.events.values()))
    assert client.get("/studies/town/uploads/").text.count("Imported") == 2


def test_ratings_that_mean_no_answer_can_be_left_out():
    client = member(study := make_study())
    row = RATINGS.splitlines()[1].replace("for", "against")
    text = f"{RATINGS}{row.replace(PERSON, 'b')}\n{row.replace(PERSON, 'c').replace(';4', ';No opinion')}\n"
    _, page = upload(client, study, "ratings", ratings=file(text), **CODED)
    assert "Answers to leave out: No opinion" in page and "--missing" not in page
    options = {"missing": "N/A\r\nno opinion", "allow_unmatched": "on", **CODED}
    _, page = upload(client, study, "ratings", ratings=file(text), **options)
    assert "“no opinion”: 1." in page and "Ratings: 2 added" in page


@pytest.mark.slow
def test_a_workbook_of_labels(tmp_path):
    annotator = make_campaign("review", samples=2, annotators=2).annotators.earliest("pk")
    book, content = Book(annotator, tmp_path), io.BytesIO()
    book.write(book.rows[:2], agreement="Agree").book.save(content)
    client = member(book.study)
    preview, page = upload(client, book.study, "labels", labels=file(content.getvalue(), "filled.xlsx"))
    assert ("2 added" in page, Label.objects.count()) == (True, 0)
    send(client, preview)
    assert Label.objects.count() == 2


def test_files_that_are_refused_or_discarded_are_not_kept(monkeypatch):
    client = member(study := draft())
    address = "/studies/town/uploads/design/"
    assert "Choose at least one file" in client.post(address).text
    assert "This file is empty" in client.post(address, {"items": file("")}).text
    assert "x.csv is a PDF document" in send(client, address, items=file("%PDF-1.4", "../x.csv"))[1]
    preview, _ = send(client, address, items=file("item,text\na,b\n", "é" * 250 + ".csv"))
    assert study.files.count() == 1
    client.post(preview, {"discard": ""})
    monkeypatch.setattr(forms, "MAX_MEGABYTES", 1)
    assert "over the limit of 1 MB" in client.post(address, {"items": file("x" * 1_000_001)}).text
    assert not study.files.exists()


def test_odd_names():
    assert [plain_name(name) for name in ("..", "a\\b\0:.csv", " ")] == ["upload", "a_b__.csv", "upload"]
    assert plain_name("表" * 200 + ".jsonl") == "表" * 38 + ".jsonl"


def test_payments_are_for_owners_and_leave_no_file():
    client = member(study := make_study(issue_keys=["bridge"]))
    address = "/studies/town/payments/"
    assert "Nobody has completed" in client.get(address).text
    participant = enter(study, PERSON)
    enter(study, "connected", recruiter="cloudresearch", source="pilot")
    enter(study, "left", "started", recruiter="cloudresearch")
    assert client.get(f"{address}completed-cloudresearch.txt").text == "connected"

    assert "has no column" in send(client, address, export=file("a,b\n1,2\n"))[1]
    _, page = send(client, address, export=file(HEADER + row(PERSON) + row("<i>x</i>", code="NOCODE")))
    assert ("Ask to return." in page, "<i>x" in page, participant.pseudonym in page) == (True, False, False)
    listing = f"{address}{study.operations.get().token}/approve.txt"
    assert client.get(listing).text == PERSON
    assert not study.files.exists()

    reader = member(study, "reader")
    preview, _ = upload(client, study, "participants", participants=file(HEADER + row(PERSON)))
    pages = [address, listing, f"{address}completed-prolific.txt", "/studies/town/uploads/", preview]
    assert {reader.get(page).status_code for page in pages} == {403}
    assert reader.get(study.files.get().get_absolute_url()).status_code == 404


def test_the_payments_page_takes_an_encoding():
    client = member(study := make_study(issue_keys=["bridge"]))
    enter(study, "sağ")
    export = file((HEADER + row("sağ")).encode("cp1254"))
    send(client, "/studies/town/payments/", export=export, encoding="cp1254")
    assert [each["participant_id"] for each in study.operations.get().result["rows"]] == ["sağ"]


def test_a_preview_does_not_keep_a_response_from_being_replaced():
    client = member(study := make_study(issue_keys=["bridge"]))
    enter(study, "looking", source="preview")
    first = study.stimuli.first()
    table = f"prompt,condition,text\n{first.prompt.key},{first.condition.name},New\n"
    preview, _ = upload(client, study, "responses", responses=file(table), replace="on")
    assert study.participants.exists()
    send(client, preview)
    assert (study.stimuli.first().text, study.participants.exists()) == ("New", False)


@pytest.mark.django_db(transaction=True)
def test_a_table_of_the_design_is_read_without_holding_the_database(monkeypatch):
    held, read = [], design_tables.TABLE_READERS["issues"]

    def read_issues(*given):
        held.append(connection.in_atomic_block)
        return read(*given)

    monkeypatch.setitem(design_tables.TABLE_READERS, "issues", read_issues)
    upload(member(study := draft()), study, "design", issues=file(ISSUES))
    assert held == [False]
