from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("studies", "0009_hidden_rows"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="probes",
            field=models.JSONField(default=dict, help_text="For each model: what its server accepts."),
        ),
        migrations.AlterField(
            model_name="run",
            name="spent",
            field=models.FloatField(
                default=0, help_text="The known costs of all the study's attempts and probes."
            ),
        ),
    ]
