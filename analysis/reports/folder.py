"""A finished report's files: writing them into a folder, and reading which scripts its page may run."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from evenhand.studies.storage.folders import write_files

if TYPE_CHECKING:
    from analysis.reports.writer import Report

PAGE = "report.html"
PAPER = "paper"  # the folder of tables and figures for a manuscript
POLICY = re.compile(rb'<meta http-equiv="Content-Security-Policy" content="[^"]*script-src ([^";]*)')
SIGNATURE = re.compile(rb"Evenhand \d+\.\d+")


def report_files(report: "Report", *, paper: bool) -> dict[str, bytes]:
    if not paper:
        return report.files()
    from analysis.reports.paper.files import paper_files  # It loads Matplotlib and python-docx.

    return report.files() | paper_files(report)


def write_report(files: dict[str, bytes], folder: Path) -> None:
    write_files(files, folder, "report", lambda: _earlier_report(files, folder), PAPER)


def script_sources(page: bytes) -> list[str]:
    """The quoted sha256 sources that a Content-Security-Policy header needs to run a page's scripts.

    They are read from the page's own policy, so a report stored by an older version still runs,
    and a script that was not ours when the page was built is never allowed.
    """
    policy = POLICY.search(page)
    return policy[1].decode().split() if policy else []


def _earlier_report(files: dict[str, bytes], folder: Path) -> list[Path]:
    """Find an earlier report that left no checksums, by its page and by its tables' first headers."""
    page = (folder / PAGE).read_bytes() if (folder / PAGE).is_file() else b""
    if not (script_sources(page) and SIGNATURE.search(page)):
        return []
    tables = [folder / name for name in files if name.endswith(".csv") and (folder / name).is_file()]
    return [folder / PAGE, *(t for t in tables if _headers(t.read_bytes()) == _headers(files[t.name]))]


def _headers(table: bytes) -> list[str]:
    """Read the first three headers. Later ones depend on the sides and on whether the data is simulated."""
    return table.partition(b"\n")[0].decode("utf-8-sig", "replace").replace('"', "").split(",")[:3]
