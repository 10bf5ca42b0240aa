import io

import pytest
from django.core.management import call_command
from django.utils import timezone

from evenhand.errors import InputError
from evenhand.tables import read_table
from surveys.models import Assignment, CheckAnswer, RecruiterId, Stance
from surveys.recruiting.reconciliation import policy_for, reconcile
from surveys.withdrawal import withdraw
from tests.factories import make_study

pytestmark = pytest.mark.django_db
HEADER = "Submission id,Participant id,Status,Time taken,Completion code,Age\n"
CODES = {"complete": "DONE42", "no_consent": "NOPE42", "screened_out": "OUT42", "closed": "SHUT42"}
WAITING = "AWAITING REVIEW"


@pytest.fixture
def study():
    return make_study(issue_keys=["bridge"], completion_codes=CODES)


def enter(study, person, status="completed", failed=0, recruiter="prolific", submission=None, **fields):
    participant = study.participants.create(status=status, **{"consented_at": timezone.now(), **fields})
    RecruiterId.objects.create(
        participant=participant,
        study=study,
        recruiter=recruiter,
        person=person,
        submission=submission or f"s-{person}",
    )
    stance = Stance.objects.create(participant=participant, issue=study.issues.get())
    block = Assignment.objects.create(participant=participant, stance=stance, stimulus=study.stimuli.first())
    for n in range(3):
        CheckAnswer.objects.create(assignment=block, key=n, answer="x", passed=n >= failed, position=n)
    return participant


def row(person, status=WAITING, code="DONE42", seconds=600, age=30, submission=None):
    return f"{submission or f's-{person}'},{person},{status},{seconds},{code},{age}\n"


def export(tmp_path, *rows):
    (tmp_path / "export.csv").write_text(HEADER + "".join(rows))
    return tmp_path / "export.csv"


def advice(found):
    return {row["participant_id"]: row["advice"] for row in found.rows}


# The record here, the row on Prolific, and the advice. None is absent.
CASES = {
    "plain": ({}, {}, "approve"),
    "pilot": ({"source": "pilot"}, {}, "approve"),
    "excluded": ({"overruled": True}, {}, "approve"),
    "one-check": ({"failed": 1}, {}, "approve"),
    "two-checks": ({"failed": 2}, {}, "may be rejected"),
    "no-code": ({}, {"code": "NOCODE"}, "approve"),
    "wrong-code": ({}, {"code": "OOPS"}, "approve"),
    "no-time": ({}, {"seconds": "DATA_EXPIRED"}, "approve"),
    "paid": ({}, {"status": "APPROVED"}, "nothing to do"),
    "returned": ({}, {"status": "RETURNED"}, "look at by hand"),
    "timed-out": ({}, {"status": "TIMED-OUT", "code": ""}, "look at by hand"),
    "active": ({}, {"status": "ACTIVE", "seconds": ""}, "look at by hand"),
    "unfairly-rejected": ({"failed": 1}, {"status": "REJECTED"}, "look at by hand"),
    "rejected": ({"failed": 3}, {"status": "REJECTED"}, "nothing to do"),
    "only-here": ({}, None, "look at by hand"),
    "other-submission": ({"submission": "earlier"}, {}, "look at by hand"),
    "back-from-pilot": ({"source": "pilot", "submission": "old"}, {"code": "SHUT42"}, "ask to return"),
    "only-there": (None, {"code": "done42 "}, "look at by hand"),
    "only-there-paid": (None, {"status": "APPROVED"}, "look at by hand"),
    "only-there-nocode": (None, {"code": "NOCODE"}, "ask to return"),
    "only-there-returned": (None, {"status": "RETURNED", "age": "CONSENT_REVOKED"}, "nothing to do"),
    "simulated": ({"source": "simulated"}, {}, "look at by hand"),
    "elsewhere": ({"recruiter": "cloudresearch"}, {}, "look at by hand"),
    "unfinished": ({"status": "started"}, {"code": "NOCODE"}, "ask to return"),
    "unfinished-with-code": ({"status": "started"}, {}, "look at by hand"),
    "unfinished-paid": ({"status": "started"}, {"status": "APPROVED"}, "look at by hand"),
    "last-page": ({"status": "started", "page": "debrief"}, {"code": ""}, "look at by hand"),
    "left": ({"status": "started"}, {"status": "RETURNED"}, "nothing to do"),
    "revoked": ({"status": "started"}, {"status": "RETURNED", "age": "CONSENT_REVOKED"}, "look at by hand"),
    "declined": ({"status": "declined", "consented_at": None}, {"code": "NOPE42"}, "ask to return"),
    "screened": ({"status": "screened_out"}, {"code": "OUT42"}, "screen-out payment"),
    "screened-paid": ({"status": "screened_out"}, {"status": "SCREENED OUT"}, "nothing to do"),
    "quota": ({"status": "full"}, {"code": "NOCODE"}, "screen-out payment"),
    "full": ({"status": "full", "consented_at": None}, {"code": "NOCODE"}, "ask to return"),
}


def test_each_case_gets_its_advice_and_the_command_writes_it(study, tmp_path):
    for person, (here, _, _) in CASES.items():
        if here is not None:
            enter(study, person, **here)
    path = export(tmp_path, *(row(p, **there) for p, (_, there, _) in CASES.items() if there is not None))
    events = study.events.count()
    call_command("reconcile", "town", str(path), "--out", str(tmp_path / "out"), stdout=io.StringIO())

    table = read_table(tmp_path / "out" / "advice.csv").set_index("participant_id")
    assert table["advice"].to_dict() == {person: case[2] for person, case in CASES.items()}
    approved = (tmp_path / "out" / "approve.txt").read_text()
    assert approved == "excluded,no-code,no-time,one-check,pilot,plain,wrong-code"
    assert "no code" in table.loc["no-code", "reason"]
    assert "wrong code" in table.loc["wrong-code", "reason"]
    assert "revoked consent" in table.loc["revoked", "reason"]
    assert not any(name in table.to_csv() for name in study.participants.values_list("pseudonym", flat=True))
    assert study.events.count() == events


def test_the_speed_limit_is_three_sample_deviations_below_the_mean():
    # Mean 600, squared deviations 100 + 0 + 100, so the deviation is 10.
    policy = policy_for([590, 600, 610])
    assert policy.fast_below == 570
    assert [bool(policy.grounds(0, seconds)) for seconds in (569, 570, None)] == [True, False, False]
    assert not policy_for([600]).grounds(0, 1)


@pytest.mark.parametrize(("others", "expected"), [(9, "approve"), (10, "may be rejected")])
def test_only_completed_submissions_set_the_speed_limit(study, tmp_path, others, expected):
    # One outlier among n equal times is (n - 1) / sqrt(n) deviations out: 2.85 of ten, 3.02 of eleven.
    people = [f"p{n}" for n in range(others)]
    for person in [*people, "quick"]:
        enter(study, person)
    enter(study, "out", "screened_out")
    rows = [*map(row, people), row("quick", seconds=60), row("out", code="OUT42", seconds=20)]
    assert advice(reconcile(study, export(tmp_path, *rows)))["quick"] == expected


@pytest.mark.parametrize(
    ("seconds", "minutes", "expected"),
    [
        (299, None, "may be rejected"),
        (300, None, "approve"),
        (299, 5, "approve"),
        (900, 4, "may be rejected"),
        ("", None, "approve"),
    ],
)
def test_one_failed_check_counts_only_under_five_minutes(study, tmp_path, seconds, minutes, expected):
    enter(study, "a", failed=1)
    found = reconcile(study, export(tmp_path, row("a", seconds=seconds)), minutes=minutes)
    assert advice(found) == {"a": expected}


def test_repeats_pay_nobody_twice(study, tmp_path):
    for person in ("copied", "retried", "twice"):
        enter(study, person)
    rows = [
        *[row("copied"), row("COPIED")],
        *[row("retried", "RETURNED"), row("retried", submission="second")],
        *[row("twice"), row("twice", "APPROVED", submission="third")],
    ]
    found = reconcile(study, export(tmp_path, *rows))
    assert found.approved == ["copied", "retried"]
    assert [r["submission_id"] for r in found.rows if r["advice"] == "look at by hand"] == ["s-twice"]
    assert "Repeated rows, counted once: 1." in found.notes


def test_someone_who_withdrew_is_not_asked_to_return(study, tmp_path):
    withdraw(enter(study, "gone"))
    found = reconcile(study, export(tmp_path, row("gone")))
    assert advice(found) == {"gone": "look at by hand"}
    assert "owed payment" in found.rows[0]["reason"]
    assert "Withdrew, so their IDs are no longer known here: 1." in found.notes


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "has no rows"),
        ([row("a", "AWAITNG REVIEW")], "row 2, column `Status`.*did you mean `awaiting review`"),
        ([row("a"), row("", submission="s")], "row 3, column `Participant id`"),
        ([row("a", seconds="soon")], "`Time taken`, row 2"),
        ([row("a"), row("a", "APPROVED")], "row 3: row 2 has the same submission"),
    ],
)
def test_a_faulty_export_is_refused_by_row(study, tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        reconcile(study, export(tmp_path, *rows))


def test_the_export_is_read_with_the_shared_flags(study, tmp_path):
    enter(study, "sağ")
    (path := tmp_path / "export.csv").write_text(HEADER + row("sağ") + row("other", age=31), "cp1254")
    flags = ["--encoding=cp1254", "--where=Age=30", "--ignore=Age"]
    call_command("reconcile", "town", path, "--out", tmp_path / "out", *flags, stdout=io.StringIO())
    assert read_table(tmp_path / "out/advice.csv")["participant_id"].tolist() == ["sağ"]
