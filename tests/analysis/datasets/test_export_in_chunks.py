import pytest

from analysis.datasets.export import export_dataset
from analysis.evidence import exclusions
from evenhand.tables import read_table, workbook
from surveys.models import Assignment
from tests.analysis.evidence.rows import fail_checks, person, rate, stored_study

pytestmark = pytest.mark.django_db


@pytest.fixture
def study():
    """Their blocks are interleaved, as those of people who take the survey together."""
    study = stored_study()
    people = [person(study, name) for name in ("cat", "ann", "bob")]
    for stimulus in ("tax1-plain", "guns1-even"):
        blocks = [rate(each, stimulus, feedback=f"By {each.pseudonym}") for each in reversed(people)]
    fail_checks(blocks[0])
    return study


@pytest.mark.slow
def test_the_size_of_the_chunks_changes_no_table(study, tmp_path, monkeypatch):
    whole = export_dataset(study, tmp_path / "whole").tables
    monkeypatch.setattr("analysis.evidence.table.CHUNK_ROWS", 3)
    monkeypatch.setattr(exclusions, "RATINGS_AT_ONCE", 3)
    chunked = export_dataset(study, tmp_path / "chunked").tables

    assert [path.read_text() for path in chunked] == [path.read_text() for path in whole]
    ratings = read_table(tmp_path / "chunked/ratings.csv")
    assert ratings["participant"].tolist() == ["cat"] * 4 + ["ann"] * 4 + ["bob"] * 4
    assert ratings["excluded"].tolist() == ["False"] * 8 + ["True"] * 4
    assert "on 2 of 2 pages" in (tmp_path / "chunked/flags.csv").read_text()


@pytest.mark.slow
def test_a_detail_that_several_people_typed_is_removed_and_counted_each_time(study, tmp_path):
    Assignment.objects.update(feedback="me@example.org")
    dataset = export_dataset(study, tmp_path)

    assert read_table(tmp_path / "free_text.csv")["text"].tolist() == ["[e-mail address removed]"] * 6
    assert "Replaced by a marker in free_text: 6 e-mail addresses." in dataset.notes


@pytest.mark.slow
def test_a_table_with_more_rows_than_a_sheet_stays_parquet(study, tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "SHEET_ROWS", 12)
    dataset = export_dataset(study, tmp_path, "xlsx")

    assert len(read_table(tmp_path / "ratings.parquet")) == 12
    assert len(read_table(tmp_path / "assignments.xlsx")) == 6
    assert any("in place of ratings.xlsx: XLSX holds 12 rows" in note for note in dataset.notes)
