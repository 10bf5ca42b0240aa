"""Advises what to do about one submission on Prolific, given the survey's record of that person."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from evenhand.spec.approval.participants import CompletionCodes
from evenhand.tables import fold
from surveys.models import Participant
from surveys.recruiting.payments import Record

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
        basis = f"The median time, {minutes:.1f} minutes, stands in for the advertised length"
    else:
        basis = "The study's length is not known"
    is_short = minutes is not None and minutes < SHORT_STUDY_MINUTES
    checks = f"{basis}, so a rejection needs {'one failed check' if is_short else 'two failed checks'}."

    limit, speed = None, "There are too few times to judge anyone's speed."
    if len(times) > 1:
        mean, deviation = statistics.fmean(times), statistics.stdev(times)
        limit = mean - FAST_DEVIATIONS * deviation
        verdict = f"under {limit:,.0f} seconds is too fast" if limit > 0 else "nobody can be too fast"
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
        return Advice.BY_HAND, "Rejected, but completed here, and neither checks nor speed give a ground."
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
