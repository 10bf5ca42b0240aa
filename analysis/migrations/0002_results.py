"""Add the columns that let a review of a comment do without a job."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("analysis", "0001_initial")]

    operations = [
        migrations.AddField(
            "textreview",
            "study",
            models.ForeignKey("studies.study", models.CASCADE, related_name="+", db_index=False, null=True),
        ),
        migrations.AddField("textreview", "key", models.CharField(default="", max_length=64)),
        migrations.AddField(
            "textreview",
            "origin",
            models.CharField(default="call", help_text="`call`, or what it came from.", max_length=200),
        ),
        migrations.AddField(
            "textreview",
            "failure",
            models.CharField(blank=True, help_text="Why a row without a job is empty.", max_length=30),
        ),
        migrations.AlterField(
            "textreview", "job", models.OneToOneField("studies.job", models.CASCADE, null=True)
        ),
        migrations.AddField(
            "textreview", "judge", models.CharField(default="", max_length=200), preserve_default=False
        ),
        migrations.AlterModelOptions("textreview", {"default_related_name": "text_review"}),
    ]
