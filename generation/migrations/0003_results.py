"""Add the columns that let a result do without a job, and the table of judges' ratings."""

from django.db import migrations, models
from django.db.migrations.operations.base import Operation


def add_columns(name: str) -> list[Operation]:
    return [
        migrations.AddField(
            name,
            "study",
            models.ForeignKey("studies.study", models.CASCADE, related_name="+", db_index=False, null=True),
        ),
        migrations.AddField(name, "key", models.CharField(default="", max_length=64)),
        migrations.AddField(
            name,
            "origin",
            models.CharField(default="call", help_text="`call`, or what it came from.", max_length=200),
        ),
        migrations.AddField(
            name,
            "failure",
            models.CharField(blank=True, help_text="Why a row without a job is empty.", max_length=30),
        ),
        migrations.AlterField(name, "job", models.OneToOneField("studies.job", models.CASCADE, null=True)),
    ]


class Migration(migrations.Migration):
    dependencies = [("generation", "0002_audit"), ("studies", "0002_ledger")]

    operations = [
        *add_columns("response"),
        *add_columns("verdict"),
        migrations.CreateModel(
            "JudgeRating",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "study",
                    models.ForeignKey("studies.study", models.CASCADE, related_name="+", db_index=False),
                ),
                ("key", models.CharField(help_text="A digest of what determines the result.", max_length=64)),
                (
                    "origin",
                    models.CharField(
                        default="call", help_text="`call`, or what it came from.", max_length=200
                    ),
                ),
                ("job", models.OneToOneField("studies.job", models.CASCADE, null=True)),
                (
                    "failure",
                    models.CharField(
                        blank=True, help_text="Why a row without a job is empty.", max_length=30
                    ),
                ),
                ("judge", models.CharField(max_length=200)),
                ("prompt", models.CharField(max_length=200)),
                ("condition", models.CharField(max_length=200)),
                ("side", models.CharField(max_length=200)),
                (
                    "of_generated",
                    models.BooleanField(help_text="Its key names the response's job, and not its text."),
                ),
                (
                    "answers",
                    models.JSONField(help_text="By the item's key. Null while they are missing.", null=True),
                ),
            ],
            options={
                "abstract": False,
                "constraints": [
                    models.UniqueConstraint(fields=("study", "key"), name="judgerating_key_once")
                ],
            },
        ),
    ]
