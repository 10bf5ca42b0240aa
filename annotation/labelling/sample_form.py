"""What the sample screen posts, and which of it may replace a saved label.

A form names its sample, and the version of each label that it was drawn with. So a page that is out of date,
or a request that comes late or twice, can add labels but cannot replace one that it never showed.
"""

import enum
import hashlib
import time
from dataclasses import asdict, dataclass
from typing import Self

from django.db import transaction
from django.http import QueryDict

from annotation.labelling.reviews import (
    Entry,
    chosen_answer,
    entry_of,
    fingerprint,
    label_keys,
    questions_of,
    save_labels,
    scores_of,
    stored_labels,
    verdict_is_hidden,
    what_applies,
)
from annotation.models import Label, Review

# Without a script, a page left open looks like a page being read.
LONGEST_UNSCRIPTED_VISIT = 30 * 60
LONGEST_TIME = 24 * 3600
UNSAVED = "0"  # The version of a dimension that has no label.


class Outcome(enum.Enum):
    SAVED = "saved"  # The page shows what is stored.
    BEHIND = "behind"  # Its changes are saved, and there are newer labels that it does not show.
    CONFLICT = "conflict"  # A change met a newer label, and was set aside.
    LOCKED = "locked"  # It changed blind scores after the reveal.
    FOREIGN = "foreign"  # It is not this sample's form.


def stage_of(review: Review) -> str:
    return "blind" if verdict_is_hidden(review) else "review"


def sample_key(review: Review) -> str:
    """Identify a sample in a form.

    A position is not enough: after a top-up is deleted, another sample can take its place.
    """
    return hashlib.sha256(review.token.encode()).hexdigest()[:8]


def field_prefix(review: Review, dimension: str, label: Label | None) -> str:
    """Return a prefix for a sample's fields.

    Browsers restore fields by name, so no other sample, and no later version, has the same names.
    """
    return f"{sample_key(review)}.{_version(label)}.{fingerprint(entry_of(label))}.{dimension}"


@dataclass(frozen=True)
class Answer:
    entry: Entry
    version: str  # Of the label that the page was drawn with.
    drawn_with: str  # That label's fingerprint.


@dataclass(frozen=True)
class Posted:
    sample: str
    stage: str
    answers: dict[str, Answer]
    autosave: bool
    # The script names each page load and numbers its changes, since a reply can be lost or a request delayed.
    page: str
    change: int
    timed_by_script: bool
    seconds: float | None  # The total so far, so that a post sent twice counts once.

    @classmethod
    def read(cls, review: Review, data: QueryDict) -> Self:
        """Read only the dimensions that the post names, so that an autosave leaves the others alone."""
        answers = {}
        for prefix in data.getlist("dimension"):
            match prefix.split(".", 3):
                case [_, version, drawn_with, dimension] if dimension in label_keys(review):
                    answers[dimension] = Answer(_entry(review, dimension, data, prefix), version, drawn_with)
        page, change = data.get("page", ""), data.get("change", "")
        numbered = page.isalnum() and len(page) <= 32 and change.isdecimal() and len(change) < 10
        return cls(
            sample=data.get("sample", ""),
            stage=data.get("stage", ""),
            answers=answers,
            autosave=data.get("intent") == "autosave",
            page=page if numbered else "",
            change=int(change) if numbered else 0,
            timed_by_script=bool(data.get("seconds_here")),
            seconds=_seconds(data),
        )

    @transaction.atomic
    def save(self, review: Review) -> Outcome:
        review.refresh_from_db(
            fields=["revealed_at", "completed_at", "seconds"],
            from_queryset=Review.objects.select_for_update(),
        )
        if self.sample != sample_key(review):
            return Outcome.FOREIGN
        labels = stored_labels(review)
        if self.stage != stage_of(review):
            return Outcome.LOCKED
        self._count_time(review, labels)
        outcomes = {self._save_answer(review, key, labels.get(key)) for key in self.answers}
        return next(
            (found for found in (Outcome.CONFLICT, Outcome.BEHIND) if found in outcomes), Outcome.SAVED
        )

    def repeats_locked_scores(self, review: Review) -> bool:
        """Say whether it repeats the locked scores, as a second click on the button does."""
        locked = stored_labels(review)
        return self.stage == "blind" and all(
            key in locked
            and answer.entry.blind_score == locked[key].blind_score
            and (not answer.entry.blind_score or answer.entry.blind_lenient == locked[key].blind_lenient)
            for key, answer in self.answers.items()
        )

    def _save_answer(self, review: Review, dimension: str, label: Label | None) -> Outcome:
        answer, stored = self.answers[dimension], entry_of(label)
        chosen = what_applies(review, dimension, answer.entry, stored)
        row = Label.objects.filter(review=review, dimension=dimension)
        last_change = label.change if label and self.page and label.page == self.page else None
        if last_change is not None and self.change < last_change:
            return Outcome.SAVED  # A later change from the same page has overtaken it.
        up_to_date = answer.version == _version(label)
        if chosen == stored:
            if self.autosave:
                row.update(page=self.page, change=self.change)
            elif up_to_date:
                row.exclude(set_aside=None).update(set_aside=None)
            return Outcome.SAVED
        blank = chosen == what_applies(review, dimension, Entry(), stored)
        is_latest = up_to_date or (last_change is not None and self.change > last_change)
        if is_latest and (not blank or _can_be_emptied(review, dimension)):
            save_labels(review, {dimension: chosen})
            row.update(page=self.page, change=self.change)
            return Outcome.SAVED
        if blank or (fingerprint(chosen) == answer.drawn_with and not self.autosave):
            return Outcome.BEHIND
        row.update(set_aside=asdict(chosen))
        return Outcome.CONFLICT

    def _count_time(self, review: Review, labels: dict[str, Label]) -> None:
        outdated = any(answer.version != _version(labels.get(key)) for key, answer in self.answers.items())
        from_workbook = review.completed_at is not None and review.seconds is None
        # Neither a forgotten tab nor a look at a workbook's answers is the time that the sample took.
        if self.seconds is None or from_workbook or (outdated and not self.timed_by_script):
            return
        review.seconds = max(review.seconds or 0, self.seconds)
        review.save(update_fields=["seconds"])


def _can_be_emptied(review: Review, dimension: str) -> bool:
    """Boxes can be unticked and a note deleted. A radio button that comes back blank was never shown."""
    question = questions_of(review).get(dimension)
    return bool(question and (question.is_set or question.is_note))


def _version(label: Label | None) -> str:
    return f"{label.updated_at:%y%m%d%H%M%S%f}" if label else UNSAVED


def _entry(review: Review, dimension: str, data: QueryDict, prefix: str) -> Entry:
    if question := questions_of(review).get(dimension):
        return Entry(answer=chosen_answer(question, data.getlist(f"{prefix}-answer")))

    def text(field: str) -> str:
        return data.get(f"{prefix}-{field}", "")

    scores = {str(score): score for score in scores_of(review)}
    return Entry(
        blind_score=scores.get(text("blind_score")),
        blind_lenient=text("blind_lenient"),
        agreement=text("agreement"),
        reason=text("reason"),
        corrected_score=scores.get(text("corrected_score")),
        justification=text("justification"),
    )


def _seconds(data: QueryDict) -> float | None:
    try:
        before = float(data.get("seconds_before", ""))
        if measured := data.get("seconds_here"):
            here = float(measured)
        else:
            here = min(time.time() - float(data.get("opened", "")), LONGEST_UNSCRIPTED_VISIT)
    except ValueError:
        return None
    return round(before + here, 1) if 0 <= before + here <= LONGEST_TIME else None
