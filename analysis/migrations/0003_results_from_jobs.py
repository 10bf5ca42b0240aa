"""Copy to each review of a comment what its job held."""

from django.db import migrations
from django.db.migrations.state import StateApps
from django.db.models import OuterRef, Subquery


def copy_from_jobs(apps: StateApps, schema_editor: object) -> None:
    reviews = apps.get_model("analysis", "TextReview").objects
    own = apps.get_model("studies", "Job").objects.filter(pk=OuterRef("job"))
    reviews.update(
        study=Subquery(own.values("study")),
        key=Subquery(own.values("key")),
        judge=Subquery(own.values("model")),
    )
    # Release 0.1.0 gave an imported review a finished job that had made no call.
    reviews.exclude(label="").exclude(job__attempts__failure="").update(origin="import")


class Migration(migrations.Migration):
    dependencies = [("analysis", "0002_results")]

    operations = [migrations.RunPython(copy_from_jobs)]
