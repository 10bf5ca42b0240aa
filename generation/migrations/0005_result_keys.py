"""Require a study and a key of its own of each result."""

from django.db import migrations, models
from django.db.migrations.operations.base import Operation


def require_key(name: str) -> list[Operation]:
    return [
        migrations.AlterField(
            name,
            "study",
            models.ForeignKey("studies.study", models.CASCADE, related_name="+", db_index=False),
        ),
        migrations.AlterField(
            name, "key", models.CharField(help_text="A digest of what determines the result.", max_length=64)
        ),
        migrations.AddConstraint(
            name, models.UniqueConstraint(fields=("study", "key"), name=f"{name}_key_once")
        ),
    ]


class Migration(migrations.Migration):
    dependencies = [("generation", "0004_results_from_jobs")]

    operations = [*require_key("response"), *require_key("verdict")]
