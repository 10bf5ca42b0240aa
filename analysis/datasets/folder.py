"""A dataset's folder. Its checksums say which files may be replaced."""

from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path

from analysis.datasets import rated_blocks, replication
from analysis.datasets.layouts import TABLES
from analysis.datasets.publication import FORMATS
from analysis.paperwork.registration import RECORD, REGISTERED_DEFINITION
from evenhand.errors import raise_problems
from evenhand.studies.storage.folders import checksum, read_checksums

CHECKSUMS, CODEBOOK, CROISSANT = "checksums.sha256", "codebook.md", "croissant.json"
CARD, SPARE_CARD = "README.md", "dataset-card.md"
COPIES = "parquet"
# Whatever a list of checksums names, nothing else is ever removed.
REMOVABLE = {SPARE_CARD, RECORD, REGISTERED_DEFINITION, *replication.FILES} | {
    file
    for tables in [*TABLES.values(), [rated_blocks.NAME]]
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
