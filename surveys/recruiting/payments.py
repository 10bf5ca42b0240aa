"""What the survey knows that bears on paying someone. It holds no opinion and no pseudonym."""

from dataclasses import dataclass

from django.db.models import Count, Q

from evenhand.studies.models import Source, Study
from surveys.models import IMPORTED, Page, Participant, RecruiterId

PAID_SOURCES = (Source.REAL, Source.PILOT)


@dataclass(frozen=True)
class Record:
    person: str
    status: str
    submission: str = ""
    code: str = ""
    failed_checks: int = 0
    consented: bool = True
    rated_all: bool = False
    pilot: bool = False

    @property
    def is_complete(self) -> bool:
        return self.status == Participant.Status.COMPLETED


def payment_records(study: Study, recruiter: str) -> list[Record]:
    """List a recruiter's participants. They are sorted by ID, so their order matches no other table's."""
    people = (
        study.participants.filter(source__in=PAID_SOURCES, recruiter_id__recruiter=recruiter)
        .select_related("recruiter_id")
        .annotate(
            failed=Count("assignments__check_answers", filter=Q(assignments__check_answers__passed=False))
        )
    )
    records = [
        Record(
            person=participant.recruiter_id.person,
            status=participant.status,
            submission=participant.recruiter_id.submission,
            code=participant.completion_code,
            failed_checks=participant.failed,
            consented=participant.consented_at is not None,
            rated_all=participant.page in (Page.AFTER, Page.DEMOGRAPHICS, Page.DEBRIEF),
            pilot=participant.source == Source.PILOT,
        )
        for participant in people
    ]
    return sorted(records, key=lambda record: record.person)


def completed_ids(study: Study, recruiter: str) -> list[str]:
    return [record.person for record in payment_records(study, recruiter) if record.is_complete]


def count_anonymous_completions(study: Study) -> int:
    completed = study.participants.filter(source__in=PAID_SOURCES, status=Participant.Status.COMPLETED)
    return completed.exclude(IMPORTED).filter(recruiter_id=None).count()


def arrivals_table(study: Study, recruiter: str) -> bytes:
    """Write a row for everyone whom a recruiter sent, with their ending and kept parameters."""
    import pandas as pd

    from evenhand.tables import table_bytes

    entries = RecruiterId.objects.filter(
        study=study, recruiter=recruiter, participant__source__in=PAID_SOURCES
    )
    found = entries.values_list("person", "participant__status", "participant__source", "kept")
    people = sorted(found, key=lambda person: person[0])
    table = pd.DataFrame([person[:3] for person in people], columns=["participant_id", "status", "source"])
    for name in sorted({name for *_, kept in people for name in kept or ()}):
        table[f"kept_{name}"] = [(kept or {}).get(name) for *_, kept in people]
    return table_bytes(table)


def id_list(ids: list[str]) -> str:
    """Join the IDs with commas, as Prolific's bulk approval takes them."""
    return ",".join(ids)


def connect_approvals(ids: list[str]) -> bytes:
    """Write a row for each person, as Connect's approval by CSV upload takes it."""
    import pandas as pd

    from evenhand.tables import table_bytes

    table = table_bytes(pd.DataFrame({"Participant or Assignment": ids, "Message": ""}))
    return table.decode("utf-8-sig").encode()  # A byte-order mark could hide the first header from Connect.
