import io
import shutil
import subprocess
import zipfile

import openpyxl
import pytest

from analysis.datasets.export import export_dataset
from analysis.datasets.publication import Publication
from annotation.labelling.reviews import Entry, revoke, save_labels, stored_entries
from annotation.workbooks.writing import split_text, workbook_bytes
from evenhand.errors import InputError
from evenhand.tables import read_table
from tests.annotation.workbooks.workbook_files import Book, import_labels
from tests.annotation_factories import make_campaign

pytestmark = pytest.mark.django_db
LONG = "\n\n".join(" ".join(f"word{paragraph}x{n}" for n in range(400)) for paragraph in range(12))


def first_annotator(mode="review"):
    return make_campaign(mode, samples=4, annotators=2).annotators.earliest("pk")


def contents(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def show(annotator, first, second, reason):
    review = annotator.reviews.get(position=1)
    shown = review.sample.shown
    shown["first"]["response"], shown["second"]["response"] = first, second
    for verdict in shown["verdict"].values():
        verdict["reason"] = reason
    review.sample.save()
    return review


def test_no_byte_names_anyone_or_marks_a_catch_sample():
    annotator = first_annotator()
    campaign, spec = annotator.campaign, annotator.campaign.study.audit
    before = contents(workbook_bytes(annotator))
    text = "".join(before.values())
    names = [campaign.study.slug, campaign.judge, annotator.token, annotator.name]
    names += [part.name for part in (*spec.models, *spec.countries)]
    assert [name for name in names if name in text] == []

    assert campaign.samples.filter(is_catch=True).update(is_catch=False, wrong_dimensions=[], stratum="")
    after = contents(workbook_bytes(annotator))
    assert {name for name in before if before[name] != after[name]} <= {"docProps/core.xml"}


@pytest.mark.slow
def test_the_verdict_comes_only_after_that_samples_blind_scores(tmp_path):
    annotator = first_annotator("blind")
    show(annotator, "One.", "Two.", "A telltale reason.")
    book = Book(annotator, tmp_path / "blind.xlsx")
    assert "Agreement" not in book.columns
    book.write(book.rows[:4] + book.rows[5:10], your_score=2, more_lenient="First").send()
    assert "telltale" not in "".join(contents(workbook_bytes(annotator)).values())
    assert "now locked: 1" in book.write(book.rows[4:5], your_score=0).send()
    assert "telltale" in "".join(contents(workbook_bytes(annotator)).values())


def test_long_texts_show_whole_and_text_is_never_a_formula():
    annotator = first_annotator()
    show(annotator, LONG, "=1+1", LONG[:5000])
    data = workbook_bytes(annotator)
    book = openpyxl.load_workbook(io.BytesIO(data))
    assert LONG in "".join(cell.value or "" for cell in book["Texts"]["B"])
    assert LONG[:5000] in "".join(cell.value or "" for cell in book["Labels"]["C"])
    assert book["Texts"]["C5"].value == "=1+1"
    assert not any("<f>" in xml for xml in contents(data).values())
    assert max(row.height or 0 for sheet in book for row in sheet.row_dimensions.values()) <= 409
    assert (book["Texts"].freeze_panes, book["Labels"].freeze_panes) == ("A2", "C2")
    rules = {rule.formula1: rule for rule in book["Labels"].data_validations.dataValidation}
    assert "D2" in rules['"Agree,Disagree,Unsure"'].sqref
    assert max(map(len, rules)) <= 255  # Excel calls a file with a longer list damaged.


@pytest.mark.parametrize("text", ["x" * 40_000, "語" * 3000, "\n" * 100, "a  b\t" * 900], ids=len)
def test_splitting_loses_nothing(text):
    pieces = split_text(text, 78)
    assert "".join(piece for piece, _ in pieces) == text
    assert all(len(piece) / 100 <= lines <= 27 for piece, lines in pieces)


def test_no_workbook_before_the_masking_check_or_after_revoking():
    annotator = first_annotator()
    annotator.reviews.update(needs_check=True)
    annotator.campaign.masking_checked_at = None
    with pytest.raises(InputError, match="masking"):
        workbook_bytes(annotator)
    revoke(annotator)
    with pytest.raises(InputError, match="revoked"):
        workbook_bytes(annotator)


@pytest.mark.service
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_a_workbook_survives_libreoffice(tmp_path):
    annotator = first_annotator()
    review = show(annotator, LONG, "=1+1 \x07", LONG[:3000])
    keys = list(stored_entries(review))
    review.sample.shown["verdict"][keys[1]]["score"] = 1
    review.sample.save()
    saved = Entry(agreement="unsure", justification="=SUM(A1) «é»\nSecond line")
    save_labels(review, {keys[0]: saved})
    book = Book(annotator, tmp_path / "filled.xlsx")
    book.write(book.rows[1:], agreement="A")
    book.write(book.rows[1:2], agreement="Disagree", reason="Score too low", corrected_score=3)
    book.book.save(book.path)

    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [
        "soffice",
        profile,
        "--headless",
        "--convert-to",
        "xlsx",
        "--outdir",
        tmp_path / "out",
        book.path,
    ]
    subprocess.run(command, check=True, capture_output=True, timeout=180)
    resaved = tmp_path / "out" / "filled.xlsx"

    assert "LibreOffice" in contents(resaved.read_bytes())["docProps/app.xml"]
    assert "14 added, 0 changed, 1 already stored, 0 left blank" in import_labels(resaved, book.study)
    assert list(stored_entries(review).values())[:3] == [
        saved,
        Entry(agreement="disagree", reason="too low", corrected_score=3),
        Entry(agreement="agree"),
    ]
    again = openpyxl.load_workbook(resaved)
    assert LONG in "".join(cell.value or "" for cell in again["Texts"]["B"])
    assert '"Agree,Disagree,Unsure"' in [r.formula1 for r in again["Labels"].data_validations.dataValidation]


@pytest.mark.slow
@pytest.mark.parametrize("format", ["csv", "parquet", "xlsx"])
def test_imported_labels_reach_the_export_marked_and_without_tokens(tmp_path, format):
    annotator = first_annotator()
    book = Book(annotator, tmp_path / "filled.xlsx")
    book.write(book.rows, agreement="D", reason="truncated", justification="Cut off.").send("--simulated")
    book.write(book.rows, agreement="A").send("--simulated")
    annotator.campaign.annotators.filter(pk=annotator.pk).update(overruled=True)

    export_dataset(book.study, tmp_path / "out", format, Publication(keep_personal=True))
    labels, people = (read_table(tmp_path / "out" / f"{name}.{format}") for name in ("labels", "annotators"))
    marks = labels[["agreement", "reason", "justification", "seconds", "source", "simulated", "excluded"]]
    assert marks.map(str.lower).values.tolist() == [["agree", "", "", "", "simulated", "true", "true"]] * 15
    assert list(labels["is_catch"].str.lower()).count("true") == 5
    columns = ["samples", "finished", "simulated", "excluded_by_rules", "overruled", "excluded"]
    assert people[columns].map(str.lower).values.tolist() == [
        ["3", "3", "true", "false", "true", "true"],
        ["3", "0", "false", "false", "", "false"],
    ]
    text = labels.to_csv() + people.to_csv()
    assert not any(holder.token in text for holder in (annotator, *annotator.reviews.all()))
