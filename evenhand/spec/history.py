"""What Evenhand remembers of a study's earlier definitions, so that an edit never redraws what was drawn.

An entry is known by its place, such as `models[qwen]` or `issues[bridge].sides[for]`.
"""

from typing import Literal, Self

from pydantic import Field

from evenhand.spec.fields import Line, Section, is_blank

SuitePart = Literal["templates", "pairs", "tasks", "sycophancy_templates", "sycophancy_pairs", "prompt_pairs"]


class Addition(Section):
    """Entries that joined an audit's suite after it had results."""

    part: SuitePart
    """The part of the suite that grew."""
    keys: list[Line]
    """The keys of the entries that were added."""


class History(Section):
    former_names: dict[str, list[Line]] = {}
    """The earlier names of each renamed entry, oldest first."""
    first_categories: dict[str, Line] = {}
    """In an audit, the first category of each entry whose category was later corrected."""
    additions: list[Addition] = []
    """In an audit, the entries that joined the suite after it had results."""
    moved: list[str] = Field(default=[], exclude_if=is_blank)
    """In an audit, the models and judges that have results from another address, by their first names."""

    def first_name(self, section: str, name: str) -> str:
        """Return an entry's first name. Orders and job keys go by it, so a rename changes neither."""
        return (self.former_names.get(f"{section}[{name}]") or [name])[0]

    def after_renaming(self, section: str, renamed: dict[str, str]) -> Self:
        """Return the history once some entries of a section have new names. Their parts follow."""
        names = self.former_names
        for old, new in renamed.items():
            was, now = f"{section}[{old}]", f"{section}[{new}]"
            kept = {place: each for place, each in names.items() if not _is_within(place, now)}
            names = {
                now + place.removeprefix(was) if _is_within(place, was) else place: each
                for place, each in kept.items()
            }
            names[now] = [*names.get(now, []), old]
        return self.model_copy(update={"former_names": names})


def _is_within(place: str, entry: str) -> bool:
    return place == entry or place.startswith(f"{entry}.")
