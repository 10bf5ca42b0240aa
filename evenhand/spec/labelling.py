"""A labelling study: a table of units, the questions that are asked about each, and the judges to check."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from evenhand.spec.codebook import Answer, Codebook, Question
from evenhand.spec.fields import Fault, Line, Section, Slug, Text, is_blank, refuse, repeats, unknown
from evenhand.spec.history import History
from evenhand.spec.model import ModelSpec, misplaced_system_prompts

KEY_COLUMN = "unit"
MOST_UNITS = 100_000
MOST_QUESTIONS = 30


class UnitRow(BaseModel):
    """One unit. Its cells keep their spaces, since a text is labelled as it stands."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    key: Line
    """The unit's name. In a table it is the column `unit`, or else the row's number."""
    columns: dict[Line, str]
    """The unit's cells, by the name of their column."""

    @model_validator(mode="after")
    def check_storable(self) -> Self:
        if any("\0" in text for text in [self.key, *self.columns, *self.columns.values()]):
            raise ValueError("remove the NUL character (U+0000), which cannot be stored")
        return self


class Labeller(ModelSpec):
    """A judge of units. With `columns`, its labels come from the table and nothing is called."""

    columns: dict[Line, Line] = Field(default={}, exclude_if=is_blank)
    """For each question's key, the column of `units` that holds this judge's answers. Such a judge is
    imported and never called, and its columns cannot be shown to annotators."""

    @model_validator(mode="before")
    @classmethod
    def import_from_columns(cls, given: Any) -> Any:
        return given | {"imported": True} if isinstance(given, dict) and given.get("columns") else given

    def imported_answers(self, questions: list[Question], unit: UnitRow) -> dict[str, Answer]:
        """Read this judge's answers from a unit's cells. A blank cell gives none."""
        cells = {key: unit.columns.get(header, "") for key, header in self.columns.items()}
        answers = {each.key: each.read_cell(cells.get(each.key, "")) for each in questions}
        return {key: answer for key, answer in answers.items() if answer is not None}


class LabellingSpec(Section):
    kind: Literal["labelling"]
    """The kind of study."""
    slug: Slug
    """The study's name in commands and links: up to 60 lower-case letters, digits, `-` and `_`."""
    title: Text = Field(default=None, validate_default=True)
    """The name shown on pages and in reports. The default is the slug."""
    show: list[Line]
    """The columns that annotators and called judges see, in this order. No other column reaches them."""
    instructions: str = ""
    """What annotators and called judges read before the questions."""
    questions: Annotated[list[Question], Field(min_length=1, max_length=MOST_QUESTIONS)]
    """The questions to answer about each unit."""
    judges: list[Labeller] = []
    """The models to call for labels, or the judges whose labels are already in the table."""
    group_by: list[Line] | None = None
    """The columns by which results are given. The default is every hidden column with 2 to 12 values, apart
    from the judges' own. Write `[]` for no groups."""
    cluster: Line | None = None
    """A column whose value is shared by units that may be alike, such as responses to one prompt. Intervals
    allow for it."""
    # The table can be large, so it is stored as rows and not in the definition. None keeps the stored rows.
    units: Annotated[list[UnitRow], Field(min_length=1, max_length=MOST_UNITS)] | None = Field(
        default=None, exclude=True
    )
    """The texts to label, usually as the name of a table beside the study file. If you leave it out, the
    study keeps the units that it has."""
    history: History | None = Field(default=None, exclude_if=is_blank)
    """Evenhand records renames here. Leave it as it is."""

    @field_validator("title", mode="before")
    @classmethod
    def default_to_slug(cls, title: Any, info: ValidationInfo) -> Any:
        return info.data.get("slug", "labelling") if title is None else title

    @field_validator("units", mode="before")
    @classmethod
    def read_flat_rows(cls, rows: Any) -> Any:
        """A unit is written as a table's row is: a text under each header, and its key under `unit`."""
        if not isinstance(rows, list):
            return rows
        return [_as_unit(row, number) if isinstance(row, dict) else row for number, row in enumerate(rows, 1)]

    @field_validator("units")
    @classmethod
    def spell_headers_as_named(cls, units: list[UnitRow] | None, info: ValidationInfo) -> Any:
        """As in every table, a header may differ from its name here in case, spaces, `_` and `-`."""
        if not units:
            return units
        from evenhand.tables.values import header_key  # It loads pandas.

        given = info.data
        named = [*given.get("show", ()), *(given.get("group_by") or ()), given.get("cluster") or ""]
        named += [header for judge in given.get("judges", ()) for header in judge.columns.values()]
        headers, spelled = headers_of(units), {}
        for name in (name for name in named if name and name not in headers):
            alike = [header for header in headers if header_key(header) == header_key(name)]
            if len(alike) == 1 and alike[0] not in named:
                spelled[alike[0]] = name
        return [
            unit.model_copy(update={"columns": {spelled.get(h, h): unit.columns.get(h, "") for h in headers}})
            for unit in units
        ]

    @model_validator(mode="after")
    def check_whole(self) -> Self:
        refuse(
            misplaced_system_prompts("judges", self.judges, "remove it"),
            repeats(self.show, "column", "show"),
            repeats(self.group_by or (), "column", "group_by"),
            repeats((question.key for question in self.questions), "question", "questions", "key"),
            repeats((judge.name for judge in self.judges), "judge", "judges", "name"),
            _judge_faults(self),
        )
        if self.units:
            refuse(repeats((unit.key for unit in self.units), "unit", "units", "key"), _column_faults(self))
            refuse(_cell_faults(self))
        return self

    @property
    def codebook(self) -> Codebook | None:
        """None until the study says which columns to show."""
        if not self.show:
            return None
        return Codebook(show=self.show, questions=self.questions, instructions=self.instructions)

    @property
    def labellers(self) -> list[Labeller]:
        return self.judges

    @property
    def models(self) -> list[ModelSpec]:
        """Its texts were written elsewhere."""
        return []

    @property
    def endpoints(self) -> dict[str, ModelSpec]:
        return {judge.name: judge for judge in self.judges if not judge.imported}


def headers_of(units: list[UnitRow]) -> list[str]:
    return list(dict.fromkeys(header for unit in units for header in unit.columns))


def _as_unit(row: dict[str, Any], number: int) -> dict[str, Any]:
    cells = {header: _as_text(cell) for header, cell in row.items()}
    key = cells.pop(KEY_COLUMN, str(number))
    return {"key": key.strip() if isinstance(key, str) else key, "columns": cells}


def _as_text(cell: Any) -> Any:
    """JSON may give a number, a truth value or null."""
    return "" if cell is None else str(cell).lower() if isinstance(cell, int | float) else cell


def _judge_faults(spec: LabellingSpec) -> Iterator[Fault]:
    closed = [question.key for question in spec.questions if not question.is_note]
    for index, judge in enumerate(spec.judges):
        at = ("judges", index, "columns")
        if not closed:
            yield at[:2], "a judge is not asked for notes; add a question with options, or remove the judge"
        elif judge.imported and not judge.columns:
            yield at, f"say which column holds the judge's answer to a question, such as `{closed[0]}`"
        for key, header in judge.columns.items() if closed else ():
            yield from unknown(key, closed, "a question with options", *at, key)
            if header in spec.show:
                yield (
                    (*at, key),
                    f"`{header}` is shown, so annotators would see {judge.name}'s label; hide it",
                )


def _column_faults(spec: LabellingSpec) -> Iterator[Fault]:
    headers, what = headers_of(spec.units or []), "a column of the units"
    for section, names in (("show", spec.show), ("group_by", spec.group_by or [])):
        for index, name in enumerate(names):
            yield from unknown(name, headers, what, section, index)
    for index, name in enumerate(spec.show):
        if name in headers and not any(unit.columns[name].strip() for unit in spec.units or ()):
            yield ("show", index), f"the column `{name}` is blank in every row; show another"
    yield from unknown(spec.cluster, headers, what, "cluster")
    for index, judge in enumerate(spec.judges):
        for key, header in judge.columns.items():
            yield from unknown(header, headers, what, "judges", index, "columns", key)


def _cell_faults(spec: LabellingSpec) -> Iterator[Fault]:
    """Find the imported labels that are no option. Each spelling is told once, at its first row."""
    questions = {question.key: question for question in spec.questions}
    for key, header in dict.fromkeys(pair for judge in spec.judges for pair in judge.columns.items()):
        first: dict[str, int] = {}
        for index, unit in enumerate(spec.units or ()):
            first.setdefault(unit.columns.get(header, ""), index)
        for cell, index in first.items():
            try:
                questions[key].read_cell(cell)
            except ValueError as error:
                yield ("units", index), f"in the column `{header}`, {error}"
