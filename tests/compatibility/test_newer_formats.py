"""What a later version wrote is refused in plain words. tests/dashboard/backup has backups and databases."""

import json

import pytest
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from analysis.datasets.definition import definition_text
from evenhand.errors import InputError
from evenhand.spec.study_file import read_study_file
from evenhand.studies.models import Study
from tests.compatibility.make_release import SMALLEST_AUDIT
from tests.compatibility.releases import EXPORT, RELEASES, unzip
from tests.importing.reports import run
from tests.installation import Installation


def read(folder, text):
    (folder / "study.yaml").write_text(text, encoding="utf-8")
    return read_study_file(folder)


def test_a_study_file_without_a_version_is_version_1_and_a_written_one_says_so(tmp_path):
    spec = read(tmp_path, SMALLEST_AUDIT)
    assert read(tmp_path, f"format_version: 1\n{SMALLEST_AUDIT}") == spec
    assert "\nformat_version: 1\n" in definition_text(spec)


def test_a_newer_study_file_is_refused_before_its_keys_are_read(tmp_path):
    with pytest.raises(InputError, match=r"^study.yaml, line 2.*newer version of Evenhand[^\n]*$"):
        read(tmp_path, "kind: debate\nformat_version: 2\nrounds: 3")


@pytest.mark.parametrize("version", ["0", "one", "1.5", "[1]", "", "²"])
def test_a_version_that_is_no_whole_number_is_refused(tmp_path, version):
    with pytest.raises(InputError, match=r"line 1.*write 1"):
        read(tmp_path, f"format_version: {version}\n{SMALLEST_AUDIT}")


@pytest.mark.django_db
def test_a_newer_export_is_refused(tmp_path):
    file = unzip(RELEASES[-1] / EXPORT, tmp_path) / "croissant.json"
    metadata = json.loads(file.read_text("utf-8"))
    assert metadata["schemaVersion"] == "evenhand-export/1"
    file.write_text(json.dumps(metadata | {"schemaVersion": "evenhand-export/2"}))
    with pytest.raises(InputError, match="newer version of Evenhand"):
        run("import", "dataset", tmp_path, "--study", "again")
    assert not Study.objects.exists()


@pytest.mark.slow
def test_djangos_own_commands_refuse_a_newer_database(switch, tmp_path):
    installation = Installation(tmp_path, database_url=switch("sqlite"))
    MigrationRecorder(connection).record_applied("surveys", "9999_later")
    for words in (["migrate"], ["shell", "-c", "pass"]):
        assert "newer version" in installation.run(*words, status=2).stderr
    assert connection.introspection.table_names() == ["django_migrations"]
