"""Recounts a study's cells and quotas while its participants carry on."""

from collections import Counter
from collections.abc import Callable

from django.db import connection

from evenhand.studies.models import Source, Study
from evenhand.studies.snapshots import snapshot
from surveys import queries
from surveys.allocation import count_places, recount_cells
from surveys.models import Assignment, Cell
from surveys.quotas import COUNTED, add_to_counters, count_groups, recount_quotas


def prepare_recount(study: Study) -> Callable[[], None]:
    """Do the slow counting now, and return the quick step that stores it, to be called in a transaction.

    What is stored is each counter's error, which participants who answer in between do not change.
    """
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return lambda: _recount(study)
    with snapshot():
        changes = _count_changes(study)
        cells, quotas = _errors_in_cells(study), _errors_in_quotas(study)

    def correct() -> None:
        if _count_changes(study) != changes:
            _recount(study)
            return
        queries.add_to_cells(cells)
        for (source, group), error in quotas.items():
            if error:
                add_to_counters(study, source, [group], error)

    return correct


def _recount(study: Study) -> None:
    recount_cells(study)
    recount_quotas(study)


def _count_changes(study: Study) -> int:
    """Count the logged events, such as a withdrawal or an exclusion, that can change the errors."""
    return study.events.exclude(action="load").exclude(action__startswith="import").count()


def _errors_in_cells(study: Study) -> list[tuple[int, str, int, int]]:
    counted = count_places(Assignment.objects.filter(participant__study=study))
    stored = Cell.objects.filter(side__issue__study=study).values_list("side", "source", "stimulus", "filled")
    errors = Counter({row[:3]: row[3] for row in counted})
    errors.subtract({row[:3]: row[3] for row in stored})
    # Previews are deleted without a trace in the log.
    return [
        (side, source, stimulus, error)
        for (side, source, stimulus), error in errors.items()
        if error and source != Source.PREVIEW
    ]


def _errors_in_quotas(study: Study) -> Counter[tuple[str, tuple[str, str, str]]]:
    errors = Counter(
        {(source, group): n for source in COUNTED for group, n in count_groups(study, source).items()}
    )
    stored = study.quota_counts.values_list("source", "kind", "subject", "value", "completed")
    errors.subtract({(row[0], row[1:4]): row[4] for row in stored})
    return errors
