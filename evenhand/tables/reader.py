"""Open a table, whatever its format and encoding, and keep the rows and columns that a command asks for."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, filterfalse, islice, repeat
from pathlib import Path

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa

from evenhand.errors import AmbiguityError, Flag, InputError, Message, Reading
from evenhand.table_options import NO_OPTIONS, TableOptions
from evenhand.tables import layout, tools
from evenhand.tables.cells import JSON_START, read_jsonl, read_labelled, read_parquet
from evenhand.tables.delimited import read_delimited
from evenhand.tables.values import fold_series, header_key, repeated_headers, select_columns

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
ENCODINGS = [*UNICODE, "ascii", "cp1250", "cp1251", "cp1252", "cp1254", "cp932", "gb18030"]
EXAMINED = 50_000_000  # Bytes. The default misses a late accent, and examining all would double the memory.
GUESSED = "{name} is not Unicode, and was read in the encoding {encoding}. If letters look wrong, "
RESAVE = 'Save the file as UTF-8 (in Excel, "CSV UTF-8").'
NAME_ENCODING = Message("name the right one with ", Flag("--encoding"))
OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old Excel file (.xls) or a workbook with a password",
    b"%PDF-": "a PDF document",
    b"{\\rtf": "a rich-text document",
}
MARKUP_START = re.compile(r"\s*<(!doctype|html|table|\?xml)\b", re.IGNORECASE)
REMEDY = "Save the table as CSV or XLSX."
WHERE = Flag("--where")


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

    Every cell is text, and a blank one is "". The index is the row number in the file. `attrs` has the file's
    "name", and its "encoding" if a code page was detected. `expect` lists headers that may occur, which helps
    to find the header row and the sheet, unless `sheet` names it. `encoding` replaces detection, or with
    `keep_unicode` applies only to a file that is not Unicode. A survey tool's extra header rows are dropped.
    """
    name = name or ("The table" if isinstance(source, bytes) else Path(source).name or str(source))
    options = TableOptions(sheet=sheet, encoding=encoding, keep_unicode=keep_unicode)
    grid = _read_grid(unpacked(source, name), name, set(map(header_key, expect)), options)
    frame = tools.drop_extra_headers(layout.build_frame(grid, name))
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


def unpacked(source: str | Path | bytes, name: str) -> bytes:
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


def _read_grid(data: bytes, name: str, expected: set[str], options: TableOptions) -> layout.Grid:
    ending = Path(name.lower().removesuffix(".gz")).suffix
    if data.startswith(b"PK\x03\x04"):
        from evenhand.tables.workbook import read_workbook  # openpyxl is slow to load.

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
    used = (not options.keep_unicode and options.encoding) or find_encoding(data, name, options.encoding)
    sample = "".join(islice(document_lines(data, name, used), 2000))[: layout.MAX_CELL_LENGTH]
    if MARKUP_START.match(sample):
        raise InputError(f"{name} is a web page or an XML file. {REMEDY}")
    if JSON_START.match(sample) or ("json" in ending and re.match(r"\s*\[|[^{]{,1000}\{", sample)):
        grid = read_jsonl("".join(document_lines(data, name, used)), name)
    else:
        grid = read_delimited(document_lines(data, name, used), sample, name, expected)
    return grid if options.encoding or used in UNICODE else grid._replace(attrs={"encoding": used})


def find_encoding(data: bytes, name: str, given: str | None = None) -> str:
    """Unicode, or else the `given` code page, or else the only one that is likely."""
    most = chardet.DEFAULT_MAX_BYTES if data.isascii() else EXAMINED
    detect = partial(chardet.detect_all, data, ignore_threshold=True, max_bytes=most, compat_names=False)
    usual = detect(include_encodings=ENCODINGS)
    if (best := (usual[0]["encoding"] or "utf-8").replace("ascii", "utf-8")) in UNICODE or given:
        return given if given and best not in UNICODE else best
    likely = [each["encoding"] for each in usual if 1.5 * each["confidence"] >= usual[0]["confidence"]]
    likely.append(detect(exclude_encodings=["mac-latin2"])[0]["encoding"])  # It claims Windows' apostrophe.
    for line in filterfalse(bytes.isascii, io.BytesIO(data)):
        pages = [*filter(None, likely), *["utf-8"] * (line.decode(errors="ignore").encode() == line)]
        if len(texts := {re.sub("[\0-~]", "", line.decode(page, "replace")): page for page in pages}) > 1:
            ways = [Reading(f"It has {text[:20]!r}", [("--encoding", page)]) for text, page in texts.items()]
            raise AmbiguityError(f"{name} is in an unclear encoding, or mixes several. {RESAVE}", ways)
    return best


def decode_text(data: bytes, name: str, encoding: str | None = None) -> str:
    """The text without its byte-order mark. The encoding is detected unless it is given."""
    return "".join(_lines(data, name, encoding or find_encoding(data, name), newline=""))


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


def open_table(
    source: str | Path | bytes | pd.DataFrame,
    options: TableOptions = NO_OPTIONS,
    *,
    expect: Iterable[str] = (),
    every_row: bool = False,
    ignore_may_miss: bool = False,
) -> tuple[pd.DataFrame, list[str]]:
    """`every_row` keeps what the tool marks as no response. `attrs["ignored"]` has the names that matched."""
    opening = {option: getattr(options, option) for option in ("sheet", "encoding", "keep_unicode")}
    table = source if isinstance(source, pd.DataFrame) else read_table(source, expect=expect, **opening)
    name = table.attrs["name"]
    notes = [f"Rows read from {name}: {len(table):,}.", *encoding_notes(table)]
    if options.where:
        chosen = _choose_rows(table, options.where)
        notes.append(Message(f"Rows of {name} left out by ", WHERE, f": {(~chosen).sum():,}."))
        table = table[chosen]
    if not every_row:
        table = keep_responses(table, tools.find_reasons(table), options, notes)
    repeats = repeated_headers(table.columns)
    groups = {header: [header] for header in table.columns} | repeats
    ignored = {}
    for wanted in options.ignore:
        alike = [header for key in groups if header_key(key) == header_key(wanted) for header in groups[key]]
        if headers := groups.get(wanted, alike):
            ignored[wanted] = headers
        elif not ignore_may_miss:
            raise InputError(Flag("--ignore"), f": {name} has no column {wanted!r}. Check its spelling.")
    table = table.drop(columns=[header for headers in ignored.values() for header in headers])
    left = {header: [copy for copy in copies if copy in table] for header, copies in repeats.items()}
    table = table.rename(columns={copies[0]: header for header, copies in left.items() if len(copies) == 1})
    table.attrs["ignored"] = list(ignored)
    return table, notes


def kept_reasons(options: TableOptions) -> list[str]:
    return ["", *[tools.UNFINISHED] * options.keep_unfinished, *[tools.REJECTED] * options.keep_rejected]


def keep_responses(
    table: pd.DataFrame, reasons: pd.Series, options: TableOptions, notes: list[str]
) -> pd.DataFrame:
    name, kept = table.attrs["name"], reasons.isin(kept_reasons(options))
    counts = reasons[~kept].value_counts().sort_index()
    said = [f"Rows of {name} left out as {reason}: {count:,}." for reason, count in counts.items()]
    if said and not kept.any():
        cause = " ".join([f"{name} has no response that counts.", *said, "Export again once it has some."])
        flags = [why for why in (tools.UNFINISHED, tools.REJECTED) if why in counts]
        readings = [Reading(f"To count the {why} rows", [(f"--keep-{why}", None)]) for why in flags]
        raise AmbiguityError(cause, readings) if readings else InputError(cause)
    notes += said
    return table[kept] if said else table


def _choose_rows(table: pd.DataFrame, conditions: Sequence[str]) -> pd.Series:
    """Several values for one header are alternatives. Every header has to match."""
    matches: dict[str, pd.Series] = {}
    for condition in conditions:
        splits = [(condition[: at.start()], condition[at.end() :]) for at in re.finditer("=", condition)]
        if not splits:
            raise InputError(WHERE, f" {condition}: write HEADER=VALUE.")
        keys = set(map(header_key, table.columns))
        header, value = next((split for split in splits if header_key(split[0]) in keys), splits[0])
        cells = select_columns(table, [header], headers={header: header})[header]
        found = _comparable(cells) == _comparable(pd.Series([value])).iloc[0]
        if not found.any():
            held = ", ".join(repr(cell[:60]) for cell in cells.unique()[:20])
            raise InputError(WHERE, f" {condition}: no row has that value. The column holds: {held}.")
        matches[header_key(header)] = found | matches.get(header_key(header), False)
    if not (chosen := pd.DataFrame(matches).all(axis="columns")).any():
        raise InputError(f"No row of {table.attrs['name']} meets every ", WHERE, ". Leave one out.")
    return chosen


def _comparable(cells: pd.Series) -> pd.Series:
    return fold_series(cells).str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
