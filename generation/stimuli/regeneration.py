"""Ask for one generated response again, with the balanced ones that were written from it."""

from dataclasses import dataclass

from django.db.models import Q, QuerySet

from evenhand.errors import InputError
from evenhand.ledger.jobs import retire_jobs, retire_results, withdraw_jobs
from evenhand.spec.approval.briefs import Cell, briefs
from evenhand.studies.models import Attempt, Job
from generation.judging.ratings import RATING
from generation.models import JudgeRating, Stimulus
from generation.stimuli.jobs import (
    STIMULUS,
    enqueue_stimuli,
    generated_cells,
    job_keys,
    stimulus_jobs,
    stored_texts,
)


@dataclass(frozen=True)
class Regeneration:
    stimulus: Stimulus
    balanced: list[Stimulus]  # Written from it, so written again.
    model: str
    jobs: QuerySet[Job]  # Those that wrote or rated any of these, or were going to.
    ratings: QuerySet[JudgeRating]  # The judges' ratings of these, with the imported ones.
    last_cost: float | None  # Of the calls that wrote them.

    @property
    def stimuli(self) -> list[Stimulus]:
        return [self.stimulus, *self.balanced]

    @property
    def judge_ratings(self) -> int:
        return self.ratings.filter(JudgeRating.GIVEN).count()


def find_regeneration(stimulus: Stimulus) -> Regeneration:
    """Find the responses, jobs and ratings that regenerating a response would replace. Nothing is changed."""
    study, prompt, name = stimulus.study, stimulus.prompt.key, stimulus.condition.name
    asked, generated = briefs(study.approval, prompt), generated_cells(study)
    if (prompt, name) not in asked or (prompt, name) not in generated:
        raise InputError("This response was uploaded, not generated here. Upload another to replace it.")
    texts = stored_texts(study, prompt__key=prompt)
    dependent = [cell for cell, brief in asked.items() if name in brief.sources.values()]
    cells = [(prompt, name), *(cell for cell in dependent if cell in generated)]
    for cell in cells:
        if lacking := [source for source in asked[cell].sources.values() if (prompt, source) not in texts]:
            raise InputError(f"`{cell[1]}` is written from `{lacking[0]}`. Generate that response first.")

    model, names = asked[prompt, name].model.name, [name, *(cell[1] for cell in dependent)]
    affected = Q(params__condition__in=names) & (Q(kind=STIMULUS) | Q(kind=RATING, params__has_key="source"))
    if stimulus.condition.strategy == "one-sided":
        # Also those of balanced conditions since removed, whose text would come back with them.
        affected |= Q(kind=STIMULUS, model=model, params__has_key="order")
    keys = job_keys(study, asked, texts)
    calls = Attempt.objects.filter(job__in=stimulus_jobs(study).filter(key__in=[keys[c] for c in cells]))
    costs = list(calls.filter(status=200).values_list("cost", flat=True))
    return Regeneration(
        stimulus=stimulus,
        balanced=list(study.stimuli.filter(pk__in=[generated[cell] for cell in cells[1:]])),
        model=model,
        jobs=study.jobs.filter(affected, params__prompt=prompt),
        ratings=JudgeRating.objects.filter(
            study=study, prompt=prompt, condition__in=names, of_generated=True
        ),
        last_cost=sum(filter(None, costs)) if costs and None not in costs else None,
    )


def replace_jobs(regeneration: Regeneration) -> None:
    """Discard the responses and enqueue them again, and nothing else.

    Call inside a transaction, with the run locked.
    """
    study = regeneration.stimulus.study
    cells: list[Cell] = [(each.prompt.key, each.condition.name) for each in regeneration.stimuli]
    withdraw_jobs(regeneration.jobs, wanted=())
    retire_jobs(regeneration.jobs)
    retire_results(regeneration.ratings.filter(job=None))
    study.stimuli.filter(pk__in=[each.pk for each in regeneration.stimuli]).delete()
    enqueue_stimuli(study, only=cells)
