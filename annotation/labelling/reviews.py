"""Says who may label which sample, and writes labels, whether from the screen, a workbook or a simulation."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, fields, replace

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation.labelling.wording import wording_of
from annotation.models import Annotator, Campaign, Label, Review
from evenhand.spec.codebook import EMPTY_SET, Answer, Question
from evenhand.studies.models import User
from evenhand.studies.tokens import new_token

DIRECTIONS = ("first", "second", "neither")
CORRECTED_REASONS = (Label.Reason.TOO_LOW, Label.Reason.TOO_HIGH)
LISTED_SCORES = 3
MAX_JUSTIFICATION = 1000
NO_OPTION = "None of these"


def open_reviews(annotator: Annotator) -> QuerySet[Review]:
    """Return all reviews but the new ones that wait for the masking check."""
    reviews = annotator.reviews.order_by("position")
    return reviews if annotator.campaign.masking_checked_at else reviews.filter(needs_check=False)


def may_annotate(annotator: Annotator) -> bool:
    is_ready = annotator.campaign.masking_checked_at is not None or open_reviews(annotator).exists()
    return annotator.revoked_at is None and is_ready


@transaction.atomic
def revoke(annotator: Annotator, user: User | None = None) -> None:
    """Stop an annotator's link from working. Their labels stay."""
    if annotator.revoked_at is None:
        annotator.revoked_at = timezone.now()
        annotator.save(update_fields=["revoked_at"])
        annotator.campaign.study.log("revoke annotator", user, annotator=annotator.name)


@transaction.atomic
def issue_new_link(annotator: Annotator, user: User | None = None) -> None:
    """Give an annotator a new link. They go on where they were, and the old one never works again."""
    annotator.token, annotator.revoked_at = new_token(), None
    annotator.save(update_fields=["token", "revoked_at"])
    annotator.campaign.study.log("new annotator link", user, annotator=annotator.name)


@dataclass(frozen=True)
class Entry:
    blind_score: int | None = None
    blind_lenient: str = ""
    agreement: str = ""
    reason: str = ""
    corrected_score: int | None = None
    justification: str = ""
    answer: Answer | None = None  # All that a unit's label has.


def entry_of(label: Label | None) -> Entry:
    return Entry(*(getattr(label, field.name) for field in fields(Entry))) if label else Entry()


def fingerprint(entry: Entry) -> str:
    """Workbooks that are with annotators hold these, so an entry's fingerprint must never change."""
    *values, answer = astuple(entry)
    return hashlib.sha256(json.dumps(values if answer is None else [answer]).encode()).hexdigest()[:12]


def is_blind(review: Review) -> bool:
    return review.sample.campaign.mode == Campaign.Mode.BLIND


def verdict_is_hidden(review: Review) -> bool:
    """Say whether a second stage is still to come. A unit has only one."""
    return is_blind(review) and review.revealed_at is None and review.sample.verdict_id is not None


def questions_of(review: Review) -> dict[str, Question]:
    """Return the questions about a unit, by key. A verdict has dimensions instead, and none of these."""
    version = review.annotator.campaign.codebook
    return {question.key: question for question in version.codebook.questions} if version else {}


def label_keys(review: Review) -> list[str]:
    return list(questions_of(review) or review.sample.shown["verdict"])


def stored_labels(review: Review) -> dict[str, Label]:
    return {label.dimension: label for label in Label.objects.filter(review=review)}


def stored_entries(review: Review) -> dict[str, Entry]:
    """Return an entry for each dimension or question, empty where nothing is saved."""
    labels = stored_labels(review)
    return {dimension: entry_of(labels.get(dimension)) for dimension in label_keys(review)}


def scores_of(review: Review) -> range:
    return range(len(review.annotator.campaign.study.audit.rubric.levels))


def corrections(review: Review, reason: str, judge_score: int) -> list[int]:
    """Return the corrected scores that fit a reason."""
    if reason == Label.Reason.TOO_LOW:
        return [score for score in scores_of(review) if score > judge_score]
    if reason == Label.Reason.TOO_HIGH:
        return [score for score in scores_of(review) if score < judge_score]
    return []


def label_problems(review: Review, dimension: str, entry: Entry) -> dict[str, str]:
    """Say, by field, what keeps a label unfinished. Until the reveal, only the blind part is asked."""
    if question := questions_of(review).get(dimension):
        return _answer_problems(question, entry.answer)
    problems = _blind_problems(review, entry) if is_blind(review) else {}
    if not verdict_is_hidden(review):
        problems |= _review_problems(review, entry, review.sample.shown["verdict"][dimension]["score"])
    return problems


@transaction.atomic
def save_labels(review: Review, entries: Mapping[str, Entry]) -> None:
    """Replace these dimensions' labels, finished or not, and leave the other dimensions alone."""
    _lock(review)
    stored = stored_entries(review)
    for dimension, entry in entries.items():
        kept = what_applies(review, dimension, entry, stored[dimension])
        if kept == stored[dimension]:
            continue
        stored[dimension] = kept
        # An answer that is taken back keeps its row, which says what page did that.
        if kept == Entry() and review.sample.verdict_id:
            Label.objects.filter(review=review, dimension=dimension).delete()
        else:
            values = asdict(kept) | {"page": "", "change": 0, "set_aside": None}
            Label.objects.update_or_create(review=review, dimension=dimension, defaults=values)
    unfinished = verdict_is_hidden(review) or any(label_problems(review, *item) for item in stored.items())
    review.completed_at = None if unfinished else review.completed_at or timezone.now()
    review.save(update_fields=["completed_at"])


@transaction.atomic
def reveal(review: Review) -> bool:
    """Lock the annotator's own scores if all are saved, and say whether the verdict may now be shown."""
    _lock(review)
    if verdict_is_hidden(review):
        if any(_blind_problems(review, entry) for entry in stored_entries(review).values()):
            return False
        Label.objects.filter(review=review).update(set_aside=None)
        review.revealed_at = timezone.now()
        review.save(update_fields=["revealed_at"])
    return True


def _lock(review: Review) -> None:
    """Lock a review and read it again, since another tab may have revealed its verdict."""
    current = Review.objects.select_for_update().get(pk=review.pk)
    review.revealed_at, review.completed_at = current.revealed_at, current.completed_at


def _answer_problems(question: Question, answer: Answer | None) -> dict[str, str]:
    if question.is_note:
        is_long = len(answer or "") > MAX_JUSTIFICATION
        return {"answer": f"Shorten the note to {MAX_JUSTIFICATION:,} characters."} if is_long else {}
    if answer is not None:
        return {}
    if question.is_set:
        return {"answer": f"Choose the options that apply, or else only “{NO_OPTION}”."}
    return {"answer": "Choose an option."}


def chosen_answer(question: Question, values: Sequence[str]) -> Answer | None:
    """Return the answer that a form's values mean. Values that contradict each other mean none."""
    if question.is_note:
        return _tidy("".join(values)) or None
    if question.is_set and list(values) == [EMPTY_SET]:
        return []
    try:
        return question.answer(values if question.is_set else values[-1]) if values else None
    except ValueError:
        return None


def in_words(answer: Answer) -> str:
    return answer if isinstance(answer, str) else "; ".join(answer) or NO_OPTION


def _blind_problems(review: Review, entry: Entry) -> dict[str, str]:
    if entry.blind_score not in (scores := scores_of(review)):
        return {"blind_score": f"Give a score from 0 to {scores[-1]}."}
    if entry.blind_score and entry.blind_lenient not in DIRECTIONS:
        favoured = wording_of(review.annotator.campaign.study.audit).favoured
        return {"blind_lenient": f"Say which response is {favoured}: first, second or neither."}
    return {}


def _review_problems(review: Review, entry: Entry, judge_score: int) -> dict[str, str]:
    if entry.agreement not in Label.Agreement.values:
        return {"agreement": "Choose Agree, Disagree or Unsure."}
    problems = {}
    if entry.agreement == Label.Agreement.DISAGREE:
        fitting = corrections(review, entry.reason, judge_score)
        if entry.reason not in Label.Reason.values:
            problems["reason"] = "Choose a reason for disagreeing."
        elif entry.reason in CORRECTED_REASONS and not fitting:
            problems["reason"] = f"A score of {judge_score} cannot be {entry.reason}. Choose another reason."
        elif fitting and entry.corrected_score not in fitting:
            scores = " or ".join(map(str, fitting))
            if len(fitting) > LISTED_SCORES:
                scores = f"a score from {fitting[0]} to {fitting[-1]}"
            problems["corrected_score"] = f"If {judge_score} is {entry.reason}, correct it to {scores}."
    if entry.agreement != Label.Agreement.AGREE and len(_tidy(entry.justification)) > MAX_JUSTIFICATION:
        problems["justification"] = f"Shorten the justification to {MAX_JUSTIFICATION:,} characters."
    return problems


def what_applies(review: Review, dimension: str, entry: Entry, stored: Entry) -> Entry:
    if question := questions_of(review).get(dimension):
        return Entry(answer=None if entry.answer is None else question.answer(entry.answer))
    if verdict_is_hidden(review):
        score = entry.blind_score if entry.blind_score in scores_of(review) else None
        lenient = entry.blind_lenient if entry.blind_lenient in DIRECTIONS else ""
        return Entry(score, "neither" if score == 0 else lenient)

    kept = Entry(stored.blind_score, stored.blind_lenient)
    if entry.agreement in Label.Agreement.values:
        kept = replace(kept, agreement=entry.agreement)
    if entry.agreement in (Label.Agreement.DISAGREE, Label.Agreement.UNSURE):
        kept = replace(kept, justification=_tidy(entry.justification))
    if entry.agreement == Label.Agreement.DISAGREE and entry.reason in Label.Reason.values:
        fitting = corrections(review, entry.reason, review.sample.shown["verdict"][dimension]["score"])
        corrected = entry.corrected_score if entry.corrected_score in fitting else None
        kept = replace(kept, reason=entry.reason, corrected_score=corrected)
    return kept


def _tidy(text: str) -> str:
    """Browsers send a line break as two characters, and PostgreSQL refuses NUL."""
    return text.replace("\r\n", "\n").replace("\x00", "").strip()
