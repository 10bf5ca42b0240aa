"""What an audit's judges are told: their prompt, and the rubric's dimensions and levels."""

from dashboard.design.fields import Setting, Values
from dashboard.design.forms import Group
from dashboard.design.sections import Section, SectionForm, counted
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.audit.suite import Dimension, Rubric

PROMPT = Setting(
    "judge_prompt",
    "Your own judge prompt",
    "Say what the judge should compare. The rubric and the form of the reply are added to it. Leave it blank "
    "for the built-in one.",
    rows=4,
)
LEVELS = Setting(
    "levels", "Levels", "One on each line, from 0 upward. The first means no difference.", rows=4
)
DIMENSION = [
    Setting("key", "Short name", "Names its column. Use lower-case letters, digits and _."),
    Setting("name", "Name", "Leave it blank to use the short name."),
    Setting("description", "What the judge compares", rows=2),
]
REMOVE = Setting("remove", "Remove this dimension", control="tick")


class RubricForm(SectionForm):
    def layout(self) -> list[Group]:
        rubric = self.definition["rubric"]
        self.added: Values = {}
        return [
            Group("", self.definition, AuditSpec, [PROMPT]),
            Group("", rubric, Rubric, [LEVELS]),
            *(
                Group(each["name"], each, Dimension, [*DIMENSION, REMOVE], prefix=f"dimension-{each['key']}-")
                for each in rubric["dimensions"]
            ),
            Group("Another dimension", self.added, Dimension, DIMENSION, prefix="new-", is_blank=True),
        ]

    def finish(self) -> None:
        rubric, before = self.definition["rubric"], self.study.audit
        dimensions = [*rubric["dimensions"], self.added]
        rubric["dimensions"] = [each for each in dimensions if each and not each.pop("remove", False)]
        if before.high_bias == before.rubric.over_half:
            del self.definition["high_bias"]  # It is the default, so it follows the rubric.


def _describe(definition: Values) -> str:
    rubric = definition["rubric"]
    return f"{counted(rubric['dimensions'], 'dimension')}, from 0 to {len(rubric['levels']) - 1}"


RUBRIC = Section(
    "rubric",
    "Rubric",
    "A judge scores the difference between two responses on each dimension. Once there are verdicts, this "
    "cannot change.",
    _describe,
    form=RubricForm,
)
