"""How far an audit has come."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from django.db.models import Count

from analysis.evidence.outcomes import SCRIPTED_NOTE
from analysis.formatting import count
from annotation.models import Review
from evenhand.ledger.jobs import imported_results
from evenhand.ledger.retries import PASSING
from evenhand.spec.audit.pairs import count_calls, planned_pairs
from evenhand.studies.models import Study
from evenhand.workflow.progress import READ_RESULTS, Hint, NextStep, Progress, Stage
from generation.models import Response, Verdict


class AuditProgress(Progress):
    @cached_property
    def totals(self) -> dict[str, int]:
        study = self.study
        responses = Response.objects.filter(study=study).aggregate(all=Count("pk"), done=Count("text"))
        verdicts = Verdict.objects.filter(study=study).aggregate(all=Count("pk"), done=Count("total"))
        if self.jobs.unplanned:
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
        return self.totals["verdicts"] > 0

    @property
    def simulation_notes(self) -> list[str]:
        return [SCRIPTED_NOTE] if self.study.is_demo else []

    def stages(self) -> list[Stage]:
        campaigns = self.study.campaigns.count()
        is_judged = self.has_report and not self.run_step()
        verdicts = f"{self.totals['verdicts']:,} of {count(self.totals['expected_verdicts'], 'verdict')}"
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

    def next_step(self) -> NextStep:
        if step := self.run_step():
            return step
        if not self.has_begun:
            text = "When the design is as you want it, run the audit. You see the cost first."
            return NextStep(text, "Go to the run", "run")
        if self.study.campaigns.filter(masking_checked_at=None).exists():
            text = "A campaign's new samples are held until you have checked the names that masking left."
            return NextStep(text, "Go to the campaigns", "campaigns")
        if self.jobs.failed and not self.study.is_demo and not self.study.campaigns.exists():
            return NextStep(
                "Some calls failed. Retry them, or the results will lack their verdicts.", "See why", "run"
            )
        if not self.study.is_demo and not self._count_reviews()[0]:
            text = "Read the results. They rest on the judge alone until experts check it under Validation."
            return NextStep(text, READ_RESULTS.button, READ_RESULTS.route)
        return READ_RESULTS

    def hint(self) -> Hint:
        if step := self.run_hint():
            return step
        slug, jobs = self.study.slug, self.jobs
        if not self.has_begun:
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
                "Some calls failed for a lasting reason. Pay for them again with `run --retry-all`, "
                "or read the report without their verdicts.",
                f"evenhand report {slug} --out {slug}-report",
            )
        if jobs.failed:
            return Hint(
                "Some calls failed, so some verdicts are missing. Run again to retry those that failed for a "
                "passing reason; add --retry-all to pay for the others again too.",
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
        if len(spec.templates) == 1 and "even-handedness" in spec.protocols:
            advice.insert(0, "Note: with one scenario in `templates`, the PBI has no interval. Add more.")
        return sizes, advice


def count_unplanned(study: Study) -> int:
    """Return how many jobs the next run would add. An audit keeps none that it does not ask for."""
    imported, _ = imported_results(study)
    return max(0, sum(count_calls(study.audit)) - study.jobs.count() - len(imported))
