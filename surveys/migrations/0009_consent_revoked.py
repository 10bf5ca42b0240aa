from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("surveys", "0008_uncount_excluded")]

    operations = [
        migrations.AddField(
            "participant",
            "consent_revoked",
            models.BooleanField(
                default=False,
                db_default=False,
                help_text="A recruiter's export said so. Their rows are never read.",
            ),
        ),
    ]
