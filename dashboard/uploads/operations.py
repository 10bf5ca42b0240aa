"""The operations that read uploads. Their results may hold recruiters' IDs, so they store no files."""

from dataclasses import asdict
from typing import Any

from django.db import transaction

from dashboard.uploads.importers import run_import
from dashboard.uploads.kinds import kinds_of
from dashboard.uploads.preview import first_rows, hide_ids
from dashboard.uploads.questions import question_for
from dashboard.uploads.receiving import files_of, local_paths
from dashboard.uploads.wording import in_field_words
from evenhand.errors import AmbiguityError, InputError
from evenhand.studies.erasure import delete_files
from evenhand.studies.ledger.operations import Outcome
from evenhand.studies.models import Operation
from evenhand.table_options import table_options
from surveys.reconciliation import reconcile


def import_upload(operation: Operation) -> Outcome:
    """A dry run, unless it confirms one."""
    if operation.result:
        return Outcome(operation.result)
    study, params = operation.study, operation.params
    kind, dry_run = kinds_of(study)[params["what"]], "confirms" not in params
    result: dict[str, Any] = {"digest": study.definition_digest}
    try:
        with local_paths(operation) as paths:
            if dry_run:
                tables = (first_rows(kind, key, path, params["options"]) for key, path in paths.items())
                result["tables"] = [table for table in tables if table]
            result["lines"] = list(map(in_field_words, run_import(operation, kind, paths, dry_run=dry_run)))
    except InputError as error:
        if (
            dry_run
            and isinstance(error, AmbiguityError)
            and (question := question_for(kind, params["options"], error))
        ):
            return Outcome(_storable(result | {"question": question}))
        return _use_up(operation, result | _problems(hide_ids(kind, in_field_words(error.message))))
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


@transaction.atomic
def _use_up(operation: Operation, result: dict[str, Any]) -> Outcome:
    """The result is kept as the files go, so that a second try after a crash needs no file."""
    result = _storable(result)
    Operation.objects.filter(pk=operation.pk).update(result=result)
    delete_files(files_of(operation))
    return Outcome(result)


def _problems(message: str) -> dict[str, list[str]]:
    return {"problems": message.splitlines()}


def _storable(value: Any) -> Any:
    """PostgreSQL's JSON holds no NUL character."""
    if isinstance(value, dict):
        return {key: _storable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_storable(each) for each in value]
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value
