"""One self-contained HTML page: styles, scripts and figure data inside it, and nothing fetched."""

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils.safestring import mark_safe
from plotly.offline import get_plotlyjs

OWN_SCRIPTS = ("analysis/labels.js", "analysis/figures.js", "analysis/pictures.js", "analysis/saving.js")
POLICY = re.compile(rb'<meta http-equiv="Content-Security-Policy" content="[^"]*script-src ([^";]*)')


def render_page(template: str, context: Mapping[str, Any], more_scripts: Sequence[str] = ()) -> bytes:
    """Render a template that extends analysis/page.html, which reads `title` and `simulated`.

    `mark` replaces the word "Simulated" on the page.
    """
    scripts = [get_plotlyjs(), *map(_read_static, [*OWN_SCRIPTS, *more_scripts])]
    assets = {
        "stylesheet": mark_safe(_read_static("analysis/report.css")),
        "scripts": [mark_safe(script) for script in scripts],
        "script_sources": mark_safe(" ".join(map(_hash_source, scripts))),
    }
    return render_to_string(template, {"mark": "Simulated", **context, **assets}).encode()


def script_sources(page: bytes) -> list[str]:
    """The quoted sha256 sources that a Content-Security-Policy header needs to run a page's scripts.

    They are read from the page's own policy, so a report stored by an older version still runs,
    and a script that was not ours when the page was built is never allowed.
    """
    policy = POLICY.search(page)
    return policy[1].decode().split() if policy else []


def _read_static(name: str) -> str:
    return Path(str(finders.find(name))).read_text(encoding="utf-8")


def _hash_source(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
