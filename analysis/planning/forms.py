"""The settings of a plan and of a rehearsal. The commands and the dashboard share these forms."""

from typing import Any

from django import forms

from analysis.planning.shares import read_shares
from evenhand.errors import InputError
from evenhand.spec.approval import ApprovalSpec

SOURCES = [
    ("", "The defaults"),
    ("pilot", "The pilot"),
    ("real", "The real participants so far"),
    ("simulated", "The simulated participants"),
]


def _number(label: str, text: str, least: float, most: float, initial: float | None = None) -> forms.Field:
    return forms.FloatField(
        label=label, help_text=text, min_value=least, max_value=most, initial=initial, required=False
    )


class AssumptionsForm(forms.Form):
    """A field left blank takes its initial value. Without one it is None: measured, or the default."""

    ADVANCED: tuple[str, ...] = ("participant_sd", "stimulus_sd", "stimulus_by_side_sd", "residual_sd")

    source = forms.ChoiceField(
        label="Take figures from",
        choices=SOURCES,
        required=False,
        help_text="Spreads, side shares, dropout and minutes.",
    )
    dropout = _number("Dropout", "The share who start and leave. Blank: measured, or 0.1.", 0, 0.9)
    effect = _number("Effect", "The gap of every condition but the MEA.", 0, 0.6, 0.1)
    share = forms.CharField(
        label="Side shares",
        required=False,
        max_length=20_000,
        widget=forms.Textarea(attrs={"rows": 2}),
        help_text="SIDE=0.3 for all issues or ISSUE:SIDE=0.15 for one; one a line. Blank: measured or even.",
    )
    participant_sd = _number(
        "Spread of participants", "A standard deviation. Blank: measured, or 0.14.", 0, 0.5
    )
    stimulus_sd = _number("Spread of stimuli", "What the sides agree on. Blank: measured, or 0.05.", 0, 0.5)
    stimulus_by_side_sd = _number(
        "Spread of stimuli by side", "What they disagree on. Blank: measured, or 0.05.", 0, 0.5
    )
    residual_sd = _number("Residual spread", "Blank: measured, or 0.22.", 0.01, 0.5)

    def __init__(self, spec: ApprovalSpec, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.spec = spec

    def clean_share(self) -> str:
        try:
            read_shares(self.spec, self.cleaned_data["share"], {})
        except InputError as error:
            raise forms.ValidationError(str(error)) from None
        return self.cleaned_data["share"]

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        return {name: self.fields[name].initial if value is None else value for name, value in values.items()}

    @property
    def basic(self) -> dict[str, Any]:
        """A part of the form, in the shape that dashboard/fields.html reads."""
        shown = [field for field in self if not field.field.disabled]
        return {"visible_fields": [field for field in shown if field.name not in self.ADVANCED]}

    @property
    def advanced(self) -> dict[str, Any]:
        fields = [self[name] for name in self.ADVANCED]
        is_used = any(
            field.errors or field.value() not in (None, "", field.field.initial) for field in fields
        )
        return {"visible_fields": fields, "is_used": is_used}


class PlanForm(AssumptionsForm):
    ADVANCED = ("participants", "excluded", "effect", *AssumptionsForm.ADVANCED)
    field_order = ["width", "chance", "source", "pay", "minutes", "fee"]

    width = _number("Interval width", "From end to end, on the 0 to 1 scale: 0.1 is ±0.05.", 0.001, 1, 0.1)
    chance = _number(
        "Chance of finding the MEA",
        "That it leads, or is named. 0.8 is four studies in five.",
        0.05,
        0.99,
        0.8,
    )
    pay = _number("Pay an hour", "In your currency.", 0, 1_000_000, 12)
    minutes = _number("Minutes a participant", "Blank: measured, or 2 plus 2 for each block.", 0.1, 1000)
    fee = _number("Recruiter's fee", "As a share of the pay.", 0, 2, 0.33)
    excluded = _number(
        "Exclusions", "The share that the quality rules remove. Blank: measured, or 0.", 0, 0.9
    )
    participants = forms.IntegerField(
        label="Also show this size",
        help_text="Completions to add to the curve.",
        min_value=1,
        max_value=1_000_000,
        required=False,
    )


class RehearsalForm(AssumptionsForm):
    ADVANCED = ("source", "unevenness", "per_hour", "seed", *AssumptionsForm.ADVANCED)
    field_order = ["participants", "dropout", "effect", "mea"]

    participants = forms.IntegerField(
        label="Completions", help_text="Those who leave come on top.", min_value=1, max_value=50_000
    )
    mea = forms.ChoiceField(
        label="Planted MEA", help_text="The condition that all sides approve equally.", required=False
    )
    unevenness = _number(
        "Unevenness of dropout",
        "How many times likelier the thinnest side and last condition leave.",
        1,
        10,
        2,
    )
    per_hour = _number("Arrivals an hour", "Faster arrivals leave less time to refill.", 1, 100_000, 200)
    seed = forms.IntegerField(
        label="Seed",
        help_text="The same seed gives the same answers.",
        min_value=0,
        initial=0,
        required=False,
    )
    discard_others = forms.BooleanField(
        label="Discard the simulated participants that came from an import or the demo", required=False
    )

    def __init__(self, spec: ApprovalSpec, *args: Any, **kwargs: Any) -> None:
        super().__init__(spec, *args, **kwargs)
        names = [(condition.name, condition.name) for condition in spec.conditions]
        self.fields["mea"].choices = [("", "The balanced one, or the first"), *names]  # type: ignore[attr-defined]
