"""What each release stored, under releases/VERSION/. All of it is simulated."""

import ast
import lzma
from importlib import import_module
from pathlib import Path
from zipfile import ZipFile

from django.db.migrations.loader import MigrationLoader

from evenhand.studies.tokens import digest
from tests.importing.reports import run

FOLDER = Path(__file__).parent / "releases"
RELEASES = sorted(FOLDER.glob("*/"), key=lambda path: [int(part) for part in path.name.split(".")])
BACKUP, DATABASE, EXPORT = "simulated.backup", "simulated.sqlite3.xz", "simulated-export.zip"
WORKBOOK, EXPECTED, MIGRATIONS = "simulated-labels.xlsx", "simulated-results.zip", "migrations.txt"
APPROVAL, AUDIT = "demo-approval", "demo-audit"


def unzip(file, folder):
    with ZipFile(file) as archive:
        archive.extractall(folder)
    return folder


def unpack_database(release, path):
    Path(path).write_bytes(lzma.decompress((release / DATABASE).read_bytes()))


def write_report(slug, folder):
    method = [] if slug == AUDIT else ["--intervals", "bootstrap"]  # The only one that every release has.
    # Release 0.1.0 took the closing demographics unasked.
    covariates = [] if slug == AUDIT else ["--covariate=age", "--covariate=chatbot_use"]
    run("report", slug, "--out", folder, "--replicates", 20, *method, *covariates)
    return folder


def migration_checksums():
    """Only Evenhand's own."""
    return {
        f"{app}.{name}": syntax_checksum(Path(import_module(step.__module__).__file__).read_text("utf-8"))
        for (app, name), step in sorted(MigrationLoader(None).disk_migrations.items())
        if not step.__module__.startswith("django.")
    }


def syntax_checksum(source):
    """Blind to layout and comments."""
    return digest(ascii(_plain(ast.parse(source))))


def _plain(node):
    """Without empty fields, which `ast.dump` shows differently in each version of Python."""
    if isinstance(node, ast.AST):
        fields = {name: _plain(value) for name, value in ast.iter_fields(node) if value not in (None, [])}
        return type(node).__name__, sorted(fields.items())
    return [_plain(each) for each in node] if isinstance(node, list) else node
