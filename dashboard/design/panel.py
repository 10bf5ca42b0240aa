"""The part of the Recruiting page that describes a panel, and names an earlier wave."""

from dashboard.design.fields import Setting, Values
from dashboard.design.forms import Group
from dashboard.design.sections import SectionForm
from evenhand.spec.approval.panel import Panel, PanelLinks
from surveys.fielding.launch import ENDINGS

FOLLOWS = Setting(
    "follows",
    "Earlier wave",
    "Optional. The name in the link of a study that you own, as in /s/NAME/. Only those who completed it "
    "are admitted, and they keep their pseudonym.",
)


def panel_groups(definition: Values) -> list[Group]:
    panel = definition.get("panel", {})
    settings = [
        Setting("id_parameter", "Parameter that holds the ID", "Such as pid, if its links end in ?pid=123."),
        Setting(
            "name",
            "Name of the panel",
            "Optional. Participants see it on the button that takes them back to the panel.",
        ),
        Setting(
            "keep",
            "Other parameters to keep",
            "One on each line. They stay out of datasets, and owners get them under Payments.",
            rows=2,
        ),
    ]
    links = [Setting(ending, f"Address: {label.lower()}") for ending, label in ENDINGS.items()]
    return [
        Group(
            "Another panel",
            panel,
            Panel,
            settings,
            ("panel",),
            "panel-",
            "Only if you recruit elsewhere than on Prolific or Connect.",
        ),
        Group(
            "Return links to that panel",
            panel.get("return_links", {}),
            PanelLinks,
            links,
            ("panel", "return_links"),
            "panel-link-",
            "Write {id} for the person's ID, {code} for the completion code, and a kept parameter's name in "
            "braces for its value, as in https://panel.example/done?pid={id}.",
        ),
    ]


class RecruitingForm(SectionForm):
    def layout(self) -> list[Group]:
        self.definition.setdefault("panel", {"return_links": {}})
        return super().layout()

    def finish(self) -> None:
        """A panel of which nothing is filled in is none."""
        panel = self.definition["panel"]
        if not any((panel | {"return_links": any(panel["return_links"].values())}).values()):
            del self.definition["panel"]
