"""A question of the questionnaire or of the demographics: its type, its place, and who is asked it."""

from dashboard.design.fields import Setting, Values
from dashboard.design.forms import Group, fingerprint, plain_message
from dashboard.design.sections import KEY, EntryForm, Listing
from evenhand.errors import InputError
from evenhand.spec.fields import Location, shorten
from evenhand.spec.questions import NONE_OF_THESE, OTHER, TYPES_WITH, QuestionSpec

TYPES = {
    "choice": "One choice",
    "multiple": "Several choices",
    "grid": "Grid",
    "slider": "Slider or thermometer",
    "number": "Number",
    "text": "Free text",
}
PLACES = {"before": "Before the stances", "block": "With each rated response", "after": "After the responses"}
ADDED_ANSWERS = {OTHER: "Other, namely", NONE_OF_THESE: "None of these"}
RANGE = ("minimum", "maximum")
TEXT = Setting("text", "Question", rows=2)
ANSWERS = [
    Setting("type", "Type of question", choices=list(TYPES.items())),
    Setting(
        "options", "Options", "One on each line. In a grid they are the scale that each row is judged on."
    ),
    Setting("other", "Add “Other, namely”, with a box to write in"),
    Setting("none_of_these", "Add “None of these”"),
    Setting("rows", "Rows", "What is judged, such as parties, one on each line. A single slider needs none."),
    Setting("minimum", "Lowest number", "Blank for 0."),
    Setting("maximum", "Highest number", "Blank for 100 on a slider, and otherwise 120."),
    Setting("minimum_label", "Label of the low end", "Optional, such as Very cold."),
    Setting("maximum_label", "Label of the high end", "Optional, such as Very warm."),
]
SHUFFLE = Setting(
    "shuffle",
    "Shuffle for each participant",
    "This shuffles the rows, or the options if the question has no rows.",
)
PLACING = [
    Setting("place", "When it is asked", choices=list(PLACES.items())),
    Setting("required", "An answer is required"),
    Setting(
        "identifying",
        "In a public dataset",
        "A protected answer is treated like the demographics, so rare ones are left out. By default that "
        "holds for choices and numbers, unless they are asked with each response.",
        choices=[
            ("", "The default for its type"),
            ("True", "Protect it: it could help to identify someone"),
            ("False", "Publish it as given: it is an opinion"),
        ],
    ),
]
ABOUT_FILTER = (
    "Optional. Tick answers to one earlier question, and only those who gave any of them are asked this one."
)


def follow_question(definition: Values, old: str, new: str | None) -> None:
    """Filters take a question's new name. Without the question they would let everyone through."""
    for question in _dependents(definition, old):
        if new is None:
            raise InputError(f"The question “{question['key']}” depends on it. Change or remove that first.")
        question["show_if"]["question"] = new


def _dependents(definition: Values, key: str | None) -> list[Values]:
    filtered = (question for question in definition.get("questions", ()) if question.get("show_if"))
    return [question for question in filtered if question["show_if"]["question"] == key]


class DemographicForm(EntryForm):
    def entry_groups(self) -> list[Group]:
        return [self._group("", [TEXT, KEY, self._order()]), self._answers(ANSWERS)]

    def _group(self, title: str, settings: list[Setting]) -> Group:
        return Group(title, self.entry, QuestionSpec, settings, (self.listing.key, 0))

    def _answers(self, settings: list[Setting]) -> Group:
        # The range starts blank, because its default depends on the type that is about to be chosen.
        for key in RANGE if self.entry.get("type") not in ("slider", "number") else ():
            if self.entry.get(key) in (None, QuestionSpec.model_fields[key].default):
                self.entry[key] = None
        return self._group("Answers", settings)

    def _order(self) -> Setting:
        keys = [question["key"] for question in self.definition.get(self.listing.key, ())]
        self.entry["after"] = ["", *keys][len(keys) if self.is_new else keys.index(self.name)]
        choices = [("", "First"), *((key, f"After {shorten(key, 40)}") for key in keys if key != self.name)]
        return Setting("after", "Order", choices=choices)

    def clean(self) -> None:
        super().clean()
        typed = dict(self.cleaned_data)
        if (kind := typed.get("type")) not in TYPES:
            return
        for key, types in TYPES_WITH.items():
            if typed.get(key) and kind not in types:
                remedy = "Untick it" if typed[key] is True else "Empty it"
                self.add_error(key, f"“{TYPES[kind]}” has no use for this. {remedy}, or choose another type.")
        if kind in TYPES_WITH["options"] and len(typed.get("options", "").splitlines()) < 2:
            self.add_error("options", "Give two or more, one on each line.")
            if not typed.get("text"):
                self.add_error("text", "It is empty; give it a value.")

    def finish(self) -> None:
        after = self.entry.pop("after", "")
        for key in RANGE:
            if self.entry.get(key) is None:
                self.entry.pop(key, None)
        super().finish()
        others = [question for question in self.definition[self.listing.key] if question is not self.entry]
        others.insert(["", *(question["key"] for question in others)].index(after), self.entry)
        self.definition[self.listing.key] = others


class QuestionForm(DemographicForm):
    def entry_groups(self) -> list[Group]:
        self.old_options = list(self.entry.get("options", ()))
        condition = self.entry.get("show_if") or {}
        # A field for each question that could be the filter, named by its key, which no reordering shifts.
        deciding = {f"if-{fingerprint(each['key'])}": each for each in self._deciding_questions()}
        self.filters = {name: each["key"] for name, each in deciding.items()}
        self.ticked: Values = {
            name: condition["answers"]
            for name, key in self.filters.items()
            if key == condition.get("question")
        }
        self.shown_ticks = dict(self.ticked)
        filters = [
            Setting(name, shorten(each["text"], 110), choices=_choices(each), control="ticks")
            for name, each in deciding.items()
        ]
        groups = [self._group("", [TEXT, KEY, self._order(), *PLACING]), self._answers([*ANSWERS, SHUFFLE])]
        if filters:
            groups.append(
                Group("Ask it only after these answers", self.ticked, None, filters, about=ABOUT_FILTER)
            )
        return groups

    def _deciding_questions(self) -> list[Values]:
        questions = [each for each in self.definition.get("questions", ()) if each is not self.entry]
        return [*self.definition["screening"], *(q for q in questions if q["type"] in TYPES_WITH["other"])]

    def clean(self) -> None:
        super().clean()
        for name in [name for name in self.filters if self.cleaned_data.get(name)][1:]:
            self.add_error(name, "A question can depend on only one other. Untick these, or those above.")

    def finish(self) -> None:
        if self.ticked != self.shown_ticks:
            chosen = ({"question": self.filters[name], "answers": a} for name, a in self.ticked.items() if a)
            self.entry["show_if"] = next(chosen, None)
        self._follow_options()
        super().finish()

    def _follow_options(self) -> None:
        """Filters follow options that were reworded or translated in place."""
        options = [option.strip() for option in self.entry.get("options", ())]
        if len(options) != len(self.old_options):
            return
        pairs = zip(self.old_options, options, strict=True)
        reworded = {old: new for old, new in pairs if old not in options and new not in self.old_options}
        for question in _dependents(self.definition, self.name):
            answers = question["show_if"]["answers"]
            if reworded.keys() & set(answers):
                answers[:] = [reworded.get(answer, answer) for answer in answers]
                self.notes.append(
                    f"“{question['key']}” is now asked only after these answers: {', '.join(answers)}."
                )

    def _place_fault(self, location: Location, message: str) -> None:
        if location[:1] != ("questions",) or "show_if" not in location:
            return super()._place_fault(location, message)
        question = self.definition["questions"][location[1]]
        if question is self.entry:
            name = next(name for name, answers in self.ticked.items() if answers)
            return self.add_error(
                name,
                "This question would not come before the one that depends on it. Move either question, "
                "or untick these answers.",
            )
        if "answers" in location:
            return self.add_error(
                "options", plain_message(f"`{question['key']}` depends on this one: {message}")
            )
        remedy = "It must be asked first, and offer choices."
        return self.add_error(None, f"The question “{question['key']}” depends on this one. {remedy}")


def _choices(question: Values) -> list[tuple[str, str]]:
    answers = question.get("accept") or question["options"]
    if "type" in question:
        answers = QuestionSpec.model_validate(question).choices
    return [(answer, ADDED_ANSWERS.get(answer, answer)) for answer in answers]


def _describe(question: Values, definition: Values) -> str:
    traits = [TYPES[question["type"]], PLACES[question.get("place", "after")].lower()]
    if condition := question.get("show_if"):
        traits.append(f"depends on {condition['question']}")
    return f"{shorten(question['text'], 110)} ({', '.join(traits)})"


QUESTIONS = Listing(
    "questions",
    "Questions",
    "question",
    QuestionSpec,
    _describe,
    empty="There is none. Add one to ask about party preference, trust or anything else.",
    form=QuestionForm,
    follow=follow_question,
)
DEMOGRAPHICS = Listing(
    "demographics",
    "Questions",
    "question",
    QuestionSpec,
    lambda question, definition: question["text"],
    empty="There is none. Add a question to break the results down by its answers.",
    form=DemographicForm,
)
