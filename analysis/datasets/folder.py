"""A dataset's folder and the study file in it. Its checksums say which files may be replaced."""

from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path

import yaml

from analysis.datasets.layouts import TABLES
from analysis.datasets.publication import FORMATS
from evenhand.errors import InputError, raise_problems
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.study_file import FORMAT_VERSION, read_study_file
from evenhand.spec.withheld import withhold
from evenhand.studies.storage.folders import checksum, read_checksums
from evenhand.studies.tokens import digest

CHECKSUMS, CODEBOOK, CROISSANT = "checksums.sha256", "codebook.md", "croissant.json"
CARD, SPARE_CARD = "README.md", "dataset-card.md"
COPIES = "parquet"
# Whatever a list of checksums names, nothing else is ever removed.
REMOVABLE = {SPARE_CARD} | {
    file
    for tables in TABLES.values()
    for name in tables
    for file in (f"{COPIES}/{name}.parquet", *(f"{name}.{format}" for format in FORMATS))
}


class DatasetFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        listed = read_checksums(path / CHECKSUMS)
        self._earlier = listed if {CODEBOOK, CROISSANT} <= listed.keys() else {}

    def card_name(self) -> str:
        """Return the card's file name. A README.md that someone wrote or edited is never replaced."""
        return CARD if not (self.path / CARD).exists() or self._is_unedited(CARD) else SPARE_CARD

    def refuse_foreign(self, names: Collection[str]) -> None:
        """Refuse to replace a file that is not ours, such as a table from which someone removed names."""
        ours = {*self._earlier, CHECKSUMS} if self._earlier else set()
        faults = {}
        for name in names:
            if (path := self.path / name).is_dir() or (path.exists() and name not in ours):
                faults[path] = "was not written by `evenhand export`"
            elif path.exists() and name != CHECKSUMS and not self._is_unedited(name):
                faults[path] = "has changed since `evenhand export` wrote it"
        raise_problems(
            [f"{path} {fault}. Move it, or choose another --out." for path, fault in faults.items()]
        )

    def install(self, drafts: Path, names: Collection[str]) -> list[str]:
        """Move the drafts in and stale files out, or else change nothing. Returns the stale files kept."""
        stale = [
            name
            for name in sorted(REMOVABLE.intersection(self._earlier).difference(names))
            if (self.path / name).is_file()
        ]
        edited = [name for name in stale if not self._is_unedited(name)]
        replaced = drafts / "replaced"
        with ExitStack() as undo:
            for name in [*(name for name in stale if name not in edited), *names]:
                for old, new in [(self.path / name, replaced / name), (drafts / name, self.path / name)]:
                    if old.exists():
                        new.parent.mkdir(parents=True, exist_ok=True)
                        old.replace(new)
                        undo.callback(new.replace, old)
            undo.pop_all()
        return edited

    def _is_unedited(self, name: str) -> bool:
        path = self.path / name
        return name in self._earlier and path.is_file() and checksum(path) == self._earlier[name]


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


def settings_text(spec: ApprovalSpec | AuditSpec) -> str:
    settings = spec.model_dump(exclude_none=True)
    return yaml.dump(settings, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


def definition_text(spec: ApprovalSpec | AuditSpec, note: str = "") -> str:
    codes = {"completion_codes"}
    is_live = withhold(spec).model_dump(include=codes) != spec.model_dump(include=codes)
    head = ADVICE + (CODES_WARNING if is_live else "") + (note and f"# {note}\n")
    body = f"{head}format_version: {FORMAT_VERSION}\n{settings_text(spec)}"
    return f"{_stamp(body)}\n{body}"


def place_definition(spec: ApprovalSpec | AuditSpec, folder: Path) -> tuple[Path, bool]:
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


def _defines(path: Path, spec: ApprovalSpec | AuditSpec) -> bool:
    """Only an exported file counts. One written by hand may need tables that are not in the dataset."""
    if not path.is_file() or STAMP.encode() not in path.read_bytes():
        return False
    try:
        return read_study_file(path).model_dump() == spec.model_dump()
    except InputError:
        return False
