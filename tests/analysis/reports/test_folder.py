"""A command replaces only what it wrote."""

import shutil

import pytest

from evenhand.errors import InputError
from evenhand.studies.storage.folders import checksum, write_files
from surveys.models import Participant
from tests.analysis.evidence.rows import person, rate, stored_study
from tests.compatibility import releases
from tests.importing.reports import run
from tests.surveys.recruiting.test_reconciliation import HEADER, row

pytestmark = pytest.mark.django_db
FILES = {
    "report": "frontier.csv",
    "approval": "report.html",
    "agreement": "confusion.csv",
    "plan": "assumptions.txt",
    "reconcile": "approve.txt",
}


@pytest.fixture
def write(tmp_path):
    study = stored_study()
    for name, side in [("ann", "for"), ("bob", "against")]:
        rate(person(study, name), side=side)
    for name, text in {
        "ratings": "participant,side,stimulus,answer\na,left,s,1\nb,right,s,2\n",
        "labels": "unit,rater,label\n1,a,x\n1,b,x\n2,a,y\n2,b,x\n",
        "prolific": HEADER + row("someone"),
    }.items():
        (tmp_path / name).write_text(text)
    commands = {
        "report": ["report", "small", "--replicates", 5],
        "approval": ["analyze", "approval", tmp_path / "ratings", "--scale", "1,2", "--replicates", 5],
        "agreement": ["analyze", "agreement", tmp_path / "labels", "--replicates", 5],
        "plan": ["plan", "small"],
        "reconcile": ["reconcile", "small", tmp_path / "prolific"],
    }
    return lambda command, *flags: run(*commands[command], "--out", tmp_path / "out", *flags)


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.slow
@pytest.mark.parametrize("command", FILES)
def test_a_file_of_the_users_stops_the_command(write, out, command):
    own = out / FILES[command]
    own.write_text("Mine")
    with pytest.raises(InputError, match=f"{own.name} is not from an earlier"):
        write(command)
    assert contents(out) == {own.name: b"Mine"}
    own.rename(out / "mine")
    write(command)
    own.write_text("Edited")
    before = contents(out)
    with pytest.raises(InputError, match=f"{own.name} has changed since"):
        write(command)
    assert contents(out) == before and before["mine"] == b"Mine"


@pytest.mark.slow
def test_a_report_replaces_the_last_one_whole_and_spares_other_work(write, out):
    write("report")
    write("reconcile")
    before = contents(out)
    (out / "frontier_without_exclusions.csv").write_text("Edited")
    write("approval")
    after = contents(out)
    assert after["approval.csv"] != before["approval.csv"] and after["advice.csv"] == before["advice.csv"]
    assert "approval_without_exclusions.csv" in before.keys() - after.keys()
    assert after["frontier_without_exclusions.csv"] == b"Edited"


@pytest.mark.slow
def test_a_report_without_a_list_is_known_by_its_page_and_headers(write, out, tmp_path):
    write("report")
    (out / ".evenhand-report.sha256").unlink()
    recorded = releases.unzip(releases.RELEASES[0] / releases.EXPECTED, tmp_path / "recorded")
    shutil.copytree(recorded / releases.APPROVAL, out, dirs_exist_ok=True)
    (out / "regression.csv").write_text("my,own,table\n")
    with pytest.raises(InputError, match=r"regression\.csv is not from an earlier report") as refusal:
        write("report", "--seed", 1)
    assert str(refusal.value).count("is not from") == 1
    (out / "regression.csv").unlink()
    write("report", "--seed", 1)
    assert "alder" not in (out / "approval.csv").read_text()


@pytest.mark.slow
def test_a_report_leaves_an_exports_demographics_alone(write, out):
    for participant in Participant.objects.all():
        participant.demographics.create(key="Age", answer="30")
    run("export", "small", "--out", out)
    with pytest.raises(InputError, match=r"demographics\.csv is not from an earlier report"):
        write("report")


def test_a_list_cannot_reach_outside_its_folder(out, tmp_path):
    (tmp_path / "other").write_text("Mine")
    (out / ".evenhand-plan.sha256").write_text(f"{checksum(tmp_path / 'other')}  ../other\n")
    write_files({"needs.csv": b"new"}, out, "plan")
    assert (tmp_path / "other").read_text() == "Mine"
