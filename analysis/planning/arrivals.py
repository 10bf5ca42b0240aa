"""Sends a crowd through the survey's own allocation, on a simulated clock."""

from collections import deque
from datetime import timedelta

from django.utils import timezone

from analysis.approval.sample import side_field
from analysis.planning.crowd import Crowd
from evenhand.studies.models import Source, Study
from evenhand.studies.tokens import shuffled
from generation.models import Side
from surveys import allocation
from surveys.exclusion import words_to_read
from surveys.models import Assignment, Page, Participant, Stance
from surveys.questions.base import Respondent, store_answers
from surveys.questions.block import block_questions
from surveys.rehearsed import new_rehearsal_token

WORDS_A_MINUTE = 200


class Arrivals:
    """Time passes by bringing forward the deadlines of the crowd's own reservations, so the allocation
    expires them itself, and nobody else's clock moves."""

    def __init__(self, study: Study, crowd: Crowd, per_hour: float) -> None:
        self.study, self.spec, self.crowd = study, study.approval, crowd
        self.started = self.completed = 0
        self.minutes_apart = 60 / per_hour
        self.abandoned: deque[tuple[float, int]] = deque()  # the simulated minute when each runs out
        self.sides = {
            (side.issue.key, getattr(side, side_field(self.spec))): side
            for side in Side.objects.filter(issue__study=study).select_related("issue")
        }
        self.side_names = {side.pk: names for names, side in self.sides.items()}
        stimuli = study.stimuli.values_list("pk", "key", "condition__name", "prompt__text", "text")
        self.stimuli = {
            pk: (key, condition, 60 * words_to_read(self.spec, *shown) / WORDS_A_MINUTE)
            for pk, key, condition, *shown in stimuli
        }

    def admit(self) -> None:
        """One more participant, from their stances to their last block. Call inside a transaction."""
        self.started += 1
        minute = self.started * self.minutes_apart
        self.run_out(minute)
        participant = self._enrol()
        leniency = self.crowd.draw_leniency()
        seconds = 0.0
        while assignment := allocation.assign_next(participant):
            issue, side = self.side_names[assignment.stance.side_id or 0]
            stimulus, condition, reading = self.stimuli[assignment.stimulus_id]
            if self.crowd.leaves(issue, condition, side):
                self._abandon(assignment, minute)
                break
            ratings = self.crowd.answer(issue, condition, side, stimulus, leniency)
            questions = block_questions(self.spec, assignment)
            for question in questions:
                question.read(question.simulate(Respondent(self.crowd.rng, ratings)))
            store_answers(participant, questions)
            allocation.mark_rated(assignment, round(reading, 1))
            seconds += reading
        else:
            self._complete(participant, seconds)

    def run_out(self, minute: float) -> None:
        due = []
        while self.abandoned and self.abandoned[0][0] <= minute:
            due.append(self.abandoned.popleft()[1])
        if due:
            reserved = Assignment.objects.filter(pk__in=due, state=Assignment.State.RESERVED)
            reserved.update(expires_at=timezone.now() - timedelta(seconds=1))

    def _enrol(self) -> Participant:
        participant = Participant.objects.create(
            study=self.study,
            source=Source.SIMULATED,
            token=new_rehearsal_token(),
            pseudonym=f"simulated-{self.started:06}",
            seed=self.crowd.rng.randrange(2**31),
            status=Participant.Status.STARTED,
            page=Page.BLOCK,
            consented_at=timezone.now(),
            blocks=self.crowd.design.blocks,
        )
        issues = shuffled(self.crowd.design.shares, participant.seed, "issues")[: self.spec.blocks]
        sides = [self.sides[issue, self.crowd.take_side(issue)] for issue in issues]
        Stance.objects.bulk_create(
            Stance(participant=participant, issue_id=side.issue_id, side=side, position=position)
            for position, side in enumerate(sides, 1)
        )
        return participant

    def _abandon(self, assignment: Assignment, minute: float) -> None:
        # Out of the real clock's reach, so that a slow machine gives the same result.
        Assignment.objects.filter(pk=assignment.pk).update(expires_at=timezone.now() + timedelta(days=1))
        self.abandoned.append((minute + self.spec.reservation_minutes, assignment.pk))

    def _complete(self, participant: Participant, seconds: float) -> None:
        self.completed += 1
        now = timezone.now()
        arrival = now - timedelta(seconds=seconds)
        Participant.objects.filter(pk=participant.pk).update(
            status=Participant.Status.COMPLETED,
            page=Page.END,
            arrived_at=arrival,
            consented_at=arrival,
            finished_at=now,
        )
