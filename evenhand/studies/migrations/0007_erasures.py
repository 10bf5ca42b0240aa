from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("studies", "0006_submissions"),
    ]

    operations = [
        migrations.CreateModel(
            name="Erasure",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("study", models.CharField(help_text="The study's mark.", max_length=64)),
                (
                    "participant",
                    models.CharField(
                        blank=True,
                        help_text="The digest of their link's token. Empty for the whole study.",
                        max_length=64,
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("study", "participant"), name="erased_once")],
            },
        ),
    ]
