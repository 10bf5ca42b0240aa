from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("studies", "0010_probes"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="page_message",
            field=models.TextField(blank=True, default="", help_text="The same, as a page words it."),
        ),
        migrations.AlterField(
            model_name="job",
            name="kind",
            field=models.CharField(help_text="Names its handler in evenhand/kinds.py.", max_length=30),
        ),
    ]
