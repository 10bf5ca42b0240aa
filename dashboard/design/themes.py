"""The design's page for the themes of participants' comments, and for a model's draft of them."""

from analysis.theme_draft import MODEL_WRITTEN, discard_draft, waiting_draft
from dashboard.design.fields import Setting, Values, same
from dashboard.design.forms import Group
from dashboard.design.sections import Listing, Section, SectionForm, counted
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.codebook import Option

DEFINED_AS = "|"
ACCEPT, DISCARD = "accept", "discard"
DECISIONS = [("", "Decide later"), (ACCEPT, "Accept these themes"), (DISCARD, "Discard them, to draft again")]
THEME_SETTINGS = [
    Setting("name", "Name"),
    Setting("definition", "Definition", "Word it so that it fits a writer on any side.", rows=3),
    Setting(
        "examples",
        "Examples",
        "One on each line. Write your own. A participant's comment that you copy here is not erased if "
        "they withdraw.",
    ),
]


def theme_judge(definition: Values) -> list[Group]:
    judges = [("", "None: send no comment"), *same([judge["name"] for judge in definition["judges"]])]
    about = (
        "Participants' comments are sent to its provider, without e-mail addresses, phone numbers and IDs, "
        "so your consent text should say so. Add a judge under Models and conditions. "
        "While you have no themes, the next run has it draft some."
    )
    setting = Setting("theme_judge", "Judge that codes comments", about, judges)
    return [Group("", definition, ApprovalSpec, [setting])]


class ThemesForm(SectionForm):
    def layout(self) -> list[Group]:
        lines = [
            f"{theme.name} {DEFINED_AS} {' '.join(theme.definition.split())}"
            for theme in waiting_draft(self.study)
        ]
        self.draft: Values = {"draft": lines}
        settings = [
            Setting("draft", "Themes", "Saving an edit makes them the study's themes.", control="lines"),
            Setting("decision", "If you leave them as they are", choices=DECISIONS),
        ]
        draft = [Group("A model's draft", self.draft, None, settings, about=MODEL_WRITTEN)] if lines else []
        return [*draft, *super().layout()]

    def finish(self) -> None:
        decision = self.draft.get("decision")
        if decision == ACCEPT or "draft" in self.merge.edits:
            parts = (line.partition(DEFINED_AS) for line in self.draft["draft"])
            self.definition["themes"] = [
                {"name": name.strip(), "definition": definition.strip()} for name, _, definition in parts
            ]
        elif decision == DISCARD:
            discard_draft(self.study)
            self.notes.append("The draft is discarded, and the next run makes another.")


THEMES = Section(
    "themes",
    "Themes",
    "What the comments are about. After a change to the themes, the comments have to be coded afresh.",
    lambda definition: counted(definition.get("themes", ()), "theme") + " for the comments",
    [
        Listing(
            "themes",
            "Themes",
            "theme",
            Option,
            lambda theme, definition: theme["definition"],
            "Add your own, or choose a judge below to draft some from the comments.",
            lambda definition: THEME_SETTINGS,
            name=lambda theme: theme["name"],
        )
    ],
    theme_judge,
    ThemesForm,
)
