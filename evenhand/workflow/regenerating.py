"""Regenerate a response before launch, if nobody who counts can have seen it and nothing else would start."""

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from evenhand.errors import InputError, page_text
from evenhand.ledger.runs import missing_keys
from evenhand.studies.models import Job, Run, Source, Study, User
from evenhand.studies.storage.transactions import lock_study
from evenhand.workflow.running import require_callable
from generation.models import Stimulus
from generation.stimuli.regeneration import Regeneration, find_regeneration, replace_jobs
from surveys.allocation import recount_cells
from surveys.models import Assignment


def is_before_launch(study: Study) -> bool:
    """Return whether the survey has never opened. A pilot that has stopped is before launch too."""
    return study.state != Study.State.PILOT and not study.frozen_at


def _showing(regeneration: Regeneration) -> Q:
    return Q(stimulus__in=regeneration.stimuli) | Q(rival__in=regeneration.stimuli)


def check_regeneration(stimulus: Stimulus) -> Regeneration:
    """Return what a regeneration would do, or raise InputError with the reason why it may not be done now."""
    study = stimulus.study
    regeneration = find_regeneration(stimulus)
    # With those of an import that is under way.
    given = Assignment._base_manager.filter(_showing(regeneration))
    if (
        not is_before_launch(study)
        or given.filter(participant__source__in=[Source.REAL, Source.PILOT]).exists()
    ):
        raise InputError("Real or pilot participants could have seen this response, so it has to stay.")
    if given.filter(participant__source=Source.SIMULATED).exists():
        raise InputError(
            "Simulated participants have rated it. Clear the rehearsal on the Sample size page first."
        )
    require_callable(study)
    if no_key := missing_keys(study, [regeneration.model]):
        raise InputError(page_text(no_key))
    if regeneration.jobs.filter(state=Job.State.RUNNING).exists():
        raise InputError("A call that uses this response is under way. Try again in a moment.")
    others = study.jobs.filter(state__in=[Job.State.READY, Job.State.RUNNING])
    is_active = Run.objects.filter(study=study, state=Run.State.ACTIVE).exists()
    if not is_active and others.exclude(pk__in=regeneration.jobs).exists():
        raise InputError(
            "The paused run has other calls left, and this would start them too. "
            "Finish it on the Generate page first."
        )
    return regeneration


@transaction.atomic
def regenerate(study: Study, stimulus_id: int, user: User | None) -> Regeneration:
    study = lock_study(study)
    run = Run.objects.filter(study=study).first() or Run(study=study)
    if not (stimulus := study.stimuli.filter(pk=stimulus_id).first()):
        raise InputError("That response has been replaced already.")
    regeneration = check_regeneration(stimulus)

    given = Assignment.objects.filter(_showing(regeneration))
    previews = list(given.filter(participant__source=Source.PREVIEW).values_list("participant", flat=True))
    study.participants.filter(pk__in=previews).delete()
    replace_jobs(regeneration)
    recount_cells(study)

    if run.state != Run.State.ACTIVE:
        run.state, run.message, run.started_at = Run.State.ACTIVE, "", timezone.now()
        run.save()
    study.log("regenerate", user, response=stimulus.key, balanced=[s.key for s in regeneration.balanced])
    return regeneration
