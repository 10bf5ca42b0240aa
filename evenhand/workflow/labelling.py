"""How far a labelling study has come."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from django.db.models import Count

from analysis.formatting import count
from annotation.models import Review
from evenhand.kinds import Feature
from evenhand.workflow.progress import READ_RESULTS, Hint, NextStep, Progress, Stage
from generation.models import CodebookVersion
from generation.units.judging import count_unplanned, counted_labels
from generation.units.storing import codebook_of, group_columns


class LabellingProgress(Progress):
    @cached_property
    def version(self) -> CodebookVersion | None:
        return codebook_of(self.study)

    @cached_property
    def totals(self) -> dict[str, int]:
        """Count the units, and the labels of the current codebook."""
        units = self.study.units.count()
        reviews = Review.objects.filter(
            sample__campaign__study=self.study,
            sample__campaign__codebook=self.version,
            sample__is_catch=False,
        )
        return {
            "units": units,
            "judge_labels": counted_labels(self.study).count(),
            "expected_judge_labels": units * len(self.study.labelling.judges),
            **reviews.aggregate(human_labels=Count("completed_at"), expected_human_labels=Count("pk")),
        }

    @cached_property
    def groups(self) -> list[str]:
        return group_columns(self.study)

    @cached_property
    def awaits_first_run(self) -> bool:
        return not self.jobs.state and count_unplanned(self.study) > 0

    @property
    def has_report(self) -> bool:
        return bool(self.totals["judge_labels"] or self.totals["human_labels"])

    @property
    def simulation_notes(self) -> list[str]:
        return []

    def stages(self) -> list[Stage]:
        totals = self.totals
        is_ready = bool(totals["units"] and self.version)
        is_judged = is_ready and not self.awaits_first_run and not self.run_step()
        is_checked = 0 < totals["human_labels"] == totals["expected_human_labels"]
        stages = [Stage("Design", "design", count(totals["units"], "unit"), is_ready)]
        if self.study.labelling.endpoints:
            stages.append(Stage("Run", "run", self._so_far("judge_labels"), is_judged))
        if self.study.has(Feature.CAMPAIGNS):
            stages.append(Stage("Annotation", "campaigns", self._so_far("human_labels"), is_checked))
        return [*stages, self.results_stage(is_final=is_judged and is_checked)]

    def _so_far(self, name: str) -> str:
        expected = self.totals[f"expected_{name}"]
        return f"{self.totals[name]:,} of {count(expected, 'label')}" if expected else "Not started"

    def next_step(self) -> NextStep:
        totals = self.totals
        if not totals["units"]:
            return NextStep(
                "Upload the table of texts that are to be labelled.", "Go to the uploads", "uploads"
            )
        if not self.version:
            return NextStep(
                "Choose the columns that annotators and judges see.", "Go to the design", "design"
            )
        if step := self.run_step():
            return step
        if self.awaits_first_run:
            text = "When the questions are as you want them, run the judges. You see the cost first."
            return NextStep(text, "Go to the run", "run")
        if not totals["expected_human_labels"]:
            if self.jobs.failed:
                return NextStep("Some calls failed. Retry them before you draw a sample.", "See why", "run")
            if self.study.has(Feature.CAMPAIGNS):
                return NextStep("Draw a sample for annotators to label.", "Go to the campaigns", "campaigns")
        if totals["human_labels"] < totals["expected_human_labels"]:
            return NextStep("Annotators have units left to label.", "Go to the campaigns", "campaigns")
        return READ_RESULTS

    def hint(self) -> Hint:
        slug, totals = self.study.slug, self.totals
        if not totals["units"] or not self.version:
            text = (
                "Name a table under `units`, and the columns to show under `show`. Then load the file again."
            )
            return Hint(text, "evenhand load STUDY.yaml")
        if step := self.run_hint():
            return step
        if self.awaits_first_run:
            return self.first_run_hint()
        if not totals["expected_human_labels"]:
            if self.jobs.failed:
                text = "Some calls failed. Retry them before you draw a sample."
                return Hint(text, f"evenhand run {slug} --retry-all")
            command = (
                f"evenhand campaign {slug} --samples {min(100, totals['units'])} --annotators 2 --overlap 2"
            )
            return Hint("Draw a sample for annotators to label.", command)
        waiting = totals["human_labels"] < totals["expected_human_labels"]
        text = "Wait for the annotators, then read the report." if waiting else "Read the report."
        return Hint(text, f"evenhand report {slug} --out {slug}-report")

    def counts(self) -> dict[str, Any]:
        return self.totals

    def status(self) -> dict[str, Any]:
        return {
            "slug": self.study.slug,
            "title": self.study.title,
            "kind": self.study.kind,
            "state": self.jobs.state or "loaded",
            "is_demo": self.study.is_demo,
            "notes": self.simulation_notes,
            "codebook_version": self.version and self.version.number,
            **self.totals,
        }

    def describe(self, status: dict[str, Any], *, in_detail: bool) -> Iterator[str]:
        yield f"Units: {status['units']:,}"
        if self.version:
            yield f"Codebook: version {self.version.number}"
        for name, whose in (("judge_labels", "Judges'"), ("human_labels", "Annotators'")):
            if expected := status[f"expected_{name}"]:
                yield f"{whose} labels: {status[name]:,} of {expected:,}"

    def describe_design(self) -> tuple[str, list[str]]:
        spec, units = self.study.labelling, self.totals["units"]
        sizes = f"Units: {units:,}; questions: {len(spec.questions):,}; judges: {len(spec.judges):,}."
        advice = [f"Results are grouped by: {', '.join(self.groups)}."] if self.groups else []
        hint = self.hint()
        return sizes, [*self.blank_labels, *advice, f"Next: {hint.text}", f"  {hint.command}"]

    @cached_property
    def blank_labels(self) -> list[str]:
        """Say how many cells of each imported judge's columns are blank."""
        notes = []
        for judge in self.study.labelling.judges if self.version else ():
            labels = counted_labels(self.study).filter(judge=judge.name)
            for question in (each for each in self.study.labelling.questions if each.key in judge.columns):
                if blank := self.totals["units"] - labels.filter(answers__has_key=question.key).count():
                    notes.append(
                        f"The column `{judge.columns[question.key]}` is blank for {count(blank, 'unit')}, so "
                        f"{judge.name} has no answer there."
                        + " Write `none` where the judge chose no option."
                        * question.is_set
                    )
        return notes
