"""Folders for files in the making. They may hold personal data, so they go however their process ends."""

import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.core.files import locks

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
    """An empty folder inside `parent`, which is the temporary folder by default.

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
    """What a power cut left, or a kill that took the watcher too. A folder in use is locked, and stays."""
    for root in (parent or Path(tempfile.gettempdir())).glob(f"{PREFIX}*"):
        # It may be another user's, or go meanwhile.
        with suppress(OSError):
            with (root / LOCK).open("rb") as lock:
                is_abandoned = (root / FILES).exists() and locks.lock(lock, locks.LOCK_EX | locks.LOCK_NB)
            if is_abandoned:  # Windows deletes no file that is open.
                shutil.rmtree(root, ignore_errors=True)
