"""The pages of a labelling study's design, in a researcher's words."""

from dashboard.design.fields import Setting, Values, same
from dashboard.design.forms import Group
from dashboard.design.model_form import UPLOADED, ModelForm, model_listing
from dashboard.design.sections import STUDY_FILE, EntryForm, Listing, Section, SectionForm, counted, free_key
from evenhand.spec.codebook import Question
from evenhand.spec.labelling import LabellingSpec
from evenhand.studies.models import Study
from generation.units.storing import group_columns, unit_headers

TYPES = {
    "choice": "One choice",
    "set": "Several choices, or none",
    "scale": "An ordered scale, lowest first",
    "note": "A note in the annotator's own words",
}
NEW_VERSION = (
    "Once a judge has been called or a sample drawn, a change here starts a new version of the codebook, "
    "which has to be labelled afresh. Undoing the change brings the earlier labels back. "
    "A note can be reworded freely."
)
DEFINED_AS = " | "


def _columns(study: Study, *named: str) -> list[tuple[str, str]]:
    return same(list(dict.fromkeys([*filter(None, named), *unit_headers(study)])))


class ColumnsForm(SectionForm):
    def layout(self) -> list[Group]:
        definition = self.definition
        self.usual_groups = definition["group_by"] is None
        definition["group_by"] = group_columns(self.study)
        columns = _columns(self.study, *definition["show"], *definition["group_by"], definition["cluster"])
        if not columns:
            return [Group("", definition, None, [], about="Upload the table of units first, under Uploads.")]
        alike = (
            "Units that share a value in this column, such as a prompt or a writer, count as one cluster "
            "in the intervals."
        )
        settings = [
            Setting("show", "Columns that annotators and judges see", NEW_VERSION, columns),
            Setting("group_by", "Columns that group the results", "", columns),
            Setting("cluster", "Column of related units", alike, [("", "None"), *columns]),
        ]
        return [Group("", definition, LabellingSpec, settings)]

    def finish(self) -> None:
        if self.usual_groups and "group_by" not in self.merge.edits:
            self.definition["group_by"] = None
        # Ticks have no order, and ticking a column again must lead back to the earlier version.
        for version in self.study.codebooks.order_by("number") if "show" in self.merge.edits else ():
            if set(version.codebook.show) == set(self.definition["show"]):
                self.definition["show"] = version.codebook.show


class QuestionForm(EntryForm):
    def entry_groups(self) -> list[Group]:
        self.before = {
            DEFINED_AS.join(filter(None, [each["name"], " ".join(each["definition"].split())])): each
            for each in self.entry.get("options", ())
        }
        self.entry["options"] = list(self.before)
        options = (
            f"One on each line. A definition may follow, as in “tone{DEFINED_AS}It is rude.” Leave this "
            "empty for a note."
        )
        settings = [
            Setting("text", "Question", rows=2),
            Setting("type", "Kind of answer", choices=list(TYPES.items())),
            Setting("options", "Options", options, control="lines"),
            Setting("key", "Short name", "Names it in tables. Leave it blank to have one made."),
        ]
        return [Group("", self.entry, Question, settings, ("questions", 0), about=NEW_VERSION)]

    def finish(self) -> None:
        self.entry["options"] = [self._option(line.strip()) for line in self.entry["options"]]
        if not self.entry.get("key") and not self.name:
            taken = [each["key"] for each in self.definition["questions"]]
            self.entry["key"] = free_key(
                (self.entry.get("text") or "").lstrip("0123456789._ "), taken, "question"
            )
        super().finish()

    def _option(self, line: str) -> Values:
        """Read a line. What the form cannot show, such as examples, stays with the option's name."""
        name, _, definition = (part.strip() for part in line.partition(DEFINED_AS.strip()))
        old: Values = next((each for each in self.before.values() if each["name"] == name), {})
        return self.before.get(line) or old | {"name": name, "definition": definition}


class LabellerForm(ModelForm):
    def entry_groups(self) -> list[Group]:
        model, *tuning = super().entry_groups()
        self.may_be_imported = True
        own = self.entry.setdefault("columns", {})
        columns = [("", "None"), *_columns(self.study, *own.values())]
        closed = [each for each in self.definition["questions"] if each["type"] != "note"]
        settings = [Setting(each["key"], each["text"], choices=columns) for each in closed]
        about = "For a judge without an endpoint, choose the column that holds its answer to each question."
        return [
            model,
            Group("Labels in the table", own, None, settings, prefix="column-", about=about),
            *tuning,
        ]

    def _endpoints(self) -> tuple[str, list[tuple[str, str]]]:
        chosen, choices = super()._endpoints()
        return chosen or UPLOADED, [*choices, (UPLOADED, "None: labels are in the table")]

    def finish(self) -> None:
        if self.entry["endpoint"] != UPLOADED:
            if self.entry["columns"] and any(name.startswith("column-") for name in self.merge.edits):
                self.add_error(
                    "endpoint", "A judge whose labels are in the table has no endpoint. Choose None."
                )
            self.entry["columns"] = {}
        super().finish()


def _describe_question(question: Values, definition: Values) -> str:
    options = ", ".join(option["name"] for option in question["options"])
    return f"{question['text']} {TYPES[question['type']]}" + (f": {options}" if options else ".")


def _follow_question(definition: Values, old: str, new: str | None) -> None:
    for columns in (judge["columns"] for judge in definition["judges"] if old in judge.get("columns", ())):
        header = columns.pop(old)
        if new:
            columns[new] = header


def _basics(definition: Values) -> list[Group]:
    about = f"Annotators, and judges that Evenhand calls, read them before the questions. {NEW_VERSION}"
    settings = [Setting("title", "Title", rows=1), Setting("instructions", "Instructions", about, rows=6)]
    return [Group("", definition, LabellingSpec, settings)]


QUESTIONS = Listing(
    "questions",
    "Questions",
    "question",
    Question,
    _describe_question,
    form=QuestionForm,
    follow=_follow_question,
    goes_with_it=NEW_VERSION,
)
SECTIONS = [
    Section(
        "basics",
        "Basics",
        "The study's title, and what those who label should know.",
        lambda d: "The title and the instructions",
        groups=_basics,
    ),
    Section(
        "columns",
        "Columns",
        "A column that is not shown never reaches an annotator, or a judge that Evenhand calls.",
        lambda d: f"Shown: {', '.join(d['show'])}" if d["show"] else "No column is shown yet",
        form=ColumnsForm,
    ),
    Section(
        "questions",
        "Questions",
        "What annotators and judges are asked about each unit. Judges are not asked for notes.",
        lambda d: counted(d["questions"], "question"),
        [QUESTIONS],
    ),
    Section(
        "models",
        "Judges",
        "A judge labels every unit. It is a model that is called, or its labels are in the table of units.",
        lambda d: counted(d["judges"], "judge"),
        [model_listing("judges", "judge", form=LabellerForm)],
    ),
    STUDY_FILE,
]
