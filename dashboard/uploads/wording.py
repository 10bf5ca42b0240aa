"""The importers' messages name command-line flags. In the browser they name the form's fields."""

from evenhand.errors import Flag, page_parts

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
    "encoding": "Encoding",
    "where": "Rows to read",
    "ignore": "Columns to leave out",
    "keep_answer": "Answers to keep",
    "keep_unfinished": "Count unfinished work",
    "keep_rejected": "Count rejected work",
    "keep_attempts": "Count later attempts",
    "first_attempts": "Count only first attempts",
    "allow_unmatched": "Allow unused answers to leave out",
    "look_alikes": "IDs that differ only in case",
    "two_sides": "People with two sides on one issue",
    "number_repeats": "Number repeated headers",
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
