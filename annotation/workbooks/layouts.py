"""What the writer and the reader of workbooks need to know about the things that are labelled."""

from typing import Any, Protocol

from openpyxl.worksheet.datavalidation import DataValidation

from annotation.labelling.reviews import Entry
from annotation.models import Campaign, Review
from annotation.workbooks.rows import Guidelines, Texts
from annotation.workbooks.units import UnitLayout
from annotation.workbooks.verdicts import VerdictLayout
from evenhand.kinds import Feature
from evenhand.studies.models import Study


class Layout(Protocol):
    """A `key` is a dimension's or a question's, and a `field` is one of `Entry`."""

    item: str  # The header of the column that names a row's dimension or question.
    text_columns: dict[str, int]  # The Texts sheet's headers, with their widths.
    headers: dict[str, str]  # Of the answers' columns, by field.

    def asked(self, *, blind: bool) -> list[str]:
        """Return the fields that a row asks for, before or after a verdict is shown."""

    def items(self, review: Review) -> list[tuple[str, str]]:
        """Return the key and the name of each of a sample's rows."""

    def guidelines(self, campaign: Campaign, reviews: list[Review]) -> Guidelines: ...

    def texts(self, review: Review) -> Texts: ...

    def columns(self, reviews: list[Review]) -> dict[str, int]:
        """Return the Labels sheet's own headers, with their widths."""

    def cells(self, review: Review, key: str, entry: Entry) -> dict[str, Any]:
        """Return a row's values, by header."""

    def validation(self, review: Review, key: str, field: str) -> DataValidation: ...

    def read(self, review: Review, key: str, field: str, text: str) -> Any:
        """Return what a cell means, or raise a ValueError that says what to write."""


def layout_of(study: Study) -> Layout:
    return UnitLayout() if study.has(Feature.UNITS) else VerdictLayout(study.audit)
