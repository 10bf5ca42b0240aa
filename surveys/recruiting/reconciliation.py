"""Compares Prolific's export with the survey's records, and advises what to do about each submission."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

import pandas as pd

from evenhand.errors import InputError, raise_problems
from evenhand.spec.approval.participants import CompletionCodes
from evenhand.spec.fields import shorten, suggest
from evenhand.studies.models import Study
from evenhand.table_options import NO_OPTIONS, TableOptions
from evenhand.tables import fold, fold_series, select_columns, table_bytes, to_numbers
from evenhand.tables.reader import open_table
from surveys.models import Participant
from surveys.recruiting.payments import Record, count_anonymous_completions, id_list, payment_records
from surveys.recruiting.recruiters import PROLIFIC
from surveys.withdrawal import WITHDRAW

SHORT_STUDY_MINUTES = 5
FAST_DEVIATIONS = 3

Status = Participant.Status
AWAITING = "awaiting review"
PAID = ("approved", "partially approved")


@dataclass(frozen=True)
class Policy:
    checks_to_fail: int
    fast_below: float | None
    notes: list[str]

    def grounds(self, failed_checks: int, seconds: float | None) -> list[str]:
        grounds = []
        if failed_checks >= self.checks_to_fail:
            grounds.append(f"Failed {failed_checks} attention check{'s' if failed_checks > 1 else ''}.")
        if seconds is not None and self.fast_below is not None and seconds < self.fast_below:
            grounds.append(f"Took {seconds:,.0f} seconds, over three standard deviations below the mean.")
        return grounds


def policy_for(times: Sequence[float], minutes: float | None = None) -> Policy:
    """Set the grounds for rejection from the completed submissions' seconds and the advertised `minutes`."""
    if minutes is not None:
        basis = f"The study was advertised as {minutes:g} minutes"
    elif times:
        minutes = statistics.median(times) / 60
        basis = f"The median time, {minutes:.1f} minutes, is used in place of the advertised length"
    else:
        basis = "The study's length is not known"
    is_short = minutes is not None and minutes < SHORT_STUDY_MINUTES
    checks = f"{basis}, so a rejection needs {'one failed check' if is_short else 'two failed checks'}."

    limit, speed = None, "There are too few times to judge anyone's speed."
    if len(times) > 1:
        mean, deviation = statistics.fmean(times), statistics.stdev(times)
        limit = mean - FAST_DEVIATIONS * deviation
        verdict = f"under {limit:,.0f} seconds is too fast" if limit > 0 else "nobody counts as too fast"
        speed = (
            f"The {len(times):,} completed submissions took {mean:,.0f} seconds on average, "
            f"with a standard deviation of {deviation:,.0f}, so {verdict}."
        )
    return Policy(1 if is_short else 2, limit, [checks, speed])


@dataclass(frozen=True)
class Submission:
    person: str
    status: str
    id: str = ""
    code: str = ""
    seconds: float | None = field(default=None, compare=False)
    revoked: bool = field(default=False, compare=False)


class Advice(StrEnum):
    """What to do about a submission. Those that need the most thought come first."""

    BY_HAND = "look at by hand"
    MAY_REJECT = "may be rejected"
    RETURN = "ask to return"
    SCREEN_OUT = "screen-out payment"
    APPROVE = "approve"
    NOTHING = "nothing to do"


Ruling = tuple[Advice, str]


def advise(
    submission: Submission,
    others: list[Submission],
    record: Record | None,
    codes: CompletionCodes,
    policy: Policy,
) -> Ruling:
    """Rule on one submission. `others` are the same person's further submissions."""
    has_live_twin = any(other.status in (AWAITING, *PAID) for other in others)
    if submission.status != AWAITING:
        if has_live_twin and submission.status not in PAID:
            return Advice.NOTHING, "Another submission of theirs counts."
        return _not_awaiting(submission, record, policy)
    if has_live_twin:
        return Advice.BY_HAND, "They have another submission that is paid or awaits review. Pay them once."
    if record is None:
        return _absent(submission, codes)
    if not record.is_complete:
        return _incomplete(submission, record, codes)
    ids = {fold(record.submission), submission.id} - {""}
    if len(ids) > 1 and not any(other.id in ids for other in others):
        if _is_code(submission, codes.full, codes.closed):
            return Advice.RETURN, "Had taken part before, and was turned away this time."
        return (
            Advice.BY_HAND,
            "Completed here, but first came under another submission, which may be paid already.",
        )
    return _complete(submission, record, codes, policy)


def _not_awaiting(submission: Submission, record: Record | None, policy: Policy) -> Ruling:
    status = submission.status
    if status == "unknown":
        return Advice.BY_HAND, "Prolific does not know this submission's status."
    if status in PAID:
        if record is None:
            return Advice.BY_HAND, "Paid, but not known here. They may have withdrawn."
        if record.status in (Status.ARRIVED, Status.STARTED):
            return Advice.BY_HAND, "Paid, but did not finish here."
        return Advice.NOTHING, "Already paid."
    if record is None or not record.is_complete:
        return Advice.NOTHING, f"{status.capitalize()} on Prolific, and not complete here."
    if status in ("active", "reserved"):
        return Advice.BY_HAND, "Completed here, but has not submitted on Prolific yet. Export again later."
    if status == "rejected":
        if grounds := policy.grounds(record.failed_checks, submission.seconds):
            return Advice.NOTHING, " ".join(["Already rejected.", *grounds])
        return (
            Advice.BY_HAND,
            "Rejected, but completed here, and neither attention checks nor speed justify it.",
        )
    return Advice.BY_HAND, f"Completed here, but {status} on Prolific, so the work is unpaid."


def _absent(submission: Submission, codes: CompletionCodes) -> Ruling:
    if _is_code(submission, codes.complete, codes.screened_out):
        return (
            Advice.BY_HAND,
            "Has a valid code, but is not known here. They may have withdrawn, and are then still owed "
            "payment. Or their link lost their ID, or someone told them the code.",
        )
    if _is_code(submission, codes.no_consent, codes.full, codes.closed):
        return Advice.RETURN, "Has the code of someone who declined or was turned away."
    return Advice.RETURN, "Not known here, and has no valid code."


def _incomplete(submission: Submission, record: Record, codes: CompletionCodes) -> Ruling:
    if _is_code(submission, codes.complete):
        return Advice.BY_HAND, "Has the completion code, but did not complete the survey here."
    if record.status == Status.DECLINED:
        return Advice.RETURN, "Did not consent."
    if record.status == Status.SCREENED_OUT:
        return Advice.SCREEN_OUT, "Was screened out."
    if record.status == Status.FULL:
        if record.consented:
            return Advice.SCREEN_OUT, "Began, and was then turned away for lack of places."
        return Advice.RETURN, "The study was full before they began."
    if record.rated_all:
        return Advice.BY_HAND, "Rated every response, but left before the last page, so got no code."
    return Advice.RETURN, "Did not finish here."


def _complete(submission: Submission, record: Record, codes: CompletionCodes, policy: Policy) -> Ruling:
    reasons = ["Completed the pilot." if record.pilot else "Completed."]
    if not submission.code:
        reasons.append("Gave no code, but their answers are here.")
    elif not _is_code(submission, record.code, codes.complete):
        reasons.append("Gave a wrong code, but their answers are here.")
    if grounds := policy.grounds(record.failed_checks, submission.seconds):
        return Advice.MAY_REJECT, " ".join(reasons + grounds)
    if record.failed_checks:
        reasons.append("One failed attention check is no ground for rejection.")
    return Advice.APPROVE, " ".join(reasons)


def _is_code(submission: Submission, *codes: str | None) -> bool:
    return fold(submission.code) in {fold(code) for code in codes if code}


PERSON, STATUS, SUBMISSION = "Participant id", "Status", "Submission id"
CODE, TIME = "Completion code", "Time taken"
REQUIRED, OPTIONAL = [PERSON, STATUS, CODE], [SUBMISSION, TIME]
STATUSES = [
    *("awaiting review", "approved", "partially approved", "screened out", "rejected"),
    *("returned", "timed out", "active", "reserved", "unknown"),
]
REVOKED = "consent_revoked"
NO_VALUE = ["", REVOKED, "data_expired", "not applicable", "n/a", "na", "nocode"]

ABSENT = "absent"
COLUMNS = ["participant_id", "submission_id", "on_prolific", "here", "advice", "reason"]
REVOKED_NOTE = "They revoked consent on Prolific: check whether their data here must be erased."


@dataclass(frozen=True)
class Reconciliation:
    """The advice for each submission. It holds plain values, so that an operation can keep it."""

    rows: list[dict[str, str]]
    notes: list[str]

    @property
    def counts(self) -> dict[str, int]:
        given = Counter(row["advice"] for row in self.rows)
        return {advice.value: given[advice.value] for advice in Advice}

    @property
    def approved(self) -> list[str]:
        return [row["participant_id"] for row in self.rows if row["advice"] == Advice.APPROVE]

    def files(self) -> dict[str, bytes]:
        return {
            "approve.txt": id_list(self.approved).encode(),
            "advice.csv": table_bytes(pd.DataFrame(self.rows, columns=COLUMNS)),
        }


def reconcile(
    study: Study, export: Path, *, minutes: float | None = None, table: TableOptions = NO_OPTIONS
) -> Reconciliation:
    """Advise on every submission, and change nothing. `minutes` is the length advertised on Prolific."""
    submissions, notes = _read_submissions(export, table)
    records: dict[str, Record] = {}
    # One person is two records if a link changed the case of their ID. The completed one counts.
    for known in sorted(payment_records(study, PROLIFIC.key), key=lambda record: record.is_complete):
        records[fold(known.person)] = known
    complete = {person for person, record in records.items() if record.is_complete}
    submitted = [s for s in submissions if s.person in complete and s.status in (AWAITING, "rejected", *PAID)]
    policy = policy_for([s.seconds for s in submitted if s.seconds is not None], minutes)

    by_person = defaultdict(list)
    for submission in submissions:
        by_person[submission.person].append(submission)
    rows = []
    for submission in submissions:
        others = [other for other in by_person[submission.person] if other is not submission]
        record = records.get(submission.person)
        advice, reason = advise(submission, others, record, study.approval.completion_codes, policy)
        if submission.revoked and record and record.consented:
            advice = Advice.BY_HAND if advice == Advice.NOTHING else advice
            reason = f"{reason} {REVOKED_NOTE}"
        rows.append(_row(submission, record, (advice, reason)))
    rows += [_missing_there(records[person]) for person in complete - set(by_person)]
    order = [advice.value for advice in Advice]
    rows.sort(key=lambda row: (order.index(row["advice"]), row["participant_id"], row["submission_id"]))

    if not set(records) & set(by_person):
        notes.append("Nobody in this export is known here. Check that it is this study's.")
    if withdrawn := study.events.filter(action=WITHDRAW).count():
        notes.append(f"Withdrew, so their IDs are no longer known here: {withdrawn:,}.")
    if anonymous := count_anonymous_completions(study):
        notes.append(f"Completed without a recruiter's ID, so they cannot be matched: {anonymous:,}.")
    return Reconciliation(
        rows, [f"Submissions in {export.name}: {len(submissions):,}.", *notes, *policy.notes]
    )


def _missing_there(record: Record) -> dict[str, str]:
    reason = (
        "Completed the pilot, but is not in this export. If the pilot was a Prolific study of its own, "
        "reconcile that export too."
        if record.pilot
        else "Completed here, but is not in this export. It may be older, or of another Prolific study."
    )
    return _row(Submission(record.person, ABSENT, record.submission), record, (Advice.BY_HAND, reason))


def _row(submission: Submission, record: Record | None, ruling: Ruling) -> dict[str, str]:
    here = record.status.replace("_", " ") if record else ABSENT
    if here in (Participant.Status.ARRIVED, Participant.Status.STARTED):
        here = "unfinished"
    cells = [submission.person, submission.id, submission.status, here, ruling[0].value, ruling[1]]
    return dict(zip(COLUMNS, cells, strict=True))


def _read_submissions(path: Path, options: TableOptions = NO_OPTIONS) -> tuple[list[Submission], list[str]]:
    """Return each submission once, and notes on the reading."""
    table, (_, *notes) = open_table(path, options, expect=[*REQUIRED, *OPTIONAL], every_row=True)
    rows = select_columns(table, REQUIRED, OPTIONAL).reindex(columns=[*REQUIRED, *OPTIONAL], fill_value="")
    if rows.empty:
        raise InputError(f"{path.name} has no rows under its header. Download it again from Prolific.")
    rows = rows.apply(lambda cells: cells.str.strip().mask(fold_series(cells).isin(NO_VALUE), ""))
    seconds = to_numbers(rows[TIME], place=f"{path.name}, column `{TIME}`")
    revoked = table.apply(fold_series).eq(REVOKED).any(axis="columns")

    found: dict[tuple[str, str], tuple[int, Submission]] = {}
    problems, repeats = [], 0
    for number, row in zip(rows.index, rows.to_dict("records"), strict=True):
        place = f"{path.name}, row {number}"
        status = fold(row[STATUS].replace("-", " ").replace("_", " "))
        time = None if math.isnan(seconds[number]) or seconds[number] <= 0 else float(seconds[number])
        given = Submission(
            fold(row[PERSON]), status, fold(row[SUBMISSION]), row[CODE], time, bool(revoked[number])
        )
        first, known = found.setdefault((given.person, given.id or status), (number, given))
        if not given.person:
            problems.append(f"{place}, column `{PERSON}`: it has no ID. Restore it, or delete the row.")
        elif status not in STATUSES:
            fault = f"`{shorten(row[STATUS])}` is not one of Prolific's" if status else "it is empty"
            problems.append(f"{place}, column `{STATUS}`: {fault}; {suggest(status, STATUSES)}")
        elif known != given:
            problems.append(
                f"{place}: row {first} has the same submission with another status or code. Keep the newer."
            )
        repeats += first != number
    raise_problems(problems)
    notes += [f"Repeated rows, counted once: {repeats:,}."] if repeats else []
    return [submission for _, submission in found.values()], notes
