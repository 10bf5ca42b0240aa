"""How far a study's calls have come, counting those that its design has gained since they were planned."""

from dataclasses import dataclass, replace

from evenhand.kinds import kind_of
from evenhand.studies.ledger import Summary, summarize_jobs
from evenhand.studies.models import Run, Study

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
    unplanned = kind_of(study).count_unplanned(study) if jobs.state else 0
    state = INCOMPLETE if unplanned and jobs.state == Run.State.FINISHED else jobs.state
    return CallSummary(**vars(replace(jobs, state=state)), unplanned=unplanned)


def run_state(study: Study) -> str:
    """As `summarize_calls` gives it, without the counts."""
    state = study.run.state if hasattr(study, "run") else ""
    return INCOMPLETE if state == Run.State.FINISHED and kind_of(study).count_unplanned(study) else state
