"""The fields of the report form that weight and split the participants."""

from collections.abc import Mapping, Sequence
from typing import Any

from django import forms

from analysis.evidence.traits import imported_weights, trait_names
from analysis.sample_options import SampleOptions, Share
from evenhand.errors import InputError, page_text
from evenhand.studies.models import Study


class SharesField(forms.CharField):
    def clean(self, value: Any) -> list[Share]:
        from analysis.readers.shares import read_typed_shares

        try:
            return read_typed_shares(text) if (text := super().clean(value)) else []
        except InputError as error:
            raise forms.ValidationError(page_text(error.message)) from None


def weight_fields(names: Sequence[str], has_weights: bool, asked: SampleOptions) -> dict[str, forms.Field]:
    automatic = "The uploaded weights" if has_weights else "No column of weights"
    column = forms.ChoiceField(
        label="Weights",
        required=False,
        choices=[("", automatic), *((name, name) for name in names)],
        initial=asked.weight,
        help_text="A column of survey weights that you uploaded with the participants.",
    )
    unweighted = forms.BooleanField(
        label="Unweighted: do not use the uploaded weights", required=False, initial=asked.unweighted
    )
    return {"weight": column, "unweighted": unweighted} if has_weights else {"weight": column}


def sample_fields(study: Study, failed: Mapping[str, Any]) -> dict[str, forms.Field]:
    """`failed` is a request that could not be built. The fields start from it, so that it can be mended."""
    if not (names := trait_names(study)):
        return {}
    choices = [(name, name) for name in names]
    asked = SampleOptions.from_params(failed)
    return {
        "by": forms.MultipleChoiceField(
            label="Groups",
            required=False,
            choices=choices,
            initial=asked.by,
            widget=forms.CheckboxSelectMultiple,
            help_text="The report also gives its results for each answer to these, and compares them.",
        ),
        **weight_fields(names, bool(imported_weights(study)), asked),
        "shares": SharesField(
            label="Population shares to rake to",
            required=False,
            max_length=100_000,
            initial=asked.typed_shares,
            widget=forms.Textarea({"rows": 4, "spellcheck": "false"}),
            help_text="Optional. One per line, as variable, value, share. For example: age, 18-29, 21%. "
            "You can paste three columns from a spreadsheet. The variables are those under Groups.",
        ),
    }


def take_sample_options(chosen: dict[str, Any]) -> SampleOptions:
    """Remove these fields' values from a form's cleaned data."""
    return SampleOptions(
        chosen.pop("weight", ""),
        chosen.pop("shares", ()),
        chosen.pop("by", ()),
        chosen.pop("unweighted", False),
    )
