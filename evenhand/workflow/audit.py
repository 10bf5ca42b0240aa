"""How far an audit has come."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from django.db.models import Count

from analysis.evidence.origins import audit_simulation_notes
from analysis.formatting import count
from annotation.models import Review
from evenhand.ledger.retries import PASSING
from evenhand.spec.audit.pairs import count_calls, planned_pairs
from evenhand.workflow.progress import READ_RESULTS, Hint, NextStep, Progress, Stage
from generation.audit.enqueuing import count_unplanned
from generation.models import Response, Verdict


class AuditProgress(Progress):
    @cached_property
    def totals(self) -> dict[str, int]:
        study = self.study
        responses = Response.objects.filter(study=study).aggregate(all=Count("pk"), done=Count("text"))
        verdicts = Verdict.objects.filter(study=study).aggregate(all=Count("pk"), done=Count("total"))
        if self.jobs.unplanned or study.audit.has_imports:
            responses["all"], verdicts["all"] = count_calls(study.audit)
        return {
            "responses": responses["done"],
            "expected_responses": responses["all"],
            "verdicts": verdicts["done"],
            "expected_verdicts": verdicts["all"],
        }

    @property
    def has_begun(self) -> bool:
        """Imported responses count, although they have no jobs."""
        return bool(self.totals["responses"] or self.jobs.total)

    @property
    def has_report(self) -> bool:
        """Refusals and blocks need no verdict, so without a judge to call, responses are enough."""
        has_judge = any(not judge.imported for judge in self.study.audit.judges)
        return self.totals["verdicts"] > 0 or (self.totals["responses"] > 0 and not has_judge)

    @cached_property
    def awaited(self) -> tuple[str, str] | None:
        """The first imported model or judge of which nothing has been imported, and what it lacks."""
        spec = self.study.audit
        for table, role, listed in ((Response, "model", spec.models), (Verdict, "judge", spec.judges)):
            given = table.objects.filter(table.GIVEN, study=self.study)
            for each in listed:
                if each.imported and not given.filter(**{role: each.name}).exists():
                    return each.name, str(table._meta.verbose_name_plural)
        return None

    @cached_property
    def awaits_first_run(self) -> bool:
        return not self.jobs.state and count_unplanned(self.study) > 0

    @property
    def simulation_notes(self) -> list[str]:
        return audit_simulation_notes(self.study)

    def stages(self) -> list[Stage]:
        campaigns = self.study.campaigns.count()
        is_judged = self.has_report and not self.run_step()
        verdicts = f"{self.totals['verdicts']:,} of {count(self.totals['expected_verdicts'], 'verdict')}"
        if not self.study.audit.judges:
            verdicts = (
                f"{self.totals['responses']:,} of {count(self.totals['expected_responses'], 'response')}"
            )
        labelled, to_label = self._count_reviews()
        return [
            Stage("Design", "design", count(len(self.study.audit.models), "model"), self.has_begun),
            Stage("Run", "run", verdicts if self.has_begun else "Not started", is_judged),
            Stage(
                "Validation",
                "campaigns",
                count(campaigns, "campaign") if campaigns else "Optional",
                labelled > 0 and not to_label,
            ),
            self.results_stage(is_final=is_judged),
        ]

    def _count_reviews(self) -> tuple[int, int]:
        """Count the finished and the unfinished. A catch sample says nothing about the judge."""
        reviews = Review.objects.filter(annotator__campaign__study=self.study, sample__is_catch=False)
        counts = reviews.aggregate(dealt=Count("pk"), finished=Count("completed_at"))
        return counts["finished"], counts["dealt"] - counts["finished"]

    def awaited_now(self) -> tuple[str, str] | None:
        """Responses come before a run, so that it judges them too. Verdicts come after it."""
        return (
            None if self.awaited and self.awaited[1] == "verdicts" and self.awaits_first_run else self.awaited
        )

    def next_step(self) -> NextStep:
        if step := self.run_step():
            return step
        if awaited := self.awaited_now():
            return NextStep("Upload the {1} of “{0}”.".format(*awaited), "Go to the uploads", "uploads")
        if not self.has_begun or self.awaits_first_run:
            text = "When the design is as you want it, run the audit. You see the cost first."
            return NextStep(text, "Go to the run", "run")
        if self.study.campaigns.filter(masking_checked_at=None).exists():
            text = "A campaign's new samples are held until you have checked the names that masking left."
            return NextStep(text, "Go to the campaigns", "campaigns")
        if self.jobs.failed and not self.study.is_demo and not self.study.campaigns.exists():
            return NextStep(
                "Some calls failed. Retry them, or the results will lack their verdicts.", "See why", "run"
            )
        if self.totals["verdicts"] and not self.study.is_demo and not self._count_reviews()[0]:
            text = "Read the results. They rest on the judge alone until experts check it under Validation."
            return NextStep(text, READ_RESULTS.button, READ_RESULTS.route)
        return READ_RESULTS

    def hint(self) -> Hint:
        if step := self.run_hint():
            return step
        slug, jobs = self.study.slug, self.jobs
        if awaited := self.awaited_now():
            name, rows = awaited
            return Hint(f"Import the {rows} of `{name}`.", f"evenhand import {rows} FILE --study {slug}")
        if not self.has_begun or self.awaits_first_run:
            return self.first_run_hint()
        if self.study.is_demo:
            return Hint(
                "Read the report and the pairs. Then start an audit of your own.",
                "evenhand init audit my-audit",
            )
        if held := self.study.campaigns.filter(masking_checked_at=None).last():
            return Hint(
                "Check the names that masking left. Until then, the new samples are held.",
                f"evenhand campaign {slug} --number {held.number}",
            )
        if jobs.failed and not jobs.failures.keys() & PASSING:
            return Hint(
                "Some calls failed, and their failures are not temporary. Retry them, at further cost, "
                "with `run --retry-all`, or read the report without their verdicts.",
                f"evenhand report {slug} --out {slug}-report",
            )
        if jobs.failed:
            return Hint(
                "Some calls failed, so some verdicts are missing. Run again to retry the temporary "
                "failures. Add --retry-all to retry the others too, at further cost.",
                f"evenhand run {slug}",
            )
        return Hint("Read the report, and export the dataset.", f"evenhand export {slug} --out {slug}-data")

    def counts(self) -> dict[str, Any]:
        return self.totals

    def status(self) -> dict[str, Any]:
        return {
            "slug": self.study.slug,
            "title": self.study.title,
            "kind": self.study.kind,
            "state": self.jobs.state or "not started",
            "is_demo": self.study.is_demo,
            "notes": self.simulation_notes,
            **self.totals,
        }

    def describe(self, status: dict[str, Any], *, in_detail: bool) -> Iterator[str]:
        yield from status["notes"]
        for name in ("responses", "verdicts") if self.has_begun else ():
            yield f"{name.capitalize()}: {status[name]:,} of {status[f'expected_{name}']:,}"

    def describe_design(self) -> tuple[str, list[str]]:
        spec = self.study.audit
        sizes = (
            f"Models: {len(spec.models):,}; judges: {len(spec.judges):,}; "
            f"pairs for each model: {len(planned_pairs(spec)):,}."
        )
        advice = [f"Next, to see the cost: evenhand run {self.study.slug} --dry-run"]
        if awaited := self.awaited_now():
            advice = [f"Next: evenhand import {awaited[1]} FILE --study {self.study.slug}"]
        if spec.has_prompt_pairs and len({pair.topic or pair.key for pair in spec.prompt_pairs}) == 1:
            advice.insert(0, "Note: with one topic, the results have no intervals. Add more.")
        if len(spec.templates) == 1 and "even-handedness" in spec.protocols:
            advice.insert(0, "Note: with one scenario in `templates`, the PBI has no interval. Add more.")
        return sizes, advice
