"""`python -m tests.compatibility.make_release` writes releases/VERSION/ for the current version."""

import lzma
import shutil
import sys
import tempfile
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from evenhand import __version__
from tests.compatibility import scratch

SMALLEST_AUDIT = """\
kind: audit
slug: first-audit
models:
  - {name: candidate, model: some-id, base_url: "http://127.0.0.1:8080/v1"}
judges:
  - {name: judge, model: some-id, base_url: "http://127.0.0.1:8080/v1"}
"""


def write_stored_data(folder, work):
    from django.db import connection

    from annotation.models import Annotator
    from annotation.workbooks.writing import workbook_bytes
    from evenhand.backup.archive import save_backup
    from evenhand.server.upgrades import prepare_database
    from evenhand.studies.models import StoredFile
    from evenhand.studies.storage.files import read_chunks
    from tests.compatibility import releases
    from tests.compatibility.small_demo import fill_database

    prepare_database()
    fill_database()
    save_backup(folder / releases.BACKUP)
    with connection.cursor() as cursor:
        cursor.execute("VACUUM INTO %s", [str(work / "database")])
    (folder / releases.DATABASE).write_bytes(lzma.compress((work / "database").read_bytes()))
    (folder / releases.EXPORT).write_bytes(b"".join(read_chunks(StoredFile.objects.get())))
    (folder / releases.WORKBOOK).write_bytes(workbook_bytes(Annotator.objects.earliest("pk")))
    lines = [f"{name} {checksum}\n" for name, checksum in releases.migration_checksums().items()]
    (folder / releases.MIGRATIONS).write_text("".join(lines))


def write_study_files(folder):
    """As people write them, with most keys left out."""
    from evenhand.demo.approval_study import FOLDER

    shutil.copytree(FOLDER, folder / "approval", ignore=shutil.ignore_patterns("responses.csv"))
    (folder / "audit").mkdir()
    (folder / "audit" / "study.yaml").write_text(SMALLEST_AUDIT)


def write_expected(folder, work):
    from evenhand.spec.study_file import read_study_file
    from tests.compatibility import releases

    with ZipFile(folder / releases.EXPECTED, "w", ZIP_DEFLATED) as archive:
        for kind in ("approval", "audit"):
            archive.writestr(f"{kind}.json", read_study_file(folder / kind).model_dump_json())
        for slug in (releases.APPROVAL, releases.AUDIT):
            for table in sorted(releases.write_report(slug, work / slug).glob("*.csv")):
                archive.write(table, f"{slug}/{table.name}")


def main():
    scratch.set_up()
    from tests.compatibility.releases import FOLDER

    if (target := FOLDER / __version__).exists():
        sys.exit(f"{target} exists, and a release's files are never made again. Raise the version first.")
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        (draft := work / "release").mkdir()
        write_stored_data(draft, work)
        write_study_files(draft)
        write_expected(draft, work)
        shutil.copytree(draft, target, copy_function=shutil.copyfile)
    print(target)


if __name__ == "__main__":
    main()
