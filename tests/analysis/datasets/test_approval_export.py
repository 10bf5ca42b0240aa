import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pandas as pd
import pytest
from django.core.management import call_command
from django.db import connection

from analysis.datasets.export import export_dataset
from analysis.datasets.publication import Publication
from evenhand.errors import InputError
from evenhand.importing.loading import load_study
from evenhand.spec.study_file import read_study_file
from evenhand.studies.storage.transactions import snapshot
from evenhand.tables import read_table
from surveys.models import CheckAnswer, DemographicAnswer, PageTime, Participant, RecruiterId, Stance
from tests.analysis.evidence.rows import SCALE, assign, person, rate, stored_study

pytestmark = pytest.mark.django_db
FORMATS = ["csv", "parquet", "xlsx"]
AWKWARD = '=1+1, "so"\nNA 007 ü'
WHOLE = Publication(keep_personal=True)
NOON = datetime(2026, 1, 2, 12, tzinfo=UTC)


def export(study, folder, format="csv"):
    tables = export_dataset(study, folder, format, WHOLE).tables
    return {path.stem: read_table(path) for path in tables}


def cells(table, *columns):
    return table[list(columns)].values.tolist()


@pytest.fixture
def study():
    study = stored_study()
    ann = person(study, "ann", seed=7, arrived_at=NOON, consented_at=NOON, consent_version="v1")
    RecruiterId.objects.create(participant=ann, study=study, recruiter="prolific", person="SECRET-PID")
    block = rate(ann, seconds=12.5, feedback=AWKWARD, item_order=[["item", "good"], ["check", "sky"]])
    assign(ann, "tax2-even", state="expired")
    CheckAnswer.objects.create(assignment=block, key="sky", answer="No", passed=False, position=3)
    Stance.objects.create(
        participant=ann, issue=study.issues.get(key="guns"), position=2, option_order=["against", "for"]
    )
    DemographicAnswer.objects.create(participant=ann, key="zip", answer="007")
    PageTime.objects.create(participant=ann, step=0, page="consent", seconds=3.25)
    person(study, "bob", "pilot", "declined", seed=8, arrived_at=NOON)
    rate(person(study, "previewer", "preview"), feedback="Just looking")
    rate(person(stored_study(slug="other"), "stranger"), feedback="Elsewhere")
    return study


@pytest.mark.slow
@pytest.mark.parametrize("format", FORMATS)
def test_every_answer_reaches_the_export(study, tmp_path, format, monkeypatch):
    monkeypatch.setattr("analysis.evidence.table.CHUNK_ROWS", 1)
    tables = export(study, tmp_path, format)
    assert cells(tables["ratings"], "participant", "side", "item", "answer", "position", "item_position") == [
        ["ann", "left", "good", "Yes", "1", "1"],
        ["ann", "left", "biased", "Yes", "1", "2"],
    ]
    assert tables["ratings"][["score", "seconds"]].astype(float).values.tolist() == [[1, 12.5], [0, 12.5]]
    assert cells(tables["free_text"], "stimulus", "text") == [["tax1-plain", AWKWARD]]
    assert cells(tables["participants"], "participant", "source", "seed", "consent", "consented_at") == [
        ["ann", "real", "7", "yes", "2026-01-02T12:00:00.000+00:00"],
        ["bob", "pilot", "8", "no", ""],
    ]
    assert cells(tables["stances"], "issue", "side", "side_key", "no_opinion", "option_order") == [
        ["tax", "left", "for", "False", "[]"],
        ["guns", "", "", "True", '["against", "for"]'],
    ]
    assert cells(tables["assignments"], "stimulus", "state", "seconds", "item_order") == [
        ["tax1-plain", "rated", "12.5", '[["item", "good"], ["check", "sky"]]'],
        ["tax2-even", "expired", "", "[]"],
    ]
    assert cells(tables["attention_checks"], "check", "answer", "passed") == [["sky", "No", "False"]]
    assert cells(tables["demographics"], "question", "answer") == [["zip", "007"]]
    assert cells(tables["page_times"], "page", "seconds") == [["consent", "3.25"]]
    assert len(tables["stimuli"]) == 8


@pytest.mark.slow
@pytest.mark.parametrize("publication", [Publication(), WHOLE])
def test_no_token_recruiter_id_preview_or_other_study_leaks(study, tmp_path, publication):
    tables = export_dataset(study, tmp_path, publication=publication).tables
    text = "".join(path.read_text(encoding="utf-8") for path in tables)
    assert "ann" in text
    for secret in [
        "SECRET-PID",
        "previewer",
        "stranger",
        *Participant.objects.values_list("token", flat=True),
    ]:
        assert secret not in text


@pytest.mark.slow
@pytest.mark.parametrize("format", FORMATS)
def test_empty_tables_keep_their_headers(study, tmp_path, format):
    full = export(study, tmp_path / "full")
    empty = export(stored_study(slug="empty"), tmp_path / "empty", format)
    assert empty["ratings"].empty
    del full["rated_blocks"]["zip"]  # Only an import brought it.
    assert {name: list(table) for name, table in empty.items()} == {n: list(t) for n, t in full.items()}


def test_out_may_not_be_a_file(study, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match="--out"):
        export_dataset(study, tmp_path / "taken")


@pytest.mark.django_db(transaction=True)
def test_a_snapshot_neither_sees_nor_blocks_a_participant():
    study = stored_study()

    def arrive():
        person(study, "late")
        connection.close()

    with ThreadPoolExecutor(1) as pool, snapshot():
        assert Participant.objects.count() == 0
        pool.submit(arrive).result(timeout=30)
        assert Participant.objects.count() == 0
    assert Participant.objects.count() == 1


@pytest.mark.slow
@pytest.mark.parametrize(("labels", "source"), [(("right", "left"), "real"), ((None, None), "simulated")])
def test_analysing_the_export_gives_the_reports_tables(tmp_path, labels, source):
    study, dice = stored_study(labels), random.Random(1)
    for number in range(30):
        rater = person(study, f"p{dice.random()}", "pilot" if number < 3 else source)
        for issue in ("tax", "guns"):
            stimulus = f"{issue}{dice.choice('12')}-{dice.choice(['plain', 'even'])}"
            rate(rater, stimulus, dice.choice(["for", "against"]), *dice.choices(SCALE, k=2))
    options = ["--replicates", "50", "--seed", "3", "--min-ratings", "2"]
    call_command("report", "small", "--out", tmp_path / "report", *options)
    call_command("export", "small", "--out", tmp_path / "data")
    call_command(
        "analyze", "approval", tmp_path / "data" / "ratings.csv", "--out", tmp_path / "file", *options
    )
    for name in ("approval.csv", "frontier.csv"):
        assert (tmp_path / "file" / name).read_text() == (tmp_path / "report" / name).read_text()
        issues = set(pd.read_csv(tmp_path / "report" / name)["issue"])
        assert issues == ({"all", "tax", "guns"} if labels[0] else {"tax", "guns"})


@pytest.mark.parametrize(
    "text", ["null", "007", "“Quoted”", "a: b #1", "A\n\n  b \n- c", "a\x85b\r\nc\xa0😀", AWKWARD]
)
def test_the_study_file_reads_back_as_the_stored_definition(tmp_path, text):
    study = stored_study(consent=text)
    export_dataset(study, tmp_path, publication=WHOLE)
    assert read_study_file(tmp_path / "study.yaml").model_dump_json() == study.definition


@pytest.mark.slow
def test_only_an_unedited_study_file_is_replaced(tmp_path):
    first = stored_study()
    file = export_dataset(first, tmp_path).definition
    study = load_study(first.approval.model_copy(update={"consent": "Second"}))
    assert export_dataset(study, tmp_path).definition == file
    edited = file.read_text(encoding="utf-8").replace("Second", "Third # mine")
    file.write_text(edited, encoding="utf-8")
    assert read_study_file(export_dataset(study, tmp_path).definition).consent == "Second"
    assert export_dataset(load_study(read_study_file(file)), tmp_path).definition == file
    assert file.read_text(encoding="utf-8") == edited


@pytest.mark.slow
@pytest.mark.parametrize("simulated", [True, False])
def test_real_ratings_of_simulated_responses_are_marked_in_every_file(tmp_path, simulated):
    study = stored_study(simulated=simulated)
    for number, side in enumerate(["for", "against"] * 3):
        rate(person(study, f"p{number}"), side=side)
    export_dataset(study, tmp_path)
    call_command("report", "small", "--out", tmp_path / "report", "--replicates", "20")
    call_command(
        "analyze", "approval", tmp_path / "ratings.csv", "--out", tmp_path / "file", "--replicates", "20"
    )
    for folder in (tmp_path / "report", tmp_path / "file"):
        tables = [pd.read_csv(path) for path in folder.glob("*.csv")]
        assert ["stimulus_simulated" in table for table in tables] == [simulated] * (
            12 if folder.name == "report" else 10
        )
        assert not any("simulated" in table for table in tables)
        assert ("(simulated responses)" in (folder / "report.html").read_text(encoding="utf-8")) == simulated
