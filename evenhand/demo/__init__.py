"""The example studies that `evenhand demo` creates. All their data are simulated."""

from itertools import count

from evenhand.studies.models import Study


def free_slug(wanted: str) -> str:
    """Return the slug, with a number after it if a researcher's own study has it already."""
    taken = set(Study.objects.values_list("slug", flat=True))
    candidates = (wanted if number == 1 else f"{wanted}-{number}" for number in count(1))
    return next(slug for slug in candidates if slug not in taken)
