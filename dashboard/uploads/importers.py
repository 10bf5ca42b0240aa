"""Hands an upload to the function that `evenhand import` uses for it."""

from pathlib import Path

from dashboard.uploads.design import import_design
from dashboard.uploads.forms import flags_from
from dashboard.uploads.kinds import Kind
from evenhand.importing.importers import IMPORTERS
from evenhand.studies.models import Operation


def run_import(operation: Operation, kind: Kind, paths: dict[str, Path], *, dry_run: bool) -> list[str]:
    """All or nothing. Returns sentences that say what was imported."""
    study, options = operation.study, operation.params["options"]
    if kind.key == "design":
        digest = operation.params.get("digest", study.definition_digest)
        return import_design(study, paths, operation.user, digest=digest, dry_run=dry_run, **options)
    flags = {"simulated": False, "dry_run": dry_run} | flags_from(options)
    joined = {key: path for key, path in paths.items() if key != kind.key}
    return IMPORTERS[kind.key].run(paths[kind.key], study.slug, flags | joined)
