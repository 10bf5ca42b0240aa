"""A row of the Labels sheet: its columns, its id, and the ways that people write its answers."""

import re
from dataclasses import dataclass
from typing import Self

from annotation.labelling.reviews import CORRECTED_REASONS, DIRECTIONS, Entry
from annotation.labelling.wording import wording_of
from annotation.models import Label
from evenhand.spec.audit.schema import AuditSpec
from evenhand.tables import fold
from evenhand.tables.values import PLAIN_NUMBER

SHEET = "Labels"
SAMPLE, DIMENSION, ROW_ID = "Sample", "Dimension", "Row id"
# Headers by the field of Entry that they hold.
BLIND_COLUMNS = {"blind_score": "Your score", "blind_lenient": "More lenient"}
REVIEW_COLUMNS = {
    "agreement": "Agreement",
    "reason": "Reason",
    "corrected_score": "Corrected score",
    "justification": "Justification",
}
ANSWER_COLUMNS = BLIND_COLUMNS | REVIEW_COLUMNS

SCORE_FIELDS = ("blind_score", "corrected_score")
# What each drop-down but the scores' offers, by the stored value.
CHOICES: dict[str, dict[int | str, str]] = {
    "blind_lenient": {direction: direction.capitalize() for direction in DIRECTIONS},
    "agreement": {answer.value: str(answer.label) for answer in Label.Agreement},
    "reason": {reason.value: str(reason.label) for reason in Label.Reason},
}
SHORT_FORMS = {
    "agreement": {"a": "agree", "d": "disagree", "u": "unsure", "not sure": "unsure"},
    "blind_lenient": {
        **dict.fromkeys(["f", "1", "1st", "first response", "response 1"], "first"),
        **dict.fromkeys(["s", "2", "2nd", "second response", "response 2"], "second"),
        **dict.fromkeys(["n", "none"], "neither"),
    },
}
ID_PARTS = re.compile(r"([br])(\d{1,2})\.([0-9a-f]{12})\.(\S+)", re.ASCII)


@dataclass(frozen=True)
class RowId:
    blind: bool  # The row was written before the reveal, and asks only for the annotator's own score.
    dimension: int  # Its place in the rubric.
    base: str  # The fingerprint of the answers that the row was written with.
    review: str

    def __str__(self) -> str:
        return f"{'b' if self.blind else 'r'}{self.dimension}.{self.base}.{self.review}"

    @classmethod
    def parse(cls, text: str) -> Self | None:
        found = ID_PARTS.fullmatch(text.strip())
        return cls(found[1] == "b", int(found[2]), found[3], found[4]) if found else None


def fold_cell(text: str) -> str:
    """Fold a cell as `fold` does, with one spelling for each number."""
    key = fold(text)
    return f"{float(key.replace(',', '.')):.15g}" if PLAIN_NUMBER.fullmatch(key) else key


def title_of(header: str, spec: AuditSpec) -> str:
    """Return a header as this audit's workbooks word it."""
    return wording_of(spec).favoured.capitalize() if header == BLIND_COLUMNS["blind_lenient"] else header


def choices_of(field: str, highest_score: int) -> dict[int | str, str]:
    if field in SCORE_FIELDS:
        return {score: str(score) for score in range(highest_score + 1)}
    return CHOICES[field]


def read_choice(field: str, text: str, highest_score: int) -> int | str | None:
    """Return the stored value that a cell means, or None if it means none.

    >>> read_choice("agreement", " A ", 3), read_choice("blind_score", "2.0", 3)
    ('agree', 2)
    """
    key = re.sub(r"(?<=[a-z])[_-](?=[a-z])", " ", fold_cell(text)).removesuffix(".")
    for value, shown in choices_of(field, highest_score).items():
        if key in (str(value), fold(shown)):
            return value
    return SHORT_FORMS.get(field, {}).get(key)


def asked_columns(*, blind: bool) -> dict[str, str]:
    return BLIND_COLUMNS if blind else REVIEW_COLUMNS


def answers(entry: Entry, *, blind: bool) -> Entry:
    """Return the part of an entry that a blind row or a review row asks for, without what does not apply."""
    if blind:
        return Entry(entry.blind_score, "neither" if entry.blind_score == 0 else entry.blind_lenient)
    if entry.agreement == Label.Agreement.AGREE:
        return Entry(agreement=entry.agreement)
    reason = "" if entry.agreement == Label.Agreement.UNSURE else entry.reason
    return Entry(
        agreement=entry.agreement,
        reason=reason,
        corrected_score=entry.corrected_score if reason in CORRECTED_REASONS else None,
        justification=entry.justification,
    )
