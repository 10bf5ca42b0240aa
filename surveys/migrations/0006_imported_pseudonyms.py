"""Imported participants' pseudonyms and keys were in the order of their IDs, and ratings in the file's."""

import hashlib
from typing import Any

from django.db import migrations

CHILDREN = ["recruiterid", "pagetime", "screeninganswer", "stance", "assignment", "demographicanswer"]


def hide_order(apps: Any, schema_editor: Any) -> None:
    people = apps.get_model("surveys", "Participant").objects.filter(
        arrived_at=None, recruiter_id__recruiter="file"
    )
    ratings = apps.get_model("surveys", "Rating").objects
    with schema_editor.connection.cursor() as cursor:
        for study in apps.get_model("studies", "Study").objects.filter(pk__in=people.values("study")):
            theirs = people.filter(study=study)
            rename(cursor, study, theirs)
            references = [(f"surveys_{table}", "participant_id") for table in CHILDREN]
            renumber(cursor, theirs.order_by("pseudonym"), [("surveys_participant", "id"), *references])
            given = ratings.filter(assignment__participant__in=theirs)
            in_order = given.order_by("assignment__participant", "assignment__stimulus", "item")
            renumber(cursor, in_order, [("surveys_rating", "id")])
            # They hold the old pseudonyms or keys, and are built again on request.
            study.operations.filter(kind__in=["export", "roster"]).delete()


def rename(cursor: Any, study: Any, people: Any) -> None:
    """From the secret token, so that a backup gives the same pseudonyms whenever it is restored."""
    rows = list(people.values_list("pk", "pseudonym", "token"))
    names = {
        old: "p" + hashlib.sha256(f"pseudonym {token}".encode()).hexdigest()[:12] for _, old, token in rows
    }
    cursor.executemany(
        "UPDATE surveys_participant SET pseudonym = %s WHERE id = %s",
        [(names[old], pk) for pk, old, _ in rows],
    )
    for event in study.events.filter(details__has_key="participant"):
        if new := names.get(event.details["participant"]):
            study.events.filter(pk=event.pk).update(details=event.details | {"participant": new})


def renumber(cursor: Any, rows: Any, columns: list[tuple[str, str]]) -> None:
    """Deal the rows' own keys out again, in the rows' order. They pass through negatives to stay unique."""
    keys = list(rows.values_list("pk", flat=True))
    moves = [(-new, old) for new, old in zip(sorted(keys), keys, strict=True)]
    for table, column in columns:
        cursor.executemany(f"UPDATE {table} SET {column} = %s WHERE {column} = %s", moves)
        cursor.execute(f"UPDATE {table} SET {column} = -{column} WHERE {column} < 0")


class Migration(migrations.Migration):
    dependencies = [("surveys", "0005_reservations"), ("studies", "0005_study_creators")]
    operations = [migrations.RunPython(hide_order, migrations.RunPython.noop)]
