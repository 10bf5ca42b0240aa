"""Turn a file's bytes into text."""

import re

import chardet

from evenhand.errors import InputError

UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
ENCODINGS = [*UNICODE, "cp1250", "cp1251", "cp1252", "cp1254", "cp932", "gb18030"]
OPENING_FENCE = re.compile(r"```\w* *(?=\n)")  # Its line stays, blank, so that line numbers hold.
REMEDY = 'Save the file as UTF-8 (in Excel, "CSV UTF-8").'


def find_encoding(data: bytes) -> str:
    # Left to itself, chardet reads only the beginning, and misses an accent late in a long file.
    found = chardet.detect(data, include_encodings=ENCODINGS, max_bytes=len(data) or 1, compat_names=False)
    return found["encoding"] or "utf-8"


def guess_notes(name: str, encoding: str, remedy: str = "save it as UTF-8") -> list[str]:
    note = f"{name} is not Unicode, and was read in the encoding {encoding}. If letters look wrong, {remedy}."
    return [] if encoding in UNICODE else [note]


def decode_text(data: bytes, name: str, encoding: str | None = None) -> str:
    """The text without its byte-order mark. The encoding is detected unless it is given."""
    encoding = encoding or find_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InputError(f"{name}, line {line}: the text's encoding is not {encoding}. {REMEDY}") from None
    except (LookupError, ValueError):
        raise InputError(f"{encoding!r} is not an encoding. Give one such as utf-8 or cp1252.") from None
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise InputError(f"{name}, line {line}: there is a NUL byte, so this is not plain text. {REMEDY}")
    return text.lstrip("\ufeff")


def document_text(data: bytes, name: str, encoding: str) -> str:
    """Decoded text with \\n for line ends, without a DOS end-of-file mark or a Markdown fence around it."""
    text = decode_text(data, name, encoding).removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    if (fence := OPENING_FENCE.match(text)) and text.rstrip().endswith("\n```"):
        return text[fence.end() :].rstrip().removesuffix("```")
    return text
