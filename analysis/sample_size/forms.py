"""The settings of a plan and of a rehearsal, as forms for the dashboard and as flags for the commands."""

import re
from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.management.base import CommandParser

from evenhand.errors import InputError, raise_problems
from evenhand.spec.approval.schema import ApprovalSpec, Issue

LEAST_SHARE = 0.001
Shares = dict[str, dict[str, float]]


def read_shares(spec: ApprovalSpec, text: str, usual: Mapping[str, Mapping[str, float]]) -> Shares:
    """Read lines such as `conservative=0.3`, for every issue, or `abortion:liberal=60%`, for one.

    Sides that no line names divide the rest as they do in `usual`, which is keyed by sides' keys.
    """
    overall: Shares = {issue.key: {} for issue in spec.issues}
    own: Shares = {issue.key: {} for issue in spec.issues}
    for line in filter(None, map(str.strip, text.splitlines())):
        name, share = _split(line)
        named = [(overall, issue, issue.side_named(name)) for issue in spec.issues]
        named += [
            (own, issue, issue.side_named(name.removeprefix(f"{issue.key}:").strip()))
            for issue in spec.issues
            if name.startswith(f"{issue.key}:")
        ]
        if not any(side for _, _, side in named):
            first = spec.issues[0]
            sides = sorted({side.label or side.key for issue in spec.issues for side in issue.sides})
            raise InputError(
                f"`{name}` is not a side. Name one of {', '.join(sides)}, "
                f"or an issue and its side, as in {first.key}:{first.sides[0].key}=0.3."
            )
        for shares, issue, side in named:
            if side:
                shares[issue.key][side.key] = share
    return {i.key: _complete(i, own[i.key] or overall[i.key], usual.get(i.key, {})) for i in spec.issues}


def name_as_in_report(spec: ApprovalSpec, shares: Shares, field: str) -> Shares:
    """Name and order the sides as the report does, so that a planted gap has the report's sign."""
    return {
        issue.key: {
            getattr(side, field): shares[issue.key][side.key]
            for side in sorted(issue.sides, key=lambda side: getattr(side, field).casefold())
        }
        for issue in spec.issues
    }


def _split(line: str) -> tuple[str, float]:
    if match := re.fullmatch(r"(.+)=\s*([0-9]*\.?[0-9]+)\s*(%?)", line):
        share = float(match[2]) / (100 if match[3] else 1)
        if LEAST_SHARE <= share < 1:
            return match[1].strip(), share
    raise InputError(f"`{line}` is not a share. Write SIDE=0.3 or SIDE=30%, above 0 and below 1.")


def _complete(issue: Issue, given: dict[str, float], usual: Mapping[str, float]) -> dict[str, float]:
    rest = {side.key: usual.get(side.key, 1.0) for side in issue.sides if side.key not in given}
    total = sum(given.values())
    if (total > 1 - LEAST_SHARE) if rest else (abs(total - 1) > 0.011):
        raise InputError(
            f"The shares on `{issue.key}` sum to {total:g}. With every side's, they must make 1."
        )
    if not rest:
        return {side: share / total for side, share in given.items()}
    return given | {side: (1 - total) * weight / sum(rest.values()) for side, weight in rest.items()}


SOURCES = [
    ("", "The defaults"),
    ("pilot", "The pilot"),
    ("real", "The real participants so far"),
    ("simulated", "The simulated participants"),
]
# What a setting without an initial value is when it is not given.
FALLBACKS = {
    "dropout": "measured where possible, and otherwise 0.1",
    "share": "measured where possible, and otherwise equal",
    "participant_sd": "measured where possible, and otherwise 0.14",
    "stimulus_sd": "measured where possible, and otherwise 0.05",
    "stimulus_by_side_sd": "measured where possible, and otherwise 0.05",
    "residual_sd": "measured where possible, and otherwise 0.22",
    "minutes": "measured where possible, and otherwise 2 plus 2 for each block",
    "excluded": "measured where possible, and otherwise 0",
}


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
        help_text="The spreads, the sides' shares, the dropout and the minutes are measured on these people.",
    )
    dropout = _number("Dropout", "This is the share of people who start and do not finish.", 0, 0.9)
    effect = _number(
        "Effect", "This is the gap between the sides' approval of every condition but the MEA.", 0, 0.6, 0.1
    )
    share = forms.CharField(
        label="Side shares",
        required=False,
        max_length=20_000,
        widget=forms.Textarea(attrs={"rows": 2}),
        help_text="Write SIDE=0.3 for all issues or ISSUE:SIDE=0.15 for one, each on its own line.",
    )
    participant_sd = _number(
        "Spread of participants", "This is the standard deviation of people's general approval.", 0, 0.5
    )
    stimulus_sd = _number(
        "Spread of stimuli",
        "This is the standard deviation of the approval that all sides give a response.",
        0,
        0.5,
    )
    stimulus_by_side_sd = _number(
        "Spread of stimuli by side",
        "This is the standard deviation of the approval that only one side gives it.",
        0,
        0.5,
    )
    residual_sd = _number(
        "Residual spread", "This is the standard deviation of the noise in one rating.", 0.01, 0.5
    )

    def __init__(self, spec: ApprovalSpec, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.spec = spec
        for name in FALLBACKS.keys() & self.fields.keys():
            self.fields[
                name
            ].help_text = f"{self.fields[name].help_text} If blank, it is {FALLBACKS[name]}.".lstrip()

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
    ADVANCED = ("participants", "excluded", "effect", "intervals", *AssumptionsForm.ADVANCED)
    field_order = ["width", "chance", "difference", "source", "pay", "minutes", "fee", "response_cost"]

    width = _number(
        "Interval width",
        "This is the whole width on the scale from 0 to 1, so 0.1 means ±0.05.",
        0.001,
        1,
        0.1,
    )
    chance = _number(
        "Chance of a finding",
        "This is the power: the chance that the report names the MEA as leader or winner, "
        "or finds the difference in a planned comparison.",
        0.05,
        0.99,
        0.8,
    )
    difference = _number(
        "Difference to find",
        "This is the difference between the conditions of a planned comparison, on the scale from 0 to 1.",
        0.001,
        1,
        0.1,
    )
    pay = _number("Pay per hour", "Give it in your own currency.", 0, 1_000_000, 12)
    minutes = _number("Minutes per participant", "", 0.1, 1000)
    fee = _number("Recruiter's fee", "Give it as a share of the pay.", 0, 2, 0.33)
    response_cost = _number(
        "Cost of a response", "Each extra prompt needs one response for each condition.", 0, 1_000_000, 0.05
    )
    intervals = forms.ChoiceField(
        label="Intervals",
        help_text="Choose the method that your report will use.",
        choices=[("calibrated", "Calibrated"), ("bootstrap", "Bootstrap, as in the PARETO paper")],
        initial="calibrated",
        required=False,
    )
    excluded = _number("Exclusions", "This is the share of people whom the quality rules exclude.", 0, 0.9)
    participants = forms.IntegerField(
        label="Also show this size",
        help_text="This number of completions is added to the curve.",
        min_value=1,
        max_value=1_000_000,
        required=False,
    )


class RehearsalForm(AssumptionsForm):
    ADVANCED = ("source", "unevenness", "automated", "per_hour", "seed", *AssumptionsForm.ADVANCED)
    field_order = ["participants", "dropout", "effect", "mea"]

    participants = forms.IntegerField(
        label="Completions",
        help_text="People who drop out are simulated in addition to these.",
        min_value=1,
        max_value=50_000,
    )
    mea = forms.ChoiceField(
        label="Planted MEA", help_text="All sides will approve of this condition equally.", required=False
    )
    unevenness = _number(
        "Unevenness of dropout",
        "People are this many times as likely to leave if they are on the smallest side, "
        "or are shown the last condition.",
        1,
        10,
        2,
    )
    automated = _number(
        "Automated participants", "This share of the people show signs of automation.", 0, 1, 0
    )
    per_hour = _number(
        "Arrivals per hour",
        "When people arrive faster, there is less time to replace those who leave.",
        1,
        100_000,
        200,
    )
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


def add_flags(parser: CommandParser, form: type[AssumptionsForm]) -> None:
    for name in dict.fromkeys([*(form.field_order or []), *form.base_fields]):
        field = form.base_fields[name]
        text = f"{field.label}. {field.help_text}".rstrip()
        settings: dict[str, Any] = {"metavar": "NAME" if name == "mea" else "N"}
        if name == "source":
            settings = {"choices": ["pilot", "real", "simulated"]}
            text = "Measure spreads, side shares, dropout and minutes on these participants."
        elif name == "share":
            settings = {"action": "append", "metavar": "SIDE=SHARE"}
            text = "Set a side's share, as SIDE=0.3 for all issues or ISSUE:SIDE=0.15 for one. Repeatable."
        elif name == "intervals":
            settings = {"choices": ["calibrated", "bootstrap"]}
        elif isinstance(field, forms.BooleanField):
            settings = {"action": "store_true"}
        if (default := FALLBACKS.get(name, field.initial)) is not None:
            text += f" Default: {default}."
        flags = [_flag(name), *(["--source"] if name == "source" else [])]  # As in `report`.
        parser.add_argument(*flags, dest=name, help=text, **settings)


def read_flags(form: type[AssumptionsForm], spec: ApprovalSpec, options: Mapping[str, Any]) -> dict[str, Any]:
    filled = form(spec, {**options, "share": "\n".join(options["share"] or [])})
    raise_problems([f"{_flag(name)}: {error}" for name, errors in filled.errors.items() for error in errors])
    return filled.cleaned_data


def _flag(name: str) -> str:
    return "--from" if name == "source" else f"--{name.replace('_', '-')}"
