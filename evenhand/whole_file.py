"""Write a file so that it is either whole or untouched."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def whole_file(path: Path, draft: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Open `draft`, which must be new, and rename it to `path` once all of it is on the disk."""
    draft.touch(mode, exist_ok=False)
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
