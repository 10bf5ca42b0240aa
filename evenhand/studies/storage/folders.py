"""Scratch folders, which never outlast their process, and a user's folder for our output."""

import hashlib
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from django.core.files import locks

from evenhand.errors import InputError, raise_problems

PREFIX = ".evenhand-scratch-"
LOCK, FILES = "lock", "files"
# Its input closes when our process ends, even by kill -9. A service manager sends SIGTERM to it too,
# and Windows sends it Ctrl-C.
WATCHER = (
    "import shutil, signal, sys; signal.signal(signal.SIGTERM, signal.SIG_IGN); "
    "signal.signal(signal.SIGINT, signal.SIG_IGN); "
    "sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"
)


@contextmanager
def scratch_folder(parent: Path | None = None, *, private: bool = True) -> Iterator[Path]:
    """Yield an empty folder inside `parent`, which is the temporary folder by default.

    On Windows, a file that is moved out keeps the folder's rights. So one for sharing must not be `private`.
    """
    parent = parent or Path(tempfile.gettempdir())
    remove_abandoned(parent)
    root = parent / f"{PREFIX}{secrets.token_hex(8)}"
    watch = [sys.executable, "-I", "-S", "-c", WATCHER, str(root)]
    with subprocess.Popen(watch, stdin=subprocess.PIPE, start_new_session=True):
        try:
            root.mkdir(mode=0o700 if private else 0o777)
            with (root / LOCK).open("wb") as lock:
                locks.lock(lock, locks.LOCK_EX)
                (root / FILES).mkdir()
                yield root / FILES
        finally:
            shutil.rmtree(root, ignore_errors=True)


def remove_abandoned(parent: Path | None = None) -> None:
    """Remove what a power cut left, or a kill that took the watcher too.

    A folder in use is locked, and stays.
    """
    for root in (parent or Path(tempfile.gettempdir())).glob(f"{PREFIX}*"):
        # It may be another user's, or go meanwhile.
        with suppress(OSError):
            with (root / LOCK).open("rb") as lock:
                is_abandoned = (root / FILES).exists() and locks.lock(lock, locks.LOCK_EX | locks.LOCK_NB)
            if is_abandoned:  # Windows deletes no file that is open.
                shutil.rmtree(root, ignore_errors=True)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksums_text(checksums: Mapping[str, str]) -> str:
    return "".join(f"{checksums[name]}  {name}\n" for name in sorted(checksums))


def read_checksums(listing: Path) -> dict[str, str]:
    lines = listing.read_text("utf-8-sig", "replace").splitlines() if listing.is_file() else []
    return {line[66:]: line[:64] for line in lines}


def write_files(
    files: Mapping[str, bytes],
    folder: Path,
    work: str,
    recognise: Callable[[], list[Path]] = list,
    subfolder: str = "",
) -> None:
    """Replace the files of the last `work`, such as a report, and refuse to touch any other.

    `recognise` finds them in a folder that has no list of them. All are written aside first, so that a
    full disk cannot leave a report half new and half old. A name may begin with `subfolder/`.
    """
    listing = f".evenhand-{work}.sha256"
    new = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        earlier = read_checksums(folder / listing) or {path.name: checksum(path) for path in recognise()}
        # Whatever the list names, nothing outside the folder is looked at.
        found = {
            name: path
            for name in earlier | new
            if name in ((path := folder / name).name, f"{subfolder or '.'}/{path.name}") and path.exists()
        }
        ours = {
            name
            for name, path in found.items()
            if path.is_file() and checksum(path) in (earlier.get(name), new.get(name))
        }
        raise_problems(
            [_refusal(found[name], work, name in earlier) for name in files if name in found.keys() - ours]
        )
        contents = {**files, listing: checksums_text(new).encode()}
        with scratch_folder(folder, private=False) as drafts:
            for name, content in contents.items():
                for parent in (drafts, folder):
                    (parent / name).parent.mkdir(exist_ok=True)
                (drafts / name).write_bytes(content)
            for name in ours - new.keys():  # Or it would pass for a part of this one.
                (folder / name).unlink()
            for name in contents:
                (drafts / name).replace(folder / name)
    except OSError as error:
        raise unwritable(folder, error) from error


def _refusal(path: Path, work: str, is_listed: bool) -> str:
    if path.is_dir():
        fault = "is a folder"
    else:
        fault = "has changed since Evenhand wrote it" if is_listed else f"is not from an earlier {work}"
    return f"{path} {fault}. Move it, or choose another --out."


def unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(
        f"Cannot write to {folder}: {error.strerror}. "
        "Give --out a folder that you may write to, and close any of its files that are open elsewhere."
    )
