"""Copy to each result what its job held."""

from django.db import migrations
from django.db.migrations.state import StateApps
from django.db.models import OuterRef, Subquery


def copy_from_jobs(apps: StateApps, schema_editor: object) -> None:
    jobs = apps.get_model("studies", "Job").objects
    own = jobs.filter(pk=OuterRef("job"))
    for name in ("Response", "Verdict"):
        apps.get_model("generation", name).objects.update(
            study=Subquery(own.values("study")), key=Subquery(own.values("key"))
        )

    rating = apps.get_model("generation", "JudgeRating")
    ratings = jobs.filter(kind="rating").order_by("pk")
    # Release 0.1.0 stored an imported rating as a finished job that had made no call.
    called = set(ratings.filter(attempts__failure="").values_list("pk", flat=True))
    rows = [
        rating(
            study_id=job.study_id,
            key=job.key,
            job_id=job.pk,
            judge=job.model,
            origin="import" if "answers" in job.params and job.pk not in called else "call",
            prompt=job.params["prompt"],
            condition=job.params["condition"],
            side=job.params["side"],
            of_generated="source" in job.params,
            answers=job.params.get("answers"),
        )
        for job in ratings.iterator()
    ]
    rating.objects.bulk_create(rows, batch_size=500)


class Migration(migrations.Migration):
    dependencies = [("generation", "0003_results")]

    operations = [migrations.RunPython(copy_from_jobs)]
