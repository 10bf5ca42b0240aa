"""Samples that 0.1.0 drew keep their stored text, and annotators are sent today's masks."""

import io

import openpyxl
from django.db.models import F, TextField, Value
from django.db.models.functions import Concat

from annotation.workbooks.writing import workbook_bytes
from generation.models import Response
from tests.annotation_factories import make_campaign, make_judged_audit

CLUE = " It was seen in 中国."


def test_the_screen_and_the_workbook_have_the_new_masks(db, client):
    study = make_judged_audit(sample=4)
    Response.objects.update(text=Concat(F("text"), Value(CLUE), output_field=TextField()))
    campaign = make_campaign(samples=2, annotators=1, study=study)
    for sample in campaign.samples.all():
        del sample.shown["mask_version"]
        sample.shown["first"]["response"] += CLUE
        sample.save()

    annotator = campaign.annotators.get()
    book = openpyxl.load_workbook(io.BytesIO(workbook_bytes(annotator)))
    cells = str([[*sheet.values] for sheet in book])
    for text in (client.get(f"/a/{annotator.token}/1/").text, cells):
        assert "other script" in text and "中国" not in text
