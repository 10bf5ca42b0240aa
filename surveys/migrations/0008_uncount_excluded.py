"""Completions that speed or failed checks exclude no longer fill the cap or a quota."""

from typing import Any

from django.db import migrations
from django.db.models import Count, F


def uncount(apps: Any, schema_editor: Any) -> None:
    def rows(model: str) -> Any:
        return apps.get_model("surveys", model).objects

    def take_off(people: int, study: int, source: str, kind: str, subject: str = "", value: str = "") -> None:
        counter = rows("QuotaCount").filter(
            study=study, source=source, kind=kind, subject=subject, value=value
        )
        counter.filter(completed__gte=people).update(completed=F("completed") - people)

    freed = rows("Participant").filter(status="completed", places_freed=True)
    for study, source, people in freed.values_list("study", "source").annotate(Count("pk")):
        take_off(people, study, source, "total")
        theirs = freed.filter(study=study, source=source)
        answers = rows("ScreeningAnswer").filter(participant__in=theirs).values_list("key", "answer")
        rated = rows("Assignment").filter(participant__in=theirs, state="rated")
        sides = rated.values_list("stance__issue__key", "stance__side__key")
        for kind, groups in [("answer", answers), ("side", sides)]:
            for subject, value, count in groups.annotate(people=Count("participant", distinct=True)):
                take_off(count, study, source, kind, subject, value)


class Migration(migrations.Migration):
    dependencies = [("surveys", "0007_turned_away")]
    operations = [migrations.RunPython(uncount, migrations.RunPython.noop)]
