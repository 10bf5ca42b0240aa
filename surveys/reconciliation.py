"""Compare Prolific's export with the survey's records, both ways."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from evenhand.studies.models import Study
from evenhand.table_options import NO_OPTIONS, TableOptions
from evenhand.tables import fold, table_bytes
from surveys.models import Participant
from surveys.payment_advice import AWAITING, PAID, Advice, Ruling, Submission, advise
from surveys.payment_policy import policy_for
from surveys.payment_records import Record, count_anonymous_completions, id_list, payment_records
from surveys.reconciliation_file import read_submissions
from surveys.recruiters import PROLIFIC
from surveys.withdrawal import WITHDRAW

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
    submissions, notes = read_submissions(export, table)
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
