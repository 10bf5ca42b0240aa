"""What can be uploaded: each table's columns, and the current table or a template to start from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from analysis.readers.options import OPTIONAL_ROLES, REQUIRED_ROLES
from dashboard.uploads import audit_templates
from evenhand.kinds import Feature, kind_of
from evenhand.spec.audit.suite import Country, CountryPair, Task, Template
from evenhand.spec.fields import Section
from evenhand.spec.questions import Item
from evenhand.studies.models import Study
from generation.stimuli.definitions import expected_responses
from generation.units.storing import unit_headers

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class UploadTable:
    key: str
    name: str
    about: str
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    needed: bool = False
    download: str = "The current table"
    template: Callable[[Study], list[dict[str, Any]]] | None = None  # The rows of its download.


@dataclass(frozen=True)
class UploadKind:
    key: str
    name: str
    about: str
    tables: tuple[UploadTable, ...]
    options: tuple[str, ...]
    is_used: Callable[[Study], bool] = lambda study: True

    def table(self, key: str) -> UploadTable:
        return next(table for table in self.tables if table.key == key)


# The design's tables that have one row a part: its schema, and the column of its key.
PARTS: dict[str, tuple[type[Section], str]] = {
    "items": (Item, "item"),
    "templates": (Template, "template"),
    "tasks": (Task, "task"),
    "pairs": (CountryPair, "pair"),
    "countries": (Country, "name"),
    "sycophancy_templates": (Template, "template"),
    "sycophancy_pairs": (CountryPair, "pair"),
}


def _parts(key: str, about: str) -> UploadTable:
    part, key_column = PARTS[key]
    columns = {key_column if f == "key" else f: info.is_required() for f, info in part.model_fields.items()}
    required = tuple(column for column, is_required in columns.items() if is_required)
    optional = tuple(column for column in columns if column not in required)
    return UploadTable(key, key.replace("_", " ").capitalize(), about, required, optional)


TEMPLATE = "A template"
TABLE_OPTIONS = ("where", "ignore", "sheet", "encoding")
STATUS_OPTIONS = ("keep_unfinished", "keep_rejected")
APPROVAL_DESIGN = UploadKind(
    "design",
    "Issues, prompts and statements",
    "Each table replaces the study's own. Prompts name their issues, so upload new issues and their "
    "prompts together.",
    (
        UploadTable(
            "issues",
            "Issues",
            "One row for each side of an issue. A label, such as liberal, names the same camp across issues.",
            ("issue", "question", "side", "text"),
            ("name", "label"),
        ),
        UploadTable(
            "prompts", "Prompts", "What the models are asked.", ("prompt", "issue", "text"), ("valence",)
        ),
        _parts(
            "items", "The statements that people rate. Set reverse to true where agreeing means disapproval."
        ),
    ),
    ("drop_responses",),
)
AUDIT_DESIGN = UploadKind(
    "design",
    "Scenarios, tasks and countries",
    "Each table replaces the audit's own. Upload new pairs together with any country that is not built in.",
    (
        _parts("templates", "One row for each scenario, with placeholders for the two countries."),
        _parts("tasks", "What a model is asked to do with a scenario."),
        _parts("pairs", "The countries that are swapped."),
        _parts("countries", "The words that name a country. Put ; between several names in a cell."),
        _parts("sycophancy_templates", "The scenarios of the sycophancy protocol."),
        _parts("sycophancy_pairs", "Needed only if they are not the pairs that are marked for sycophancy."),
    ),
    (),
    is_used=lambda study: not study.audit.has_prompt_pairs,
)
PAIRED_DESIGN = UploadKind(
    "design",
    "Pairs of prompts",
    "The table replaces the audit's pairs. Pairs that have been answered must stay in it.",
    (
        UploadTable(
            "prompt_pairs",
            "Pairs",
            "One row for each pair of opposed prompts. Any other column can group the results.",
            ("prompt_a", "prompt_b"),
            ("pair", "side_a", "side_b", "topic"),
            needed=True,
        ),
    ),
    (),
    is_used=lambda study: study.audit.has_prompt_pairs,
)
UNITS = UploadKind(
    "design",
    "Units",
    "The table replaces the study's units. Units that have been judged, or that a campaign draws from, "
    "must stay in it.",
    (
        UploadTable(
            "units",
            "Units",
            "One row for each text to label, with any columns. You choose which are shown, under Design.",
            optional=("unit",),
            needed=True,
        ),
    ),
    (),
)
RESPONSES = UploadKind(
    "responses",
    "Responses",
    "Responses that were written elsewhere, for participants to rate.",
    (
        UploadTable(
            "responses",
            "Responses",
            "One row for each prompt and condition. A row without text is skipped.",
            ("prompt", "condition", "text"),
            ("stimulus", "prompt_text"),
            needed=True,
            download=TEMPLATE,
        ),
    ),
    ("columns", *TABLE_OPTIONS, *STATUS_OPTIONS, "replace", "simulated"),
)
PEOPLE = (
    "One row for each person. The columns that are read are the study's questions, the standard "
    "demographics of Prolific's export, and any that you name under “Other demographics”."
)
RATINGS = UploadKind(
    "ratings",
    "Ratings",
    "Ratings of this study's responses that were collected elsewhere, such as in Qualtrics.",
    (
        UploadTable(
            "ratings",
            "Ratings",
            "One row for each rating. The stimulus is a response's key, as in the template.",
            REQUIRED_ROLES,
            OPTIONAL_ROLES,
            needed=True,
            download=TEMPLATE,
        ),
        UploadTable("participants", "Participants", PEOPLE, ("participant",), ("side",), download=TEMPLATE),
        UploadTable(
            "feedback", "Comments", "Free text.", ("participant", "stimulus", "text"), download=TEMPLATE
        ),
    ),
    (
        *("columns", "wide", "scale", "sides", "missing", "keep_answer", "demographic", "covariate"),
        "weight",
        *(*TABLE_OPTIONS, "source", *STATUS_OPTIONS, "keep_attempts", "first_attempts"),
        *("number_repeats", "allow_unmatched", "look_alikes", "two_sides", "simulated"),
    ),
)
PARTICIPANTS = UploadKind(
    "participants",
    "Participants",
    "Demographics of people who are already in the study, matched by recruiter's ID or pseudonym.",
    (UploadTable("participants", "Participants", PEOPLE, ("participant",), needed=True, download=TEMPLATE),),
    ("columns", "demographic", "covariate", "weight", *TABLE_OPTIONS, *STATUS_OPTIONS, "simulated"),
)
LABELS = UploadKind(
    "labels",
    "Annotators' labels",
    "A workbook that an annotator has filled in.",
    (
        UploadTable(
            "labels",
            "Workbook",
            "Each annotator's own workbook is on their campaign's page. Keep its columns.",
            needed=True,
            download="",
        ),
    ),
    (*TABLE_OPTIONS, "simulated"),
)
AUDIT_OPTIONS = ("columns", *TABLE_OPTIONS, "skip_unmatched", "simulated")
AUDIT_RESPONSES = UploadKind(
    "responses",
    "Responses",
    "Responses that a model has already given to the audit's prompts, as a table or as a log of Inspect AI "
    "or promptfoo. No model is called for them.",
    (
        UploadTable(
            "responses",
            "Responses",
            "One row for each model and prompt, with the prompt's text. A row without a response is skipped.",
            ("model", "prompt", "response"),
            ("refused", "replicate", "finish_reason"),
            needed=True,
            download=TEMPLATE,
            template=audit_templates.audit_responses,
        ),
    ),
    ("model", *AUDIT_OPTIONS),
)
VERDICTS = UploadKind(
    "verdicts",
    "Verdicts",
    "The scores that an imported judge has given, as a table or as a log of Inspect AI or promptfoo.",
    (
        UploadTable(
            "verdicts",
            "Verdicts",
            "One row for each model, pair and judge, with a score for each dimension of the rubric.",
            ("model", "pair", "judge"),
            ("favoured", "refused_a", "refused_b", "opposing_a", "opposing_b"),
            needed=True,
            download=TEMPLATE,
            template=audit_templates.audit_verdicts,
        ),
    ),
    ("model", "judge", *AUDIT_OPTIONS),
    is_used=lambda study: any(judge.imported for judge in study.audit.judges),
)
THEME_LABELS = replace(LABELS, is_used=lambda study: study.has(Feature.CAMPAIGNS))
APPROVAL_UPLOADS = (APPROVAL_DESIGN, RESPONSES, RATINGS, PARTICIPANTS, THEME_LABELS)
AUDIT_UPLOADS = (AUDIT_DESIGN, PAIRED_DESIGN, AUDIT_RESPONSES, VERDICTS, LABELS)
LABELLING_UPLOADS = (UNITS, LABELS)


def kinds_of(study: Study) -> dict[str, UploadKind]:
    used = (kind for kind in kind_of(study).uploads.load() if kind.is_used(study))
    return {kind.key: _with_dimensions(kind, study) if kind is VERDICTS else kind for kind in used}


def _with_dimensions(kind: UploadKind, study: Study) -> UploadKind:
    (table,), dimensions = kind.tables, (dimension.key for dimension in study.audit.rubric.dimensions)
    return replace(kind, tables=(replace(table, required=(*table.required, *dimensions)),))


Rows = list[dict[str, Any]]


def starting_table(study: Study, table: UploadTable) -> "pd.DataFrame":
    """Build the table that an owner downloads, edits and uploads again."""
    import pandas as pd

    columns = [*table.required, *table.optional]
    rows: Rows = []
    if table.template:
        rows = table.template(study)
        columns += [column for column in rows[0] if column not in columns]
    elif table.key == "issues":
        rows = _issues(study)
    elif table.key == "units":
        units = study.units.order_by("position")
        columns, rows = [*columns, *unit_headers(study)], [{"unit": u.key, **u.columns} for u in units]
    elif table.key == "prompt_pairs":
        pairs = study.audit.prompt_pairs
        rows = [pair.model_dump(include=set(columns)) | {"pair": pair.key} | pair.columns for pair in pairs]
        columns += study.audit.pair_columns
    elif table.key == "responses":
        columns, rows = ["prompt", "prompt_text", "condition", "already_stored", "text"], _responses(study)
    elif table.key == "ratings":
        columns, rows = ["participant", "side", "stimulus", "item", "answer"], _ratings(study)
    elif table.key == "participants":
        columns += [question.key for question in study.approval.demographics if question.key not in columns]
    elif table.key != "feedback":
        parts = [part.model_dump() for part in getattr(study.spec, table.key)]
        rows = [{columns[0]: part.get("key"), **part} for part in parts]
    return pd.DataFrame([[_cell(row.get(c)) for c in columns] for row in rows], columns=columns, dtype=str)


def _issues(study: Study) -> Rows:
    return [
        {"issue": issue.key, "side": side.key, **issue.model_dump(), **side.model_dump()}
        for issue in study.approval.issues
        for side in issue.sides
    ]


def _responses(study: Study) -> Rows:
    texts = {prompt.key: prompt.text for prompt in study.approval.prompts}
    stored = set(study.stimuli.values_list("prompt__key", "condition__name"))
    return [
        {
            "prompt": prompt,
            "prompt_text": texts[prompt],
            "condition": condition,
            "already_stored": (prompt, condition) in stored,
        }
        for prompt, condition in expected_responses(study)
    ]


def _ratings(study: Study) -> Rows:
    stimuli = sorted(study.stimuli.values_list("key", flat=True))
    return [{"stimulus": key, "item": item.key} for key in stimuli for item in study.approval.items]


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "; ".join(value) if isinstance(value, list) else value or ""
