"""A blind campaign that 0.1.0 left half done is finished after the upgrade.

0.1.0 itself drew it, saved its labels and wrote the second annotator's workbook. Each annotator has one
sample finished, one whose verdict they have begun to review, and one with a single score of their own.
"""

import sqlite3
from contextlib import closing

import openpyxl
import pytest
from django.db import connection

from annotation.labelling.reviews import Entry, stored_entries
from annotation.models import Annotator
from tests.annotation.labelling.sample_page import form_data
from tests.annotation.workbooks.workbook_files import Book
from tests.compatibility import releases
from tests.importing.reports import run

RELEASE = releases.FOLDER / "0.1.0"
BEGUN = Entry(1, "first", "unsure")
EXPECTED = [
    [Entry(1, "first", "unsure", justification="Simulated label.")] * 5,
    [BEGUN, *[Entry(1, "first", "agree")] * 4],
    [Entry(2, "second", "agree"), *[Entry(0, "neither", "agree")] * 4],
]


def fill_in_blanks(page):
    data = form_data(page)
    field, answer = ("blind_score", "0") if data["stage"] == "blind" else ("agreement", "agree")
    return {f"{prefix}-{field}": answer for prefix in data["dimension"]} | data


@pytest.mark.slow
def test_it_is_finished_by_link_and_by_the_workbook_that_was_sent(switch, client, tmp_path):
    switch("sqlite")
    releases.unpack_database(RELEASE, path := connection.settings_dict["NAME"])
    with closing(sqlite3.connect(path)) as database:
        database.executescript((RELEASE / "simulated-half-done.sql").read_text("utf-8"))
        # The stored links let nobody in, so give one that does before the upgrade.
        database.executescript("UPDATE annotation_annotator SET token = 'sent' WHERE name = 'annotator-05'")
    assert run("campaign", releases.AUDIT).count(" 1 of 3 ") == 2
    by_link, by_workbook = Annotator.objects.filter(campaign__number=2).order_by("pk")

    assert "Continue with sample 2" in client.get("/a/sent/").text
    page = client.get(address := "/a/sent/2/")
    for _ in range(3):
        page = client.post(address, fill_in_blanks(page.text), follow=True)
        address = page.redirect_chain[-1][0]
    assert "You have finished. Thank you." in page.text

    book = openpyxl.load_workbook(RELEASE / "simulated-half-done.xlsx")
    columns = {cell.value: cell.column - 1 for cell in book["Labels"][1]}
    for row in book["Labels"].iter_rows(min_row=2):
        header, answer = ("Your score", 0) if row[0].value == 3 else ("Agreement", "Agree")
        if row[columns["Row id"]].value and row[columns[header]].value is None:
            row[columns[header]].value = answer
    book.save(filled := tmp_path / "filled.xlsx")
    said = run("import", "labels", filled, "--study", releases.AUDIT, "--simulated")
    assert "8 added, 0 changed, 7 already stored, 0 left blank" in said
    verdicts = Book(by_workbook, tmp_path / "verdicts.xlsx")
    assert "Samples finished: 3 of 3" in verdicts.write(verdicts.rows[10:], agreement="A").send("--simulated")

    for annotator in (by_link, by_workbook):
        reviews = annotator.reviews.order_by("position")
        assert [list(stored_entries(review).values()) for review in reviews] == EXPECTED
        assert all(review.completed_at for review in reviews)
