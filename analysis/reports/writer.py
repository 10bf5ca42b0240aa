"""The one writer of reports: a CSV file for each table, and a page that needs nothing from outside it."""

import base64
import hashlib
import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe
from plotly.offline import get_plotlyjs

import evenhand
from analysis.reports.folder import PAGE
from analysis.reports.section import Section
from evenhand.stats.findings import tabulate_findings
from evenhand.tables import table_bytes

SCRIPTS = ("labels.js", "figures.js", "pictures.js", "saving.js")
LIBRARIES = ("numpy", "pandas", "scipy", "plotly")


@dataclass(frozen=True)
class Report:
    template: str  # the frame around the sections, which extends page.html
    title: str
    evidence: object  # what the sections were made from; every template may read it
    sections: Sequence[Section]
    simulated: bool = False
    stimulus_simulated: bool = False
    pilot: bool = False
    mark: str = "Simulated"  # the page's word for simulated data
    scripts: Sequence[str] = ()  # in static/analysis/, besides those of every report
    facts: dict[str, Any] = field(default_factory=dict)  # what the dashboard shows beside the report
    describe_methods: Callable[[], str] = lambda: ""  # for a paper, with a blank line between paragraphs

    def files(self) -> dict[str, bytes]:
        """Return report.html and the CSV files, by name."""
        return {PAGE: self._page()} | {f"{name}.csv": table_bytes(rows) for name, rows in self.tables.items()}

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every section's tables and the table of claims, with columns that say how the data were made."""
        tables = {
            name: rows.assign(model_labelled=True) if section.model_labelled else rows
            for section in self._all_sections
            for name, rows in section.tables.items()
        }
        marks = {mark: True for mark in ("simulated", "stimulus_simulated") if getattr(self, mark)}
        return {name: rows.assign(**marks) for name, rows in (tables | {"claims": self._claims()}).items()}

    @property
    def warnings(self) -> list[str]:
        return [warning for section in self._all_sections for warning in section.warnings]

    @property
    def _all_sections(self) -> list[Section]:
        return [each for section in self.sections for each in section.with_parts()]

    def _claims(self) -> pd.DataFrame:
        made = [(claim, each.model_labelled) for each in self._all_sections for claim in each.claims]
        claims = tabulate_findings([claim for claim, _ in made])
        # Where the main result is a judge's, the table says which findings are too.
        if self.sections[0].model_labelled:
            claims["model_labelled"] = pd.Series([by_judge for _, by_judge in made], dtype=bool)
        return claims

    def _page(self) -> bytes:
        shared = vars(self) | {"warnings": self.warnings}
        scripts = [get_plotlyjs(), *map(_read_static, [*SCRIPTS, *self.scripts])]
        assets = {
            "stylesheet": mark_safe(_read_static("report.css")),
            "scripts": [mark_safe(script) for script in scripts],
            "script_sources": mark_safe(" ".join(map(_hash_source, scripts))),
        }
        return _draw(Section(self.template, assets, parts=self.sections), shared).encode()


def software_versions(*more: str) -> list[str]:
    return [
        f"Evenhand {evenhand.__version__}",
        f"Python {platform.python_version()}",
        *(f"{name} {version(name)}" for name in (*LIBRARIES, *more)),
    ]


def _draw(section: Section, shared: dict[str, Any]) -> SafeString:
    """Draw a section's template, which finds the parts that are shown, already drawn, in `parts`."""
    parts = [_draw(part, shared) for part in section.parts if part.is_shown]
    own = {**section.content, "section": section, "exhibits": section.exhibits, "parts": parts}
    return render_to_string(f"analysis/reports/{section.template}", shared | own)


def _read_static(name: str) -> str:
    return Path(str(finders.find(f"analysis/{name}"))).read_text(encoding="utf-8")


def _hash_source(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
