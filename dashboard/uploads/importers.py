"""Hands an upload to the function that `evenhand import` uses for it."""

from pathlib import Path
from typing import Any

from analysis.approval.reading_options import ReadingOptions
from annotation.label_import import import_labels
from dashboard.imports.demographics import import_participants
from dashboard.imports.ratings import import_ratings
from dashboard.uploads.design import import_design
from dashboard.uploads.forms import headers_from, lines_from, values_from
from dashboard.uploads.kinds import Kind
from evenhand.studies.models import Operation
from generation.responses import import_responses


def run_import(operation: Operation, kind: Kind, paths: dict[str, Path], *, dry_run: bool) -> list[str]:
    """All or nothing. Returns sentences that say what was imported."""
    study, options = operation.study, operation.params["options"]
    if kind.key == "design":
        digest = operation.params.get("digest", study.definition_digest)
        return import_design(study, paths, operation.user, digest=digest, dry_run=dry_run, **options)
    path, headers = paths[kind.key], headers_from(kind, options.get("columns", ""))
    flags = {"simulated": options["simulated"], "dry_run": dry_run}
    if kind.key == "responses":
        return [str(import_responses(study, path, replace=options["replace"], headers=headers, **flags))]
    if kind.key == "ratings":
        return import_ratings(path, study.slug, _reading(options, headers, paths), dry_run=dry_run)
    if kind.key == "participants":
        named = lines_from(options.get("demographic", ""))
        return import_participants(
            study, path, header=headers.get("participant"), demographics=named, **flags
        )
    return str(import_labels(study, path, **flags)).splitlines()


def _reading(options: dict[str, Any], headers: dict[str, str], paths: dict[str, Path]) -> ReadingOptions:
    return ReadingOptions(
        headers,
        scale=values_from(options["scale"]),
        missing=lines_from(options["missing"]),
        demographics=lines_from(options.get("demographic", "")),
        sides=values_from(options["sides"]),
        wide=options["wide"] or None,
        sheet=options["sheet"] or None,
        source=options["source"] or None,
        keep_unfinished=options["keep_unfinished"],
        simulated=options["simulated"],
        participants=paths.get("participants"),
        feedback=paths.get("feedback"),
    )
