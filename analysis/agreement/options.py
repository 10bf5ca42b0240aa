"""The flags of `analyze agreement` that say how to read the file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from evenhand.table_options import TableOptions

LABEL_ROLES = ("unit", "rater", "label", "cluster")


@dataclass(frozen=True, kw_only=True)
class LabelOptions(TableOptions):
    headers: Mapping[str, Sequence[str]] = field(default_factory=dict)  # only a unit may have several
    level: str = "nominal"
    wide: bool = False
    counts: bool = False
    sets: str | None = None
    no_sets: bool = False
    judges: Sequence[str] = ()
    mappings: Sequence[str] = ()
    missing: Sequence[str] = ()
    keep_labels: Sequence[str] = ()
    keep_columns: Sequence[str] = ()
    look_alikes: str | None = None
    allow_unmatched: bool = False
    keep_judge_labels: bool = False

    def headers_of(self, role: str) -> Sequence[str]:
        return self.headers.get(role, [role])
