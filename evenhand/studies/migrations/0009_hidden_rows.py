from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("studies", "0008_overruns"),
    ]

    operations = [
        migrations.CreateModel(
            name="HiddenRows",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("table_name", models.CharField(max_length=100)),
                ("first_id", models.BigIntegerField()),
                ("last_id", models.BigIntegerField()),
                (
                    "is_staged",
                    models.BooleanField(
                        help_text="True: an import is storing them. False: they are discarded."
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["table_name", "last_id"], name="hidden_rows")],
            },
        ),
    ]
