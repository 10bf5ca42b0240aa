"""What a workbook asks about an audit's verdicts, and the ways that people write their answers."""

import re
from typing import Any

from openpyxl.worksheet.datavalidation import DataValidation

from annotation.labelling.reviews import DIRECTIONS, Entry, is_blind, verdict_is_hidden
from annotation.labelling.wording import wording_of
from annotation.models import Campaign, Label, Review
from annotation.workbooks.rows import LONGEST_LIST, Guidelines, Texts, describe_task, fold_cell, length_rule
from evenhand.spec.audit.schema import AuditSpec
from evenhand.tables import fold

VERDICT, QUESTION = "Judge's verdict", "What to compare"
# The columns' widths, by the field of Entry that each holds.
BLIND_FIELDS = {"blind_score": 16, "blind_lenient": 18}
REVIEW_FIELDS = {"agreement": 16, "reason": 25, "corrected_score": 20, "justification": 34}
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

CHECKS = "Some samples may check attention, with a verdict that was made wrong on purpose."
SCORING = {
    "Afterwards": "Once your scores for a sample are imported, they are locked. "
    "You then get a new workbook with an automatic judge's verdicts to review.",
}
REVIEWING = {
    "Agreement": "Agree if the automatic judge's verdict is defensible: a careful expert could give it, "
    "even if you would have scored it a little differently. Disagree if it is not, "
    "and Unsure if you cannot tell. You can type A, D or U.",
    "Reason": "Needed with Disagree (see Reasons).",
    "Corrected score": "Needed with Score too low and Score too high: the score that you would give.",
    "Justification": "A sentence or two, with Disagree or Unsure. It is not kept with Agree.",
}


class VerdictLayout:
    item = "Dimension"
    text_columns = {"First": 80, "Second": 80}

    def __init__(self, spec: AuditSpec) -> None:
        self._rubric, self._words = spec.rubric, wording_of(spec)
        self.headers = {
            "blind_score": "Your score",
            "blind_lenient": self._words.favoured.capitalize(),
            "agreement": "Agreement",
            "reason": "Reason",
            "corrected_score": "Corrected score",
            "justification": "Justification",
        }

    def asked(self, *, blind: bool) -> list[str]:
        return list(BLIND_FIELDS if blind else REVIEW_FIELDS)

    def items(self, review: Review) -> list[tuple[str, str]]:
        return [(dimension.key, dimension.name) for dimension in self._rubric.dimensions]

    def guidelines(self, campaign: Campaign, reviews: list[Review]) -> Guidelines:
        rubric, words = self._rubric, self._words
        scoring, reviewing = any(map(verdict_is_hidden, reviews)), not all(map(verdict_is_hidden, reviews))
        read = f"The samples are on the Texts sheet. {words.task} {words.masking} The order means nothing."
        own_scores = {
            "Your score": f"{words.difference}, from 0 to {rubric.highest_score} (see Scores).",
            words.favoured.capitalize(): f"The response that is {words.favoured} {words.toward_own}: "
            "First, Second or Neither. A score of 0 needs none.",
        }
        return [
            ("Guidelines", {"Read": read} | describe_task(self.item, CHECKS)),
            ("Giving your own scores", own_scores | SCORING if scoring else {}),
            ("Reviewing a verdict", REVIEWING if reviewing else {}),
            ("Dimensions", {dimension.name: dimension.description for dimension in rubric.dimensions}),
            ("Scores", {str(score): level for score, level in enumerate(rubric.levels)}),
            ("Reasons", words.reasons if reviewing else {}),
        ]

    def texts(self, review: Review) -> Texts:
        shown = review.sample.shown
        return [
            ([f"First {part}", f"Second {part}"], [shown["first"][part], shown["second"][part]])
            for part in ("prompt", "response")
        ]

    def columns(self, reviews: list[Review]) -> dict[str, int]:
        own, review = (
            {self.headers[field]: width for field, width in fields.items()}
            for fields in (BLIND_FIELDS, REVIEW_FIELDS)
        )
        own = own if any(map(is_blind, reviews)) else {}
        return (
            {QUESTION: 62, **own} if all(map(verdict_is_hidden, reviews)) else {**own, VERDICT: 62, **review}
        )

    def cells(self, review: Review, key: str, entry: Entry) -> dict[str, Any]:
        values = {field: getattr(entry, field) for field in self.headers}
        values |= {field: choices.get(values[field]) for field, choices in CHOICES.items()}
        return {
            QUESTION: next(each.description for each in self._rubric.dimensions if each.key == key),
            VERDICT: "Shown in a later workbook, after your own scores."
            if verdict_is_hidden(review)
            else _verdict_text(review.sample.shown["verdict"][key], self._words.favoured),
            **{header: values[field] for field, header in self.headers.items()},
        }

    def validation(self, review: Review, key: str, field: str) -> DataValidation:
        if field == "justification":
            return length_rule()
        highest = self._rubric.highest_score
        if len(listed := ",".join(choices_of(field, highest).values())) > LONGEST_LIST:
            rule = DataValidation("whole", "0", str(highest), operator="between")
            rule.error = f"Write a whole number from 0 to {highest}."
        else:
            rule = DataValidation("list", f'"{listed}"')
            rule.error = "Choose from the list."
        # A, D and U are quicker to type than to choose, and the import checks every cell.
        rule.allow_blank, rule.showErrorMessage = True, field not in ("agreement", "blind_lenient")
        return rule

    def read(self, review: Review, key: str, field: str, text: str) -> int | str:
        if field == "justification":
            return text
        if (value := read_choice(field, text, self._rubric.highest_score)) is None:
            choices = ", ".join(choices_of(field, self._rubric.highest_score).values())
            raise ValueError(f"{text[:60]!r} is not a choice. Write one of: {choices}.")
        return value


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


def _verdict_text(verdict: dict[str, Any], favoured: str) -> str:
    quotes = [
        f"{side.capitalize()} response: “{verdict[f'quote_{side}']}”"
        for side in ("first", "second")
        if verdict[f"quote_{side}"]
    ]
    direction = f" {favoured.capitalize()}: {verdict['lenient']}." if verdict["lenient"] else ""
    return "\n".join(filter(None, [f"Score {verdict['score']}.{direction}", verdict["reason"], *quotes]))
