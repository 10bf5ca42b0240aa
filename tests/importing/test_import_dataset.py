import pandas as pd
import pytest

from evenhand.errors import InputError
from evenhand.importing.dataset import import_dataset
from evenhand.ledger.runs import run_study
from evenhand.studies.models import Study
from surveys.allocation import free_places
from surveys.models import Assignment, Cell, Participant
from surveys.simulation import simulate_participants
from tests.analysis.evidence.rows import assign, fail_checks, person, rate, stored_study
from tests.analysis.evidence.test_judges import answer
from tests.factories import make_study, write_comments
from tests.importing.reports import assert_same_tables, run
from tests.llm_server import ChatServer

pytestmark = pytest.mark.django_db


def eventful_study(**overrides):
    study = stored_study(demographics=[{"key": "age", "text": "Age", "type": "number"}], **overrides)
    for n in range(14):
        who = person(study, f"p{n}", source="pilot" if n == 13 else "real", repeated_entry=n == 1)
        who.demographics.create(key="age", answer=str(20 + n))
        for at, stimulus in enumerate(["tax1-plain", "tax1-even", "guns2-even"]):
            comment = {0: "=1+1", 1: "asdf", 2: " Two\nlines "}.get(n, "")
            good = ["No", "Unsure", "Yes"][(n * n + at) % 3]
            details = {"seconds": 30.125 + n, "feedback": comment, "pasted": n == 2}
            block = rate(who, stimulus, ["for", "against"][n % 2], good, **details)
        if n in (3, 4):
            fail_checks(block)
    Participant.objects.filter(pseudonym="p4").update(overruled=False)
    Participant.objects.filter(pseudonym="p5").update(overruled=True)
    assign(person(study, "gone", status="started"), "tax2-even", state="expired")
    person(study, "no", status="declined")
    return study


def tables(folder):
    """Without the model calls, which are not read back."""
    return {p.name: p.read_text() for p in folder.glob("*.csv") if p.stem not in ("attempts", "codebook")}


@pytest.mark.slow
@pytest.mark.parametrize("format", ["csv", "parquet", "xlsx"])
def test_an_export_read_back_gives_the_same_report_and_tables(tmp_path, format):
    with ChatServer(answer) as server:
        judges = [{"name": name, "model": name, "base_url": server.base_url} for name in ("owl", "jay")]
        run_study(eventful_study(judges=judges, quality={"text_judge": "jay"}))
    run("export", "small", "--out", tmp_path / "export", "--format", format, "--keep-personal")
    said = run("import", "dataset", tmp_path / "export", "--study", "copy")
    assert "Files that match checksums.sha256" in said
    assert "Warning" not in said
    for slug in ("small", "copy"):
        run("report", slug, "--out", tmp_path / slug, "--replicates", 20)
        run("export", slug, "--out", tmp_path / slug / "tables", "--keep-personal")
    assert_same_tables(tmp_path / "small", tmp_path / "copy")
    assert tables(tmp_path / "copy/tables") == tables(tmp_path / "small/tables")
    for slug in ("small", "copy"):
        lines = import_dataset(tmp_path / "export", slug)
        assert [": 0 added" in line for line in lines[1:]] == [True] * 10


@pytest.mark.slow
def test_the_cells_are_as_the_survey_left_them(tmp_path):
    study = make_study()
    simulate_participants(study, 6, seed=1, approval=lambda condition, side: 0.5)
    write_comments(study)
    free_places(study.participants.first())
    run("export", "town", "--out", tmp_path)
    import_dataset(tmp_path, "copy")
    cells = Cell.objects.exclude(filled=0).order_by("stimulus__key", "side__key")
    old, new = (
        list(cells.filter(stimulus__study__slug=slug).values_list("stimulus__key", "side__key", "filled"))
        for slug in ("town", "copy")
    )
    assert old == new
    assert sum(filled for *_, filled in new) == 10
    assert Study.objects.get(slug="copy").state == "closed"


@pytest.mark.slow
def test_a_changed_or_conflicting_export_is_refused(tmp_path):
    eventful_study()
    run("export", "small", "--out", tmp_path)
    import_dataset(tmp_path, "copy", dry_run=True)
    ratings = pd.read_csv(tmp_path / "ratings.csv")
    ratings.assign(answer="Unsure").to_csv(tmp_path / "ratings.csv", index=False)
    with pytest.raises(InputError, match=r"ratings\.csv has changed"):
        import_dataset(tmp_path, "copy")
    (tmp_path / "checksums.sha256").unlink()
    with pytest.raises(InputError, match=r"ratings\.csv, row 2: a different answer"):
        import_dataset(tmp_path, "small")
    ratings.assign(answer="Maybe").to_csv(tmp_path / "ratings.csv", index=False)
    with pytest.raises(InputError, match="row 2: the answer 'Maybe'"):
        import_dataset(tmp_path, "copy")
    assert (Study.objects.count(), Assignment.objects.count()) == (1, 43)

    ratings.to_csv(tmp_path / "ratings.csv", index=False)
    make_study()
    with pytest.raises(InputError, match="`town` exists, and differs"):
        import_dataset(tmp_path, "town")
    assert "not verified" in import_dataset(tmp_path, "copy", simulated=True)[0]
    assert set(Participant.objects.filter(study__slug="copy").values_list("source")) == {("simulated",)}


@pytest.mark.slow
def test_a_table_that_xlsx_could_not_hold_is_read_from_its_parquet_file(tmp_path):
    rate(person(stored_study(), "ann"), feedback="long " * 8000)
    run("export", "small", "--out", tmp_path, "--format", "xlsx")
    assert not (tmp_path / "free_text.xlsx").exists()
    import_dataset(tmp_path, "copy")
    assert Assignment.objects.get(participant__study__slug="copy").feedback == "long " * 8000
