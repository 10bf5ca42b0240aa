"""Keeps track of the judges that came after people had labelled, and so could be tuned to their labels."""

from collections.abc import Iterable, Mapping

from django.db.models import Max

from evenhand.studies.models import Source, Study

LATE_JUDGES = "late_judges"  # Its key in the details of each load.


def late_judges(study: Study) -> dict[str, int]:
    """Return for each such judge the number of the last campaign that had labels when it came."""
    details = study.events.filter(action="load").order_by("pk").values_list("details", flat=True).last()
    return dict((details or {}).get(LATE_JUDGES, {}))


def late_after_revision(study: Study, renames: Mapping[str, str], arriving: Iterable[str]) -> dict[str, int]:
    late = {renames.get(name, name): number for name, number in late_judges(study).items()}
    labelled = study.campaigns.filter(
        annotators__source=Source.REAL, annotators__reviews__completed_at__isnull=False
    )
    last = labelled.aggregate(last=Max("number"))["last"]
    return late | dict.fromkeys(arriving if last else (), last)
