"""The questions before the blocks: consent, screening and stances. They decide who rates what."""

from collections.abc import Sequence
from functools import partial

from evenhand.spec.approval.phrases import Wording
from evenhand.spec.approval.schema import ApprovalSpec, Issue
from evenhand.spec.questions import Screener
from evenhand.studies.tokens import shuffled
from surveys import queries, quotas
from surveys.models import Participant, ScreeningAnswer
from surveys.questions.base import Choice, Posted, Respondent

NO_OPINION = "none"


class ConsentQuestion(Choice):
    """Its answer has no row: it becomes the participant's status."""

    def __init__(self, words: Wording) -> None:
        super().__init__("consent", words.consent_question, words)
        self.options = (("yes", words.consent_yes), ("no", words.consent_no))

    @property
    def is_given(self) -> bool:
        return self.value == "yes"

    def simulate(self, respondent: Respondent) -> Posted:
        return {self.name: "yes"}


class ScreeningQuestion(Choice):
    def __init__(self, name: str, asked: Screener, words: Wording) -> None:
        super().__init__(name, asked.text, words)
        self.asked = asked
        self.offer(asked.options)

    @property
    def passed(self) -> bool:
        return self.asked.passes(self.value)

    def simulate(self, respondent: Respondent) -> Posted:
        return {self.name: respondent.rng.choice(self.asked.accept or self.asked.options)}

    @property
    def quota_group(self) -> quotas.Group:
        return quotas.answer_group(self.asked.key, self.value)

    @staticmethod
    def store(participant: Participant, questions: Sequence["ScreeningQuestion"]) -> None:
        ScreeningAnswer.objects.bulk_create(
            ScreeningAnswer(
                participant=participant, key=each.asked.key, answer=each.value, passed=each.passed
            )
            for each in questions
        )


def screening_questions(spec: ApprovalSpec) -> list[ScreeningQuestion]:
    return [
        ScreeningQuestion(f"q{number}", asked, spec.wording) for number, asked in enumerate(spec.screening, 1)
    ]


class StanceQuestion(Choice):
    """Which side of an issue they take. `position` counts over all of their pages of stances, from 1."""

    over_quota = False  # Known once it is stored.

    def __init__(self, name: str, spec: ApprovalSpec, issue: Issue, seed: int, position: int) -> None:
        super().__init__(name, issue.question, spec.wording)
        self.issue, self.position = issue, position
        # By their first keys, so that a rename reorders no page that someone has open.
        first_key = partial(spec.first_key, issue)
        self.sides = shuffled(issue.sides, seed, f"sides {first_key()}", first_key)
        # Values are places on the page, so that no side's label reaches the browser.
        places = ((str(place), side.text) for place, side in enumerate(self.sides))
        self.options = (*places, (NO_OPINION, spec.wording.no_opinion))

    @property
    def side_key(self) -> str | None:
        return None if self.value == NO_OPINION else self.sides[int(self.value)].key

    @property
    def will_be_rated(self) -> bool:
        return self.side_key is not None and not self.over_quota

    def simulate(self, respondent: Respondent) -> Posted:
        return {self.name: str(respondent.rng.randrange(len(self.sides)))}

    @staticmethod
    def store(participant: Participant, questions: Sequence["StanceQuestion"]) -> None:
        ids = queries.side_ids(participant.study_id, [each.issue.key for each in questions])
        issue_ids = {issue: issue_id for issue, issue_id, _, _ in ids}
        side_ids = {(issue, side): side_id for issue, _, side, side_id in ids}
        full = quotas.full_groups(participant.study, participant.source)
        stances = []
        for each in questions:
            issue, side = each.issue.key, each.side_key
            each.over_quota = side is not None and quotas.side_group(issue, side) in full
            side_id, order = side_ids[issue, side] if side else None, [shown.key for shown in each.sides]
            stances.append((issue_ids[issue], side_id, each.over_quota, each.position, order))
        queries.store_stances(participant.pk, stances)
