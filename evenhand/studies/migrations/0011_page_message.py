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
    ]
