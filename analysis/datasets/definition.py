"""A study's stored definition as a study file. Pages import this, so it must not load pandas."""

from pathlib import Path

import yaml

from evenhand.errors import InputError
from evenhand.spec.study_file import FORMAT_VERSION, StudySpec, read_study_file
from evenhand.spec.withheld import withhold
from evenhand.studies.tokens import digest

STAMP = "# Written by `evenhand export`"
ADVICE = "# To change the study, edit this file and give it to `evenhand load`.\n"
CODES_WARNING = "# It holds the completion codes: do not publish it while the survey is open.\n"


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        style: str | None
        if not text.replace("\n", "").isprintable():
            style = '"'
        elif "\n" in text:
            style = "|"
        else:
            # The reader takes bare curly quotes for a word processor's slip.
            style = None if text[:1].isalnum() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def settings_text(spec: StudySpec, only: set[str] | None = None) -> str:
    settings = spec.model_dump(include=only, exclude_none=True)
    return yaml.dump(settings, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


def definition_text(spec: StudySpec, note: str = "") -> str:
    codes = {"completion_codes"}
    is_live = withhold(spec).model_dump(include=codes) != spec.model_dump(include=codes)
    head = ADVICE + (CODES_WARNING if is_live else "") + (note and f"# {note}\n")
    body = f"{head}format_version: {FORMAT_VERSION}\n{settings_text(spec)}"
    return f"{_stamp(body)}\n{body}"


def place_definition(spec: StudySpec, folder: Path) -> tuple[Path, bool]:
    """Return where the definition belongs, and whether to write it. An edited file is never replaced."""
    path, number = folder / "study.yaml", 1
    while path.exists() and not _is_unedited_export(path):
        if _defines(path, spec):
            return path, False
        number += 1
        path = folder / f"study-{number}.yaml"
    return path, True


def _stamp(body: str) -> str:
    return f"{STAMP} (checksum {digest(body)[:12]})."


def _is_unedited_export(path: Path) -> bool:
    if not path.is_file():
        return False
    first, _, body = path.read_text(encoding="utf-8", errors="replace").partition("\n")
    return first == _stamp(body)


def _defines(path: Path, spec: StudySpec) -> bool:
    """Only an exported file counts. One written by hand may need tables that are not in the dataset."""
    if not path.is_file() or STAMP.encode() not in path.read_bytes():
        return False
    try:
        return read_study_file(path).model_dump() == spec.model_dump()
    except InputError:
        return False
