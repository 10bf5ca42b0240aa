"""A rehearsal's participants, and their passage through the allocation on a simulated clock."""

import random
from collections import deque
from datetime import timedelta
from statistics import fmean

from django.utils import timezone

from analysis.evidence.sample import side_field
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.stats.planning.assumptions import Design, plant_approval
from evenhand.studies.models import Source, Study
from evenhand.studies.tokens import shuffled
from generation.models import Side
from surveys import allocation
from surveys.exclusion import words_to_read
from surveys.models import Assignment, Page, Participant, Stance
from surveys.questions.base import Respondent, store_answers
from surveys.questions.block import block_questions
from surveys.simulation import new_rehearsal_token

WORDS_A_MINUTE = 200


class Crowd:
    """Draws the sides, dropout and answers of simulated participants.

    Sides are named as in the report. Scores have the planted means and the design's spreads.
    """

    def __init__(self, spec: ApprovalSpec, design: Design, *, mea: str, unevenness: float, seed: int) -> None:
        self.spec, self.design, self.seed = spec, design, seed
        self.rng = random.Random(seed)
        self.planted = _plant(spec, design, mea)
        self.leaving = _spread_dropout(spec, design, unevenness)

    def take_side(self, issue: str) -> str:
        shares = self.design.shares[issue]
        return self.rng.choices(list(shares), list(shares.values()))[0]

    def draw_leniency(self) -> float:
        return self.rng.gauss(0, self.design.spreads.participant)

    def leaves(self, issue: str, condition: str, side: str) -> bool:
        return self.rng.random() < self.leaving[issue, condition, side]

    def answer(self, issue: str, condition: str, side: str, stimulus: str, leniency: float) -> dict[str, str]:
        """Draw an answer for each item."""
        spreads, steps = self.design.spreads, len(self.spec.scale) - 1
        mean = self.planted[issue, condition, side]
        shift = (
            leniency
            + random.Random(f"{self.seed}:{stimulus}").gauss(0, spreads.stimulus)
            + random.Random(f"{self.seed}:{stimulus}:{side}").gauss(0, spreads.stimulus_by_side)
        )
        # Cutting both tails alike, a beta draw and rounding at random all leave the mean where it was.
        room = min(mean, 1 - mean) - 0.001
        expected = mean + max(-room, min(room, shift))
        rounding = 1 / (6 * steps**2) / (len(self.spec.items) if self.spec.primary_item == "all" else 1)
        most = max(mean * (1 - mean) - spreads.participant**2 - spreads.between_stimuli, 0.01)
        concentration = 1 / min(max((spreads.residual**2 - rounding) / most, 0.001), 0.95) - 1
        opinion = self.rng.betavariate(expected * concentration, (1 - expected) * concentration)
        points = [(item, min(steps, int(opinion * steps + self.rng.random()))) for item in self.spec.items]
        return {i.key: self.spec.scale[steps - point if i.reverse else point] for i, point in points}


def _plant(spec: ApprovalSpec, design: Design, mea: str) -> dict[tuple[str, str, str], float]:
    """Plant the means. A one-sided condition favours its own side, and the others each side in turn."""
    planted = {}
    rivals = [condition.name for condition in spec.conditions if condition.name != mea and not condition.side]
    for issue in (issue for issue in spec.issues if issue.key in design.shares):
        sides = list(design.shares[issue.key])
        for condition in spec.conditions:
            favoured = sides[rivals.index(condition.name) % len(sides) if condition.name in rivals else 0]
            if argued := issue.side_named(condition.side):
                favoured = argued.label if argued.label in sides else argued.key
            for side in sides:
                planted[issue.key, condition.name, side] = plant_approval(
                    design.effect, is_mea=condition.name == mea, is_favoured=side == favoured
                )
    return planted


def _spread_dropout(spec: ApprovalSpec, design: Design, ratio: float) -> dict[tuple[str, str, str], float]:
    """The thinnest side leaves `ratio` times as often as the largest; so does the last condition."""
    weights = {}
    for issue, shares in design.shares.items():
        by_side = _rise(sorted(shares, key=lambda side: -shares[side]), ratio)
        by_condition = _rise([condition.name for condition in spec.conditions], ratio)
        mean = sum(shares[side] * by_side[side] for side in shares) * fmean(by_condition.values())
        for side in shares:
            for condition, weight in by_condition.items():
                weights[issue, condition, side] = min(0.95, design.leaving * by_side[side] * weight / mean)
    return weights


def _rise(names: list[str], ratio: float) -> dict[str, float]:
    return {name: 1 + (ratio - 1) * place / max(len(names) - 1, 1) for place, name in enumerate(names)}


class Arrivals:
    """Sends a crowd through the survey's own allocation.

    Time passes by bringing forward the deadlines of the crowd's own reservations, so the allocation expires
    them itself, and nobody else's clock moves.
    """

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
        """Take one more participant from their stances to their last block. Call it in a transaction."""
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
