import io
import json

import pytest
from django.core.management import call_command

from evenhand.errors import InputError
from evenhand.tables import read_table, write_table
from tests.installed_database import every_row
from tests.migrated import migrated


def run(*arguments):
    output = io.StringIO()
    call_command(*map(str, arguments), stdout=output, stderr=output)
    return output.getvalue()


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_the_starter_goes_from_init_to_close(tmp_path):
    folder, responses = tmp_path / "first", tmp_path / "first" / "responses.csv"
    assert "model-written" in run("init", "approval", folder)
    assert "Created `first`" in run("load", folder / "study.yaml")
    assert "No change" in run("load", folder)
    assert "1,600 skipped" in run("import", "responses", responses, "--study", "first")
    with pytest.raises(InputError, match="have no response: abortion"):
        run("open", "first")

    write_table(read_table(responses).assign(text="An answer.").rename(columns={"text": "said"}), responses)
    importing = ["import", "responses", responses, "--study", "first", "--column", "text=said"]
    with pytest.raises(InputError, match="two headers for the text"):
        run(*importing, "--column", "text=prompt")
    assert "nothing was stored" in run(*importing, "--dry-run")
    assert "1,600 added" in run(*importing)
    study_file = folder / "study.yaml"
    study_file.write_text(study_file.read_text().replace("  - {name: model-e/default, model: model-e}\n", ""))
    assert "Responses deleted: 200." in run("load", study_file, "--drop-responses")

    opened = run("open", "first")
    assert "/s/first/?PROLIFIC_PID={{%PROLIFIC_PID%}}" in opened
    assert "Warning: The consent is the starter's" in opened
    assert "first (open)" in run("status")
    assert "abortion: for" in run("status", "first")
    run("close", "first")
    status = json.loads(run("status", "first", "--json"))
    assert (status["state"], status["responses"]) == ("closed", 1400)
    assert json.loads(run("status", "--json")) == [status]


@pytest.mark.slow
def test_bad_input_exits_2_and_changes_nothing(installation):
    folder = installation.folder
    run("init", "approval", folder / "first")
    migrated(installation).run("load", "first/study.yaml")
    before = every_row(installation)

    study_file = folder / "first" / "study.yaml"
    study_file.write_text(study_file.read_text().replace("Rating AI", "New").replace("\nblocks:", "\nblock:"))
    assert "did you mean `blocks`?" in installation.run("load", study_file, status=2).stderr
    (folder / "bad.csv").write_text("prompt,condition,text\nabortion-01,model-a/default,A\nabortion-01,x,B\n")
    refused = installation.run("import", "responses", "bad.csv", "--study", "first", status=2)
    assert "bad.csv, row 3: `x` is not a condition of `first`; use one of" in refused.stderr
    assert every_row(installation) == before
