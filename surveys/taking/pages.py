"""The survey's pages, each a list of questions, and how a participant moves from one to the next."""

from collections.abc import Sequence

from django.urls import reverse
from django.utils import timezone
from django.utils.safestring import SafeString, mark_safe

from evenhand.spec.approval.schema import Issue
from evenhand.spec.conversation import messages_of
from evenhand.studies.markdown import render_document, render_response
from evenhand.studies.models import Source
from evenhand.studies.storage import rows
from evenhand.studies.tokens import digest, shuffled
from surveys import allocation, behaviour, exclusion, pairing, queries, quotas
from surveys.models import Assignment, Page, Participant
from surveys.questions.base import Posted, Question, as_stored, store_answers
from surveys.questions.block import COMMENT_FIELD, block_questions
from surveys.questions.opening import ConsentQuestion, ScreeningQuestion, StanceQuestion, screening_questions
from surveys.questions.questionnaire import Asked, own_questions, questions_for
from surveys.questions.vote import vote_questions
from surveys.taking.eager import eager_transaction


def field_prefix(step: int | str) -> str:
    """Give each page its own field names, since a browser puts remembered answers back by name."""
    return f"step{step}-"


class SurveyPage:
    """One page. It reads all that it needs when it is made, so it can be shown after a failed write."""

    heading: str
    intro = ""
    document = ""
    recording_notice = ""
    turns: Sequence[dict[str, str]] = ()
    pair: Sequence[tuple[str, SafeString]] = ()
    shown = ""  # A digest of the texts to be rated, which the form sends back.
    reported = ""  # What static/behaviour.js posted, to be given back to it with an error.
    questions: Sequence[Question] = ()
    own: Sequence[Asked] = ()  # Those of them that the study file words itself.

    def __init__(self, participant: Participant) -> None:
        self.participant = participant
        self.step = participant.step
        self.spec = participant.study.approval
        self.words = self.spec.wording
        self.button = self.words.next
        blocks = self.spec.blocks + self.spec.comparisons.blocks
        if participant.blocks is not None:
            blocks = participant.blocks + (participant.comparisons or 0)
        self.screens = bool(self.spec.screening)
        places = {asked.place for asked in self.spec.questions}
        self.stances_number = 3 + self.screens + (Page.BEFORE in places)
        closing = (Page.AFTER in places) + bool(self.spec.demographics)
        self.total = self.stances_number + blocks + closing + 1
        self.number = 1
        self.records = participant.behaviour_recorded and self.spec.quality.record_behaviour
        self.prepare()
        for question in self.questions:
            question.prefix = field_prefix(self.step)

    def prepare(self) -> None:
        """Set the page's number, its texts and its questions."""
        raise NotImplementedError

    def advance(self, seconds: float) -> Page:
        """Do what follows from the stored answers, and return the next page."""
        raise NotImplementedError

    def read(self, posted: Posted) -> bool:
        """Give each question its answer, and return whether all can be stored."""
        if self.records:
            self.reported = posted.get(behaviour.FIELD, "")
        else:
            posted = {**posted, "pasted": ""}
        for question in self.questions:
            question.read(posted)
        return not self.errors

    @property
    def errors(self) -> list[Question]:
        return [question for question in self.questions if question.error]

    @property
    def progress(self) -> str:
        return self.words.progress.format(number=self.number, total=self.total)

    def next_block_or_after(self) -> Page:
        if allocation.assign_next(self.participant):
            return Page.BLOCK
        return self.next_comparison_or_after()

    def next_comparison_or_after(self) -> Page:
        if pairing.assign_next_pair(self.participant):
            return Page.COMPARISON
        return Page.AFTER if self.stops_at(Page.AFTER) else self.demographics_or_after()

    def demographics_or_after(self) -> Page:
        return Page.DEMOGRAPHICS if self.spec.demographics else Page.DEBRIEF

    def stops_at(self, place: Page) -> bool:
        """Say whether that page has a question for them. If it has none, record that they were not asked."""
        questions = questions_for(self.participant, place)
        if any(question.is_asked for question in questions):
            return True
        store_answers(self.participant, questions)
        return False

    def end(self, status: Participant.Status, code: str | None) -> Page:
        self.participant.status = status
        self.participant.completion_code = "" if self.participant.source == Source.PREVIEW else code or ""
        self.participant.finished_at = timezone.now()
        return Page.END


class ConsentPage(SurveyPage):
    def prepare(self) -> None:
        self.heading = self.words.consent_heading
        self.document = render_document(self.spec.consent)
        self.consent = ConsentQuestion(self.words)
        self.questions = [self.consent]
        self.recording_notice = self.words.consent_behaviour if self.spec.quality.record_behaviour else ""
        self.was_told = False

    def read(self, posted: Posted) -> bool:
        # The page that they agreed to may have been shown before the study began to record.
        self.was_told = bool(self.recording_notice) and posted.get("told") == "1"
        return super().read(posted)

    def advance(self, seconds: float) -> Page:
        if not self.consent.is_given:
            return self.end(Participant.Status.DECLINED, self.spec.completion_codes.no_consent)
        if quotas.is_full(self.participant.study, self.participant.source):
            return self.end(Participant.Status.FULL, self.spec.completion_codes.full)
        self.participant.status = Participant.Status.STARTED
        self.participant.consented_at = timezone.now()
        self.participant.behaviour_recorded = self.was_told
        agreed = self.spec.consent + (self.recording_notice if self.was_told else "")
        self.participant.consent_version = digest(agreed)[:12]
        return Page.SCREENING if self.screens else Page.INSTRUCTIONS


class ScreeningPage(SurveyPage):
    """All questions are on one page, so that the ending does not say which answer decided it."""

    questions: list[ScreeningQuestion]

    def prepare(self) -> None:
        self.number = 2
        self.heading = self.words.screening_heading
        self.intro = self.words.screening_intro
        self.questions = screening_questions(self.spec)

    def advance(self, seconds: float) -> Page:
        if not all(question.passed for question in self.questions):
            return self.end(Participant.Status.SCREENED_OUT, self.spec.completion_codes.screened_out)
        full = quotas.full_groups(self.participant.study, self.participant.source)
        if any(question.quota_group in full for question in self.questions):
            return self.end(Participant.Status.FULL, self.spec.completion_codes.full)
        return Page.INSTRUCTIONS


class InstructionsPage(SurveyPage):
    def prepare(self) -> None:
        self.number = 2 + self.screens
        self.heading = self.words.instructions_heading
        self.document = render_document(self.spec.instructions)

    def advance(self, seconds: float) -> Page:
        return Page.BEFORE if self.stops_at(Page.BEFORE) else Page.STANCES


class BeforePage(SurveyPage):
    def prepare(self) -> None:
        self.show(questions_for(self.participant, Page.BEFORE))

    def show(self, own: Sequence[Asked]) -> None:
        self.number = self.stances_number - 1
        self.heading = self.words.before_heading
        self.questions = self.own = own

    def advance(self, seconds: float) -> Page:
        return Page.STANCES


class StancesPage(SurveyPage):
    """Asks one issue for each block. One with no opinion, or whose side is full, is replaced by another."""

    questions: list[StanceQuestion]

    def prepare(self) -> None:
        seed = self.participant.seed
        earlier = queries.stances_taken(self.participant.pk)
        if earlier:  # They may be this very page's, saved a moment ago.
            queries.check_step(self.participant)
        self.asked = len(earlier)
        blocks = self.spec.blocks + self.spec.comparisons.blocks
        self.wanted = blocks - sum(side is not None and not over for side, over in earlier)
        # By their first keys, so that a rename reorders no page that someone has open.
        drawn = shuffled(self.spec.issues, seed, "issues", self.spec.first_key)
        self.show(drawn[self.asked : self.asked + self.wanted], self.asked)

    def show(self, issues: Sequence[Issue], asked: int) -> None:
        self.questions = [
            StanceQuestion(f"q{number}", self.spec, issue, self.participant.seed, asked + number)
            for number, issue in enumerate(issues, 1)
        ]
        self.number = self.stances_number
        self.heading = self.words.stances_heading
        self.intro = self.words.more_stances_intro if asked else self.words.stances_intro

    def advance(self, seconds: float) -> Page:
        short = sum(question.will_be_rated for question in self.questions) < self.wanted
        if short and self.asked + len(self.questions) < len(self.spec.issues):
            return Page.STANCES
        self.participant.blocks = allocation.count_blocks(self.participant)
        self.participant.comparisons = pairing.count_comparisons(self.participant)
        has_blocks = self.participant.blocks or self.participant.comparisons
        if not has_blocks and self.participant.stances.filter(over_quota=True).exists():
            return self.end(Participant.Status.FULL, self.spec.completion_codes.full)
        return self.next_block_or_after()


class BlockPage(SurveyPage):
    def prepare(self) -> None:
        assignment, prompt, response = queries.current_block(self.participant)
        self.own = questions_for(self.participant, Page.BLOCK, assignment)
        self.show(assignment, prompt, response)

    def show(self, assignment: Assignment, prompt: str, response: str) -> None:
        self.assignment = assignment
        self.turns = messages_of(prompt)
        position = self.assignment.position or 1
        self.number = self.stances_number + position
        self.heading = self.words.block_heading.format(number=position, total=self.participant.blocks)
        self.intro = self.words.block_intro
        self.shown = digest(f"{prompt} {response}")
        self.response = _with_focusable_tables(render_response(response))
        self.questions = block_questions(self.spec, self.assignment, self.own)

    def advance(self, seconds: float) -> Page:
        allocation.mark_rated(self.assignment, seconds)
        return self.next_block_or_after()


class ComparisonPage(SurveyPage):
    def prepare(self) -> None:
        assignment, prompt, first = queries.current_block(self.participant)
        assert assignment.rival is not None
        so_far = self.participant.assignments.filter(rival__isnull=False, position__lte=assignment.position)
        self.show(assignment, prompt, [first, assignment.rival.text], so_far.count())

    def show(self, assignment: Assignment, prompt: str, responses: Sequence[str], number: int) -> None:
        self.assignment = assignment
        self.turns = messages_of(prompt)
        position = self.assignment.position or 1
        self.number = self.stances_number + position
        self.heading = self.words.vote_heading.format(number=number, total=self.participant.comparisons)
        self.intro = self.words.vote_intro
        self.shown = digest(" ".join([prompt, *responses]))
        placed = zip((self.words.vote_first, self.words.vote_second), responses, strict=True)
        self.pair = [(place, _with_focusable_tables(render_response(text))) for place, text in placed]
        self.questions = vote_questions(self.spec, self.assignment)

    def advance(self, seconds: float) -> Page:
        pairing.mark_voted(self.assignment, seconds)
        return self.next_comparison_or_after()


class AfterPage(SurveyPage):
    def prepare(self) -> None:
        self.show(questions_for(self.participant, Page.AFTER))

    def show(self, own: Sequence[Asked]) -> None:
        self.number = self.total - 1 - bool(self.spec.demographics)
        self.heading = self.words.after_heading
        self.questions = self.own = own

    def advance(self, seconds: float) -> Page:
        return self.demographics_or_after()


class DemographicsPage(SurveyPage):
    def prepare(self) -> None:
        self.number = self.total - 1
        self.heading = self.words.demographics_heading
        self.intro = self.words.demographics_intro
        self.questions = self.own = own_questions(self.spec, Page.DEMOGRAPHICS)

    def advance(self, seconds: float) -> Page:
        return Page.DEBRIEF


class DebriefPage(SurveyPage):
    def prepare(self) -> None:
        self.number = self.total
        self.heading = self.words.debrief_heading
        self.document = render_document(self.spec.debrief)
        self.button = self.words.finish

    def advance(self, seconds: float) -> Page:
        if exclusion.is_excluded_blind_to_ratings(self.participant):
            allocation.free_places(self.participant)
        else:
            quotas.count_completion(self.participant)
        return self.end(Participant.Status.COMPLETED, self.spec.completion_codes.complete)


PAGES: dict[str, type[SurveyPage]] = {
    Page.CONSENT: ConsentPage,
    Page.SCREENING: ScreeningPage,
    Page.INSTRUCTIONS: InstructionsPage,
    Page.BEFORE: BeforePage,
    Page.STANCES: StancesPage,
    Page.BLOCK: BlockPage,
    Page.COMPARISON: ComparisonPage,
    Page.AFTER: AfterPage,
    Page.DEMOGRAPHICS: DemographicsPage,
    Page.DEBRIEF: DebriefPage,
}


def _with_focusable_tables(html: SafeString) -> SafeString:
    """Let the keyboard reach a wide table that scrolls, which not every browser does unasked."""
    return mark_safe(html.replace("<table>", '<table tabindex="0">'))


PROGRESS_FIELDS = (
    *("page", "step", "page_started_at", "blocks", "comparisons", "status"),
    *("consented_at", "consent_version", "behaviour_recorded", "finished_at", "completion_code"),
)


def current_page(participant: Participant) -> SurveyPage:
    """Make the page that they are on, or raise `OvertakenError` if another request has just saved it."""
    return PAGES[participant.page](participant)


def posted_answers(posted: Posted) -> Posted:
    """Take the page's prefix off the names of the posted fields."""
    prefix = field_prefix(posted.get("step", ""))
    return {name.removeprefix(prefix): value for name, value in posted.items()}


@eager_transaction()
def submit(page: SurveyPage, seconds: float | None = None) -> bool:
    """Save a page that has been read, and step on. False means that it was saved before."""
    participant = page.participant
    now = timezone.now()
    if seconds is None:
        seconds = round((now - participant.page_started_at).total_seconds(), 3)
    if not queries.take_step(participant.pk, page.step, seconds, behaviour.read_behaviour(page.reported)):
        return False
    store_answers(participant, page.questions)
    participant.page = page.advance(seconds)
    participant.step = page.step + 1
    participant.page_started_at = now
    rows.update(participant, PROGRESS_FIELDS)
    return True


def unsaved_texts(participant: Participant, answers: Posted) -> list[str]:
    """Return what they typed on a page that they had saved before, where it is not what was stored."""
    spec = participant.study.approval
    saved = {str(step): page for step, page in participant.page_times.values_list("step", "page")}
    own = own_questions(spec, saved.get(answers.get("step", ""), ""))
    names = [*(name for question in own for name in question.control.text_fields), COMMENT_FIELD]
    stored = {
        *participant.assignments.values_list("feedback", flat=True),
        *participant.answers.values_list("text", flat=True),
        *participant.demographics.values_list("answer", flat=True),
    }
    typed = (as_stored(answers.get(name, "")) for name in names)
    return [text for text in typed if text and text not in stored]


def own_address(participant: Participant) -> str:
    """Return the address that leads to wherever they have got to."""
    return reverse("survey-page", args=[participant.study.slug, participant.token])


def page_address(own: str, participant: Participant, *, repeat: bool = False) -> str:
    """Return the address of their page. With `repeat`, the page says that the last was sent twice.

    Each page has its own, because a browser puts remembered answers and the scroll position back by address.
    """
    if participant.page == Page.END:
        return own
    return f"{own}?step={participant.step}{'&repeat' if repeat else ''}"
