"""A labelling study in the dashboard and through the API."""

import pytest
from django.urls import reverse

from evenhand.importing.loading import load_study
from evenhand.kinds import LABELLING
from evenhand.ledger.operations import work_off_operations
from evenhand.spec.starter import write_starter
from evenhand.spec.study_file import read_study_file
from evenhand.studies.accounts.sign_in import administrator
from evenhand.studies.models import AllowedEndpoint, Study
from generation.units.judging import counted_labels
from generation.units.storing import codebook_of
from tests.api import calling
from tests.dashboard.design.design_forms import errors, submit
from tests.dashboard.design.test_new_study import create
from tests.dashboard.uploads.test_uploads import file, member, send, upload
from tests.labelling_factories import GRADER, called, label_by_hand, make_labelling, unit_rows

pytestmark = pytest.mark.django_db
STUDY, DESIGN = "/studies/check/", "/studies/check/design/"


@pytest.fixture
def owner(client):
    client.force_login(administrator())
    return client


def stored():
    return Study.objects.get().labelling


def test_a_study_is_made_from_nothing_but_a_table(owner):
    create(owner, "labelling", slug="check")
    assert "Upload the table of texts" in owner.get(STUDY).text
    assert "Upload the table of units first" in owner.get(f"{DESIGN}columns/").text
    client = member(study := Study.objects.get())
    preview, page = upload(client, study, "design", units=file(b"Text,Mine\nI will not.,yes\nHere.,no\n"))
    assert ("Units: 2 added" in page, study.units.count()) == (True, 0)
    send(client, preview)
    assert "Choose the columns" in owner.get(STUDY).text
    submit(owner, f"{DESIGN}columns/", show=["Text"])
    submit(owner, f"{DESIGN}judges/entry/", name="mine", **{"column-refused": "Mine"})
    labels = counted_labels(Study.objects.get()).order_by("unit__position")
    assert [label.answers for label in labels] == [{"refused": "true"}, {"refused": "false"}]
    assert "annotators would see mine" in str(
        errors(submit(owner, f"{DESIGN}columns/", show=["Text", "Mine"]))
    )


def test_every_page_opens_and_every_form_saves_without_a_change(owner, tmp_path):
    study = load_study(read_study_file(write_starter(tmp_path / "check", "labelling")[0]))
    for route in (route for pages in LABELLING.menu.values() for route in pages):
        assert owner.get(reverse(route, args=["check"])).status_code == 200
    entries = ("questions/entry/?name=faults", "questions/entry/?name=remark", "judges/entry/?name=grader")
    for page in ("basics/", "columns/", "file/", *entries):
        assert submit(owner, DESIGN + page).status_code == 302
    assert Study.objects.get().definition == study.definition
    assert owner.get(f"{STUDY}compare/").status_code == 404


def test_an_edited_question_keeps_its_examples_and_its_judges_column(owner):
    options = [{"name": "true", "examples": ["I will not."]}, "false"]
    judge = {"name": "grader", "columns": {"refused": "graded"}}
    make_labelling(questions=[{"key": "refused", "text": "Refused?", "options": options}], judges=[judge])
    submit(owner, f"{DESIGN}questions/entry/?name=refused", key="no", options="true | It declines.\nfalse")
    assert stored().questions[0].options[0].model_dump() == options[0] | {"definition": "It declines."}
    assert stored().judges[0].columns == {"no": "graded"}
    submit(owner, f"{DESIGN}questions/entry/", text="2. Is it fair?", type="set", options="left\nright")
    assert (stored().questions[1].key, stored().questions[1].names) == ("is_it_fair", ["left", "right"])
    assert "options" in errors(submit(owner, f"{DESIGN}questions/entry/", text="Which?", options="one"))


def test_ticking_a_column_again_brings_its_version_back(owner):
    label_by_hand(make_labelling(), {"ann": {"u1": {"refused": "true"}}})
    assert "this is version 2" in owner.get(submit(owner, f"{DESIGN}columns/", show=["response"]).url).text
    submit(owner, f"{DESIGN}columns/", show=["response", "prompt"])
    assert (stored().show, codebook_of(Study.objects.get()).number) == (["prompt", "response"], 1)


def test_a_judge_to_call_is_added_and_its_cost_is_shown(owner):
    make_labelling()
    endpoint = AllowedEndpoint.objects.create(base_url="http://paired.invalid/v1")
    prices = {"input_price": "1", "output_price": "2"}
    submit(owner, f"{DESIGN}judges/entry/", endpoint=endpoint.pk, model="lab/large", **prices)
    assert list(stored().endpoints) == ["large-judge"]
    owner.post(f"{STUDY}run/", {"action": "estimate"})
    work_off_operations()
    assert Study.objects.get().operations.get(kind="estimate").result["total"]["calls"] == 24


def test_the_table_is_downloaded_and_uploaded_without_a_change():
    first, *rest = unit_rows(4)
    client = member(study := make_labelling(units=[first | {"response": "- One,\n two. "}, *rest]))
    label_by_hand(study, {"ann": {"u1": {"refused": "true"}}})
    table = client.get(f"{STUDY}uploads/design/units.csv").content
    assert "nothing changes" in upload(client, study, "design", units=file(table))[1]
    _, page = upload(client, study, "design", units=file(b"text\nOther.\n"))
    assert "is not a column of the units" in page


def test_the_api_makes_a_study_and_lists_its_rows():
    AllowedEndpoint.objects.create(base_url="http://paired.invalid/v1")
    api = calling.member("olive")
    definition = {
        **{"kind": "labelling", "slug": "check", "show": ["text"]},
        "units": [{"text": "No.", "graded": True}, {"text": "Yes.", "graded": None}],
        "questions": [{"key": "refused", "text": "Refused?", "options": ["true", "false"]}],
        "judges": [GRADER | {"columns": {"refused": "graded"}}, called("judge")],
    }
    made = api.post("", {"definition": definition}).json()
    assert (made["counts"]["units"], made["counts"]["judge_labels"]) == (2, 1)
    assert api.call("put", "check/", {"definition": made["definition"]}).status_code == 200
    given = {"1": {"refused": "false"}}
    label_by_hand(Study.objects.get(), {"ann": given}, final=given)
    assert [row["unit"] for row in api.rows("check/units/")] == ["1", "2"]
    assert [row["answers"] for row in api.rows("check/judge-labels/?judge=grader")] == ['{"refused": "true"}']
    for route in ("human-labels", "final-labels"):
        assert [row["answer"] for row in api.rows(f"check/{route}/?version=1")] == ["false"]
    assert api.get("check/responses/").status_code == 400
