"""The tables that all apps share."""

from evenhand.studies.models.accounts import (
    AllowedEndpoint,
    ApiToken,
    RateCount,
    SignInLink,
    Submission,
    User,
)
from evenhand.studies.models.hidden import (
    HiddenRows,
    PublishedRows,
    VisibleRows,
    sees_staged_rows,
    visible_sql,
)
from evenhand.studies.models.ledger import Attempt, Dependency, Job, Lease, Result, Run, Throttle
from evenhand.studies.models.operations import FileChunk, Operation, StoredFile
from evenhand.studies.models.study import (
    Erasure,
    Event,
    Invitation,
    Membership,
    Source,
    Study,
    find_study,
    study_mark,
)

__all__ = [
    "AllowedEndpoint",
    "ApiToken",
    "Attempt",
    "Dependency",
    "Erasure",
    "Event",
    "FileChunk",
    "HiddenRows",
    "Invitation",
    "Job",
    "Lease",
    "Membership",
    "Operation",
    "PublishedRows",
    "RateCount",
    "Result",
    "Run",
    "SignInLink",
    "Source",
    "StoredFile",
    "Study",
    "Submission",
    "Throttle",
    "User",
    "VisibleRows",
    "find_study",
    "sees_staged_rows",
    "study_mark",
    "visible_sql",
]
