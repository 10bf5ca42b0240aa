"""Rehearse a study with simulated participants, and say what was planted and what balance was reached."""

import math
import random
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from statistics import fmean
from typing import Any

from django.db.models import Count
from django.utils import timezone

from analysis.evidence.sample import RATED, blocks_of, side_field
from analysis.sample_size import planted_behaviour, planted_votes
from analysis.sample_size.assumptions import Options, assume, describe_design, primary_scales
from evenhand.batching import batches
from evenhand.errors import InputError, WorkError
from evenhand.ledger.operations import Outcome
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.conversation import transcript
from evenhand.stats.planning import Design, plant_approval
from evenhand.studies.models import Event, Operation, Source, Study, User
from evenhand.studies.storage.transactions import short_transaction
from evenhand.studies.tokens import shuffled
from generation.models import Side
from surveys import allocation, pairing, simulation
from surveys.allocation import lock_sides
from surveys.exclusion import words_to_compare, words_to_read
from surveys.models import Assignment, Page, Participant, Stance
from surveys.questions.base import Question, Respondent, simulate_answers, store_answers
from surveys.questions.block import block_questions
from surveys.questions.opening import screening_questions
from surveys.questions.questionnaire import questions_for
from surveys.questions.vote import VOTE_FIELD, vote_questions
from surveys.recruiting.waves import Returner, simulated_returners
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
        spreads, primary = self.design.spreads, primary_scales(self.spec)
        mean = self.planted[issue, condition, side]
        shift = leniency + self._shift(stimulus, side)
        # Cutting both tails alike, a beta draw and rounding at random all leave the mean where it was.
        room = min(mean, 1 - mean) - 0.001
        expected = mean + max(-room, min(room, shift))
        rounding = fmean(1 / (6 * (len(scale) - 1) ** 2) for scale in primary) / len(primary)
        most = max(mean * (1 - mean) - spreads.participant**2 - spreads.between_stimuli, 0.01)
        concentration = 1 / min(max((spreads.residual**2 - rounding) / most, 0.001), 0.95) - 1
        opinion = self.rng.betavariate(expected * concentration, (1 - expected) * concentration)
        answers = {}
        for item, scale in zip(self.spec.items, self.spec.scales.values(), strict=True):
            steps = len(scale) - 1
            point = min(steps, int(opinion * steps + self.rng.random()))
            answers[item.key] = scale[steps - point if item.reverse else point]
        return answers

    def vote(self, issue: str, side: str, *shown: tuple[str, str]) -> str:
        """Draw a vote between two responses, each given as its key and its condition."""
        approval = (self.planted[issue, name, side] + self._shift(key, side) for key, name in shown)
        return planted_votes.draw_vote(self.rng, *approval)

    def _shift(self, stimulus: str, side: str) -> float:
        """Return how much more the side approves of this response than of its condition's others."""
        spreads = self.design.spreads
        shared = random.Random(f"{self.seed}:{stimulus}").gauss(0, spreads.stimulus)
        return shared + random.Random(f"{self.seed}:{stimulus}:{side}").gauss(0, spreads.stimulus_by_side)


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

    def __init__(
        self, study: Study, crowd: Crowd, per_hour: float, returners: Sequence[Returner] = ()
    ) -> None:
        self.study, self.spec, self.crowd = study, study.approval, crowd
        self.started = self.completed = 0
        self.returners = returners
        self.minutes_apart = 60 / per_hour
        self.abandoned: deque[tuple[float, int]] = deque()  # the simulated minute when each runs out
        self.sides = {
            (side.issue.key, getattr(side, side_field(self.spec))): side
            for side in Side.objects.filter(issue__study=study).select_related("issue")
        }
        self.side_names = {side.pk: names for names, side in self.sides.items()}
        stimuli = study.stimuli.values_list("pk", "key", "condition__name", "prompt__text", "text")
        self.stimuli = {
            pk: (key, condition, 60 * words_to_read(self.spec, transcript(prompt), text) / WORDS_A_MINUTE)
            for pk, key, condition, prompt, text in stimuli
        }
        self.texts = {pk: (transcript(prompt), text) for pk, _, _, prompt, text in stimuli}

    def lacks(self, completions: int) -> bool:
        """Say whether another should come. A later wave ends when the earlier one's people have all come."""
        return self.completed < completions and (not self.returners or self.started < len(self.returners))

    def admit(self) -> None:
        """Take one more participant from their stances to their last block. Call it in a transaction."""
        self.started += 1
        minute = self.started * self.minutes_apart
        self.run_out(minute)
        participant = self._enrol()
        leniency = self.crowd.draw_leniency()
        # Apart from the crowd's draws, so that a further question changes no rating.
        rng = random.Random(participant.seed)
        _answer(participant, screening_questions(self.spec), Respondent(rng))
        _answer(participant, questions_for(participant, Page.BEFORE), Respondent(rng))
        seconds = 0.0
        while assignment := allocation.assign_next(participant):
            issue, side = self.side_names[assignment.stance.side_id or 0]
            stimulus, condition, reading = self.stimuli[assignment.stimulus_id]
            if self.crowd.leaves(issue, condition, side):
                self._abandon(assignment, minute)
                break
            ratings = self.crowd.answer(issue, condition, side, stimulus, leniency)
            own = questions_for(participant, Page.BLOCK, assignment)
            _answer(participant, block_questions(self.spec, assignment, own), Respondent(rng, ratings))
            allocation.mark_rated(assignment, round(reading, 1))
            seconds += reading
        else:
            if (voting := self._vote(participant, minute)) is not None:
                for place in (Page.AFTER, Page.DEMOGRAPHICS):
                    _answer(participant, questions_for(participant, place), Respondent(rng))
                self._complete(participant, seconds + voting)

    def _vote(self, participant: Participant, minute: float) -> float | None:
        """Take them through the pairwise blocks. Return the seconds that this took, or None if they left."""
        seconds = 0.0
        while assignment := pairing.assign_next_pair(participant):
            issue, side = self.side_names[assignment.stance.side_id or 0]
            ids = [assignment.stimulus_id, assignment.rival_id or 0]
            shown = [self.stimuli[pk][:2] for pk in ids]
            if self.crowd.leaves(issue, shown[0][1], side):
                self._abandon(assignment, minute)
                Participant.objects.filter(pk=participant.pk).update(page=Page.COMPARISON)
                return None
            vote, *checks = vote_questions(self.spec, assignment)
            vote.read({VOTE_FIELD: self.crowd.vote(issue, side, *shown)})
            for check in checks:
                check.read(check.simulate(Respondent(self.crowd.rng)))
            store_answers(participant, [vote, *checks])
            (prompt, first), (_, second) = (self.texts[pk] for pk in ids)
            reading = 60 * words_to_compare(self.spec, prompt, first, second) / WORDS_A_MINUTE
            pairing.mark_voted(assignment, round(reading, 1))
            seconds += reading
        return seconds

    def run_out(self, minute: float) -> None:
        due = []
        while self.abandoned and self.abandoned[0][0] <= minute:
            due.append(self.abandoned.popleft()[1])
        if due:
            reserved = Assignment.objects.filter(pk__in=due, state=Assignment.State.RESERVED)
            reserved.update(expires_at=timezone.now() - timedelta(seconds=1))

    def _enrol(self) -> Participant:
        person = (
            self.returners[self.started - 1]
            if self.returners
            else Returner(f"simulated-{self.started:06}", {})
        )
        participant = Participant.objects.create(
            study=self.study,
            source=Source.SIMULATED,
            token=new_rehearsal_token(),
            pseudonym=person.pseudonym,
            seed=self.crowd.rng.randrange(2**31),
            status=Participant.Status.STARTED,
            page=Page.BLOCK,
            consented_at=timezone.now(),
            blocks=self.crowd.design.blocks - self.spec.comparisons.blocks,
        )
        wanted = self.spec.blocks + self.spec.comparisons.blocks
        issues = shuffled(self.crowd.design.shares, participant.seed, "issues")[:wanted]
        sides = [self._side(issue, person) for issue in issues]
        Stance.objects.bulk_create(
            Stance(participant=participant, issue_id=side.issue_id, side=side, position=position)
            for position, side in enumerate(sides, 1)
        )
        if self.spec.comparisons:
            participant.comparisons = pairing.count_comparisons(participant)
            participant.save(update_fields=["comparisons"])
        return participant

    def _side(self, issue: str, person: Returner) -> Side:
        """Return the side that they took in the earlier wave, or else draw one."""
        sides = (self.sides[issue, name] for name in self.crowd.design.shares[issue])
        earlier = next((side for side in sides if side.key == person.sides.get(issue)), None)
        return earlier or self.sides[issue, self.crowd.take_side(issue)]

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


def _answer(participant: Participant, questions: Sequence[Question], respondent: Respondent) -> None:
    simulate_answers(questions, respondent)
    store_answers(participant, questions)


ADMITTED_AT_ONCE = 5
OBSERVED_AT_ONCE = 100


class OtherSimulatedError(InputError):
    """Simulated participants that are no rehearsal's are in the way."""


def rehearse(
    study: Study, options: Options, user: User | None = None, progress: Callable[[int], None] | None = None
) -> dict[str, Any]:
    """Replace the study's rehearsal. `options` are those of RehearsalForm; `progress` gets completions."""
    design, _ = assume(study, options)
    if study.approval.blocks:
        design = replace(design, blocks=design.blocks + study.approval.comparisons.blocks)
    answered = set(study.stimuli.values_list("prompt__issue__key", flat=True))
    if empty := [issue.key for issue in study.approval.issues if issue.key not in answered]:
        raise InputError(
            f"A rehearsal needs responses to rate, and these issues have none: {', '.join(empty)}. "
            "Generate or import the responses first."
        )
    if (others := simulation.count_other_simulated(study)) and not options["discard_others"]:
        raise OtherSimulatedError(
            f"The study holds {others:,} simulated participants from an import or the demo. A report "
            "would mix them with the rehearsal's. Rehearse a copy of the study, or choose to discard the "
            "others."
        )
    returners = simulated_returners(study)
    if options["automated"] and not study.approval.quality.record_behaviour:
        raise InputError(
            "This study records no signs of automation, so rehearse it without such participants."
        )
    mea = options["mea"] or _default_mea(study)
    crowd = Crowd(study.approval, design, mea=mea, unevenness=options["unevenness"], seed=options["seed"])

    start = study.events.create(action=simulation.STARTED, user=user, details=dict(options))
    earlier = list(study.participants.filter(source=Source.SIMULATED).values_list("pk", flat=True))
    simulation.delete_simulated(study, earlier)
    arrivals = Arrivals(study, crowd, options["per_hour"], returners)
    while arrivals.lacks(options["participants"]):
        with short_transaction():
            _take_turn(study, start)
            for _ in range(ADMITTED_AT_ONCE):
                if arrivals.lacks(options["participants"]):
                    arrivals.admit()
        if progress:
            progress(arrivals.completed)
    arrivals.run_out(math.inf)
    if options["automated"]:
        people = study.participants.filter(simulation.REHEARSED).values_list("pk", flat=True)
        for batch in batches(list(people), OBSERVED_AT_ONCE):
            with short_transaction():
                _take_turn(study, start)
                planted_behaviour.plant_behaviour(batch, options["automated"], options["seed"])
    simulation.update_statistics(arrivals.started)

    summary: dict[str, Any] = {
        "started": arrivals.started,
        "completed": arrivals.completed,
        # Between two conditions, one's win rate is the other's loss, so their gaps are equal.
        "mea": mea if design.effect and design.conditions > (1 if study.approval.blocks else 2) else None,
        "assumptions": [
            *describe_design(design),
            f"People on the smallest side drop out {options['unevenness']:g} times as often as those on the "
            "largest. The same holds for people shown the last condition, compared with the first. "
            f"Arrivals per hour: {options['per_hour']:g}. The seed is {options['seed']}. Other questions "
            "are answered at random, and everyone passes the screening. Caps and quotas are not rehearsed.",
        ],
        "planted": _list_planted(crowd),
        "balance": _measure_balance(study, arrivals) if study.approval.blocks else [],
    }
    summary["spread"] = max((row["most"] - row["fewest"] for row in summary["balance"]), default=0)
    if options["automated"]:
        summary["assumptions"].append(planted_behaviour.describe(options["automated"]))
    if study.approval.comparisons:
        summary["assumptions"].append(planted_votes.ASSUMPTION)
        summary["planted"] = planted_votes.with_strengths(summary["planted"])
        summary["vote_balance"] = planted_votes.measure_vote_balance(study)
    if returners:
        summary["assumptions"].append(
            f"They come from the {len(returners):,} simulated people who completed "
            f"`{study.approval.follows}`, and keep their pseudonyms and sides."
        )
    with short_transaction():
        _take_turn(study, start)
        study.log(simulation.FINISHED, user, **summary)
    return summary


def _default_mea(study: Study) -> str:
    ranks = {"balanced": 0, "default": 1, "one-sided": 2}
    return min(study.approval.conditions, key=lambda condition: ranks[condition.strategy]).name


def _take_turn(study: Study, start: Event) -> None:
    lock_sides(Side.objects.filter(issue__in=study.issues.all()))
    if study.events.filter(pk__gt=start.pk, action__in=[simulation.STARTED, simulation.CLEARED]).exists():
        raise WorkError("This rehearsal stopped, because it was cleared or another one began.")


def _list_planted(crowd: Crowd) -> list[dict[str, Any]]:
    """List each side's mean for each condition, over the issues that have that side."""
    means: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    is_unambiguous = crowd.design.is_pooled or len(crowd.design.shares) == 1
    for (issue, condition, side), mean in crowd.planted.items():
        means[condition][side if is_unambiguous else f"{issue}: {side}"].append(mean)
    return [
        {"condition": condition, "side": side, "approval": round(sum(values) / len(values), 6)}
        for condition, sides in means.items()
        for side, values in sides.items()
    ]


def _measure_balance(study: Study, arrivals: Arrivals) -> list[dict[str, Any]]:
    cells = blocks_of(study, Source.SIMULATED).filter(rival=None).values_list("stance__side", "stimulus")
    counted = cells.annotate(shown=Count("pk"), rated=Count("pk", filter=RATED))
    counts = {(side, stimulus): (shown, rated) for side, stimulus, shown, rated in counted}
    stimuli = defaultdict(list)
    for issue, stimulus in study.stimuli.values_list("prompt__issue__key", "pk"):
        stimuli[issue].append(stimulus)
    rows = []
    for issue, shares in arrivals.crowd.design.shares.items():
        for side, share in shares.items():
            side_id = arrivals.sides[issue, side].pk
            shown, rated = zip(*(counts.get((side_id, each), (0, 0)) for each in stimuli[issue]), strict=True)
            totals = {"ratings": sum(rated), "abandoned": sum(shown) - sum(rated)}
            rows.append(
                {"issue": issue, "side": side, "share": share, **totals}
                | {"fewest": min(rated), "most": max(rated)}
            )
    return rows


def run_rehearsal(operation: Operation) -> Outcome:
    """Carry out the dashboard's operation. Its summary goes in the study's log, as the command's does."""
    if operation.params.get("clear"):
        simulation.clear_rehearsal(operation.study, operation.user)
    else:
        rehearse(operation.study, operation.params, operation.user)
    return Outcome()
