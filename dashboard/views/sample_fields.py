"""The fields of the report form that weight and split the participants."""

from collections.abc import Mapping, Sequence
from typing import Any

from django import forms

from analysis.evidence.traits import imported_weights, possible_weights, question_texts, trait_names
from analysis.formatting import listing
from analysis.sample_options import WEIGHT_MARK, SampleOptions, Share
from evenhand.errors import InputError, page_text
from evenhand.studies.models import Study


class SharesField(forms.CharField):
    def clean(self, value: Any) -> list[Share]:
        from analysis.readers.shares import read_typed_shares

        try:
            return read_typed_shares(text) if (text := super().clean(value)) else []
        except InputError as error:
            raise forms.ValidationError(page_text(error.message)) from None


def weight_fields(names: Sequence[str], asked: SampleOptions) -> dict[str, forms.Field]:
    """`names` are the columns of weights to offer. The analysis checks whichever one is sent."""
    declared = [name for name in names if name.endswith(WEIGHT_MARK)]
    default = declared[0] if len(declared) == 1 else ""
    column = forms.CharField(required=False, widget=forms.HiddenInput)
    if not names:
        return {"weight": column}
    shown = f" in “{default.removesuffix(WEIGHT_MARK)}”" if default else ""
    if others := [name for name in names if name != default]:
        choices = [("", default or "Choose a column"), *zip(others, others, strict=True)]
        column = forms.CharField(
            label="Weights",
            required=False,
            widget=forms.Select(choices=choices),
            initial=asked.weight if asked.weight in others else "",
            help_text="A column of survey weights that you uploaded with the participants.",
        )
    unweighted = forms.BooleanField(
        label="Do not use the uploaded weights",
        required=False,
        initial=asked.unweighted,
        help_text=f"Otherwise the results are weighted by the survey weights{shown}."
        if not others
        else "Without weights or raking, the results are unweighted.",
    )
    return {"weight": column, "unweighted": unweighted}


def label_questions(study: Study, names: Sequence[str]) -> list[tuple[str, str]]:
    """A report names a question by its key, so that stands beside the question's text."""
    texts = question_texts(study)
    return [(name, name if texts.get(name, name) == name else f"{texts[name]} ({name})") for name in names]


def sample_fields(study: Study, last: Mapping[str, Any]) -> dict[str, forms.Field]:
    """The fields start from the `last` request, so that the next report differs only where it is changed."""
    if not (names := trait_names(study)):
        return {}
    asked = SampleOptions.from_params(last)
    weights, named = possible_weights(study), imported_weights(study)
    names = [name for name in names if name not in named]
    choices = label_questions(study, names)
    fields = {
        "by": forms.MultipleChoiceField(
            label="Groups",
            required=False,
            choices=choices,
            initial=asked.by,
            widget=forms.CheckboxSelectMultiple,
            help_text="The report also gives its results for each answer to these, and compares them.",
        ),
        **weight_fields(weights, asked),
        "shares": SharesField(
            label="Population shares to rake to",
            required=False,
            max_length=100_000,
            initial=asked.typed_shares,
            widget=forms.Textarea({"rows": min(12, max(4, len(asked.shares) + 1)), "spellcheck": "false"}),
            help_text="Optional. This weights the sample to match a population. Write one share per line, "
            "as variable, value, share, or paste three columns. For example: age, 18-29, 21%. "
            f"The variables are {listing(names, 12)}.",
        ),
    }
    return fields if names else weight_fields(weights, asked)


def take_sample_options(chosen: dict[str, Any]) -> SampleOptions:
    """Remove these fields' values from a form's cleaned data."""
    return SampleOptions(
        chosen.pop("weight", ""),
        chosen.pop("shares", ()),
        chosen.pop("by", ()),
        chosen.pop("unweighted", False),
    )
