"""Turn a file's bytes into text."""

import io
import re
from collections.abc import Iterator
from itertools import chain, repeat

import chardet

from evenhand.errors import InputError

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
ENCODINGS = [*UNICODE, "ascii", "cp1250", "cp1251", "cp1252", "cp1254", "cp932", "gb18030"]
EXAMINED = 50_000_000  # Bytes. The default misses a late accent, and examining all would double the memory.
GUESSED = "{name} is not Unicode, and was read in the encoding {encoding}. If letters look wrong, "
RESAVE = 'Save the file as UTF-8 (in Excel, "CSV UTF-8").'


def find_encoding(data: bytes) -> str:
    found = chardet.detect(data, include_encodings=ENCODINGS, max_bytes=EXAMINED, compat_names=False)
    return (found["encoding"] or "utf-8").replace("ascii", "utf-8")


def decode_text(data: bytes, name: str, encoding: str | None = None) -> str:
    """The text without its byte-order mark. The encoding is detected unless it is given."""
    return "".join(_lines(data, name, encoding or find_encoding(data), newline=""))


def document_lines(data: bytes, name: str, encoding: str) -> Iterator[str]:
    """Lines that end in \\n, without a DOS end-of-file mark or a Markdown fence around them."""
    lines = _lines(data, name, encoding, newline=None)
    if re.fullmatch(r"```\w* *\n", first := next(lines, "")):
        # The fence's line stays, blank, so that line numbers hold.
        return io.StringIO("\n" + "".join(lines).rstrip().removesuffix("```"))
    return map(str.removesuffix, chain([first], lines), repeat("\x1a"))


def _lines(data: bytes, name: str, encoding: str, newline: str | None) -> Iterator[str]:
    number = 0
    try:
        for number, line in enumerate(io.TextIOWrapper(io.BytesIO(data), encoding, newline=newline), start=1):
            if "\0" in line:
                raise InputError(f"{name}, line {number}: there is a NUL byte, so this is not text. {RESAVE}")
            yield line if number > 1 else line.lstrip("\ufeff")
    except UnicodeError as error:
        number += error.object[: error.start].count(b"\n") if isinstance(error, UnicodeDecodeError) else 0
        raise InputError(f"{name}, line {number + 1}: the encoding is not {encoding}. {RESAVE}") from None
    except LookupError:
        raise InputError(f"{encoding!r} is not an encoding. Give one such as utf-8 or cp1252.") from None
