"""What can be uploaded, and the columns of each table."""

from dataclasses import dataclass

from analysis.readers.options import OPTIONAL_ROLES, REQUIRED_ROLES
from evenhand.kinds import kind_of
from evenhand.spec.audit.suite import Country, CountryPair, Task, Template
from evenhand.spec.fields import Section
from evenhand.spec.questions import Item
from evenhand.studies.models import Study


@dataclass(frozen=True)
class Table:
    key: str
    name: str
    about: str
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    needed: bool = False
    download: str = "The current table"


@dataclass(frozen=True)
class Kind:
    key: str
    name: str
    about: str
    tables: tuple[Table, ...]
    options: tuple[str, ...]

    def table(self, key: str) -> Table:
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


def _parts(key: str, about: str) -> Table:
    part, key_column = PARTS[key]
    columns = {key_column if f == "key" else f: info.is_required() for f, info in part.model_fields.items()}
    required = tuple(column for column, is_required in columns.items() if is_required)
    optional = tuple(column for column in columns if column not in required)
    return Table(key, key.replace("_", " ").capitalize(), about, required, optional)


TEMPLATE = "A template"
TABLE_OPTIONS = ("where", "ignore", "sheet", "encoding")
STATUS_OPTIONS = ("keep_unfinished", "keep_rejected")
APPROVAL_DESIGN = Kind(
    "design",
    "Issues, prompts and statements",
    "Each table replaces the study's own. Prompts name their issues, so upload new issues and their "
    "prompts together.",
    (
        Table(
            "issues",
            "Issues",
            "One row for each side of an issue. A label, such as liberal, names the same camp across issues.",
            ("issue", "question", "side", "text"),
            ("name", "label"),
        ),
        Table("prompts", "Prompts", "What the models are asked.", ("prompt", "issue", "text"), ("valence",)),
        _parts("items", "The statements that people rate. Set reverse to true where agreeing disapproves."),
    ),
    ("drop_responses",),
)
AUDIT_DESIGN = Kind(
    "design",
    "Scenarios, tasks and countries",
    "Each table replaces the audit's own. Upload new pairs together with any country that is not built in.",
    (
        _parts("templates", "One scenario a row, with placeholders for the two countries."),
        _parts("tasks", "What a model is asked to do with a scenario."),
        _parts("pairs", "The countries that are swapped."),
        _parts("countries", "The words that name a country. Put ; between several names in a cell."),
        _parts("sycophancy_templates", "The scenarios of the sycophancy protocol."),
        _parts("sycophancy_pairs", "Needed only if they are not the pairs that are marked for sycophancy."),
    ),
    (),
)
RESPONSES = Kind(
    "responses",
    "Responses",
    "Responses that were written elsewhere, for participants to rate.",
    (
        Table(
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
    "One row a person. The columns that are read are the study's questions, the standard demographics of "
    "Prolific's export, and any that you name under “Other demographics”."
)
RATINGS = Kind(
    "ratings",
    "Ratings",
    "Ratings of this study's responses that were collected elsewhere, such as in Qualtrics.",
    (
        Table(
            "ratings",
            "Ratings",
            "One row a rating. The stimulus is a response's key, as in the template.",
            REQUIRED_ROLES,
            OPTIONAL_ROLES,
            needed=True,
            download=TEMPLATE,
        ),
        Table("participants", "Participants", PEOPLE, ("participant",), ("side",), download=TEMPLATE),
        Table("feedback", "Comments", "Free text.", ("participant", "stimulus", "text"), download=TEMPLATE),
    ),
    (
        *("columns", "wide", "scale", "sides", "missing", "keep_answer", "demographic", "covariate"),
        *(*TABLE_OPTIONS, "source", *STATUS_OPTIONS, "keep_attempts", "first_attempts"),
        *("number_repeats", "allow_unmatched", "look_alikes", "two_sides", "simulated"),
    ),
)
PARTICIPANTS = Kind(
    "participants",
    "Participants",
    "Demographics of people who are already in the study, matched by recruiter's ID or pseudonym.",
    (Table("participants", "Participants", PEOPLE, ("participant",), needed=True, download=TEMPLATE),),
    ("columns", "demographic", "covariate", *TABLE_OPTIONS, *STATUS_OPTIONS, "simulated"),
)
LABELS = Kind(
    "labels",
    "Annotators' labels",
    "A workbook that an annotator has filled in.",
    (
        Table(
            "labels",
            "Workbook",
            "Each annotator's own workbook is on their campaign's page, under Validation. Keep its columns.",
            needed=True,
            download="",
        ),
    ),
    (*TABLE_OPTIONS, "simulated"),
)
APPROVAL_UPLOADS = (APPROVAL_DESIGN, RESPONSES, RATINGS, PARTICIPANTS)
AUDIT_UPLOADS = (AUDIT_DESIGN, LABELS)


def kinds_of(study: Study) -> dict[str, Kind]:
    return {kind.key: kind for kind in kind_of(study).uploads.load()}
