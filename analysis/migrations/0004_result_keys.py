"""Require a study and a key of its own of each review of a comment."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("analysis", "0003_results_from_jobs")]

    operations = [
        migrations.AlterField(
            "textreview",
            "study",
            models.ForeignKey("studies.study", models.CASCADE, related_name="+", db_index=False),
        ),
        migrations.AlterField(
            "textreview",
            "key",
            models.CharField(help_text="A digest of what determines the result.", max_length=64),
        ),
        migrations.AddConstraint(
            "textreview", models.UniqueConstraint(fields=("study", "key"), name="textreview_key_once")
        ),
    ]
