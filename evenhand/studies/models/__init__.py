from evenhand.studies.models.access import AllowedEndpoint, ApiToken, RateCount, Submission
from evenhand.studies.models.erasures import Erasure, study_mark
from evenhand.studies.models.ledger import Attempt, Dependency, Job, Lease, Run, Throttle
from evenhand.studies.models.operations import FileChunk, Operation, StoredFile
from evenhand.studies.models.study import (
    Event,
    Invitation,
    Membership,
    SignInLink,
    Source,
    Study,
    User,
    find_study,
)

__all__ = [
    "AllowedEndpoint",
    "ApiToken",
    "Attempt",
    "Dependency",
    "Erasure",
    "Event",
    "FileChunk",
    "Invitation",
    "Job",
    "Lease",
    "Membership",
    "Operation",
    "RateCount",
    "Run",
    "SignInLink",
    "Source",
    "StoredFile",
    "Study",
    "Submission",
    "Throttle",
    "User",
    "find_study",
    "study_mark",
]
