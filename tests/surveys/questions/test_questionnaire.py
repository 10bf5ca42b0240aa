"""A study's own questions, without JavaScript: who is asked, what is stored, and where it goes."""

import json
import re
from io import StringIO

import pytest
from django.core.management import call_command

from analysis.evidence.stored_study import read_study
from analysis.operations import possible_covariates
from evenhand.errors import InputError
from evenhand.importing.dataset import import_dataset
from evenhand.importing.revisions import revise_study
from evenhand.spec.questions import QuestionSpec, published_as_given
from evenhand.studies.models import Study
from evenhand.tables import read_table
from surveys.fielding.revision import discard_pilot_answers
from surveys.models import Answer, Assignment, DemographicAnswer, PageTime, Participant, ScreeningAnswer
from surveys.questions.base import SIMULATED_TEXT
from surveys.withdrawal import withdraw
from tests.api.calling import member
from tests.factories import make_study
from tests.surveys.questions.examples import PARTIES, QUESTIONS

pytestmark = pytest.mark.django_db

BEFORE, AFTER = "Some questions", "A few more"
TRUST = {"a8-1": "A lot", "a8-2": "A little", "a8-3": "Not at all"}


def small_study(**overrides):
    settings = {"questions": QUESTIONS, "blocks": 1, "attention_checks": [], "quality": {"exclude": False}}
    return make_study(**settings | overrides)


def run(*arguments):
    call_command(*arguments, stdout=StringIO(), stderr=StringIO())


def stored(key):
    rows = Answer.objects.filter(key=key).order_by("pk")
    return list(rows.values_list("part", "status", "answer", "text"))


def send(visitor, answers):
    """Post as a browser does, which leaves out what a disabled follow-up holds."""
    for name in re.findall(r'disabled>\s*<input type="hidden" name="step\d+-([^"]+)"', visitor.form.html):
        del visitor.form.hidden[name]
    return visitor.post(answers)


def test_a_follow_up_comes_back_with_the_page_and_nothing_entered_is_lost(arrive):
    small_study()
    visitor = arrive().advance_to(BEFORE)
    assert "Step 3 of 8" in visitor.form.html
    answers = {"a1-other": "The <Fir> party", "a3-1": "٧٥", "a4-1": "Radio", "a4-other": "Neighbours"}
    page = send(visitor, answers).form.html
    assert "follows from one of your answers" in page and not Answer.objects.exists()
    for kept in ('"(other)" checked', "The &lt;Fir&gt; party", 'value="75"', '"Radio" checked', "Neighbours"):
        assert kept in page
    assert "Write a few words." in send(visitor, answers).form.html
    assert send(visitor, answers | {"a2": "Habit"}).form.heading == "Your views"
    assert stored("party") == [("", "answered", "(other)", "The <Fir> party")]
    assert stored("why") == [("", "answered", "", "Habit")]
    assert stored("warmth") == [("Ash", "answered", "75", ""), ("Birch", "skipped", "", "")]
    assert [row[2:] for row in stored("news")] == [("yes", ""), ("no", ""), ("yes", "Neighbours"), ("no", "")]

    visitor.advance().advance(a5="Yes", a6="My sister")
    assert Answer.objects.get(key="whom").assignment == Assignment.objects.get()
    assert "Hours of radio" in visitor.form.html
    page = send(visitor, {"a7": "１２", "a8-2": "A little"}).form.html
    assert page.count("Choose one answer.") == 2 and '"A little" checked' in page
    send(visitor, {"a7": "１２", **TRUST})
    assert stored("hours") == [("", "answered", "12", "")]
    assert {row[0]: row[2] for row in stored("trust")} == {
        "Courts": "A lot",
        "Police": "A little",
        "Press": "Not at all",
    }


@pytest.mark.parametrize(
    ("answers", "party", "news"),
    [
        ({}, "skipped", [("skipped", "")] * 4),
        (
            {"a1": "Prefer not to say", "a2": "Unasked", "a4-4": "(none)"},
            "declined",
            [("answered", "no")] * 3 + [("answered", "yes")],
        ),
    ],
)
def test_not_asked_skipped_declined_and_none_differ(arrive, answers, party, news):
    small_study(questions=QUESTIONS[:-1])
    visitor = send(arrive().advance_to(BEFORE), answers).advance().advance(a5="No")
    assert visitor.form.heading == "About you"  # The closing page had nothing for them.
    assert stored("party") == [("", party, "", "")]
    assert [row[1:3] for row in stored("news")] == news
    assert stored("why") == stored("whom") == stored("hours") == [("", "not_asked", "", "")]


def test_answers_that_contradict_or_are_no_numbers_are_refused(arrive):
    small_study()
    visitor = arrive().advance_to(BEFORE)
    for answers, error in [
        ({"a1": "Elm", "a1-other": "Fir"}, "chose one answer and wrote another"),
        ({"a1": "Fir"}, "Choose one answer."),
        ({"a4-1": "Radio", "a4-4": "(none)"}, "alone, or leave it out"),
        ({"a4-other": "x" * 10_001}, "Shorten this"),
        *(({"a3-2": typed}, "from 0 to 100") for typed in ("101", "-1", "5.5", "1_0", "1²", "9" * 5000)),
    ]:
        assert re.search(f'class="error"[^<]*{error}', send(visitor, answers).form.html), answers
    assert not Answer.objects.exists()


def test_the_order_shown_is_the_participants_own_and_is_stored(arrive):
    small_study()
    orders = []
    for seed in range(3):
        visitor = arrive(f"person{seed}")
        Participant.objects.update(seed=seed)
        shown = list(visitor.advance_to(BEFORE).form.choices["a1"].options)
        assert shown[5:] == ["Other, namely:", "Prefer not to say"]
        send(visitor, {})
        orders.append(shown[:5])
    assert [row.order_shown for row in Answer.objects.filter(key="party").order_by("pk")] == orders
    assert len(set(map(tuple, orders))) == 3 and sorted(orders[0]) == PARTIES


def test_a_page_that_is_sent_twice_hands_back_only_new_text(arrive):
    small_study()
    visitor = arrive().advance_to(BEFORE)
    form, first = visitor.form, {"a1-other": "Fir", "a2": "Habit"}
    visitor.post(first)
    visitor.form = form
    page = visitor.post(first | {"a2": "Conviction", "a4-other": "Neighbours"}).form.html
    assert re.findall(r'typed" dir="auto">([^<]*)', page) == ["Conviction", "Neighbours"]
    assert stored("why") == [("", "answered", "", "Habit")]


@pytest.mark.slow
def test_answers_reach_the_export_the_api_and_an_import_and_go_with_a_withdrawal(arrive, tmp_path):
    study = small_study(questions=[question | {"identifying": False} for question in QUESTIONS])
    visitor = arrive().advance_to(BEFORE).post({"a1": "Ash", "a2": "Ask ann@example.org", "a3-1": "0"})
    visitor.advance().advance(a5="No").post(TRUST).finish()

    run("export", "town", "--out", tmp_path / "public")
    table = read_table(tmp_path / "public/answers.csv").set_index(["question", "part"])
    assert table.loc[("warmth", "Ash"), ["place", "answer", "position"]].tolist() == ["before", "0", ""]
    assert table.loc[("share", ""), ["place", "answer", "position"]].tolist() == ["block", "No", "1"]
    assert table.loc[("hours", ""), ["place", "status"]].tolist() == ["after", "not_asked"]
    assert sorted(json.loads(table.loc[("party", ""), "order_shown"])) == PARTIES
    screened = table.loc[("why", ""), "text"]
    assert screened.startswith("Ask [") and "ann@" not in screened
    codebook = (tmp_path / "public/codebook.md").read_text("utf-8")
    assert "| slider | before | Ash; Birch | 0 (Very cold) to 100 (Very warm) | everyone |" in codebook
    assert "| if news is Radio |" in codebook

    api = member("olive", "owner", study)
    assert len(api.rows("town/answers/?excluded=false")) == len(table)
    assert [row["text"] for row in api.rows("town/answers/?question=why&place=before")] == [screened]

    run("export", "town", "--out", tmp_path / "town", "--keep-personal")
    import_dataset(tmp_path / "town", "copy")
    run("export", "copy", "--out", tmp_path / "copy", "--keep-personal")
    assert (tmp_path / "copy/answers.csv").read_bytes() == (tmp_path / "town/answers.csv").read_bytes()
    assert all(": 0 added" in line for line in import_dataset(tmp_path / "town", "town")[1:])

    withdraw(study.participants.get(), by_themselves=True)
    assert not Answer.objects.filter(participant__study=study).exists()


@pytest.mark.slow
def test_a_choice_and_its_follow_up_are_protected_until_they_are_called_opinions(arrive, tmp_path):
    study = small_study(questions=QUESTIONS[:3], demographics=[])
    for number in range(10):
        party = "Elm" if number < 5 else ["Ash", "Birch"][number % 2]
        arrive(f"person{number}").advance_to(BEFORE).post({"a1": party, "a2": "Habit", "a3-1": number})
    with pytest.raises(InputError, match=r"questions\[party\]\.text"):
        revise_study(study, {"questions": [QUESTIONS[0] | {"text": "Which?"}, *QUESTIONS[1:3]]}, None)
    with pytest.raises(InputError, match=r"questions\[party\]: removed"):
        revise_study(study, {"questions": []}, None)
    run("export", "town", "--out", tmp_path / "safe")
    table = read_table(tmp_path / "safe/answers.csv")
    assert table[table["question"] != "warmth"]["answer"].tolist() == ["Elm"] * 5
    readme = (tmp_path / "safe/README.md").read_text("utf-8")
    assert "protected like demographics: party, why." in readme and "identifying: false" in readme
    assert "rare answers to them are kept: warmth." in readme
    assert table[table["part"] == "Ash"]["answer"].tolist() == list("0123456789")
    assert {row["question"] for row in member("olive", "owner", study).rows("town/answers/")} == {"warmth"}

    def parties(folder, *options):
        run("export", "town", "--out", tmp_path / folder, *options)
        table = read_table(tmp_path / folder / "answers.csv")
        return table[table["question"] == "party"]["answer"].value_counts().to_dict()

    assert parties("full", "--keep-personal") == {"Elm": 5, "Birch": 3, "Ash": 2}
    revise_study(study, {"questions": [QUESTIONS[0] | {"identifying": False}, *QUESTIONS[1:3]]}, None)
    assert parties("released") == {"Elm": 5, "Birch": 3, "Ash": 2}


@pytest.mark.slow
def test_the_times_of_pages_do_not_tell_who_gave_a_protected_answer(arrive, tmp_path):
    study = small_study(questions=[*QUESTIONS[:2], QUESTIONS[3], QUESTIONS[6]])
    arrive("rare").advance_to(BEFORE).post({"a1": "Ash", "a2": "Habit", "a3-1": "Radio"}).finish()
    arrive("usual").advance_to(BEFORE).post({"a1": "Elm"}).finish()
    PageTime.objects.update(text_characters=5)
    assert PageTime.objects.filter(page="after").count() == 1

    run("export", "town", "--out", tmp_path / "public")
    times = read_table(tmp_path / "public/page_times.csv")
    rare, usual = (own[["step", "page"]].to_numpy().tolist() for _, own in times.groupby("participant"))
    assert rare == usual
    assert set(times[times["text_characters"] == ""]["page"]) == {"before"}
    import_dataset(tmp_path / "public", "copy")

    run("export", "town", "--out", tmp_path / "full", "--keep-personal")
    saved = PageTime.objects.filter(participant__study=study).count()
    assert read_table(tmp_path / "full/page_times.csv")["text_characters"].tolist() == ["5"] * saved


def test_only_opinions_are_published_as_given_by_default():
    questions = [QuestionSpec(**question | {"show_if": None}) for question in QUESTIONS]
    assert published_as_given(questions) == ["why", "warmth", "share", "whom", "trust"]
    assert published_as_given([QuestionSpec(**QUESTIONS[2], identifying=True)]) == []


@pytest.mark.slow
def test_a_pilot_keeps_its_answers_to_a_question_that_goes_until_they_are_discarded(arrive, tmp_path):
    study = small_study()
    Study.objects.update(state="pilot", frozen_at=None)
    arrive().advance_to(BEFORE).post({"a1": "Elm"}).finish()
    Study.objects.update(state="paused")
    revise_study(Study.objects.get(), {"questions": []}, None)
    run("export", "town", "--out", tmp_path, "--keep-personal")
    assert "Elm" in read_table(tmp_path / "answers.csv")["answer"].tolist()
    assert study.participants.get().earlier_wording["questions"][0]["text"] == "Your party"
    discard_pilot_answers(Study.objects.get())
    assert not Answer.objects.exists()


def test_a_rehearsal_answers_everything_and_opening_answers_can_be_covariates():
    screener = {"key": "adult", "text": "Adult?", "options": ["Yes", "No", "Just"], "accept": ["Yes", "Just"]}
    since = {
        "key": "since",
        "text": "Since?",
        "type": "number",
        "show_if": {"question": "adult", "answers": ["Just"]},
    }
    study = small_study(questions=[*QUESTIONS, since], screening=[screener])
    run("simulate", "town", "--participants", 30)
    answered = Answer.objects.filter(status="answered")
    assert set(answered.values_list("key", flat=True)) == {asked.key for asked in study.approval.questions}
    assert set(answered.values_list("text", flat=True)) == {"", SIMULATED_TEXT}
    assert set(Assignment.objects.filter(state="rated").values_list("feedback", flat=True)) == {
        SIMULATED_TEXT
    }
    assert set(DemographicAnswer.objects.values_list("key", flat=True)) == {"age", "area", "comment"}
    assert set(ScreeningAnswer.objects.values_list("answer", flat=True)) == {"Yes", "Just"}
    asked_since = answered.filter(key="since").values_list(
        "participant__screening_answers__answer", flat=True
    )
    assert set(asked_since) == {"Just"}

    boxes = [f"news: {part}" for part in ("Radio", "Papers", "(other)", "(none)")]
    possible = {"age", "area", "party", "warmth: Ash", "warmth: Birch", *boxes}
    data = read_study(study, "simulated")
    assert set(possible_covariates(study)) == set(data.participants.columns.drop("participant")) == possible
    assert data.covariates == []
