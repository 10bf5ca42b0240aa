"""Keeps uploaded files until an operation has used them."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.db.models import QuerySet

from evenhand.errors import InputError
from evenhand.ledger.operations import request_operation
from evenhand.ledger.waking import wake_workers
from evenhand.studies.models import Operation, StoredFile, Study, User
from evenhand.studies.storage.files import local_copy, store_file

NAME_BYTES = 120


def receive(
    study: Study, kind: str, files: Mapping[str, UploadedFile], user: User, **params: Any
) -> Operation:
    tokens = {key: store_file(study, plain_name(file.name or ""), file).token for key, file in files.items()}
    return request_operation(study, kind, {"files": tokens, **params}, user=user)


def confirm(check: Operation, user: User) -> Operation:
    """Request the import of a previewed upload. However often it is confirmed, there is one import."""
    params = check.params | {"confirms": check.token, "digest": check.result["digest"]}
    return request_operation(check.study, check.kind, params, user=user, version=check.token)


def answer(check: Operation, token: str) -> None:
    """Checks the same files again with the chosen reading. Only the first answer to a question counts."""
    for reading in check.result.get("question", {}).get("readings", []):
        if reading["token"] == token:
            chosen = [*check.params.get("chosen", []), *reading["settings"]]
            params = check.params | {"options": reading["options"], "chosen": chosen}
            asking = Operation.objects.filter(pk=check.pk, finished_at=check.finished_at)
            asking.update(params=params, result={}, state=Operation.State.QUEUED, tries=0, finished_at=None)
            wake_workers()


def files_of(operation: Operation) -> QuerySet[StoredFile]:
    return operation.study.files.filter(token__in=operation.params["files"].values())


@contextmanager
def local_paths(operation: Operation) -> Iterator[dict[str, Path]]:
    stored = {file.token: file for file in files_of(operation)}
    tokens = operation.params["files"]
    if len(stored) < len(tokens):
        raise InputError("The upload is no longer kept. Upload it again.")
    with ExitStack() as stack:
        yield {key: stack.enter_context(local_copy(stored[token])) for key, token in tokens.items()}


def plain_name(name: str) -> str:
    """A name that any file system takes. A long one keeps its end, which tells the format."""
    name = "".join(c if c.isprintable() and c not in '/\\:*?"<>|' else "_" for c in name)
    return name.encode()[-NAME_BYTES:].decode(errors="ignore").strip(" .") or "upload"
