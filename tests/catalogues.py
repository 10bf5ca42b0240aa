"""Brings the translation catalogues up to date with the English texts, and compiles them.

Run it as `python -m tests.catalogues`.
"""

import polib

from evenhand.spec.approval.phrases import (
    AGREEMENT_SCALE,
    ATTENTION_CHECK,
    INSTRUCTIONS,
    VOTE_INSTRUCTIONS,
    Wording,
)
from evenhand.spec.languages import CATALOGUES, LOCALE

HEADER = "Participants' texts in {name}.\nModel-translated, and not checked by a native speaker."


def english_texts():
    """Each text, with the keys of the study file that it is the default of."""
    named = [
        ("instructions", INSTRUCTIONS),
        ("instructions", VOTE_INSTRUCTIONS),
        *(("scale", answer) for answer in AGREEMENT_SCALE),
        ("attention_checks", ATTENTION_CHECK),
        *((f"wording.{key}", text) for key, text in Wording()),
    ]
    return {text: ", ".join(key for key, same in named if same == text) for _, text in named}


def source_of(catalogue):
    return LOCALE / catalogue / "LC_MESSAGES" / "django.po"


def updated(catalogue):
    path = source_of(catalogue)
    known = {entry.msgid: entry.msgstr for entry in polib.pofile(str(path))} if path.exists() else {}
    entries = polib.POFile(wrapwidth=0)
    entries.header = HEADER.format(name=CATALOGUES[catalogue])
    entries.metadata = {"Language": catalogue, "Content-Type": "text/plain; charset=UTF-8"}
    for text, keys in english_texts().items():
        flags = ["python-brace-format"] if "{" in text else []
        entries.append(polib.POEntry(msgid=text, msgstr=known.get(text, ""), comment=keys, flags=flags))
    return entries


def main():
    for catalogue in CATALOGUES:
        path, entries = source_of(catalogue), updated(catalogue)
        path.parent.mkdir(parents=True, exist_ok=True)
        entries.save(str(path), newline="\n")
        entries.save_as_mofile(str(path.with_suffix(".mo")))
        print(f"{path}: {len(entries.untranslated_entries())} left to translate")


if __name__ == "__main__":
    main()
