"""A study's headline counts, the stages of its life, and the step that its researcher should take next."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import QuerySet

from analysis import operations
from evenhand.kinds import kind_of
from evenhand.studies.models import Operation, Run, Study
from evenhand.studies.storage.erasure import erased_work
from evenhand.workflow.calls import CallSummary, summarize_calls


@dataclass(frozen=True)
class Stage:
    name: str
    route: str
    detail: str
    done: bool


@dataclass(frozen=True)
class NextStep:
    """The next step as a page gives it, with a button."""

    text: str
    button: str
    route: str


@dataclass(frozen=True)
class Hint:
    """The next step as `evenhand status` gives it, with the command that takes it."""

    text: str
    command: str = ""


READ_RESULTS = NextStep("Read the results, then download the dataset.", "Read the results", "results")


class Progress(ABC):
    """Each kind of study has a subclass. A count is made when it is first read, and never reads ratings."""

    def __init__(self, study: Study) -> None:
        self.study = study

    @cached_property
    def jobs(self) -> CallSummary:
        return summarize_calls(self.study)

    @property
    @abstractmethod
    def has_report(self) -> bool:
        """Whether there is data for a report, built or not."""

    @property
    @abstractmethod
    def simulation_notes(self) -> list[str]:
        """Sentences that say what in the study is simulated."""

    @abstractmethod
    def stages(self) -> list[Stage]: ...

    @abstractmethod
    def next_step(self) -> NextStep: ...

    @abstractmethod
    def hint(self) -> Hint: ...

    @abstractmethod
    def counts(self) -> dict[str, Any]:
        """Return the counts that the API gives with a study."""

    @abstractmethod
    def status(self) -> dict[str, Any]:
        """Return what `evenhand status --json` prints, apart from the jobs and the next step."""

    @abstractmethod
    def describe(self, status: dict[str, Any], *, in_detail: bool) -> Iterator[str]:
        """Yield the same as lines for a terminal."""

    @abstractmethod
    def describe_design(self) -> tuple[str, list[str]]:
        """Return what `evenhand load` prints: the sizes of the design, and advice."""

    def built_reports(self) -> QuerySet[Operation]:
        return self.study.operations.filter(kind=operations.REPORT, state=Operation.State.DONE)

    def is_report_stored(self) -> bool:
        """Return whether a report was built, and no withdrawal has erased it since."""
        return self.built_reports().exists()

    def results_stage(self, *, is_final: bool) -> Stage:
        if not self.has_report:
            return Stage("Results", "results", "None yet", False)
        if not self.is_report_stored():
            detail = (
                "Erased after a withdrawal" if erased_work(self.study, operations.REPORT) else "Not built"
            )
            return Stage("Results", "results", detail, False)
        return Stage("Results", "results", "Ready" if is_final else "Interim", is_final)

    def run_step(self) -> NextStep | None:
        """Return a step while calls remain that need no decision about failures."""
        jobs = self.jobs
        if jobs.done + jobs.failed + jobs.blocked == jobs.total:
            return None
        if jobs.state == Run.State.PAUSED:
            return NextStep("The run is paused. Deal with its cause, then resume it.", "Go to the run", "run")
        if jobs.state == Run.State.ACTIVE:
            return NextStep(
                "The models are being called. You may leave and come back.", "Watch the run", "run"
            )
        return NextStep("Some calls remain. See what they cost, then start them.", "Go to the run", "run")

    def run_hint(self) -> Hint | None:
        jobs = self.jobs
        if jobs.done + jobs.failed + jobs.blocked == jobs.total:
            return None
        command = f"evenhand run {self.study.slug}"
        if jobs.state == Run.State.PAUSED:
            return Hint("The run is paused. Deal with its cause, then resume it.", command)
        if jobs.state == Run.State.ACTIVE:
            return Hint("Wait for the run. If its process has stopped, resume it.", command)
        return Hint("See what the remaining calls cost, then run without --dry-run.", f"{command} --dry-run")

    def first_run_hint(self) -> Hint:
        return Hint(
            "See what the calls cost, then run without --dry-run.",
            f"evenhand run {self.study.slug} --dry-run",
        )


def progress_of(study: Study) -> Progress:
    progress: Progress = kind_of(study).progress(study)
    return progress
