"""Open a table, whatever its format."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from evenhand.errors import Flag, InputError, Message
from evenhand.table_options import TableOptions
from evenhand.tables import layout, tools
from evenhand.tables.cells import JSON_START, read_jsonl, read_labelled, read_parquet
from evenhand.tables.columns import header_key
from evenhand.tables.delimited import read_delimited
from evenhand.tables.encoding import GUESSED, UNICODE, document_lines, find_encoding
from evenhand.tables.layout import Grid, build_frame
from evenhand.tables.workbook import read_workbook

NAME_ENCODING = Message("name the right one with ", Flag("--encoding"))
OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old Excel file (.xls) or a workbook with a password",
    b"%PDF-": "a PDF document",
    b"{\\rtf": "a rich-text document",
}
MARKUP_START = re.compile(r"\s*<(!doctype|html|table|\?xml)\b", re.IGNORECASE)
REMEDY = "Save the table as CSV or XLSX."


def read_table(
    source: str | Path | bytes,
    *,
    name: str | None = None,
    expect: Iterable[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    keep_unicode: bool = False,
) -> pd.DataFrame:
    """Read CSV, TSV, XLSX, JSONL, Parquet, SPSS or Stata, gzipped or not, from a path or from bytes.

    Every cell is text, and a blank one is "". The index is the row number in the file, and
    `attrs["name"]` is the file's name. `expect` lists headers that may occur, which helps to find
    the header row beneath titles and the right sheet of a workbook; `sheet` names the sheet outright.
    `encoding` replaces detection, or with `keep_unicode` applies only to a file that is not Unicode.
    If an encoding other than Unicode was guessed, `attrs["encoding"]` names it.
    A survey tool's export loses its extra header rows, and keeps all its responses.
    """
    name = name or ("The table" if isinstance(source, bytes) else Path(source).name or str(source))
    options = TableOptions(sheet=sheet, encoding=encoding, keep_unicode=keep_unicode)
    grid = _read_grid(_unpacked(source, name), name, set(map(header_key, expect)), options)
    frame = tools.drop_extra_headers(build_frame(grid, name))
    pa.default_memory_pool().release_unused()  # Or Arrow keeps what the parsing took.
    frame.attrs["name"] = name
    return frame


def encoding_notes(table: pd.DataFrame, remedy: str = NAME_ENCODING) -> list[str]:
    """A sentence that names the table's encoding, if that was a guess."""
    name, guess = table.attrs.get("name"), table.attrs.get("encoding")
    return [Message(GUESSED.format(name=name, encoding=guess), remedy, ".")] if guess else []


def read_bytes(path: Path, limit: int) -> bytes:
    """A file's content, or a message that says why it cannot be had."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file inside it.")
    try:
        with path.open("rb") as file:
            wanted = -1 if path.is_file() else limit + 1  # A pipe reports no size.
            if path.stat().st_size <= limit and len(data := file.read(wanted)) <= limit:
                return data
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the name and the folder.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Is it open elsewhere?") from None
    raise InputError(f"{path} is larger than {limit:,} bytes. Check that it is the right file, or split it.")


def _unpacked(source: str | Path | bytes, name: str) -> bytes:
    """Counting separators on the way refuses a huge table before it takes any memory."""
    data = source if isinstance(source, bytes) else read_bytes(Path(source), layout.MAX_BYTES)
    file = gzip.GzipFile(fileobj=io.BytesIO(data)) if data.startswith(b"\x1f\x8b") else io.BytesIO(data)
    counts, size = np.zeros(5, dtype=np.int64), 0
    try:
        while len(block := np.frombuffer(file.read(1 << 20), np.uint8)):
            counts += [np.count_nonzero(block == mark) for mark in b"\n,;\t|"]
            layout.check_size(name, size=(size := file.tell()), cells=counts[0] + counts[1:].max())
        file.seek(0)
        return file.read(size)
    except (OSError, EOFError, zlib.error):
        raise InputError(f"{name} is a damaged or incomplete gzip file. Download it again.") from None


def _read_grid(data: bytes, name: str, expected: set[str], options: TableOptions) -> Grid:
    ending = Path(name.lower().removesuffix(".gz")).suffix
    if data.startswith(b"PK\x03\x04"):
        return read_workbook(data, name, expected, options.sheet)
    if (sheet := options.sheet) is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheet {sheet!r}. Leave the sheet out.")
    if data.startswith(b"PAR1\x15") or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        return read_parquet(data, name)
    if data.startswith((b"$FL2", b"$FL3", b"<stata_dta>")) or ending == ".dta":  # Older ones have no mark.
        return read_labelled(data, name)
    for signature, description in OTHER_FORMATS.items():
        if data.startswith(signature):
            raise InputError(f"{name} is {description}. {REMEDY}")
    used = options.encoding if options.encoding and not options.keep_unicode else find_encoding(data)
    used = used if used in UNICODE else options.encoding or used
    sample = "".join(islice(document_lines(data, name, used), 2000))[: layout.MAX_CELL_LENGTH]
    if MARKUP_START.match(sample):
        raise InputError(f"{name} is a web page or an XML file. {REMEDY}")
    if JSON_START.match(sample) or ("json" in ending and re.match(r"\s*\[|[^{]{,1000}\{", sample)):
        grid = read_jsonl("".join(document_lines(data, name, used)), name)
    else:
        grid = read_delimited(document_lines(data, name, used), sample, name, expected)
    return grid if options.encoding or used in UNICODE else grid._replace(attrs={"encoding": used})
