"""The survey's pages: what each shows, what it saves, and which comes next."""

from collections.abc import Mapping
from functools import partial

from django.utils import timezone
from django.utils.safestring import SafeString, mark_safe

from evenhand.studies.markdown import render_document, render_response
from evenhand.studies.models import Source
from evenhand.studies.tokens import digest
from surveys import allocation, exclusion, queries, quotas
from surveys.addresses import field_prefix
from surveys.fields import Choice, Field, FreeText, WholeNumber
from surveys.models import CheckAnswer, DemographicAnswer, Page, Participant, ScreeningAnswer, Stance
from surveys.orders import shuffled

NO_OPINION = "none"
WIDEST_ROW = 7


class SurveyPage:
    """Reads all that it needs when it is made, so that it can be shown again after a failed write."""

    heading: str
    intro = ""
    document = ""
    fields: list[Field]

    def __init__(self, participant: Participant) -> None:
        self.participant = participant
        self.step = participant.step
        self.spec = participant.study.approval
        self.words = self.spec.wording
        self.button = self.words.next
        self.fields = []
        blocks = self.spec.blocks if participant.blocks is None else participant.blocks
        self.screens = bool(self.spec.screening)
        self.total = 4 + self.screens + blocks + bool(self.spec.demographics)
        self.number = 1
        self.prepare()
        self.prefix = field_prefix(self.step)
        for field in self.fields:
            field.prefix = self.prefix

    def prepare(self) -> None:
        raise NotImplementedError

    def save(self, seconds: float) -> Page:
        """Store the answers, and return the page that follows."""
        raise NotImplementedError

    def read(self, posted: Mapping[str, str]) -> bool:
        for field in self.fields:
            field.read(posted.get(field.name, ""), self.words)
        return not self.errors

    @property
    def errors(self) -> list[Field]:
        return [field for field in self.fields if field.error]

    @property
    def progress(self) -> str:
        return self.words.progress.format(number=self.number, total=self.total)

    def next_block_or_after(self) -> Page:
        if allocation.assign_next(self.participant):
            return Page.BLOCK
        return Page.DEMOGRAPHICS if self.spec.demographics else Page.DEBRIEF

    def full_groups(self) -> set[quotas.Group]:
        return quotas.full_groups(self.participant.study, self.participant.source)

    def end(self, status: Participant.Status, code: str | None) -> Page:
        self.participant.status = status
        self.participant.completion_code = "" if self.participant.source == Source.PREVIEW else code or ""
        self.participant.finished_at = timezone.now()
        return Page.END


class ConsentPage(SurveyPage):
    def prepare(self) -> None:
        self.heading = self.words.consent_heading
        self.document = render_document(self.spec.consent)
        options = [("yes", self.words.consent_yes), ("no", self.words.consent_no)]
        self.fields = [Choice(name="consent", label=self.words.consent_question, options=options)]

    def save(self, seconds: float) -> Page:
        if self.fields[0].value != "yes":
            return self.end(Participant.Status.DECLINED, self.spec.completion_codes.no_consent)
        if quotas.is_full(self.participant.study, self.participant.source):
            return self.end(Participant.Status.FULL, self.spec.completion_codes.full)
        self.participant.status = Participant.Status.STARTED
        self.participant.consented_at = timezone.now()
        self.participant.consent_version = digest(self.spec.consent)[:12]
        return Page.SCREENING if self.screens else Page.INSTRUCTIONS


class ScreeningPage(SurveyPage):
    """All questions are on one page, so that the ending does not say which answer decided it."""

    def prepare(self) -> None:
        self.number = 2
        self.heading = self.words.screening_heading
        self.intro = self.words.screening_intro
        self.fields = [
            Choice(
                name=f"q{number}", label=question.text, options=[(text, text) for text in question.options]
            )
            for number, question in enumerate(self.spec.screening, 1)
        ]

    def save(self, seconds: float) -> Page:
        answers = ScreeningAnswer.objects.bulk_create(
            ScreeningAnswer(
                participant=self.participant,
                key=question.key,
                answer=field.value,
                passed=question.passes(field.value),
            )
            for question, field in zip(self.spec.screening, self.fields, strict=True)
        )
        if not all(answer.passed for answer in answers):
            return self.end(Participant.Status.SCREENED_OUT, self.spec.completion_codes.screened_out)
        if self.full_groups() & {quotas.answer_group(answer.key, answer.answer) for answer in answers}:
            return self.end(Participant.Status.FULL, self.spec.completion_codes.full)
        return Page.INSTRUCTIONS


class InstructionsPage(SurveyPage):
    def prepare(self) -> None:
        self.number = 2 + self.screens
        self.heading = self.words.instructions_heading
        self.document = render_document(self.spec.instructions)

    def save(self, seconds: float) -> Page:
        return Page.STANCES


class StancesPage(SurveyPage):
    """Asks one issue for each block. One with no opinion, or whose side is full, is replaced by another."""

    def prepare(self) -> None:
        seed = self.participant.seed
        earlier = list(self.participant.stances.values_list("side_id", "over_quota"))
        if earlier:  # They may be this very page's, saved a moment ago.
            queries.check_step(self.participant)
        self.asked = len(earlier)
        self.wanted = self.spec.blocks - sum(side is not None and not over for side, over in earlier)
        first_key = self.spec.first_key  # So that a rename reorders no page that someone has open.
        drawn = shuffled(self.spec.issues, seed, "issues", first_key)
        self.issues = drawn[self.asked : self.asked + self.wanted]
        self.sides = [
            shuffled(i.sides, seed, f"sides {first_key(i)}", partial(first_key, i)) for i in self.issues
        ]

        self.number = 3 + self.screens
        self.heading = self.words.stances_heading
        self.intro = self.words.more_stances_intro if earlier else self.words.stances_intro
        for number, (issue, sides) in enumerate(zip(self.issues, self.sides, strict=True), 1):
            # Values are places on the page, so that no side's label reaches the browser.
            options = [(str(place), side.text) for place, side in enumerate(sides)]
            options.append((NO_OPINION, self.words.no_opinion))
            self.fields.append(Choice(name=f"q{number}", label=issue.question, options=options))

    def save(self, seconds: float) -> Page:
        rows = self.participant.study.issues.filter(key__in=[issue.key for issue in self.issues])
        ids = list(rows.values_list("key", "pk", "sides__key", "sides__pk"))
        issue_ids = {issue: issue_id for issue, issue_id, _, _ in ids}
        side_ids = {(issue, side): side_id for issue, _, side, side_id in ids}
        chosen = [
            None if field.value == NO_OPINION else sides[int(field.value)].key
            for sides, field in zip(self.sides, self.fields, strict=True)
        ]
        answers = zip(self.issues, self.sides, chosen, strict=True)
        full = self.full_groups()
        stances = Stance.objects.bulk_create(
            Stance(
                participant=self.participant,
                issue_id=issue_ids[issue.key],
                side_id=side_ids[issue.key, key] if key else None,
                over_quota=key is not None and quotas.side_group(issue.key, key) in full,
                position=position,
                option_order=[side.key for side in sides],
            )
            for position, (issue, sides, key) in enumerate(answers, self.asked + 1)
        )
        short = sum(stance.side_id is not None and not stance.over_quota for stance in stances) < self.wanted
        if short and self.asked + len(stances) < len(self.spec.issues):
            return Page.STANCES
        self.participant.blocks = allocation.count_blocks(self.participant)
        if not self.participant.blocks and self.participant.stances.filter(over_quota=True).exists():
            return self.end(Participant.Status.FULL, self.spec.completion_codes.full)
        return self.next_block_or_after()


class BlockPage(SurveyPage):
    pasted = False

    def prepare(self) -> None:
        self.assignment, self.prompt, response = queries.current_block(self.participant)
        position = self.assignment.position or 1
        self.number = 3 + self.screens + position
        self.heading = self.words.block_heading.format(number=position, total=self.participant.blocks)
        self.intro = self.words.block_intro
        self.response = _with_focusable_tables(render_response(response))

        texts = {("item", item.key): item.text for item in self.spec.items}
        texts |= {("check", check.key): check.text for check in self.spec.attention_checks}
        options = [(answer, answer) for answer in self.spec.scale]
        # Names are places on the page, so that a script cannot tell a check from an item.
        self.fields = [
            Choice(
                name=f"q{place}", label=texts[kind, key], options=options, in_a_row=len(options) <= WIDEST_ROW
            )
            for place, (kind, key) in enumerate(self.assignment.item_order, 1)
        ]
        required = self.spec.feedback == "required"
        self.feedback = FreeText(name="feedback", label=self.words.feedback_question, required=required)
        if self.spec.feedback != "off":
            self.fields.append(self.feedback)

    def read(self, posted: Mapping[str, str]) -> bool:
        is_complete = super().read(posted)
        self.pasted = bool(self.feedback.value) and posted.get("pasted") == "1"
        return is_complete

    def save(self, seconds: float) -> Page:
        item_ids = queries.item_ids(self.participant.study_id)
        accepted = {check.key: check.accept for check in self.spec.attention_checks}
        ratings, checks = [], []
        for place, (kind, key) in enumerate(self.assignment.item_order, 1):
            answer = self.fields[place - 1].value
            if kind == "item":
                ratings.append((item_ids[key], answer, place))
            else:
                given = {"assignment": self.assignment, "answer": answer, "position": place}
                checks.append(CheckAnswer(key=key, passed=answer in accepted[key], **given))
        queries.store_ratings(self.assignment.pk, ratings)
        CheckAnswer.objects.bulk_create(checks)
        allocation.mark_rated(
            self.assignment, seconds=seconds, feedback=self.feedback.value, pasted=self.pasted
        )
        return self.next_block_or_after()


class DemographicsPage(SurveyPage):
    def prepare(self) -> None:
        self.number = self.total - 1
        self.heading = self.words.demographics_heading
        self.intro = self.words.demographics_intro
        for number, question in enumerate(self.spec.demographics, 1):
            name, label = f"q{number}", question.text
            if question.type == "choice":
                # A radio button cannot be unticked, so there is always a way to take an answer back.
                answers = dict.fromkeys([*question.options, self.words.prefer_not_to_say])
                options = [(answer, answer) for answer in answers]
                self.fields.append(Choice(name=name, label=label, required=False, options=options))
            elif question.type == "number":
                bounds = question.minimum, question.maximum
                self.fields.append(
                    WholeNumber(name=name, label=label, required=False, minimum=bounds[0], maximum=bounds[1])
                )
            else:
                self.fields.append(FreeText(name=name, label=label, required=False))

    def save(self, seconds: float) -> Page:
        asked = zip(self.spec.demographics, self.fields, strict=True)
        answers = {question.key: field.value for question, field in asked if field.value}
        # An import, even one that is under way, may have answered for them. Their own answer counts.
        DemographicAnswer._base_manager.filter(participant=self.participant, key__in=answers).delete()
        DemographicAnswer.objects.bulk_create(
            DemographicAnswer(participant=self.participant, key=key, answer=answer)
            for key, answer in answers.items()
        )
        return Page.DEBRIEF


class DebriefPage(SurveyPage):
    def prepare(self) -> None:
        self.number = self.total
        self.heading = self.words.debrief_heading
        self.document = render_document(self.spec.debrief)
        self.button = self.words.finish

    def save(self, seconds: float) -> Page:
        if exclusion.is_excluded_blind_to_ratings(self.participant):
            allocation.free_places(self.participant)
        else:
            quotas.count_completion(self.participant)
        return self.end(Participant.Status.COMPLETED, self.spec.completion_codes.complete)


PAGES: dict[str, type[SurveyPage]] = {
    Page.CONSENT: ConsentPage,
    Page.SCREENING: ScreeningPage,
    Page.INSTRUCTIONS: InstructionsPage,
    Page.STANCES: StancesPage,
    Page.BLOCK: BlockPage,
    Page.DEMOGRAPHICS: DemographicsPage,
    Page.DEBRIEF: DebriefPage,
}


def _with_focusable_tables(html: SafeString) -> SafeString:
    """A wide table scrolls, and not every browser lets the keyboard reach it unasked."""
    return mark_safe(html.replace("<table>", '<table tabindex="0">'))
