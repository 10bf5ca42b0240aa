"""What a Qualtrics export has besides its answers: header rows, previews, and columns of its own."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

from evenhand.errors import InputError, raise_problems
from evenhand.tables.columns import header_key, select_columns
from evenhand.tables.values import BOOLEANS, fold_series

# As header keys. Three of these in one row are taken for Qualtrics's names.
MARKS = {
    *("startdate", "enddate", "recordeddate", "responseid", "recordid", "responseset", "ipaddress"),
    *("duration(inseconds)", "distributionchannel", "userlanguage", "progress", "finished"),
}
METADATA = MARKS | {
    *("status", "duration", "name", "emailaddress", "recipientemail", "recipientfirstname"),
    *("recipientlastname", "externalreference", "externaldatareference", "locationlatitude"),
    *("locationlongitude", "locationaccuracy", "qrecaptchascore"),
}
IMPORT_ID = re.compile(r"\s*\{\s*[\"'“‘]ImportId[\"'”’]\s*:", re.IGNORECASE)
LEGACY_NAME = re.compile(r"v\d+", re.IGNORECASE)
ORDER_OR_TIMING = re.compile(
    r"_DO(_.*)?$|^DO-(Q|BL|BR)-|(first|last)[ _.]click$|page[ _.]submit$|click[ _.]count$", re.IGNORECASE
)
# A status code is a sum of these and of 4 (imported) and 16 (offline).
NOT_RESPONSES = {"previews": ("preview", 1), "tests": ("test", 2), "spam": ("spam", 8)}
REAL_STATUSES = {"", "ip address", "normal", "imported", "offline", "ex"}


def has_marks(headers: Iterable[str]) -> bool:
    return len({header_key(header) for header in headers if len(header) < 40} & MARKS) >= 3


def find_names_row(top: Sequence[Sequence[str]]) -> int | None:
    """The first of an export's header rows, since a later one may look more like a header."""
    for at, row in enumerate(top[:10]):
        if has_marks(row):
            legacy = at > 0 and top[at - 1] and LEGACY_NAME.fullmatch(top[at - 1][0].strip())
            return at - 1 if legacy else at
    return None


def drop_extra_headers(table: pd.DataFrame) -> pd.DataFrame:
    """The table without Qualtrics's rows of labels and import IDs. Any other table is left as it is."""
    top = table.head(2).to_numpy().tolist()
    extra = next((at for at, row in enumerate(top, start=1) if _holds_import_ids(row)), 0)
    if top and LEGACY_NAME.fullmatch(table.columns[0]) and has_marks(top[0]):
        table, extra = _name_legacy_columns(table, top[0]), extra or 1
    if not extra and top and has_marks(table.columns) and _holds_labels(table.columns, top[0]):
        extra = 1
    if extra:
        table = table.iloc[extra:]
        table.attrs["qualtrics"] = True
    return table


def _holds_import_ids(row: list[str]) -> bool:
    cells = [cell for cell in row if cell.strip()]
    return sum(1 for cell in cells if IMPORT_ID.match(cell)) > max(1, len(cells) / 2)


def _holds_labels(headers: Iterable[str], row: list[str]) -> bool:
    """Labels come in any language, but unlike dates and durations they have no digits."""
    counted = {"startdate", "enddate", "recordeddate", "progress", "duration(inseconds)"}
    cells = [cell for header, cell in zip(headers, row, strict=True) if header_key(header) in counted]
    return len(set(cells)) > 1 and all(cell.strip() and not re.search(r"\d", cell) for cell in cells)


def _name_legacy_columns(table: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    """A legacy export calls its own columns V1, V2 and so on, and names them in the row beneath."""
    names = list(table.columns)
    for at, label in enumerate(labels):
        if LEGACY_NAME.fullmatch(names[at]) and header_key(label) in METADATA and label.strip() not in names:
            names[at] = label.strip()
    return table.set_axis(names, axis="columns")


def is_export(table: pd.DataFrame) -> bool:
    return bool(table.attrs.get("qualtrics")) or has_marks(table.columns)


def own_headers(table: pd.DataFrame) -> list[str]:
    """An export's metadata, display orders and timings. In any other table, such names mean nothing."""
    headers = table.columns if is_export(table) else []
    return [header for header in headers if header_key(header) in METADATA or ORDER_OR_TIMING.search(header)]


def keep_responses(table: pd.DataFrame, *, unfinished: bool = False) -> tuple[pd.DataFrame, list[str]]:
    """An export without its previews, tests, spam and unfinished responses, and sentences that count them."""
    if not is_export(table):
        return table, []
    name = table.attrs.get("name", "The table")
    marks = select_columns(table, [], ["Status", "DistributionChannel", "Finished"])
    reasons = pd.Series("", index=table.index)
    if "Status" in marks:
        reasons = _reasons_by_status(fold_series(marks["Status"]), name)
    if "DistributionChannel" in marks:
        channels = fold_series(marks["DistributionChannel"])
        reasons = reasons.mask(channels == "preview", "previews").mask(channels == "test", "tests")
    if "Finished" in marks and not unfinished:
        reasons = reasons.mask((reasons == "") & ~_finished(marks["Finished"], name), "unfinished")
    notes = [
        f"Rows of {name} left out as {reason}: {count:,}."
        for reason, count in reasons[reasons != ""].value_counts().sort_index().items()
    ]
    if notes and (reasons != "").all():
        remedy = "Export again once people have answered, or give --keep-unfinished for the unfinished."
        raise InputError(" ".join([f"{name} has no response that counts.", *notes, remedy]))
    return table[reasons == ""], notes


def _reasons_by_status(statuses: pd.Series, name: str) -> pd.Series:
    reasons = {status: _reason(status) for status in statuses.unique()}
    raise_problems(
        [
            f"{name}, row {row}: cannot tell whether the Status {status!r} marks a real response. "
            "Export with numeric values or in English. If the file is not from Qualtrics, rename the column."
            for row, status in statuses.drop_duplicates().items()
            if reasons[status] is None
        ]
    )
    return statuses.map(reasons).astype(str)


def _reason(status: str) -> str | None:
    code = re.fullmatch(r"(\d{1,3})([.,]0+)?", status)
    for reason, (word, bit) in NOT_RESPONSES.items():
        if int(code[1]) & bit if code else word in status:
            return reason
    # Other languages keep the letters IP in the normal status, as in IP-Adresse.
    return "" if code or status in REAL_STATUSES or re.search(r"\bip\b", status) else None


def _finished(cells: pd.Series, name: str) -> pd.Series:
    finished = fold_series(cells).map(BOOLEANS)
    raise_problems(
        [
            f"{name}, row {row}: Finished is {cell!r}, which is neither true nor false. "
            "Export with numeric values, or in English."
            for row, cell in cells[finished.isna()].drop_duplicates().items()
        ]
    )
    return finished.astype(bool)
