"""The base of the design's forms, which merges edits, marks what is frozen and words a refusal."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from django import forms
from django.http import QueryDict
from pydantic import BaseModel, ValidationError

from dashboard.design.fields import Setting, Shown, Slot, Values, with_plain_newlines
from evenhand.errors import InputError, Message, Place, page_parts
from evenhand.importing.loading import OutdatedResponsesError, describe_last_load
from evenhand.importing.rescoring import RescoringError
from evenhand.importing.revisions import apply_spec
from evenhand.kinds import Feature
from evenhand.spec.changes import UNFROZEN
from evenhand.spec.fields import Location, explain, shorten
from evenhand.spec.study_file import StudySpec
from evenhand.studies.models import Study, User
from evenhand.studies.tokens import digest

ENTRIES = {
    "issues": "issue",
    "sides": "side",
    "prompts": "prompt",
    "conditions": "condition",
    "models": "model",
    "judges": "judge",
    "items": "statement",
    "attention_checks": "attention check",
    "screening": "screening question",
    "questions": "question",
    "demographics": "demographic question",
    "dimensions": "dimension",
    "prompt_pairs": "pair",
}
SETTINGS = {
    "blocks": "responses that each participant rates",
    "feedback": "comment on each response",
    "items": "statements",
    "accept": "answers that pass",
    "quality": "quality rules",
    "strategy": "kind of response",
}


def in_form_words(message: str) -> str:
    """Name a message's places as the forms do: `prompts[why].text` becomes `Prompt “why”, text`."""
    text = ""
    for part in page_parts(message):
        if not isinstance(part, Place):
            text += str(part)
        elif text.rpartition("\n")[2].strip():
            text += _name_place(part)
        elif words := _name_place(part):
            text = text.rstrip(" ") + words[0].upper() + words[1:]
    return text


def plain_message(message: str) -> str:
    """Word a study file's error as a sentence for a page."""
    text = in_form_words(message)
    sentence = re.sub(r"`([^`]*)`", r"“\1”", text[:1].upper() + text[1:])
    return sentence if sentence.endswith((".", "?", "'", '"')) or "\n" in sentence else f"{sentence}."


def _name_place(place: Place) -> str:
    return ", ".join(
        f"{ENTRIES.get(key, key)} “{entry}”" if entry else SETTINGS.get(key, key.replace("_", " "))
        for key, entry in place.steps
    )


# What these hold already is frozen, but more may be added.
GROWING = {"prompts", "conditions", "models", "generation"}
FIXED_LISTS = {"issues", "items", "attention_checks", "screening", "questions", "demographics"}
RENAMABLE = {("issues", 0, "key"), ("issues", 0, "sides", 0, "key")}
# The lists that freeze entry by entry in a study that has answers and was never opened.
ANSWERABLE = {*FIXED_LISTS, "scale"}


def _is_frozen(path: Location) -> bool:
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
    """Say how far a section that holds these top-level keys is frozen."""
    if not any(key in UNFROZEN for key in keys):
        return "Frozen"
    return "Partly frozen" if any(_is_frozen((key,)) or key in GROWING for key in keys) else ""


QUOTED_CHARACTERS = 600


def fingerprint(value: object) -> str:
    return digest(json.dumps(value))[:12]


def fingerprints(slots: dict[str, Slot]) -> str:
    """Record what the page shows. It comes back with the form, to tell what its user changed."""
    return " ".join(f"{name}={fingerprint(slot.saved)}" for name, slot in slots.items())


def _posted_value(slot: Slot, field: forms.Field, data: QueryDict, name: str) -> Shown | None:
    value = field.widget.value_from_datadict(data, {}, name)
    return with_plain_newlines(value) if isinstance(value, str) else value


class Merge:
    """A posted form, brought up to date with what has been saved since its page was shown."""

    def __init__(self, posted: QueryDict, slots: dict[str, Slot], fields: dict[str, forms.Field]) -> None:
        seen = dict(pair.partition("=")[::2] for pair in (posted.get("seen") or fingerprints(slots)).split())
        self.data = posted.copy()
        self.data["seen"] = fingerprints(slots)
        self.edits: dict[str, Shown] = {}
        self.conflicts: dict[str, str] = {}
        for name, slot in slots.items():
            typed = _posted_value(slot, fields[name], posted, name)
            if typed is None or name not in seen or fingerprint(typed) == seen[name] or typed == slot.saved:
                self._show(name, slot.saved)
                continue
            self.edits[name] = typed
            if seen[name] != fingerprint(slot.saved):
                theirs = slot.in_words
                now = f" to “{shorten(theirs, QUOTED_CHARACTERS)}”" if len(theirs) < 5000 else ""
                self.conflicts[name] = (
                    f"Someone changed this{now} while you were editing. Save again to replace it with yours."
                )
        self.orphans = [
            text
            for name, shown in seen.items()
            if name not in slots
            and (text := with_plain_newlines(posted.get(name, "")))
            and fingerprint(text) != shown
        ]

    def _show(self, name: str, value: Shown) -> None:
        if isinstance(value, bool):
            value = ["on"] if value else []
        self.data.setlist(name, value if isinstance(value, list) else [value])


@dataclass
class Group:
    """Fields that stand together. `values` is the very dictionary in the definition that they change."""

    title: str
    values: Values
    schema: type[BaseModel] | None
    settings: Sequence[Setting]
    path: Location = ()
    prefix: str = ""
    about: str = ""
    is_blank: bool = False
    slots: dict[str, Slot] = field(init=False)

    def __post_init__(self) -> None:
        self.slots = {f"{self.prefix}{s.key}": Slot(s, self.values, self.schema) for s in self.settings}


class DesignForm(forms.Form):
    """A form over parts of a study's definition. Subclasses give `layout`, and may give `finish`.

    To save, build it from a study that is locked.
    """

    seen = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, study: Study, posted: QueryDict | None) -> None:
        self.study = study
        self.definition: Values = study.spec.model_dump(mode="json")
        self.groups = self.layout()
        self.slots = {name: slot for group in self.groups for name, slot in group.slots.items()}
        self.outdated: OutdatedResponsesError | None = None
        self.rescoring: RescoringError | None = None
        self.notes: list[str] = []
        fields = {name: slot.field() for name, slot in self.slots.items()}
        self.merge = Merge(posted or QueryDict(), self.slots, fields)
        super().__init__(
            None if posted is None else self.merge.data, initial={"seen": fingerprints(self.slots)}
        )
        self.fields.update(fields)
        if study.frozen_at and study.has(Feature.SURVEY):
            self._mark_frozen()

    def layout(self) -> list[Group]:
        raise NotImplementedError

    def finish(self) -> None:
        """Add and remove entries, once the typed values are in their groups."""

    def revised(self) -> StudySpec:
        for name, typed in self.merge.edits.items():
            self.slots[name].store(typed)
        self.finish()
        return type(self.study.spec).model_validate(self.definition)

    def clean(self) -> None:
        for name, conflict in self.merge.conflicts.items():
            self.add_error(name, conflict)
        for text in self.merge.orphans:
            self.add_error(None, f"Someone removed the entry in which you wrote “{text}”.")

    def save(self, user: User) -> bool:
        """Store the design, and return whether that worked.

        If not, the form has errors, or `outdated` or `rescoring` holds what the user has to agree to.
        """
        if not self.is_valid():
            return False
        try:
            spec = self.revised()
            if not self.errors:
                self._store(spec, user)
        except ValidationError as error:
            for location, message in dict.fromkeys(explain(error, type(self.study.spec))):
                self._place_fault(location, message)
        except OutdatedResponsesError as error:
            self.outdated = error
        except RescoringError as error:
            self.rescoring = error
        except InputError as error:
            self.refuse(plain_message(error.message))
        return not self.errors and not self.outdated and not self.rescoring

    def refuse(self, message: str) -> None:
        self.add_error(None, message)

    def outdating_changes(self) -> list[str]:
        return [in_form_words(change) for change in self.outdated.changes] if self.outdated else []

    def sections(self) -> Iterator[tuple[Group, list[forms.BoundField]]]:
        return ((group, [self[name] for name in group.slots]) for group in self.groups)

    def _store(self, spec: StudySpec, user: User) -> None:
        """Apply the definition if the user agreed to its effect. If that has changed, ask again."""
        before, agreed = self.study.definition_digest, dict[str, bool]()
        while True:
            try:
                apply_spec(self.study, spec, user, **agreed)
                break
            except (OutdatedResponsesError, RescoringError) as error:
                if self.data.get(error.option) != error.agreement:
                    raise
                agreed[error.option] = True
        if self.study.definition_digest != before:
            self.notes += describe_last_load(self.study)

    def _place_fault(self, location: Location, message: str) -> None:
        holder: Any = self.definition
        title = ""
        for part in location:
            for name, slot in self.slots.items():
                if slot.values is holder and slot.setting.key == part:
                    return self.add_error(name, plain_message(message))
            try:
                holder = holder[part]
            except (LookupError, TypeError):
                break
            title = next((group.title for group in self.groups if group.values is holder), title)
        where = title or " ".join(part for part in location if isinstance(part, str)).replace("_", " ")
        return self.add_error(None, plain_message(Message(where, ": ", message) if where else message))

    def _mark_frozen(self) -> None:
        # Not `disabled`: text typed before the study opened would then be ignored without a word.
        for group in self.groups:
            for name, slot in group.slots.items():
                if slot.info and _is_frozen((*group.path, slot.setting.key)):
                    self.fields[name].label = f"{slot.setting.label} (frozen)"
                    if name not in self.merge.edits or not self.is_bound:
                        self.fields[name].widget.attrs["readonly"] = slot.control in (
                            "line",
                            "number",
                            "text",
                            "lines",
                        )
