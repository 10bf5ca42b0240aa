"""The importers' messages name command-line flags. In the browser they name the form's fields."""

import re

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
PHRASES = {
    "with `evenhand load --drop-responses` (`drop_responses` in the API)": "by ticking --drop-responses",
    "with --column ": "under --column, as ",
    "with --demographic HEADER": "under --demographic",
    "with --missing=": "under --missing, as ",
    'with --missing "': 'under --missing, as "',
    "a new --study": "a new study",
    "Check --study,": "Check that this is its study,",
    "name it if the command has --sheet": "name it under --sheet, if the form has that",
    "add --replace": "tick --replace",
    "Add --simulated": "Tick --simulated",
    "Give --simulated": "Tick --simulated",
    "leave out --simulated": "untick --simulated",
    "give --keep-unfinished": "tick --keep-unfinished",
    "give --keep-rejected": "tick --keep-rejected",
    "give --keep-attempts": "tick --keep-attempts",
    "Leave the flag out": "Leave that field as it was",
    "If each label names one camp throughout, give --pool.": "The study's own labels decide that.",
}
FLAG = re.compile(r"(?<![\w`'\"-])--([a-z]+(?:-[a-z]+)?)\b")


def for_browser(message: str) -> str:
    for phrase, replacement in PHRASES.items():
        message = message.replace(phrase, replacement)
    return FLAG.sub(_field, message)


def field_name(flag: str) -> str:
    return "columns" if flag == "--column" else flag.removeprefix("--").replace("-", "_")


def _field(flag: re.Match[str]) -> str:
    name = field_name(flag[0])
    return f"“{LABELS[name]}”" if name in LABELS else flag[0]
