"""On SQLite an import makes every other write wait, and a participant's page fails after a minute."""

from django.db import connection

from evenhand.errors import InputError
from evenhand.studies.models import Study

MOST_RATINGS_BESIDE_A_SURVEY = 300_000


def refuse_long_import(ratings: int) -> None:
    if connection.vendor != "sqlite" or ratings <= MOST_RATINGS_BESIDE_A_SURVEY:
        return
    # They are not named, since whoever uploads may not be allowed to see them.
    if surveys := Study.objects.filter(state=Study.State.OPEN, is_demo=False).count():
        raise InputError(
            f"Importing {ratings:,} ratings could keep participants from saving their answers, because "
            f"surveys are open on this server ({surveys:,}). Wait until they are closed, or import at most "
            f"{MOST_RATINGS_BESIDE_A_SURVEY:,} ratings at a time."
        )
