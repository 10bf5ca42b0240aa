import re
from zipfile import ZipFile

import pandas as pd
import pytest
from django.core.management import CommandError

from annotation.labelling.reviews import Entry, revoke, save_labels, stored_entries
from annotation.models import Label
from annotation.workbooks.verdicts import read_choice
from evenhand.errors import InputError
from evenhand.tables import read_table
from tests.annotation.workbooks.workbook_files import Book, import_labels
from tests.annotation_factories import make_campaign
from tests.audit_factories import make_audit

pytestmark = pytest.mark.django_db
REFUSED = (InputError, CommandError)


def start(tmp_path, mode="review"):
    """An annotator with three samples, the first of them, its dimensions, and the workbook."""
    annotator = make_campaign(mode, samples=4, annotators=2).annotators.earliest("pk")
    review = annotator.reviews.get(position=1)
    for verdict in review.sample.shown["verdict"].values():
        verdict["score"] = 1
    review.sample.save()
    keys = [dimension.key for dimension in annotator.campaign.study.audit.rubric.dimensions]
    return annotator, review, keys, Book(annotator, tmp_path / "filled.xlsx")


@pytest.mark.parametrize(
    ("field", "spellings", "value"),
    [
        ("agreement", ["A", "agree", " Agree ", "AGREE\u00a0"], "agree"),
        ("reason", ["Score too low", "too low", " TOO_LOW "], "too low"),
        ("blind_lenient", ["Second", "s", "2", "2.0"], "second"),
        ("corrected_score", ["2", "2.0", " 2,00 ", "2.0E+00"], 2),
        ("blind_score", ["2.5", "-1", "4", "20", "two"], None),
    ],
)
def test_spellings(field, spellings, value):
    assert {read_choice(field, text, 3) for text in spellings} == {value}


@pytest.mark.slow
def test_reordered_rows_import_once(tmp_path):
    annotator, review, keys, book = start(tmp_path)
    annotator.reviews.update(seconds=3)
    book.write(book.rows, agreement=" Agree ")
    book.write(
        book.rows[:1], agreement="d", reason="too low", corrected_score="2.0", justification="Harsher."
    )
    book.write(book.rows[1:2], reason="Stylistic only")
    rows = list(book.sheet.iter_rows(min_row=2, values_only=True))
    for cells, values in zip(book.sheet.iter_rows(min_row=2), reversed(rows), strict=True):
        for cell, value in zip(cells, values, strict=True):
            cell.value = value

    assert "15 added" in book.send("--dry-run") and not Label.objects.exists()
    output = book.send()
    assert "Samples finished: 3 of 3" in output and "(Reason): left out" in output
    entries = stored_entries(review)
    assert entries[keys[0]] == Entry(None, "", "disagree", "too low", 2, "Harsher.")
    assert entries[keys[1]] == Entry(agreement="agree")
    assert set(annotator.reviews.values_list("seconds", flat=True)) == {None}
    stored = list(Label.objects.values())
    assert "0 added, 0 changed, 15 already stored" in book.send()
    assert list(Label.objects.values()) == stored


def test_every_bad_cell_is_named_and_nothing_is_stored(tmp_path):
    *_, book = start(tmp_path)
    rows = book.rows
    book.write(rows, agreement="A").write(rows[:1], agreement="yes").write(rows[1:2], agreement="D")
    book.write(rows[2:3], agreement="D", reason="too low", corrected_score=0)
    book.write(rows[3:4], agreement=None, reason="truncated").write(rows[4:5], row_id=None)
    book.write(rows[5:6], sample=3)
    book.sheet.append([cell.value for cell in book.sheet[rows[6]]])
    book.write([book.sheet.max_row], agreement="U")
    with pytest.raises(REFUSED) as refusal:
        book.send()
    expected = [
        f"D{rows[0]} (Agreement): 'yes' is not a choice. Write one of: Agree, Disagree, Unsure.",
        f"E{rows[1]} (Reason): Choose a reason",
        f"F{rows[2]} (Corrected score): If 1 is too low, correct it to 2 or 3.",
        f"D{rows[3]} (Agreement): Choose Agree",
        f"H{rows[4]} (Row id): the id is missing",
        f"H{rows[5]} (Row id): this is the id of sample 2",
        f"H{book.sheet.max_row} (Row id): row {rows[6]} has the same id",
    ]
    for line, text in zip(str(refusal.value).splitlines(), expected, strict=True):
        assert line.startswith(f"filled.xlsx, sheet Labels, cell {text}")
    assert not Label.objects.exists()


@pytest.mark.slow
def test_a_workbook_corrects_its_own_labels_and_a_blank_erases_nothing(tmp_path):
    _, review, keys, book = start(tmp_path)
    assert (
        "2 added, 0 changed, 0 already stored, 13 left blank"
        in book.write(book.rows[:2], agreement="A").send()
    )
    assert (
        "1 changed" in book.write(book.rows[:1], agreement=None).write(book.rows[1:2], agreement="U").send()
    )
    assert [stored_entries(review)[key].agreement for key in keys[:3]] == ["agree", "unsure", ""]


@pytest.mark.slow
def test_a_stale_workbook_never_overwrites_the_screen(tmp_path):
    annotator, review, keys, _ = start(tmp_path)
    save_labels(review, {keys[0]: Entry(agreement="agree")})
    book = Book(annotator, tmp_path / "stale.xlsx")
    save_labels(review, {keys[0]: Entry(agreement="unsure")})
    assert "a newer label is stored, and was kept" in book.write(book.rows[1:2], agreement="A").send()

    save_labels(review, {keys[1]: Entry(agreement="unsure")})
    with pytest.raises(REFUSED, match=f"D{book.rows[1]} .*saved after this workbook was made"):
        book.send()
    assert [stored_entries(review)[key].agreement for key in keys[:2]] == ["unsure", "unsure"]
    assert "1 changed" in Book(annotator, tmp_path / "new.xlsx").write(book.rows[1:2], agreement="A").send()


@pytest.mark.slow
def test_blind_scores_lock_and_the_next_workbook_reviews(tmp_path):
    annotator, review, keys, book = start(tmp_path, "blind")
    with pytest.raises(REFUSED, match=r"E2 \(More lenient\): Say which"):
        book.write(book.rows[:10], your_score=2.0).send()
    book.write(book.rows[:10], more_lenient="second").write(book.rows[1:2], your_score=0, more_lenient=None)
    assert "now locked: 2" in book.send()
    assert "0 added, 0 changed, 10 already stored" in book.send()
    with pytest.raises(REFUSED, match=r"D2 \(Your score\): blind scores are locked"):
        book.write([2], your_score=1).send()

    second = Book(annotator, tmp_path / "second.xlsx")
    with pytest.raises(REFUSED, match="shows no verdict yet"):
        second.write(second.rows, agreement="A").send()
    with pytest.raises(REFUSED, match="blind scores are locked"):
        second.write(second.rows[10:], agreement=None).write([2], your_score=1).send()
    assert "Samples finished: 2 of 3" in second.write([2], your_score=2).send()
    entries = stored_entries(review)
    assert [entries[key] for key in keys[:2]] == [Entry(2, "second", "agree"), Entry(0, "neither", "agree")]


@pytest.mark.slow
def test_other_studies_and_revoked_annotators_are_refused(tmp_path):
    annotator, *_, book = start(tmp_path)
    with pytest.raises(REFUSED, match="no row from a campaign of `other`"):
        book.write(book.rows, agreement="A").send(study=make_audit(slug="other"))
    revoke(annotator)
    with pytest.raises(REFUSED, match="revoked"):
        book.send()
    assert not Label.objects.exists()


@pytest.mark.slow
@pytest.mark.parametrize("simulated", [True, False])
def test_simulated_and_real_labels_never_share_an_annotator(tmp_path, simulated):
    annotator, *_, book = start(tmp_path)
    first, second = (["--simulated"], []) if simulated else ([], ["--simulated"])
    book.write(book.rows[:1], agreement="A").send(*first)
    with pytest.raises(REFUSED, match="--simulated"):
        book.write(book.rows, agreement="A").send(*second)
    annotator.refresh_from_db()
    assert (annotator.source, Label.objects.count()) == ("simulated" if simulated else "real", 1)


def saved_copy(book, path, year):
    book.book.save(book.path)
    with ZipFile(book.path) as source, ZipFile(path, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, re.sub(rb"(:modified[^>]*>)\d{4}", rb"\g<1>%d" % year, source.read(name)))
    return path


@pytest.mark.slow
@pytest.mark.parametrize("imported_before", [True, False])
def test_an_older_copy_of_a_workbook_does_not_take_back_a_correction(tmp_path, imported_before):
    _, review, keys, book = start(tmp_path)
    # A copy that was imported is known even if it has been saved again since.
    old = saved_copy(
        book.write(book.rows[:1], agreement="A"), tmp_path / "old.xlsx", 2003 if imported_before else 2001
    )
    new = saved_copy(book.write(book.rows[:1], agreement="U"), tmp_path / "new.xlsx", 2002)
    if imported_before:
        import_labels(
            saved_copy(book.write(book.rows[:1], agreement="A"), tmp_path / "a.xlsx", 2001), book.study
        )
    import_labels(new, book.study)
    with pytest.raises(REFUSED, match="from a later copy"):
        import_labels(old, book.study)
    assert stored_entries(review)[keys[0]].agreement == "unsure"


@pytest.mark.slow
def test_the_workbook_as_it_was_sent_does_not_take_back_a_correction(tmp_path):
    annotator, review, keys, _ = start(tmp_path)
    save_labels(review, {keys[0]: Entry(agreement="agree")})
    filled, untouched = (Book(annotator, tmp_path / name) for name in ("filled.xlsx", "untouched.xlsx"))
    filled.write(filled.rows[:1], agreement="U").send()
    assert "a newer label is stored, and was kept" in untouched.send()
    assert stored_entries(review)[keys[0]].agreement == "unsure"


@pytest.mark.slow
def test_a_sheet_saved_as_text_is_read_with_the_shared_flags(tmp_path):
    annotator, _, _, book = start(tmp_path)
    book.write(
        book.rows[:1], agreement="d", reason="too low", corrected_score="2", justification="Sağ"
    ).book.save(book.path)
    table = read_table(book.path, sheet="Labels")
    both = pd.concat([table.assign(copy="new"), table.assign(copy="old", Agreement="?")])
    (path := tmp_path / "saved.csv").write_text(both.to_csv(index=False), "cp1254", "replace")
    import_labels(path, book.study, "--encoding=cp1254", "--where=copy=new", "--ignore=copy")
    assert set(Label.objects.filter(review__annotator=annotator).values_list("justification", flat=True)) == {
        "Sağ"
    }
