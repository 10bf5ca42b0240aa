"""Which parts of an opened approval study its pages should show as frozen. `load_study` enforces it."""

from collections.abc import Sequence
from typing import Any

from evenhand.spec.changes import UNFROZEN
from evenhand.spec.fields import Location

# What these hold already is frozen, but more may be added.
GROWING = {"prompts", "conditions", "models", "generation"}
FIXED_LISTS = {"issues", "items", "attention_checks", "screening", "demographics"}
RENAMABLE = {("issues", 0, "key"), ("issues", 0, "sides", 0, "key")}
# The lists that freeze entry by entry in a study that has answers and was never opened.
ANSWERABLE = {*FIXED_LISTS, "scale"}


def is_frozen(path: Location) -> bool:
    if path in RENAMABLE:
        return False
    free: Any = UNFROZEN
    for part in path:
        key = "__all__" if isinstance(part, int) else part
        if key not in free:
            return True
        free = True if isinstance(free, set) else free[key]
        if free is True:
            return False
    return True


def frozen_label(keys: Sequence[str]) -> str:
    """For a section that holds these top-level keys."""
    if not any(key in UNFROZEN for key in keys):
        return "Frozen"
    return "Partly frozen" if any(is_frozen((key,)) or key in GROWING for key in keys) else ""
