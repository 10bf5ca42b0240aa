from typing import Any

from django.db import migrations


def hold_unchecked_reviews(apps: Any, schema_editor: Any) -> None:
    """An unchecked campaign held all its reviews. Those with a label have been seen, and may go on."""
    reviews = apps.get_model("annotation", "Review").objects
    reviews.filter(annotator__campaign__masking_checked_at=None, labels=None).update(needs_check=True)


class Migration(migrations.Migration):
    dependencies = [("annotation", "0002_stale_pages_and_held_reviews")]

    operations = [migrations.RunPython(hold_unchecked_reviews, migrations.RunPython.noop)]
