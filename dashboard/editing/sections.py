"""A page of the design: some lists, and a form for some single settings."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from django.http import QueryDict

from analysis.definition_file import settings_text
from analysis.formatting import count
from dashboard.editing.entries import Listing
from dashboard.editing.forms import DesignForm, Group
from dashboard.editing.settings import Setting, Values
from dashboard.editing.uploaded_study import read_study_text
from evenhand.spec.study_file import StudySpec
from evenhand.studies.models import Study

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
        """Attention checks follow answers that were reworded or translated in place."""
        scale = [answer.strip() for answer in self.definition["scale"]]
        if len(scale) != len(self.old_scale):
            return
        reworded = {old: new for old, new in zip(self.old_scale, scale, strict=True) if old not in scale}
        for check in self.definition["attention_checks"]:
            if reworded.keys() & set(check["accept"]):
                check["accept"] = [reworded.get(answer, answer) for answer in check["accept"]]
                # Or it would ask for an answer that is no longer there, and careful people would fail it.
                longest_first = "|".join(map(re.escape, sorted(self.old_scale, key=len, reverse=True)))
                check["text"] = re.sub(
                    rf"(?<!\w)(?:{longest_first})(?!\w)",
                    lambda old: reworded.get(old[0], old[0]),
                    check["text"],
                )
                self.notes.append(f"The check “{check['key']}” follows the scale, and reads: {check['text']}")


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
