"""Writing a report's files into a folder."""

import re
from pathlib import Path

from analysis.page import script_sources
from evenhand.studies.output import write_files

PAGE = "report.html"
SIGNATURE = re.compile(rb"Evenhand \d+\.\d+")


def write_report(files: dict[str, bytes], folder: Path) -> None:
    write_files(files, folder, "report", lambda: _earlier_report(files, folder))


def _earlier_report(files: dict[str, bytes], folder: Path) -> list[Path]:
    """Without a list of checksums, a report is known by its page, and its tables by their first headers."""
    page = (folder / PAGE).read_bytes() if (folder / PAGE).is_file() else b""
    if not (script_sources(page) and SIGNATURE.search(page)):
        return []
    tables = [folder / name for name in files if name != PAGE and (folder / name).is_file()]
    return [folder / PAGE, *(t for t in tables if _headers(t.read_bytes()) == _headers(files[t.name]))]


def _headers(table: bytes) -> list[str]:
    """Later columns depend on the sides and on whether the data is simulated."""
    return table.partition(b"\n")[0].decode("utf-8-sig", "replace").replace('"', "").split(",")[:3]
