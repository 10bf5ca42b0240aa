from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("studies", "0007_erasures"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="overruns",
            field=models.JSONField(
                default=dict,
                help_text="For each model that has answered: the most that a call cost beyond its prices.",
            ),
        ),
    ]
