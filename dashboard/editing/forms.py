"""A form over parts of a study's definition."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from django import forms
from django.http import QueryDict
from pydantic import BaseModel, ValidationError

from dashboard.editing.change_wording import in_form_words, plain_message
from dashboard.editing.freezing import is_frozen
from dashboard.editing.merging import Merge, fingerprints
from dashboard.editing.revisions import apply_spec
from dashboard.editing.settings import Setting, Slot, Values
from dashboard.loading import OutdatedResponsesError, describe_last_load
from dashboard.rescoring import RescoringError
from evenhand.errors import InputError, Message
from evenhand.kinds import Feature
from evenhand.spec.explanations import explain
from evenhand.spec.fields import Location
from evenhand.spec.study_file import StudySpec
from evenhand.studies.models import Study, User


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
    """To save, build it from a study that is locked. Subclasses give `layout`, and may give `finish`."""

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
        """If not, the form has errors, or `outdated` or `rescoring` holds what the user has to agree to."""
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
        """The user agrees to what a page showed. If the effect is another by now, they are asked again."""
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
                if slot.info and is_frozen((*group.path, slot.setting.key)):
                    self.fields[name].label = f"{slot.setting.label} (frozen)"
                    if name not in self.merge.edits or not self.is_bound:
                        self.fields[name].widget.attrs["readonly"] = slot.control in (
                            "line",
                            "number",
                            "text",
                            "lines",
                        )
