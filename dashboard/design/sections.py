"""A page of the design: its single settings, its lists, and the forms for their entries."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.http import QueryDict
from django.utils.text import slugify
from pydantic import BaseModel

from analysis.datasets.definition import settings_text
from analysis.formatting import count
from dashboard.design.fields import Setting, Values
from dashboard.design.forms import DesignForm, Group
from dashboard.design.scales import reword_checks
from evenhand.errors import InputError
from evenhand.importing.uploaded_study import read_study_text
from evenhand.spec.fields import shorten
from evenhand.spec.study_file import StudySpec
from evenhand.studies.models import Study

KEY_WORDS = 4


def free_key(text: str, taken: Iterable[str], fallback: str) -> str:
    stem = "_".join(slugify(text).split("-")[:KEY_WORDS])[:40] or fallback
    used = {"all", *(key.casefold() for key in taken)}
    return next(key for n in range(len(used) + 1) if (key := f"{stem}_{n + 1}" if n else stem) not in used)


class EntryForm(DesignForm):
    """A form that changes one entry of a list, or adds one if `name` is None."""

    def __init__(self, study: Study, posted: QueryDict | None, listing: "Listing", name: str | None) -> None:
        self.listing, self.name = listing, name
        super().__init__(study, posted)

    def layout(self) -> list[Group]:
        self.entry = self.listing.find(self.definition, self.name) or {}
        self.is_new = not self.entry
        return self.entry_groups()

    def entry_groups(self) -> list[Group]:
        listing = self.listing
        return [Group("", self.entry, listing.schema, listing.settings(self.definition), (listing.key, 0))]

    def finish(self) -> None:
        entries = self.definition.setdefault(self.listing.key, [])
        if "key" in self.listing.schema.model_fields and not self.entry.get("key"):
            words = [self.entry.get(key) or "" for key in ("country_a", "country_b")]
            text = self.entry.get("name") or self.entry.get("text") or " ".join(words)
            taken = [entry["key"] for entry in entries if entry is not self.entry]
            self.entry["key"] = self.name or free_key(text, taken, self.listing.noun.replace(" ", "_"))
        if self.is_new:
            entries.append(self.entry)
        elif self.name and (renamed := self.listing.name(self.entry)) != self.name:
            self.listing.follow(self.definition, self.name, renamed)


def _keyed(entry: Values) -> str:
    return entry["key"]


@dataclass(frozen=True)
class Listing:
    key: str
    title: str
    noun: str
    schema: type[BaseModel]
    describe: Callable[[Values, Values], str]
    empty: str = ""
    settings: Callable[[Values], Sequence[Setting]] = lambda definition: ()
    form: type[EntryForm] = EntryForm
    name: Callable[[Values], str] = _keyed
    # Mends what referred to an entry that has a new name, or None if it has gone.
    follow: Callable[[Values, str, str | None], None] = lambda definition, old, new: None
    # Entries that stand for others of the definition, such as a model that only conditions name.
    implied: Callable[[Values], list[Values]] = lambda definition: []
    built_in: Callable[[], Sequence[BaseModel]] | None = None
    goes_with_it: str = ""

    @property
    def is_choosable(self) -> bool:
        return self.built_in is not None

    def entries(self, definition: Values) -> list[Values]:
        return [*definition.get(self.key, ()), *self.implied(definition)]

    def find(self, definition: Values, name: str | None) -> Values | None:
        return next((entry for entry in self.entries(definition) if self.name(entry) == name), None)

    def remove(self, definition: Values, names: Sequence[str]) -> None:
        definition[self.key] = [entry for entry in definition[self.key] if self.name(entry) not in names]
        for name in names:
            self.follow(definition, name, None)


class RemovalForm(EntryForm):
    def entry_groups(self) -> list[Group]:
        return []

    def finish(self) -> None:
        self.listing.remove(self.definition, [self.name or ""])
        _require_entries(self.listing, self.definition, self.study)


class ChoiceForm(EntryForm):
    """A form that chooses which entries of a list to keep, and takes in built-in ones."""

    def entry_groups(self) -> list[Group]:
        listing = self.listing
        self.own = {listing.name(entry): entry for entry in self.definition[listing.key]}
        built_in = [part.model_dump(mode="json") for part in listing.built_in()] if listing.built_in else []
        self.offered = {listing.name(entry): entry for entry in built_in} | self.own
        choices = [
            (name, f"{name}: {shorten(listing.describe(self.offered[name], self.definition), 110)}")
            for name in dict.fromkeys([*self.own, *self.offered])
        ]
        self.choice: dict[str, Any] = {"kept": list(self.own)}
        kept = Setting("kept", f"{listing.title} in this study", choices=choices, control="ticks")
        return [Group("", self.choice, None, [kept])]

    def finish(self) -> None:
        kept = self.choice["kept"]
        self.definition[self.listing.key] += [self.offered[name] for name in kept if name not in self.own]
        self.listing.remove(self.definition, [name for name in self.own if name not in kept])
        _require_entries(self.listing, self.definition, self.study)


def _require_entries(listing: Listing, definition: Values, study: Study) -> None:
    limits = type(study.spec).model_fields[listing.key].metadata
    if not definition[listing.key] and any(getattr(limit, "min_length", 0) for limit in limits):
        raise InputError(f"A study needs at least one {listing.noun}. Add another first, or keep one.")


KEY = Setting("key", "Short name", "Names it in tables. Leave it blank to have one made.")


class SectionForm(DesignForm):
    def __init__(self, study: Study, posted: QueryDict | None, section: "Section") -> None:
        self.section = section
        super().__init__(study, posted)

    def layout(self) -> list[Group]:
        return self.section.groups(self.definition)


class ScaleForm(SectionForm):
    def layout(self) -> list[Group]:
        self.old_scale = list(self.definition["scale"])
        return super().layout()

    def finish(self) -> None:
        self.notes += reword_checks(self.definition, self.old_scale, self.definition["scale"])


class ItemForm(EntryForm):
    def layout(self) -> list[Group]:
        groups = super().layout()
        self.old_scale = list(self.entry.get("scale") or self.definition["scale"])
        return groups

    def finish(self) -> None:
        super().finish()
        scale = self.entry.get("scale") or self.definition["scale"]
        self.notes += reword_checks(self.definition, self.old_scale, scale)


class TextForm(SectionForm):
    def layout(self) -> list[Group]:
        self.file = {"text": settings_text(self.study.spec)}
        return [Group("", self.file, None, [Setting("text", "The study file", rows=30)])]

    def revised(self) -> StudySpec:
        if "text" not in self.merge.edits:
            return self.study.spec
        return read_study_text(f"{self.merge.edits['text']}\n")

    def refuse(self, message: str) -> None:
        self.add_error("text", message)


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    about: str
    summary: Callable[[Values], str]
    listings: Sequence[Listing] = ()
    groups: Callable[[Values], list[Group]] = lambda definition: []
    form: type[SectionForm] = SectionForm
    is_used: Callable[[Study], bool] = lambda study: True

    def keys(self, definition: Values) -> list[str]:
        """The top-level keys that the page changes."""
        groups = self.groups(definition)
        settings = [str((*group.path, setting.key)[0]) for group in groups for setting in group.settings]
        return [*(listing.key for listing in self.listings), *settings]


def counted(entries: Sequence[object], noun: str) -> str:
    return count(len(entries), noun) if entries else f"no {noun}s"


STUDY_FILE = Section(
    "file",
    "Study file",
    "The whole design as text, for the few settings that have no form. Comments are not kept.",
    lambda definition: "Everything above as text, and the settings that have no form",
    form=TextForm,
)
