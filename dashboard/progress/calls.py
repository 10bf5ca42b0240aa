"""How far a study's calls have come, counting those that its design has gained since they were planned."""

from dataclasses import dataclass, replace

from evenhand.spec.audit_pairs import count_calls
from evenhand.spec.briefs import briefs
from evenhand.studies.ledger import Summary, summarize_jobs
from evenhand.studies.ledger.planning import imported_results
from evenhand.studies.models import Run, Study
from generation.rating_plan import wanted_ratings
from generation.stimulus_plan import job_keys, stored_texts

# The state of a run that had finished when its study gained a model, a condition or the like.
INCOMPLETE = "incomplete"


@dataclass(frozen=True)
class CallSummary(Summary):
    unplanned: int  # What the next run would add. It is 0 until the first has started.

    @property
    def total(self) -> int:
        return super().total + self.unplanned


def summarize_calls(study: Study) -> CallSummary:
    jobs = summarize_jobs(study)
    unplanned = _count_unplanned(study) if jobs.state else 0
    state = INCOMPLETE if unplanned and jobs.state == Run.State.FINISHED else jobs.state
    return CallSummary(**vars(replace(jobs, state=state)), unplanned=unplanned)


def run_state(study: Study) -> str:
    """As `summarize_calls` gives it, without the counts."""
    state = study.run.state if hasattr(study, "run") else ""
    return INCOMPLETE if state == Run.State.FINISHED and _count_unplanned(study) else state


def _count_unplanned(study: Study) -> int:
    imported, _ = imported_results(study)
    if study.kind == Study.Kind.AUDIT:
        # An audit keeps no job that its definition does not ask for.
        return max(0, sum(count_calls(study.audit)) - study.jobs.count() - len(imported))
    spec, texts = study.approval, stored_texts(study)
    responses = {key for cell, key in job_keys(study, briefs(spec), texts).items() if cell not in texts}
    ratings = {rating.key for rating in wanted_ratings(study, spec, responses)}
    return len((responses | ratings) - imported - set(study.jobs.values_list("key", flat=True)))
