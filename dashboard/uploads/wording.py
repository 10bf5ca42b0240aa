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
    "keep_unfinished": "Count unfinished Qualtrics responses",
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
    "Leave the flag out": "Leave that field as it was",
    "If each label names one camp throughout, give --pool.": "The study's own labels decide that.",
}
FLAG = re.compile(r"(?<![\w`'\"-])--([a-z]+(?:-[a-z]+)?)\b")


def for_browser(message: str) -> str:
    for phrase, replacement in PHRASES.items():
        message = message.replace(phrase, replacement)
    return FLAG.sub(_field, message)


def _field(flag: re.Match[str]) -> str:
    name = "columns" if flag[1] == "column" else flag[1].replace("-", "_")
    return f"“{LABELS[name]}”" if name in LABELS else flag[0]
