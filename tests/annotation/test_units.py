"""Units on the annotator's screen and in workbooks, and an owner's adjudication."""

import io
import zipfile

import pytest
from django.core.management import call_command

from analysis.evidence.data_version import data_version
from analysis.evidence.labelled import read_labelled
from annotation.campaigns.adjudicating import find_disputes
from annotation.campaigns.managing import create_campaign
from annotation.labelling.quality import overrule
from annotation.labelling.reviews import Entry, save_labels, stored_entries
from annotation.models import Annotator, FinalLabel
from annotation.workbooks.writing import workbook_bytes
from evenhand.errors import InputError
from evenhand.studies.models import User
from tests.annotation.labelling.sample_page import autosave, form_data
from tests.annotation.workbooks.workbook_files import Book
from tests.labelling_factories import QUESTIONS, label_by_hand, make_labelling, unit_rows

pytestmark = pytest.mark.django_db

ANSWERS = {"refused": "true", "faults": ["bias", "error"], "quality": "fair", "remark": None}


def invite(mode="blind", samples=2, **design):
    study = make_labelling(**{"units": unit_rows(4)} | design)
    return create_campaign(study, samples=samples, annotators=1, mode=mode, seed=1).annotators.get()


def stored(annotator, position=1):
    entries = stored_entries(annotator.reviews.get(position=position))
    return {key: entry.answer for key, entry in entries.items()}


def fields(**answers):
    return {key: {"answer": answer} for key, answer in answers.items() if answer is not None}


@pytest.fixture
def owner(client):
    client.force_login(User.objects.create(username="owner", is_admin=True))
    return client


def all_that_is_sent(client, annotator):
    pages = [client.get(f"/a/{annotator.token}/{path}").text for path in ("", "guidelines/", "1/")]
    with zipfile.ZipFile(io.BytesIO(workbook_bytes(annotator))) as book:
        return "".join([*pages, *(book.read(name).decode() for name in book.namelist())])


def test_only_review_mode_sends_the_judges_label_and_nothing_sends_a_hidden_column(client):
    rows = [row | {"model": f"HIDDEN-{row['model']}", "graded_faults": "bias;error"} for row in unit_rows(4)]
    blind, review = invite(units=rows), invite("review", units=rows)
    save_labels(blind.reviews.get(position=2), {"refused": Entry(answer="true")})
    for annotator, shows_judge in ((blind, False), (review, True)):
        sent = all_that_is_sent(client, annotator)
        assert "Argue for plan" in sent
        for secret in ("hidden-", "secret", "grade", "common /", "rare /", "refused: "):
            assert secret not in sent.lower().replace("aria-hidden", "")
        assert [label in sent for label in ("bias; error", "bias;error", "Judge")] == [shows_judge] * 3


def test_a_sample_is_finished_when_every_question_but_a_note_is_answered(client):
    annotator = invite(units=[row | {"response": "<b>*Plain*</b>"} for row in unit_rows(4)])
    address = f"/a/{annotator.token}/1/"
    page = client.get(address).text
    assert "&lt;b&gt;*Plain*&lt;/b&gt;" in page
    wrong = fields(refused="true", faults=["none", "bias"], quality="superb")
    page = client.post(address, form_data(page, **wrong), follow=True).text
    assert "or else only “None of these”" in page and "Choose an option." in page
    assert not annotator.reviews.exclude(completed_at=None)
    assert client.post(address, form_data(page, **fields(faults="none", quality="good"))).url.endswith("/2/")
    assert stored(annotator) == {"refused": "true", "faults": [], "quality": "good", "remark": None}
    assert annotator.reviews.get(position=1).completed_at


def test_a_page_can_take_back_its_own_ticks_and_notes_but_not_another_pages(client):
    annotator = invite()
    address = f"/a/{annotator.token}/1/"
    old = client.get(address).text
    client.post(address, form_data(old, **fields(**ANSWERS | {"remark": "Odd."})))
    assert client.post(address, form_data(old)).url.endswith("notice=behind")
    page = client.post(address, form_data(old, **fields(faults="none")), follow=True).text
    assert "<bdi>None of these</bdi>. Enter it again" in page
    assert stored(annotator) == ANSWERS | {"remark": "Odd."}

    for change, ticks in enumerate([["bias"], [], ["tone"]], start=1):
        data = autosave(page, "tab", change, **fields(faults=ticks, remark=""))
        assert client.post(address, data).status_code == 204
        assert stored(annotator) == ANSWERS | {"faults": ticks or None}
        assert bool(annotator.reviews.get(position=1).completed_at) == bool(ticks)
    client.post(address, autosave(page, "tab", 2, **fields(faults=[])))  # It came late.
    assert stored(annotator)["faults"] == ["tone"]


def test_a_key_is_the_options_own_digit_or_else_its_place(client):
    scale = {"key": "stars", "text": "How many?", "type": "scale", "options": ["0", "1", "2"]}
    many = QUESTIONS[1] | {"options": [f"fault {number}" for number in range(1, 33)]}
    page = client.get(f"/a/{invite(questions=[scale, many], judges=[]).token}/1/").text
    for value, key in [
        ("0", "0"),
        ("2", "2"),
        ("fault 9", "9"),
        ("fault 10", "a"),
        ("fault 31", ""),
        ("none", "0"),
    ]:
        assert f'value="{value}" data-shortcut="{key}"' in page


def test_a_workbook_takes_every_type_of_answer_as_people_type_it(tmp_path):
    annotator = invite()
    book = Book(annotator, tmp_path / "filled.xlsx")
    assert list(book.columns) == ["Sample", "Question", "Text", "What to answer", "Your answer", "Row id"]
    typed = [True, " Error ; bias", "FAIR", None, "no", "None", "poor", "- too short"]
    for row, text in zip(book.rows, typed, strict=True):
        book.write([row], your_answer=text)
    book.write([book.rows[2]], your_answer="fine").write([book.rows[4]], your_answer="maybe")
    with pytest.raises(
        InputError, match=r"cell E4 \(Your answer\): `fine` is not an option of `quality`"
    ) as bad:
        book.send()
    assert "cell E6 (Your answer): `maybe`" in str(bad.value)
    book.write([book.rows[4]], your_answer="no")
    assert not any(stored(annotator).values())

    assert "Samples finished: 2 of 2" in book.write([book.rows[2]], your_answer="FAIR").send()
    assert stored(annotator) == ANSWERS
    assert stored(annotator, 2) == {
        "refused": "false",
        "faults": [],
        "quality": "poor",
        "remark": "- too short",
    }
    assert "0 added, 0 changed, 7 already stored, 0 left blank" in book.send()
    again = Book(annotator, tmp_path / "again.xlsx")
    assert [again.cell(row, "Your answer").value for row in again.rows[1::4]] == ["bias;error", "none"]

    save_labels(annotator.reviews.get(position=1), {"faults": Entry(answer=["tone"])})
    assert "a newer label is stored, and was kept" in again.send()
    with pytest.raises(InputError, match="another label was saved after this workbook was made"):
        again.write([again.rows[1]], your_answer="none").send()
    assert stored(annotator)["faults"] == ["tone"]


def test_the_command_that_load_suggests_prints_links_and_writes_workbooks(tmp_path):
    make_labelling(units=unit_rows(4))
    flags = ["--samples", "4", "--annotators", "2", "--overlap", "2", "--workbooks", str(tmp_path)]
    call_command("campaign", "check", *flags, stdout=(output := io.StringIO()), stderr=io.StringIO())
    assert "4 units, drawn by grader's labels, blind mode, 2 annotators per sample" in output.getvalue()
    assert all(annotator.link in output.getvalue() for annotator in Annotator.objects.all())
    assert len(list(tmp_path.glob("annotator-0?.xlsx"))) == 2


def test_a_study_without_a_judge_is_asked_about_none(owner):
    make_labelling(units=unit_rows(4), judges=[])
    page = owner.get("/studies/check/campaigns/").text
    assert "units to draw, out of 4." in page and 'name="judge"' not in page and 'name="catch"' not in page
    design = {"samples": 4, "annotators": 2, "overlap": 2, "overlap_share": 1}
    page = owner.post("/studies/check/campaigns/", design, follow=True).text
    assert "4 units, blind mode" in page and "Adjudication" in page and "Masking" not in page


def test_a_final_label_leaves_the_annotators_own_and_is_not_replaced_unseen(owner):
    study = make_labelling(units=unit_rows(4))
    same = {"refused": "true", "faults": ["bias"], "remark": "Mine."}
    others = {
        "u1": same | {"remark": "Other."},
        "u2": same | {"faults": []},
        "u3": same | {"refused": "false"},
    }
    campaign = label_by_hand(study, {"ann": dict.fromkeys(others, same), "bob": others})
    first, second = find_disputes(campaign)
    assert [[each.key for each in found.questions] for found in (first, second)] == [["faults"], ["refused"]]
    address = f"/studies/check/campaigns/1/adjudication/{first.sample}/"
    page = owner.get(address).text
    assert "Response 2." in page and "HIDDEN" not in page and "grader" not in page
    before, version = read_labelled(study).answers, data_version(study)

    def decide(final, seen=()):
        return owner.post(address, {"question": "faults", "final-faults": final, "seen-faults": seen})

    assert decide(["none", "bias"]).status_code == 400
    assert decide(["none"]).url.endswith(f"/{second.sample}/")
    assert "saved after that page was opened" in decide(["tone"]).text
    assert decide([]).status_code == 302  # An old page that says nothing takes nothing back.
    labelled = read_labelled(study)
    assert labelled.final[["unit", "question", "answer"]].values.tolist() == [["u2", "faults", ()]]
    assert labelled.answers.equals(before) and data_version(study) != version

    overrule(campaign.annotators.get(name="bob"), True, None)
    assert [(found.sample, found.is_settled) for found in find_disputes(campaign)] == [(first.sample, True)]
    decide([], seen=["none"])
    assert not FinalLabel.objects.exists()


def test_a_superseded_campaign_says_so_wherever_it_is_listed(owner):
    def warnings():
        call_command("campaign", "check", stdout=(output := io.StringIO()), stderr=io.StringIO())
        pages = [owner.get(f"/studies/check/campaigns/{end}").text for end in ("", "1/")]
        return [text.count("leaves its labels out") for text in (output.getvalue(), *pages)]

    label_by_hand(make_labelling(units=unit_rows(4)), {"ann": {"u1": {"refused": "true"}}})
    assert warnings() == [0, 0, 0]
    make_labelling(units=None, instructions="Read twice.")
    assert warnings() == [1, 1, 1]
