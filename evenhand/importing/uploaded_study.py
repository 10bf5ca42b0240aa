"""Read a study file that came over the network. It can name the tables sent with it, and nothing on disk."""

import zipfile
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from django.core.files.uploadedfile import UploadedFile

from evenhand.errors import InputError
from evenhand.spec.study_file import StudySpec, check_study
from evenhand.spec.yaml_file import parse_yaml
from evenhand.studies.storage.folders import scratch_folder

MAX_BYTES = 10_000_000
MAX_NAME_BYTES = 200
Openers = dict[str, Callable[[], IO[bytes]]]


def read_study_text(text: str) -> StudySpec:
    def no_table(name: str) -> Path:
        raise FileNotFoundError("a table cannot be named in this text; upload it under Uploads")

    name = "The study file"
    return check_study(*parse_yaml(text.encode(), name), name, no_table)


def read_uploaded_study(uploads: Sequence[UploadedFile], **overrides: str) -> StudySpec:
    """Read a study file with its tables, or a zip file of them. `overrides` replace top-level keys."""
    files: Openers = {}
    for upload in uploads:
        name = upload.name or ""
        files |= _members(upload) if name.lower().endswith(".zip") else {name: partial(upload.open, "rb")}
    study_file = _study_file(files)
    data, lines = parse_yaml(_read(files, study_file), study_file)

    with scratch_folder() as folder:

        def uploaded_table(named: str) -> Path:
            name = _base_name(named)
            if name not in files or name in ("", "..") or len(name.encode()) > MAX_NAME_BYTES:
                raise FileNotFoundError(f"`{named}` is not among the files that you chose; choose it too")
            table = folder / name
            table.write_bytes(_read(files, name))
            return table

        return check_study(data | overrides, lines, study_file, uploaded_table)


def _base_name(name: str) -> str:
    return PurePosixPath(name.replace("\\", "/")).name


def _members(upload: UploadedFile) -> Openers:
    try:
        archive = zipfile.ZipFile(upload)
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        raise InputError(f"{upload.name} cannot be opened as a zip file. Choose the files in it.") from None
    # Of two files with one name, the one nearer the top wins.
    members = sorted(archive.infolist(), key=lambda member: -member.filename.count("/"))
    return {_base_name(m.filename): partial(archive.open, m) for m in members if not m.is_dir()}


def _study_file(files: Openers) -> str:
    names = [name for name in files if name.lower().endswith((".yaml", ".yml")) and not name.startswith(".")]
    if "study.yaml" in names:
        return "study.yaml"
    if len(names) != 1:
        raise InputError("Choose one study file, such as study.yaml, along with the tables that it names.")
    return names[0]


def _read(files: Openers, name: str) -> bytes:
    try:
        content = files[name]().read(MAX_BYTES + 1)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, OSError, EOFError):
        raise InputError(f"{name} is damaged or has a password. Unpack it, and choose it itself.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{name} is larger than {MAX_BYTES:,} bytes. Remove what the study does not need.")
    return content
