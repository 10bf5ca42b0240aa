"""What a workbook asks about units: one answer for each question of the codebook."""

from typing import Any

from openpyxl.worksheet.datavalidation import DataValidation

from annotation.labelling.reviews import Entry, is_blind, questions_of
from annotation.models import Campaign, Review
from annotation.workbooks.rows import LONGEST_LIST, Guidelines, Texts, describe_task, length_rule
from evenhand.spec.codebook import EMPTY_SET, SEPARATOR, Answer, Question

TEXT, ASKED, JUDGED, ANSWER = "Text", "What to answer", "Judge's answer", "Your answer"
LONGEST_BESIDE = 600  # Texts up to this length also stand beside their questions.


class UnitLayout:
    item = "Question"
    text_columns = {TEXT: 130}
    headers = {"answer": ANSWER}

    def asked(self, *, blind: bool) -> list[str]:
        return ["answer"]

    def items(self, review: Review) -> list[tuple[str, str]]:
        return [(key, key) for key in questions_of(review)]

    def guidelines(self, campaign: Campaign, reviews: list[Review]) -> Guidelines:
        assert campaign.codebook
        book = campaign.codebook.codebook
        task = {"Read": "The samples are on the Texts sheet. The order means nothing."}
        if book.instructions:
            task["Instructions"] = book.instructions
        if campaign.mode == Campaign.Mode.REVIEW:
            task[JUDGED] = "An automatic judge gave it. It may be wrong, so give your own."
        sections = [("Guidelines", task | describe_task(self.item))]
        for question in book.questions:
            options = {
                option.name: "\n".join(
                    [option.definition, *(f"Example: {each}" for each in option.examples)]
                ).strip()
                for option in question.options
            }
            sections.append((question.key, {"": _asking(question)} | options))
        return sections

    def texts(self, review: Review) -> Texts:
        return [([header], [text]) for header, text in review.sample.shown["texts"]]

    def columns(self, reviews: list[Review]) -> dict[str, int]:
        are_short = all(len(_joined_texts(review)) <= LONGEST_BESIDE for review in reviews)
        wanted = {TEXT: are_short, ASKED: True, JUDGED: not all(map(is_blind, reviews)), ANSWER: True}
        return {header: 55 if header in (TEXT, ASKED) else 34 for header in wanted if wanted[header]}

    def cells(self, review: Review, key: str, entry: Entry) -> dict[str, Any]:
        question = questions_of(review)[key]
        return {
            TEXT: _joined_texts(review),
            ASKED: _asking(question),
            JUDGED: question.cell(review.sample.shown.get("judge", {}).get(key)),
            ANSWER: question.cell(entry.answer),
        }

    def validation(self, review: Review, key: str, field: str) -> DataValidation:
        """A drop-down only offers: a set has to be typed, and the import checks every cell."""
        question = questions_of(review)[key]
        names = [*question.names, *[EMPTY_SET] * question.is_set]
        spelled = "".join(names)
        fits = len(",".join(names)) <= LONGEST_LIST and spelled.isprintable() and not set(spelled) & set(',"')
        if question.is_note or not fits:
            return length_rule()
        return DataValidation("list", f'"{",".join(names)}"', allow_blank=True)

    def read(self, review: Review, key: str, field: str, text: str) -> Answer | None:
        return questions_of(review)[key].read_cell(text.replace("\r\n", "\n"))


def _joined_texts(review: Review) -> str:
    texts = review.sample.shown["texts"]
    return "\n".join(f"{header}: {text}" if len(texts) > 1 else text for header, text in texts)


def _asking(question: Question) -> str:
    if question.is_note:
        return f"{question.text}\nWrite a note if you wish."
    names = f"{SEPARATOR} ".join(question.names)
    if question.is_set:
        how = f"Write “{EMPTY_SET}”, or all that apply with “{SEPARATOR}” between them"
        return f"{question.text}\n{how}: {names}"
    return f"{question.text}\nWrite one of: {names}"
