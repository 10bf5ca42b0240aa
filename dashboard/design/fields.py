"""One value of a definition as a form field. The schema gives the control, and does all the checking."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from django import forms
from pydantic import BaseModel

Values = dict[str, Any]
# What a control holds: text, a tick, or the ticked choices.
Shown = str | bool | list[str]
Control = Literal["line", "number", "text", "lines", "tick", "choice", "ticks"]
LONG_LINE = 70


@dataclass(frozen=True)
class Setting:
    key: str
    label: str
    help: str = ""
    choices: Sequence[tuple[str, str]] | None = None
    rows: int = 0
    control: Control | None = None  # For a key that the schema lacks.


def same(names: Sequence[str]) -> list[tuple[str, str]]:
    return [(name, name) for name in names]


def in_words(key: str) -> str:
    return key.replace("_", " ").capitalize()


def every_setting(schema: type[BaseModel], *described: Setting) -> list[Setting]:
    """Return the described settings, and then any other key of the schema under its own name."""
    known = {setting.key for setting in described}
    return [*described, *(Setting(key, in_words(key)) for key in schema.model_fields if key not in known)]


def with_plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


class Slot:
    """A setting, tied to the part of a definition that holds its value."""

    def __init__(self, setting: Setting, values: Values, schema: type[BaseModel] | None) -> None:
        self.setting, self.values = setting, values
        self.info = schema.model_fields.get(setting.key) if schema else None
        kind = _bare(self.info.annotation) if self.info else str
        is_list = get_origin(kind) in (list, tuple)
        entry = _bare(get_args(kind)[0]) if is_list else kind
        self.choices = setting.choices
        if self.choices is None and get_origin(entry) is Literal:
            self.choices = [(choice, in_words(choice)) for choice in get_args(entry)]
        self.control = setting.control or self._control_for(kind, is_list)
        self.saved = self._show(values.get(setting.key, self._default()))

    def _control_for(self, kind: Any, is_list: bool) -> Control:
        if self.choices is not None:
            return "ticks" if is_list else "choice"
        if is_list:
            return "lines"
        if kind in (bool, int, float):
            return "tick" if kind is bool else "number"
        # A one-line control would drop the line breaks of a stored text.
        text = str(self.values.get(self.setting.key) or "")
        return "text" if self.setting.rows or "\n" in text or "\r" in text else "line"

    def _default(self) -> Any:
        if self.info is None or self.info.is_required():
            return None
        return self.info.get_default(call_default_factory=True)

    def _show(self, value: Any) -> Shown:
        if self.control == "tick":
            return bool(value)
        if self.control == "ticks":
            return [key for key, _ in self.choices or () if key in (value or ())]
        if self.control == "lines":
            value = "\n".join(value or ())
        if isinstance(value, float):
            return repr(value).removesuffix(".0")
        return "" if value is None else with_plain_newlines(str(value))

    def field(self) -> forms.Field:
        common: dict[str, Any] = {
            "label": self.setting.label,
            "help_text": self.setting.help,
            "required": False,
            "initial": self.saved,
        }
        if self.control == "tick":
            return forms.BooleanField(**common)
        if self.control == "ticks":
            widget = forms.CheckboxSelectMultiple
            return forms.MultipleChoiceField(choices=self.choices or (), widget=widget, **common)
        if self.control == "choice":
            return forms.ChoiceField(choices=self.choices or (), **common)
        if self.control in ("text", "lines"):
            needed = sum(1 + len(line) // LONG_LINE for line in str(self.saved).split("\n"))
            rows = max(self.setting.rows or 5, min(needed, 20))
            return forms.CharField(widget=forms.Textarea({"rows": rows, "dir": "auto"}), **common)
        hint = {"inputmode": "decimal"} if self.control == "number" else {"dir": "auto"}
        return forms.CharField(widget=forms.TextInput(hint), **common)

    def store(self, typed: Shown) -> None:
        key = self.setting.key
        if self.control == "lines":
            self.values[key] = [line for line in str(typed).split("\n") if line.strip()]
        elif typed != "":
            self.values[key] = typed
        elif self.info and self.info.is_required():
            self.values[key] = None
        else:
            self.values.pop(key, None)

    @property
    def in_words(self) -> str:
        """The saved value, for reading."""
        if isinstance(self.saved, bool):
            return "Yes" if self.saved else "No"
        names = dict(self.choices or ())
        chosen = self.saved if isinstance(self.saved, list) else [self.saved]
        return "\n".join(names.get(value, value) for value in chosen)


def _bare(annotation: Any) -> Any:
    """Strip a type of its constraints and its `| None`."""
    if get_origin(annotation) is Annotated:
        return _bare(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        kinds = [kind for kind in get_args(annotation) if kind is not NoneType]
        return _bare(kinds[0]) if len(kinds) == 1 else str
    return annotation
