import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from analysis.datasets.export import export_dataset
from analysis.datasets.publication import Publication
from analysis.evidence.stored_study import read_study
from analysis.reports.approval.exclusions import _flow_table
from evenhand.errors import InputError
from evenhand.importing.loading import load_study
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.tables import read_table
from surveys.models import Assignment, Participant, QuotaCount, Stance
from surveys.quotas import quota_progress, recount_quotas
from surveys.taking import enrolment
from surveys.withdrawal import withdraw
from tests.factories import make_definition, make_study
from tests.surveys.taking.test_saving import at_once

pytestmark = pytest.mark.django_db

HOME = {"key": "home", "text": "Where is home?", "options": ["North", "South", "Away"]}
CODES = {"complete": "DONE42", "no_consent": "NOPE42", "screened_out": "OUT42", "full": "FULL42"}
# A visitor answers at once and at random, so the default rules would keep it from filling anything.
COUNTED = {"completion_codes": CODES, "quality": {"exclude": False}}
SCREENED = {"screening": [HOME | {"accept": ["North", "South"]}], **COUNTED}
NORTH = {"question": "home", "answer": "North", "limit": 1}


def progress(study):
    return [(quota.name, quota.completed, quota.overshoot) for quota in quota_progress(study, "real")]


def counters():
    rows = QuotaCount.objects.filter(completed__gt=0)
    return set(rows.values_list("source", "kind", "subject", "value", "completed"))


def take_sides(visitor, beginning):
    visitor.advance_to("Your views")
    while visitor.form.heading == "Your views":
        visitor.post(
            {
                name: next(value for text, value in question.options.items() if text.startswith(beginning))
                for name, question in visitor.form.choices.items()
            }
        )
    return visitor


def test_the_page_does_not_depend_on_which_answers_pass(arrive):
    pages = []
    for accept in (["North"], ["South", "Away"]):
        study = make_study(screening=[HOME | {"accept": accept}])
        visitor = arrive().advance()
        pages.append(visitor.form.html.replace(Participant.objects.get().token, ""))
        study.participants.all().delete()
        study.frozen_at = None
        study.save()
        study.stimuli.all().delete()
    assert pages[0] == pages[1] and "Where is home?" in pages[0]


def test_being_screened_out_is_final(arrive):
    make_study(**SCREENED)
    visitor = arrive().advance()
    form = visitor.form.hidden
    assert visitor.post({}).form.heading == "A few questions first"
    assert visitor.post({"q1": "Away"}).form.code == "OUT42"
    assert "cc=OUT42" in visitor.form.html
    assert visitor.post(form | {"q1": "North"}).form.code == arrive().form.code == "OUT42"
    assert not Stance.objects.exists()


def test_only_completions_fill_the_cap_and_those_under_way_overshoot(arrive):
    study = make_study(max_participants=1, **COUNTED)
    first, second, undecided = arrive("a").advance(), arrive("b").advance(), arrive("c")
    first.finish()
    assert (arrive("d").form.heading, arrive("d").form.code) == ("This study is full", "FULL42")
    assert undecided.post({"consent": "yes"}).form.code == "FULL42"
    assert second.finish().form.code == "DONE42"
    assert progress(study) == [("All participants", 2, 1)]

    load_study(ApprovalSpec.model_validate(make_definition(max_participants=3, **COUNTED)))
    assert arrive("d").form.heading == "Before you begin"


def test_a_full_answer_turns_away_only_those_who_give_it(arrive):
    study = make_study(**SCREENED, quotas=[NORTH, NORTH | {"answer": "South"}])
    arrive("a").advance().advance(q1="North").finish()
    assert arrive("b").advance().advance(q1="North").form.code == "FULL42"
    arrive("c").advance().advance(q1="South").finish()
    assert arrive("d").form.heading == "This study is full"
    assert progress(study) == [("home: North", 1, 0), ("home: South", 1, 0)]


def test_a_full_side_costs_an_issue_and_only_at_last_the_participant(arrive):
    study = make_study(quotas=[{"side": "hidden-growth", "limit": 1}], **COUNTED)
    rated = []
    for person in "ab":
        take_sides(arrive(person), "Build").finish()
        blocks = Assignment.objects.filter(participant__recruiter_id__person=person)
        rated.append(list(blocks.values_list("stance__issue__key", flat=True)))
    (left,) = {"bridge", "library", "stadium"} - set(rated[0])
    assert rated[1] == [left, left]

    assert take_sides(arrive("c"), "Build").form.code == "FULL42"
    assert Assignment.objects.count() == 4
    assert take_sides(arrive("d"), "Do not").finish().form.code == "DONE42"
    assert [completed for _, completed, _ in progress(study)] == [1, 1, 1]


def test_counters_match_a_recount_also_after_a_withdrawal(arrive):
    study = make_study(**SCREENED, max_participants=9)
    for seed, home in enumerate(["North", "South", "North"]):
        arrive(f"p{seed}", seed).advance().advance(q1=home).finish()
    arrive("leaver").advance().advance(q1="North").advance_to("Response 2")
    withdraw(Participant.objects.get(recruiter_id__person="p0"))
    kept = counters()
    recount_quotas(study)
    assert kept == counters() >= {("real", "total", "", "", 2), ("real", "answer", "home", "North", 1)}


def test_no_page_counts_participants(arrive, monkeypatch):
    monkeypatch.setattr(enrolment, "ARRIVALS_BETWEEN_SWEEPS", 1)  # The arrival that does the most work.
    make_study(**SCREENED, max_participants=9, quotas=[NORTH])
    with CaptureQueriesContext(connection) as queries:
        arrive().advance().advance(q1="North").finish()
    assert not [q for q in queries if "COUNT(" in q["sql"] and '"surveys_participant"' in q["sql"]]


@pytest.mark.django_db(transaction=True)
def test_simultaneous_completions_and_a_recount_are_exact(arrive):
    study = make_study(**SCREENED, max_participants=9)
    visitors = [arrive(f"p{n}", n).advance().advance(q1="North").advance_to("About this") for n in range(5)]
    work = [lambda v=v: Client().post(v.url, v.form.hidden).status_code for v in visitors]
    work.insert(2, lambda: recount_quotas(study) or 302)
    assert at_once(6, lambda: work.pop()()) == [302] * 6
    kept = counters()
    recount_quotas(study)
    assert kept == counters() and progress(study) == [("All participants", 5, 0)]


@pytest.mark.slow
def test_the_report_and_export_account_for_those_turned_away(arrive, tmp_path):
    study = make_study(**SCREENED, quotas=[NORTH])
    arrive("a").advance().advance(q1="North").finish()
    arrive("b").advance().advance(q1="North")
    arrive("c").advance().advance(q1="Away")
    data = read_study(study)
    flow = _flow_table(data.exclusions, data.exclusions.stances, data.ratings.assign(excluded=False))
    assert flow.headers[3:5] == ["Screened out", "Study or quota full"]
    assert [cell.text for cell in flow.rows[0][1:7]] == ["3", "3", "1", "1", "1", "1"]
    assert data.dropout["dropped"].sum() == 0

    export_dataset(study, tmp_path, publication=Publication(keep_personal=True))
    answers, people = (read_table(tmp_path / f"{name}.csv") for name in ("screening_answers", "participants"))
    assert list(answers["answer"]) == ["North", "North", "Away"]
    assert [text.lower() for text in answers["passed"]] == ["true", "true", "false"]
    assert list(people["status"]) == ["completed", "full", "screened_out"]
    assert all(people["consent_version"]) and not any(people["earlier_wording"])
    assert any("Where is home?" in path.read_text() for path in tmp_path.glob("*.md"))


def test_screening_freezes(study):
    with pytest.raises(InputError, match=r"screening\[home\]: added"):
        load_study(ApprovalSpec.model_validate(make_definition(**SCREENED)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"screening": [HOME | {"accept": ["Nort"]}]}, "did you mean `North`"),
        ({"screening": [HOME, HOME]}, "occurs twice"),
        ({"quotas": [NORTH]}, "no screening question"),
        (SCREENED | {"quotas": [NORTH | {"answer": "Away"}]}, "not an answer that passes"),
        (SCREENED | {"quotas": [NORTH | {"question": "hom"}]}, "did you mean `home`"),
        (SCREENED | {"quotas": [NORTH | {"side": "for"}]}, "give `question` and `answer`, or"),
        ({"quotas": [{"side": "for", "limit": 1}]}, "not a label"),
        ({"quotas": [{"issue": "bridge", "side": "up", "limit": 1}]}, "not a side of this issue"),
        (
            {"quotas": [{"issue": "bridge", "side": side, "limit": 1} for side in ("for", "hidden-growth")]},
            "same people",
        ),
        ({"cloudresearch": {"complete": "http://example.org/done"}}, "https://"),
        ({"cloudresearch": {"partial": "javascript:alert(1)"}}, "https://"),
    ],
)
def test_a_bad_design_is_explained(changes, message):
    with pytest.raises(ValueError, match=message):
        ApprovalSpec.model_validate(make_definition(**changes))
