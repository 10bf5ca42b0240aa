"""Where an audit's imported results came from, in words for reports, datasets and pages."""

from collections import defaultdict

from django.db.models import Count

from analysis.evidence.outcomes import SCRIPTED_NOTE, SIMULATED_ORIGIN
from analysis.formatting import count, listing
from evenhand.studies.models import Result, Study
from generation.models import Response, Verdict

ROLES = ((Response, "model", "response"), (Verdict, "judge", "verdict"))


def describe_imports(study: Study) -> dict[str, str]:
    """Say for each model and judge with imported results how many came from where."""
    parts = defaultdict(list)
    for table, role, noun in ROLES:
        rows = table.objects.filter(table.GIVEN, study=study).exclude(origin=Result.CALLED)
        for name, origin, total in sorted(rows.values_list(role, "origin").annotate(Count("pk"))):
            parts[name].append(f"{count(total, noun)} imported from the {origin}")
    return {name: "; ".join(said) for name, said in parts.items()}


def audit_simulation_notes(study: Study) -> list[str]:
    """Say which of an audit's results were not given by the models or judges that they stand for."""
    if study.is_demo:
        return [SCRIPTED_NOTE]
    notes = []
    for table, role, noun in ROLES:
        rows = table.objects.filter(study=study, origin__startswith=SIMULATED_ORIGIN)
        if names := sorted(rows.values_list(role, flat=True).distinct()):
            notes.append(f"Simulated {noun}s were imported for {listing(names)}. They are not real results.")
    return notes
