"""How far an approval study has come."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from django.db.models import Count

from analysis import operations
from analysis.evidence import sample
from analysis.formatting import count, format_table
from analysis.theme_draft import count_undrafted
from analysis.themes import count_uncoded
from evenhand.ledger.jobs import imported_results
from evenhand.spec.approval.briefs import briefs
from evenhand.studies.models import Source, Study
from evenhand.studies.storage.erasure import erased_work
from evenhand.workflow.progress import READ_RESULTS, Hint, NextStep, Progress, Stage
from generation.judging.ratings import wanted_ratings
from generation.stimuli.definitions import expected_responses
from generation.stimuli.jobs import job_keys, stored_texts
from surveys.fielding.monitoring import summarize_studies
from surveys.held_responses import held_responses
from surveys.models import IMPORTED, Participant

BUILD_REPORT = NextStep("Build the report, then download the dataset.", "Go to the results", "results")
BUILD_AGAIN = NextStep(
    "The report was erased because a participant withdrew. Build it again.", "Go to the results", "results"
)
LAUNCH = "Go to the launch"
WATCH = "Watch the fieldwork"


class ApprovalProgress(Progress):
    @cached_property
    def responses(self) -> int:
        return self.study.stimuli.count()

    @cached_property
    def expected_responses(self) -> int:
        return len(expected_responses(self.study))

    @cached_property
    def _people(self) -> list[tuple[str, str, int, int]]:
        """For each source and status, how many have it, and how many of them came from a file."""
        rows = self.study.participants.values_list("source", "status")
        return list(rows.annotate(n=Count("pk"), k=Count("pk", filter=IMPORTED)))

    @cached_property
    def participants(self) -> dict[str, Counter[str]]:
        """By source and status: real always, pilot and simulated if they have anyone."""
        people = {Source.REAL.value: Counter[str]()}
        for source, status, everyone, _ in self._people:
            people.setdefault(source, Counter())[status] = everyone
        return {source: people[source] for source in sample.ANALYSABLE if source in people}

    @cached_property
    def imported(self) -> dict[str, int]:
        """By source. They count as completed, since a file of ratings does not say who left."""
        done = Participant.Status.COMPLETED
        return {source: n for source, status, _, n in sorted(self._people) if n and status == done}

    @property
    def groups(self) -> list[tuple[str, Counter[str], int]]:
        """Each source that has anyone, with the statuses of its survey's visitors and its imported."""
        return [
            (source, statuses - Counter(completed=imported), imported)
            for source, statuses in self.participants.items()
            if (imported := self.imported.get(source, 0)) or statuses
        ]

    @cached_property
    def has_report(self) -> bool:
        sources = [source for source in (Source.REAL, Source.SIMULATED) if self.participants.get(source)]
        return any(sample.blocks_of(self.study, source).filter(sample.RATED).exists() for source in sources)

    @cached_property
    def simulation_notes(self) -> list[str]:
        return sample.simulation_notes(self.study, participants=Source.SIMULATED in self.participants)

    @property
    def has_begun(self) -> bool:
        return bool(self.responses or self.jobs.total)

    @property
    def was_imported(self) -> bool:
        """A draft has real ratings only if they were collected elsewhere."""
        return (
            self.study.state == Study.State.DRAFT and self.has_report and bool(self.participants[Source.REAL])
        )

    def is_report_stored(self) -> bool:
        built = self.built_reports()
        sources = {params.get("source") for params in built.values_list("params", flat=True)}
        if Source.REAL in sources or Source.SIMULATED not in sources:
            return Source.REAL in sources
        # A report of simulated participants counts only until real ones have rated.
        return (
            self.study.is_demo or not sample.blocks_of(self.study, Source.REAL).filter(sample.RATED).exists()
        )

    def stages(self) -> list[Stage]:
        spec, done = self.study.approval, Participant.Status.COMPLETED
        completed = {source: statuses[done] for source, statuses in self.participants.items()}
        is_launched = self.study.frozen_at is not None or self.was_imported
        is_fielded = (is_launched and self.study.state == Study.State.CLOSED) or self.was_imported
        has_all = self.responses >= self.expected_responses
        fieldwork = f"{completed[Source.REAL]:,} completed"
        if not completed[Source.REAL] and completed.get(Source.SIMULATED):
            fieldwork = f"{completed[Source.SIMULATED]:,} simulated"
        return [
            Stage("Design", "design", count(len(spec.issues), "issue"), self.has_begun),
            Stage("Responses", "responses", f"{self.responses:,} of {self.expected_responses:,}", has_all),
            Stage("Launch", "launch", self.study.get_state_display(), is_launched),
            Stage("Fieldwork", "monitor", fieldwork, is_fielded),
            self.results_stage(is_final=is_fielded),
        ]

    def next_step(self) -> NextStep:
        if self.study.state == Study.State.DRAFT and not self.was_imported:
            return self._draft_step()
        if self.jobs.unplanned and (step := self.run_step()):
            return step
        if self.study.state == Study.State.PILOT:
            return NextStep("The pilot is on. When it has gone well, open the survey.", LAUNCH, "launch")
        if not self.study.frozen_at and not self.was_imported:
            return NextStep(
                "The pilot has stopped. Fix what it found, then open the survey.", LAUNCH, "launch"
            )
        if self.study.state == Study.State.PAUSED:
            return NextStep(
                "The survey is paused, so nobody new can enter. Resume or close it.", LAUNCH, "launch"
            )
        if self.study.state != Study.State.OPEN:
            closed = NextStep(
                "The survey closed before anyone rated a response. Reopen it.", LAUNCH, "launch"
            )
            if not self.has_report:
                return closed
            if self.is_report_stored():
                return READ_RESULTS
            return BUILD_AGAIN if erased_work(self.study, operations.REPORT) else BUILD_REPORT
        if held_responses(self.study):
            text = "New responses are held, and nobody rates them until you accept them."
            return NextStep(text, LAUNCH, "launch")
        if not self.has_report:
            return NextStep("The survey is open. Send people the survey link.", "Get the links", "launch")
        if self.study.is_demo:
            return READ_RESULTS
        done = "rated" if self.study.approval.blocks else "voted"
        return NextStep(f"When every side has {done} enough, close the survey.", WATCH, "monitor")

    def _draft_step(self) -> NextStep:
        if self.responses >= self.expected_responses:
            text = "Every response is here. Read them, preview the survey, then pilot or open it."
            return NextStep(text, LAUNCH, "launch")
        if step := self.run_step():
            return step
        if self.jobs.failed:
            return NextStep("Some responses could not be generated. Retry or upload them.", "See why", "run")
        if self.study.approval.models and not self.jobs.total:
            text = "When the design is as you want it, generate the responses. You see the cost first."
            return NextStep(text, "Generate responses", "run")
        if not self.has_begun:
            text = "Edit the issues and add the models that will respond, or upload responses that you have."
            return NextStep(text, "Edit the design", "design")
        text = "Upload the missing responses, or choose models in the design to write them."
        return NextStep(text, "Upload responses", "uploads")

    def hint(self) -> Hint:
        jobs, lacks_responses = self.jobs, self.responses < self.expected_responses
        if jobs.unplanned and (step := self.run_hint()):
            return step
        slug = self.study.slug
        if self.study.state == Study.State.DRAFT and lacks_responses:
            if step := self.run_hint():
                return step
            if jobs.failed:
                return Hint(
                    "Some responses could not be generated. Try those again, or import them.",
                    f"evenhand run {slug} --retry-all",
                )
            if self.study.approval.models and not jobs.total:
                return self.first_run_hint()
            return Hint(
                "Import the missing responses, then open the survey.",
                f"evenhand import responses FILE --study {slug}",
            )
        if self.study.state == Study.State.OPEN:
            if self.study.is_demo:
                return Hint(
                    "Read the report and take the survey. Then start a study of your own.",
                    "evenhand init approval my-study",
                )
            if not self.has_report:
                return Hint(
                    "Send people the survey link. The report is here once someone has rated a response."
                )
            return Hint("When enough people have taken part, close the survey.", f"evenhand close {slug}")
        if self.study.state == Study.State.CLOSED and self.has_report:
            return Hint(
                "Read the report, and export the dataset.", f"evenhand export {slug} --out {slug}-data"
            )
        if self.study.state == Study.State.PILOT:
            return Hint("When the pilot has gone well, open the survey.", f"evenhand open {slug}")
        return Hint("Open the survey to participants.", f"evenhand open {slug}")

    def counts(self) -> dict[str, Any]:
        (summary,) = summarize_studies([self.study])
        return {**summary, "expected_responses": self.expected_responses}

    def status(self) -> dict[str, Any]:
        (summary,) = summarize_studies([self.study])
        return {**summary, "imported": self.imported}

    def describe(self, status: dict[str, Any], *, in_detail: bool) -> Iterator[str]:
        people = status["participants"]
        sources = [source for source in people if source == Source.REAL or any(people[source].values())]
        simulated = f" ({status['simulated_responses']:,} simulated)" if status["simulated_responses"] else ""
        yield f"Responses: {status['responses']:,}{simulated}"
        answers = ["ratings", "votes"] if self.study.approval.comparisons else ["ratings"]
        rows = [
            [source, *people[source].values(), *(status[a][source] for a in answers)] for source in sources
        ]
        yield format_table(["Participants", *people[Source.REAL], *answers], rows, labels=1)
        for source, imported in status["imported"].items():
            yield (
                f"Imported from a file: {imported:,} of the {source} completions. Their dropout is not known."
            )
        if in_detail and self.study.approval.blocks:
            yield ""
            rows = [
                [_side_name(side), *(side["rated_blocks"][s] for s in sources)] for side in status["sides"]
            ]
            yield format_table(["Rated blocks", *sources], rows, labels=1)

    def describe_design(self) -> tuple[str, list[str]]:
        spec, slug = self.study.approval, self.study.slug
        sizes = (
            f"Issues: {len(spec.issues):,}; prompts: {len(spec.prompts):,}; "
            f"conditions: {len(spec.conditions):,}; items: {len(spec.items):,}; "
            f"responses: {self.responses:,}."
        )
        if self.responses:
            return sizes, []
        if spec.models:
            return sizes, [f"Next, to see the cost: evenhand run {slug} --dry-run"]
        return sizes, [f"Next: evenhand import responses FILE --study {slug}"]


def count_unplanned(study: Study) -> int:
    """Return how many jobs the next run would add."""
    spec, texts = study.approval, stored_texts(study)
    responses = {key for cell, key in job_keys(study, briefs(spec), texts).items() if cell not in texts}
    ratings = {rating.key for rating in wanted_ratings(study, spec, responses)}
    imported, _ = imported_results(study)
    unplanned = (responses | ratings) - imported - set(study.jobs.values_list("key", flat=True))
    return len(unplanned) + count_undrafted(study) + count_uncoded(study)


def _side_name(side: dict[str, Any]) -> str:
    return f"{side['issue']}: {side['side']}" + (f" ({side['label']})" if side["label"] else "")
