"""Preview, question and import an upload. Results may hold recruiters' IDs, so no file is stored."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.db import transaction

from analysis.readers.evaluation_logs import read_table_or_log
from analysis.readers.participants import IDENTIFIER, KEY_HEADERS
from annotation.workbooks.reading import KEYS
from dashboard.uploads.design_tables import import_design
from dashboard.uploads.forms import (
    LABELS,
    field_name,
    flags_from,
    headers_from,
    in_field_words,
    is_list,
    lines_from,
)
from dashboard.uploads.kinds import UploadKind, kinds_of
from dashboard.uploads.receiving import files_of, local_paths
from evenhand.errors import AmbiguityError, InputError, Reading
from evenhand.importing.importers import IMPORTERS
from evenhand.ledger.operations import Outcome
from evenhand.spec.fields import shorten
from evenhand.studies.models import Operation
from evenhand.studies.storage.erasure import delete_files
from evenhand.studies.tokens import new_token
from evenhand.table_options import TableOptions, table_options
from evenhand.tables.values import header_key
from surveys.recruiting.reconciliation import reconcile

ROWS, COLUMNS, CHARACTERS = 5, 20, 120
USUAL_HEADERS = {"participants": [*KEY_HEADERS, "Submission id", "Age"], "labels": KEYS}
ABOUT_PEOPLE = ("ratings", "participants")
OUTSIDE_ID = re.compile(rf"(?<![\w@.])(?:{IDENTIFIER.pattern})(?!\w)")
HIDDEN = "(hidden ID)"


def import_upload(operation: Operation) -> Outcome:
    """Preview an upload with a dry run, or import it if this operation confirms a preview."""
    if operation.result:
        return Outcome(operation.result)
    study, params = operation.study, operation.params
    kind, dry_run = kinds_of(study)[params["what"]], "confirms" not in params
    result: dict[str, Any] = {"digest": study.definition_digest}
    try:
        with local_paths(operation) as paths:
            if dry_run:
                tables = (_first_rows(kind, key, path, params["options"]) for key, path in paths.items())
                result["tables"] = [table for table in tables if table]
            result["lines"] = list(map(in_field_words, _run_import(operation, kind, paths, dry_run=dry_run)))
    except InputError as error:
        if (
            dry_run
            and isinstance(error, AmbiguityError)
            and (question := _question_for(kind, params["options"], error))
        ):
            return Outcome(_storable(result | {"question": question}))
        return _use_up(operation, result | _problems(_hide_ids(kind, in_field_words(error.message))))
    if dry_run:
        return Outcome(_storable(result))
    with transaction.atomic():
        study.operations.filter(token=params["confirms"]).update(result={})
        study.log("upload", operation.user, what=kind.key)
        return _use_up(operation, result)


def reconcile_upload(operation: Operation) -> Outcome:
    if operation.result:
        return Outcome(operation.result)
    try:
        with local_paths(operation) as paths:
            minutes, table = operation.params["minutes"], table_options(operation.params)
            found = reconcile(operation.study, paths["export"], minutes=minutes, table=table)
    except InputError as error:
        return _use_up(operation, _problems(in_field_words(error.message)))
    return _use_up(operation, asdict(found))


def _first_rows(kind: UploadKind, key: str, path: Path, options: dict[str, Any]) -> dict[str, Any] | None:
    """Read the top of a table for the preview. Return None if it is no table: the importer says why."""
    table = kind.table(key)
    named = headers_from(kind, options.get("columns", ""))
    expect = [*table.required, *table.optional, *named.values(), *USUAL_HEADERS.get(key, [])]
    try:
        sheet = (key == kind.key and options.get("sheet")) or None
        opening = TableOptions(sheet=sheet, encoding=options.get("encoding") or None)
        frame = read_table_or_log(path, opening, expect=expect, verdicts=key == "verdicts")
    except InputError:
        return None
    top = frame.iloc[:ROWS, :COLUMNS]
    if kind.key in ABOUT_PEOPLE:
        keys = {header_key(header) for header in (*KEY_HEADERS, named.get("participant", "participant"))}
        top = top.map(lambda cell: _hide_ids(kind, cell[: 2 * CHARACTERS]))
        for header in top.columns[top.columns.map(header_key).isin(keys)]:
            top[header] = top[header].mask(top[header] != "", HIDDEN)
    return {
        "name": path.name,
        "count": len(frame),
        "more_columns": len(frame.columns) - len(top.columns),
        "headers": [shorten(header) for header in top.columns],
        "rows": [
            {"number": int(number), "cells": [shorten(cell, CHARACTERS) for cell in cells]}
            for number, *cells in top.itertuples(name=None)
        ],
    }


def _hide_ids(kind: UploadKind, text: str) -> str:
    """Hide recruiters' IDs, which never stand beside an opinion, even in the owner's own file."""
    return OUTSIDE_ID.sub(HIDDEN, text) if kind.key in ABOUT_PEOPLE else text


def _question_for(kind: UploadKind, options: dict[str, Any], error: AmbiguityError) -> dict[str, Any] | None:
    """Offer the readings for which the form has fields, or return None if there is none."""
    readings = [
        {
            # A page that shows an earlier question can then not answer this one.
            "token": new_token(),
            "meaning": _hide_ids(kind, reading.meaning),
            "settings": [_hide_ids(kind, _describe(*flag)) for flag in reading.flags],
            "options": _with_flags(options, reading),
        }
        for reading in error.readings
        if all(field_name(flag) in kind.options for flag, _ in reading.flags)
    ]
    cause = _hide_ids(kind, in_field_words(error.cause))
    return {"cause": cause, "readings": readings} if readings else None


def _describe(flag: str, value: str | None) -> str:
    label = LABELS[field_name(flag)]
    return label if value is None else f"{label}: {value}"


def _with_flags(options: dict[str, Any], reading: Reading) -> dict[str, Any]:
    options = dict(options)
    for flag, value in reading.flags:
        name = field_name(flag)
        if value is None:
            options[name] = True
        elif is_list(name):
            options[name] = "\n".join([*lines_from(options.get(name, "")), " ".join(value.split())])
        else:
            options[name] = value
    return options


def _run_import(
    operation: Operation, kind: UploadKind, paths: dict[str, Path], *, dry_run: bool
) -> list[str]:
    """Import the files, all or nothing, and return sentences that say what was imported."""
    study, options = operation.study, operation.params["options"]
    if kind.key == "design":
        digest = operation.params.get("digest", study.definition_digest)
        return import_design(study, paths, operation.user, digest=digest, dry_run=dry_run, **options)
    flags = {"simulated": False, "dry_run": dry_run} | flags_from(options)
    joined = {key: path for key, path in paths.items() if key != kind.key}
    return IMPORTERS[kind.key].run(paths[kind.key], study.slug, flags | joined)


@transaction.atomic
def _use_up(operation: Operation, result: dict[str, Any]) -> Outcome:
    """Store the result and delete the files together, so that a second try after a crash needs no file."""
    result = _storable(result)
    Operation.objects.filter(pk=operation.pk).update(result=result)
    delete_files(files_of(operation))
    return Outcome(result)


def _problems(message: str) -> dict[str, list[str]]:
    return {"problems": message.splitlines()}


def _storable(value: Any) -> Any:
    """Replace the NUL character, which PostgreSQL's JSON cannot hold."""
    if isinstance(value, dict):
        return {key: _storable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_storable(each) for each in value]
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value
