"""A row of the Labels sheet: its id and its answers, whether it is about a verdict or a unit."""

import re
from dataclasses import dataclass
from typing import Self

from openpyxl.worksheet.datavalidation import DataValidation

from annotation.labelling.reviews import CORRECTED_REASONS, MAX_JUSTIFICATION, Entry
from annotation.models import Label
from evenhand.tables import fold
from evenhand.tables.values import PLAIN_NUMBER

SHEET = "Labels"
SAMPLE, ROW_ID = "Sample", "Row id"
LONGEST_LIST = 253  # Excel's limit on the characters of a drop-down.
Guidelines = list[tuple[str, dict[str, str]]]  # Each section's title, and its terms with their meanings.
Texts = list[tuple[list[str], list[str]]]  # Each row's headings, and the texts under them.
ID_PARTS = re.compile(r"([br])(\d{1,2})\.([0-9a-f]{12})\.(\S+)", re.ASCII)


@dataclass(frozen=True)
class RowId:
    blind: bool  # The row was written before the reveal, and asks only for the annotator's own score.
    dimension: int  # Its place in the rubric or the codebook.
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


def describe_task(item: str, checks: str = "") -> dict[str, str]:
    """Return the guidelines that every workbook has. `item` is the header of what a row asks about."""
    return {
        "Answer": f"Fill the yellow cells of the Labels sheet, one row for each sample and {item.lower()}. "
        "A sample's number there links to its texts. To see both sheets at once, use View > New Window.",
        "Work alone": f"Do not compare answers with anyone else. {checks}".strip(),
        "Send it back": "Save as .xlsx. Blank rows count as unfinished, so you can send part and go on "
        f"later. You may sort and filter whole rows. Leave Sample, {item} and Row id as they are.",
    }


def length_rule() -> DataValidation:
    error = f"Write at most {MAX_JUSTIFICATION:,} characters."
    rule = DataValidation("textLength", str(MAX_JUSTIFICATION), operator="lessThanOrEqual", error=error)
    rule.allow_blank = rule.showErrorMessage = True
    return rule


def answers(entry: Entry, *, blind: bool) -> Entry:
    """Return the part of an entry that a blind row or a review row asks for, without what does not apply."""
    if blind:
        return Entry(entry.blind_score, "neither" if entry.blind_score == 0 else entry.blind_lenient)
    if entry.answer is not None:
        return Entry(answer=entry.answer)
    if entry.agreement == Label.Agreement.AGREE:
        return Entry(agreement=entry.agreement)
    reason = "" if entry.agreement == Label.Agreement.UNSURE else entry.reason
    return Entry(
        agreement=entry.agreement,
        reason=reason,
        corrected_score=entry.corrected_score if reason in CORRECTED_REASONS else None,
        justification=entry.justification,
    )
