"""The upload forms, whose fields stand for the import commands' flags."""

from argparse import ArgumentTypeError
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile

from analysis.readers.options import comma_list, parse_columns, scale_list
from dashboard.uploads.kinds import UploadKind, UploadTable
from evenhand.errors import Flag, InputError, page_parts

MAX_MEGABYTES = 100
LABELS = {
    "columns": "Other headers",
    "scale": "The file's answers",
    "missing": "Answers to leave out",
    "demographic": "Other demographics",
    "sides": "Sides to keep",
    "wide": "Pattern of the headers",
    "sheet": "Sheet",
    "source": "Whose rows",
    "covariate": "Covariates",
    "weight": "Survey weights",
    "encoding": "Encoding",
    "where": "Rows to read",
    "ignore": "Columns to leave out",
    "keep_answer": "Answers to keep",
    "keep_unfinished": "Count unfinished work",
    "keep_rejected": "Count rejected work",
    "keep_attempts": "Count later attempts",
    "first_attempts": "Count only first attempts",
    "allow_unmatched": "Allow “Answers to leave out” that nobody gave",
    "look_alikes": "IDs that differ only in case",
    "two_sides": "People with two sides on one issue",
    "number_repeats": "Number repeated headers",
    "model": "Model",
    "judge": "Judge",
    "skip_unmatched": "Leave out rows that match nothing",
    "replace": "Replace stored responses",
    "drop_responses": "Delete the responses that no longer fit",
    "simulated": "Simulated",
}


def in_field_words(message: str) -> str:
    """An importer's message, with the label of the form's field in place of each flag that has one."""
    return "".join(_label(part) if isinstance(part, Flag) else str(part) for part in page_parts(message))


def field_name(flag: str) -> str:
    return "columns" if flag == "--column" else flag.removeprefix("--").replace("-", "_")


def _label(flag: Flag) -> str:
    label = LABELS.get(field_name(flag.name))
    return f"“{label}”" if label else flag.name


class TableField(forms.FileField):
    default_error_messages = {"empty": "This file is empty.", "required": "Choose a file."}

    def validate(self, value: UploadedFile | None) -> None:
        super().validate(value)
        if value and (value.size or 0) > MAX_MEGABYTES * 10**6:
            raise forms.ValidationError(
                f"This file is over the limit of {MAX_MEGABYTES} MB. Split it, or compress it with gzip."
            )


class Options(forms.Form):
    columns = forms.CharField(
        widget=forms.Textarea({"rows": 2}),
        help_text="Needed only if your headers differ from the columns above. Write one per line, as "
        "column=Your header",
    )
    scale = forms.CharField(
        help_text="Needed only if they differ from the study's scale. List them from least to most "
        "approving, as in 1,2,3,4,5"
    )
    missing = forms.CharField(
        widget=forms.Textarea({"rows": 2}), help_text="One per line, such as Don't know"
    )
    demographic = forms.CharField(
        widget=forms.Textarea({"rows": 2}),
        help_text="Headers, one per line. The report and the export will show these columns' answers.",
    )
    sides = forms.CharField(help_text="With commas between them. Ratings by other sides are left out.")
    wide = forms.CharField(
        help_text="If the file has one row for each participant, give a pattern such as "
        "{issue}_{condition}_{item}"
    )
    sheet = forms.CharField(help_text="Name the sheet if the workbook has several that could hold the table.")
    source = forms.ChoiceField(
        choices=[("", "The usual"), ("real", "Real"), ("pilot", "Pilot"), ("simulated", "Simulated")],
        help_text="Only for a table that Evenhand exported.",
    )
    covariate = forms.CharField(
        widget=forms.Textarea({"rows": 2}), help_text="Headers, one per line. They enter the regression."
    )
    weight = forms.CharField(
        help_text="The header of the column of weights. A report can then be weighted by it."
    )
    keep_answer = forms.CharField(
        widget=forms.Textarea({"rows": 2}),
        help_text="Answers that are points of the scale although they look like non-answers, one per line.",
    )
    where = forms.CharField(
        widget=forms.Textarea({"rows": 2}),
        help_text="Read only the rows that have these values. Write one per line, as Header=value",
    )
    ignore = forms.CharField(widget=forms.Textarea({"rows": 2}), help_text="Headers, one per line.")
    encoding = forms.CharField(
        help_text="If letters look wrong in the preview, name the file's encoding, such as cp1254."
    )
    keep_unfinished = forms.BooleanField(help_text="This includes work that was returned or timed out.")
    keep_rejected = forms.BooleanField(help_text="On Prolific or MTurk.")
    keep_attempts = forms.BooleanField(help_text="Otherwise only a person's first finished attempt counts.")
    first_attempts = forms.BooleanField(
        help_text="A person's later rows are treated as repeat attempts, and left out without asking."
    )
    allow_unmatched = forms.BooleanField(
        help_text="Otherwise Evenhand asks about such an answer, in case it is a typo."
    )
    look_alikes = forms.ChoiceField(choices=[("", "Ask"), ("same", "Are the same"), ("different", "Differ")])
    two_sides = forms.ChoiceField(choices=[("", "Ask"), ("drop", "Leave out their ratings on that issue")])
    number_repeats = forms.BooleanField(
        help_text="Tick this if columns with the same header hold ratings of different things."
    )
    model = forms.CharField(
        help_text="Its name in the audit. Needed only if the file gives no name, or a different one."
    )
    judge = forms.CharField(
        help_text="Its name in the audit. Needed only if the file gives no name, or a different one."
    )
    skip_unmatched = forms.BooleanField(
        help_text="Tick this if the file covers more than the audit. The preview lists the rows that are "
        "left out."
    )
    replace = forms.BooleanField(help_text="A response that a participant has been given is never replaced.")
    drop_responses = forms.BooleanField(help_text="The preview says how many, before any is deleted.")
    simulated = forms.BooleanField(help_text="Tick this for made-up data. It is marked wherever it shows.")


class UploadForm(Options):
    def __init__(self, kind: UploadKind, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.kind = kind
        self.fields = {name: self.fields[name] for name in kind.options}
        for name, field in self.fields.items():
            field.label, field.required = LABELS[name], False
        for table in kind.tables:
            self.fields[table.key] = TableField(label=table.name, required=table.needed)

    @property
    def tables(self) -> list[tuple[UploadTable, forms.BoundField]]:
        return [(table, self[table.key]) for table in self.kind.tables]

    def visible_fields(self) -> list[forms.BoundField]:
        """The options alone: the page lays out each file beside its columns."""
        return [self[name] for name in self.kind.options]

    def chosen_files(self) -> dict[str, UploadedFile]:
        return {t.key: file for t in self.kind.tables if (file := self.cleaned_data.get(t.key))}

    def chosen_options(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in self.kind.options}

    def clean_columns(self) -> str:
        try:
            headers_from(self.kind, self.cleaned_data["columns"])
        except InputError as error:
            raise forms.ValidationError(in_field_words(error.message)) from None
        return str(self.cleaned_data["columns"])

    def clean(self) -> None:
        for name, parse in [("scale", scale_list), ("sides", comma_list)]:
            try:
                if text := self.cleaned_data.get(name):
                    parse(text)
            except ArgumentTypeError:
                self.add_error(name, "Give two or more values, with commas between them.")
        if not self.errors and not self.chosen_files():
            raise forms.ValidationError("Choose at least one file.")


class ExportForm(forms.Form):
    export = TableField(label="Prolific's demographic export", help_text="The CSV file, as downloaded.")
    minutes = forms.FloatField(
        label="Advertised length in minutes",
        required=False,
        min_value=0.1,
        help_text="Optional. Without it, the median completion time is used.",
    )
    encoding = forms.CharField(
        required=False, help_text="Optional. If letters look wrong, name the file's encoding, such as cp1254."
    )
    sheet = forms.CharField(
        required=False,
        help_text="Optional. Name the sheet if the workbook has several that could hold the table.",
    )


def headers_from(kind: UploadKind, text: str) -> dict[str, str]:
    table, several = kind.tables[0], ["stimulus"] if kind.key == "ratings" else []
    columns = parse_columns(lines_from(text), table.required + table.optional, several)
    return {role: headers[0] for role, headers in columns.items()}


def lines_from(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def is_list(name: str) -> bool:
    """Whether the field stands for a flag that can be repeated."""
    return isinstance(Options.base_fields[name].widget, forms.Textarea)


def flags_from(options: dict[str, Any]) -> dict[str, Any]:
    """The options as a command's parser would give them."""
    plurals = {"demographic": "demographics", "covariate": "covariates", "keep_answer": "keep_answers"}
    flags: dict[str, Any] = {"column": lines_from(options.get("columns", ""))}
    for name, value in options.items():
        if value and (parse := {"scale": scale_list, "sides": comma_list}.get(name)):
            flags[name] = parse(value)
        elif value:
            flags[plurals.get(name, name)] = lines_from(value) if is_list(name) else value
    return flags
