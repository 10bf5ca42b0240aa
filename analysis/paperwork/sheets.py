"""The survey's pages for a participant who is never stored, with notes on what paper cannot show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.html import format_html, format_html_join

from analysis.formatting import count
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.questions import NONE_OF_THESE, OTHER, QuestionSpec
from evenhand.studies.models import Study
from surveys.models import Assignment, Page, Participant
from surveys.questions.base import Question
from surveys.questions.block import CheckQuestion
from surveys.questions.opening import ScreeningQuestion
from surveys.questions.questionnaire import Asked, own_questions
from surveys.taking import pages

NO_RESPONSE = "…"
HIDDEN_CODE = "••••••"
# Stands for an address that holds the participant's secret or the panel's.
NOWHERE = "#"
# Each notice by its name in the wording: who is shown it, and which completion code it gives.
NOTICES = {
    "completed": ("After the debrief", "complete"),
    "declined": ("Without consent", "no_consent"),
    "screened_out": ("After an answer that does not pass the screening", "screened_out"),
    "full": ("When the study or the participant's quota is full", "full"),
    "closed": ("When the study is not open", "closed"),
    "took_part": ("For someone who was in the pilot", "closed"),
    "not_invited": ("For someone who did not complete the earlier wave", "screened_out"),
    "bad_link": ("When the link lacks the participant's ID", ""),
    "unknown_link": ("When nothing is stored under the link", ""),
    "not_found": ("At an address that does not exist", ""),
    "refused": ("When a request is refused", ""),
    "fault": ("After a fault of the server", ""),
    "withdrawn": ("After withdrawing", ""),
}
AFTER_CONSENT = ("completed", "screened_out")


@dataclass(frozen=True)
class Sheet:
    title: str
    template: str  # in templates/surveys/
    context: dict[str, Any]
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Annotated:
    """A question as the survey draws it, with the notes on it."""

    question: Question
    notes: Sequence[str]
    error = ""

    @property
    def html(self) -> str:
        notes = format_html_join("", '<p class="note" lang="en" dir="ltr">{}</p>', zip(self.notes))
        return format_html('<div class="annotated">{}{}</div>', self.question.html, notes)


class EveryStancePage(pages.StancesPage):
    def prepare(self) -> None:
        self.show(self.spec.issues, asked=0)


class WholeBeforePage(pages.BeforePage):
    def prepare(self) -> None:
        self.show(_every_question(self.spec, Page.BEFORE))


class WholeAfterPage(pages.AfterPage):
    def prepare(self) -> None:
        self.show(_every_question(self.spec, Page.AFTER))


class SampleBlockPage(pages.BlockPage):
    def prepare(self) -> None:
        order = [["item", item.key] for item in self.spec.items] + _checks(self.spec)
        prompt, responses = _sample(self.participant.study, 1)
        self.own = _every_question(self.spec, Page.BLOCK)
        self.show(Assignment(position=1, item_order=order), prompt, responses[0])


class SampleComparisonPage(pages.ComparisonPage):
    def prepare(self) -> None:
        order = [] if self.spec.blocks else _checks(self.spec)
        prompt, responses = _sample(self.participant.study, 2)
        self.show(Assignment(position=self.spec.blocks + 1, item_order=order), prompt, responses, number=1)


def _every_question(spec: ApprovalSpec, place: str) -> list[Asked]:
    questions = own_questions(spec, place)
    for question in questions:
        question.is_asked = True
    return questions


def _checks(spec: ApprovalSpec) -> list[list[str]]:
    return [["check", check.key] for check in spec.attention_checks]


def _sample(study: Study, wanted: int) -> tuple[str, list[str]]:
    """Return the first prompt that has a response, and its first responses."""
    stimuli = study.stimuli.exclude(text="").order_by("prompt_id", "pk")
    if not (first := stimuli.select_related("prompt").first()):
        return study.approval.prompts[0].text, [NO_RESPONSE] * wanted
    texts = stimuli.filter(prompt=first.prompt).values_list("text", flat=True)[:wanted]
    return first.prompt.text, [*texts, *[NO_RESPONSE] * wanted][:wanted]


def page_sheets(study: Study) -> list[Sheet]:
    spec = study.approval
    person = Participant(study=study, seed=0, blocks=spec.blocks, comparisons=spec.comparisons.blocks)
    blocks = count(min(spec.blocks + spec.comparisons.blocks, len(spec.issues)), "issue")
    stances = [
        f"Every issue is printed. Each participant is asked about {blocks}, drawn at random. Another takes "
        "the place of one on which they have no opinion, or whose side is full.",
        "The sides are shuffled for each participant. The answer without an opinion is always last.",
    ]
    rating = [
        f"Each participant gets {count(spec.blocks, 'page')} like this, on issues on which they took a side. "
        "The statements are shuffled on each.",
        *_about_sample(study),
    ]
    voting = [
        f"Each participant gets {count(spec.comparisons.blocks, 'page')} like this. The two responses take "
        "their places at random.",
        *_about_sample(study),
    ]
    places = {asked.place for asked in spec.questions}
    planned: list[tuple[object, str, type[pages.SurveyPage], list[str]]] = [
        (True, "Consent", pages.ConsentPage, ["Declining ends the survey."]),
        (spec.screening, "Screening", pages.ScreeningPage, []),
        (True, "Instructions", pages.InstructionsPage, []),
        (Page.BEFORE in places, "Questions before the views", WholeBeforePage, []),
        (True, "Views on the issues", EveryStancePage, stances),
        (spec.blocks, "A rating block", SampleBlockPage, rating),
        (spec.comparisons, "A pairwise block", SampleComparisonPage, voting),
        (Page.AFTER in places, "Questions after the blocks", WholeAfterPage, []),
        (spec.demographics, "Demographics", pages.DemographicsPage, []),
        (True, "Debrief", pages.DebriefPage, []),
    ]
    return [_sheet(title, kind(person), notes) for is_used, title, kind, notes in planned if is_used]


def _about_sample(study: Study) -> Iterator[str]:
    if not study.stimuli.exclude(text="").exists():
        yield "The study has no responses yet, so dots stand for them."
        return
    yield "This is one example. The prompts are listed at the end, and no page names a model."
    if study.stimuli.filter(simulated=True).exists():
        yield "The study has simulated responses, which no model under study wrote."


def _sheet(title: str, page: Any, notes: Sequence[str]) -> Sheet:
    page.questions = [Annotated(question, list(_notes(page.spec, question))) for question in page.questions]
    withdrawal = "" if isinstance(page, pages.ConsentPage) else NOWHERE
    return Sheet(title, "page", {"page": page, "withdrawal": withdrawal}, notes)


def _notes(spec: ApprovalSpec, question: Question) -> Iterator[str]:
    if isinstance(question, Asked):
        yield from _own_notes(spec, question.asked)
    if isinstance(question, ScreeningQuestion) and question.asked.accept:
        yield f"The survey goes on only after {_either(question.asked.accept)}."
    if isinstance(question, CheckQuestion):
        yield (
            f"Attention check, passed by {_either(question.asked.accept)}. It is asked once, in a block "
            "drawn at random."
        )


def _own_notes(spec: ApprovalSpec, asked: QuestionSpec) -> Iterator[str]:
    if condition := asked.show_if:
        texts = {each.key: each.text for each in spec.screening} | {q.key: q.text for q in spec.questions}
        added = {OTHER: spec.wording.other_option, NONE_OF_THESE: spec.wording.none_of_these}
        answers = [added.get(answer, answer) for answer in condition.answers]
        yield f"Asked only after the answer {_either(answers)} to {_either([texts[condition.question]])}."
    if asked.shuffle:
        yield f"The {'rows' if asked.rows else 'options'} are shuffled for each participant."
    if asked.type == "number":
        yield f"A whole number from {asked.minimum:,} to {asked.maximum:,}."
    if asked.type == "slider":
        yield "A slider, which starts without a value. The number can also be typed."


def _either(answers: Sequence[str]) -> str:
    # The isolates keep a right-to-left answer from reordering the sentence.
    return " or ".join(f"“\N{FIRST STRONG ISOLATE}{answer}\N{POP DIRECTIONAL ISOLATE}”" for answer in answers)


def ending_sheets(study: Study) -> list[Sheet]:
    spec = study.approval
    unused = {"screened_out": not spec.screening, "not_invited": not spec.follows}
    notices = {name: _notice(spec, name) for name in NOTICES if not unused.get(name)}
    withdrawn = notices.pop("withdrawn")
    withdrawing = Sheet(
        "Withdrawing, by the link at the foot of each page after consent",
        "withdraw",
        {"finished": True, "back": NOWHERE, "has_waves": bool(spec.follows)},
        [f"Someone who has not finished reads instead: {_either([spec.wording.withdraw_unfinished])}"],
    )
    return [
        *notices.values(),
        Sheet("In a browser that was used before", "used_browser", {"may_resume": True, "may_start": True}),
        Sheet("When the server cannot reach its database", "retry", {}),
        withdrawing,
        withdrawn,
    ]


def _notice(spec: ApprovalSpec, name: str) -> Sheet:
    (title, ending), words = NOTICES[name], spec.wording
    context = {"heading": getattr(words, f"{name}_heading"), "text": getattr(words, f"{name}_text")}
    if getattr(spec.completion_codes, ending, None):
        context["code"] = HIDDEN_CODE
    if spec.panel and getattr(spec.panel.return_links, ending, None):
        label = words.return_link.format(recruiter=spec.panel.name) if spec.panel.name else ""
        context |= {"link": NOWHERE, "label": label or words.return_to_panel}
    if name in AFTER_CONSENT:
        context["withdrawal"] = NOWHERE
    return Sheet(title, "notice", context)
