"""Writes and reads stored files a chunk at a time, so that a large one fills neither memory nor a lock."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from django.db import transaction
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from evenhand.studies.models import StoredFile, Study
from evenhand.studies.storage.erasure import delete_files, erase_operations
from evenhand.studies.storage.folders import scratch_folder
from evenhand.studies.storage.transactions import short_transaction

CHUNK_BYTES = 2**20


def store_file(study: Study, name: str, stream: IO[bytes]) -> StoredFile:
    file = study.files.create(name=name)
    for number, content in enumerate(iter(partial(stream.read, CHUNK_BYTES), b"")):
        with short_transaction():
            file.chunks.create(number=number, content=content)
        file.size += len(content)
    file.save(update_fields=["size"])
    return file


def read_chunks(file: StoredFile) -> Iterator[bytes]:
    """Yield a file's bytes. Raise if it is erased meanwhile, so that a part is never taken for the whole."""
    number = read = 0
    while read < file.size:
        content = bytes(file.chunks.get(number=number).content)
        number, read = number + 1, read + len(content)
        yield content


@contextmanager
def local_copy(file: StoredFile) -> Iterator[Path]:
    """Put a stored file on disk under its own name, which readers quote in their messages."""
    with scratch_folder() as folder:
        path = folder / Path(file.name).name
        with path.open("wb") as copy:
            copy.writelines(read_chunks(file))
        yield path


def download(file: StoredFile) -> StreamingHttpResponse:
    headers = {
        "Content-Length": str(file.size),
        "Content-Disposition": content_disposition_header(True, file.name),
    }
    return StreamingHttpResponse(read_chunks(file), content_type="application/octet-stream", headers=headers)


@transaction.atomic
def erase_files(study: Study) -> None:
    """Erase a study's stored files.

    Operations go too: one that is running then stores nothing, and none keeps a quotation.
    """
    erase_operations(study, study.operations.all())
    delete_files(study.files.all())
