"""A study's headline counts, at a cost that does not grow with its ratings."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import Count

from analysis.approval import sample
from analysis.audit.outcomes import SCRIPTED_NOTE
from dashboard.progress.calls import CallSummary, summarize_calls
from evenhand.spec.audit_pairs import count_calls
from evenhand.studies.models import Source, Study
from generation.expected_responses import expected_responses
from generation.models import Response, Verdict
from surveys.imported import IMPORTED
from surveys.models import Participant


@dataclass(frozen=True)
class Overview:
    responses: int
    expected_responses: int
    jobs: CallSummary
    has_report: bool
    simulation_notes: list[str]


@dataclass(frozen=True)
class ApprovalOverview(Overview):
    # By source and status: real always, pilot and simulated if they have anyone.
    participants: dict[str, Counter[str]]
    # By source. They count as completed, since a file of ratings does not say who left.
    imported: dict[str, int]

    @property
    def groups(self) -> list[tuple[str, Counter[str], int]]:
        """Each source that has anyone, with the statuses of its survey's visitors and its imported."""
        return [
            (source, statuses - Counter(completed=imported), imported)
            for source, statuses in self.participants.items()
            if (imported := self.imported.get(source, 0)) or statuses
        ]


@dataclass(frozen=True)
class AuditOverview(Overview):
    verdicts: int
    expected_verdicts: int


def overview(study: Study) -> ApprovalOverview | AuditOverview:
    return audit_overview(study) if study.kind == Study.Kind.AUDIT else _approval_overview(study)


def audit_overview(study: Study) -> AuditOverview:
    responses = Response.objects.filter(prompt__study=study).aggregate(all=Count("pk"), done=Count("text"))
    verdicts = Verdict.objects.filter(pair__study=study).aggregate(all=Count("pk"), done=Count("total"))
    jobs = summarize_calls(study)
    if jobs.unplanned:
        responses["all"], verdicts["all"] = count_calls(study.audit)
    return AuditOverview(
        responses=responses["done"],
        expected_responses=responses["all"],
        verdicts=verdicts["done"],
        expected_verdicts=verdicts["all"],
        jobs=jobs,
        has_report=verdicts["done"] > 0,
        simulation_notes=[SCRIPTED_NOTE] if study.is_demo else [],
    )


def _approval_overview(study: Study) -> ApprovalOverview:
    people, imported = {Source.REAL.value: Counter[str]()}, {}
    rows = study.participants.values_list("source", "status")
    for source, status, everyone, from_file in rows.annotate(n=Count("pk"), k=Count("pk", filter=IMPORTED)):
        people.setdefault(source, Counter())[status] = everyone
        if from_file and status == Participant.Status.COMPLETED:
            imported[source] = from_file
    reported = [source for source in (Source.REAL, Source.SIMULATED) if people.get(source)]
    return ApprovalOverview(
        jobs=summarize_calls(study),
        responses=study.stimuli.count(),
        expected_responses=len(expected_responses(study)),
        participants={source: people[source] for source in sample.ANALYSABLE if source in people},
        imported=dict(sorted(imported.items())),
        has_report=any(sample.blocks_of(study, source).filter(sample.RATED).exists() for source in reported),
        simulation_notes=sample.simulation_notes(study, participants=Source.SIMULATED in people),
    )
