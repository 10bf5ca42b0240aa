"""A column of personal data is read only if the user names it or a known layout defines it."""

import pytest

from analysis.readers.options import ReadingOptions
from analysis.readers.ratings import read_ratings
from evenhand.errors import InputError
from surveys.models import DemographicAnswer
from tests.analysis.evidence.rows import person, stored_study
from tests.dashboard.uploads.test_uploads import file, member, send, upload
from tests.importing.reports import assert_same_tables, run

pytestmark = pytest.mark.django_db
SCALE = ["--scale", "No,Unsure,Yes"]
RATINGS = (
    "participant,side,stimulus,item,answer\nann,left,tax1-plain,good,Yes\nbob,right,tax1-plain,good,No\n"
)
PLAIN = (
    "participant,Home,Age,pid,Status\nann,1 Elm Street,30,Green,Single\nbob,1 Elm Street,30,Green,Single\n"
)
PROLIFIC = PLAIN.replace("participant,", "Participant id,").replace("Single", "APPROVED,s1")
PROLIFIC = PROLIFIC.replace("Status", "Status,Submission id")
QUESTIONS = [{"key": key, "text": key, "type": "text"} for key in ("pid", "status")]


@pytest.fixture
def save(tmp_path):
    def save(text, name="people.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


def stored():
    return set(DemographicAnswer.objects.values_list("key", "answer"))


@pytest.mark.parametrize(
    ("text", "named", "read"),
    [
        (PLAIN, [], []),
        (PLAIN, ["PID", "status"], ["pid", "Status"]),
        (PROLIFIC, [], ["Age"]),
        (PROLIFIC, ["pid"], ["Age", "pid"]),
        ("respondent_id,Home,Ethnicity simplified\nann,1 Elm Street,Mixed\n", [], ["Ethnicity simplified"]),
        (
            "participant,source,question,answer\nann,real,pid,Green\nann,real,issue,Tax\n",
            [],
            ["pid", "issue"],
        ),
    ],
    ids=["plain", "named", "prolific", "screener", "pareto", "ours"],
)
def test_which_columns_are_read(save, text, named, read):
    ratings = save(
        "participant,side,issue,stimulus,answer\nann,left,tax,s,Yes\nbob,right,tax,s,No\n", "r.csv"
    )
    data = read_ratings(
        ratings, ReadingOptions(scale=["No", "Yes"], participants=save(text), demographics=named)
    )
    assert ([] if data.participants is None else list(data.participants)[1:]) == read
    assert not data.covariates


@pytest.mark.slow
def test_an_address_reaches_no_report_and_no_database(save, tmp_path):
    flags = [save(RATINGS, "r.csv"), *SCALE, "--participants", save(PLAIN), "--demographic", "pid"]
    run("analyze", "approval", *flags, "--out", tmp_path / "file", "--replicates", 20)
    assert not any("Elm Street" in path.read_text() for path in (tmp_path / "file").iterdir())
    assert "pid," in (tmp_path / "file" / "demographics.csv").read_text()
    assert "people.csv that were not read: 3." in run("import", "ratings", *flags, "--study", "new")
    assert stored() == {("pid", "Green")}
    run("report", "new", "--out", tmp_path / "stored", "--replicates", 20)
    assert_same_tables(tmp_path / "file", tmp_path / "stored")


@pytest.mark.parametrize("with_ratings", [False, True])
@pytest.mark.parametrize(("text", "other"), [(PLAIN, ("status", "Single")), (PROLIFIC, ("Age", "30"))])
def test_a_declared_question_is_imported_whatever_its_key(save, with_ratings, text, other):
    study = stored_study(demographics=QUESTIONS)
    if with_ratings:
        run("import", "ratings", save(RATINGS, "r.csv"), "--participants", save(text), "--study", "small")
    else:
        person(study, "ann")
        run("import", "participants", save(text), "--study", "small")
    assert stored() == {("pid", "Green"), other}


def test_an_import_that_would_read_nothing_says_what_to_name(save):
    person(stored_study(), "ann")
    with pytest.raises(InputError, match=r"--demographic HEADER\. .* are: Home, Age, pid, Status"):
        run("import", "participants", save(PLAIN), "--study", "small")
    with pytest.raises(InputError, match=r"--demographic: people\.csv has no demographic 'Party'"):
        run("import", "participants", save(PLAIN), "--study", "small", "--demographic", "Party")
    with pytest.raises(InputError, match="no rows under its header"):
        run("import", "participants", save("id,pid\n"), "--study", "small", "--demographic", "pid")
    with pytest.raises(InputError, match="row 3: participant 'ann' has a second pid"):
        run(
            "import",
            "participants",
            save("id,pid\nann,a\nann,b\n"),
            "--study",
            "small",
            "--demographic",
            "pid",
        )


def test_an_upload_names_its_columns_too():
    study = stored_study()
    person(study, "ann")
    client = member(study)
    _, page = upload(client, study, "participants", participants=file(PLAIN))
    assert "under “Other demographics”" in page and "--demographic" not in page
    preview, _ = upload(client, study, "participants", participants=file(PLAIN), demographic="age\r\n\r\npid")
    send(client, preview)
    assert stored() == {("Age", "30"), ("pid", "Green")}


def test_only_in_a_qualtrics_export_is_a_column_taken_for_a_display_order(save):
    wide = save("participant,side,gpt_say,gpt_do\nann,left,Yes,No\nbob,right,No,Yes\n")
    data = read_ratings(wide, ReadingOptions(scale=["No", "Yes"], wide="{condition}_{item}"))
    assert sorted(data.ratings["item"].unique()) == ["do", "say"]
