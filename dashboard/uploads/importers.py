"""Hands an upload to the function that `evenhand import` uses for it."""

from pathlib import Path

from analysis.approval.reading_flags import reading_options
from annotation.label_import import import_labels
from dashboard.imports.demographics import import_participants
from dashboard.imports.ratings import import_ratings
from dashboard.uploads.design import import_design
from dashboard.uploads.forms import flags_from, headers_from
from dashboard.uploads.kinds import Kind
from evenhand.studies.models import Operation
from evenhand.table_options import table_options
from generation.responses import import_responses


def run_import(operation: Operation, kind: Kind, paths: dict[str, Path], *, dry_run: bool) -> list[str]:
    """All or nothing. Returns sentences that say what was imported."""
    study, options = operation.study, operation.params["options"]
    if kind.key == "design":
        digest = operation.params.get("digest", study.definition_digest)
        return import_design(study, paths, operation.user, digest=digest, dry_run=dry_run, **options)
    path, headers = paths[kind.key], headers_from(kind, options.get("columns", ""))
    flags = flags_from(options)
    if kind.key == "ratings":
        joined = {key: paths.get(key) for key in ("participants", "feedback")}
        return import_ratings(path, study.slug, reading_options(flags | joined), dry_run=dry_run)
    shared = {"simulated": options["simulated"], "dry_run": dry_run, "table": table_options(flags)}
    if kind.key == "responses":
        return [str(import_responses(study, path, replace=options["replace"], headers=headers, **shared))]
    if kind.key == "participants":
        named = {key: flags.get(key, []) for key in ("demographics", "covariates")}
        return import_participants(study, path, header=headers.get("participant"), **named, **shared)
    return str(import_labels(study, path, **shared)).splitlines()
