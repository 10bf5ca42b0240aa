"""Writes docs/reference from the code: `python -m tests.docs.reference`.

Flags come from argparse, keys from the schemas and the docstring under each field, and columns from the
tables of evidence. The docstrings are read from the source, so they cost the product nothing.
"""

import argparse
import ast
import inspect
import json
import os
import re
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import get_args

import django
from django.core.management import BaseCommand, get_commands, load_command_class
from pydantic import BaseModel

from evenhand.cli import COMMANDS
from evenhand.kinds import KINDS
from evenhand.spec.approval.phrases import Wording

FOLDER = Path(__file__).resolve().parents[2] / "docs" / "reference"
NOTICE = "<!-- Generated from the code by `python -m tests.docs.reference`. Do not edit. -->"
KIND_HEADINGS = {"approval": "Approval study", "audit": "Audit", "labelling": "Labelling study"}


def page(title, *parts):
    return "\n\n".join([f"# {title}", NOTICE, *filter(None, parts)]) + "\n"


def table(header, rows):
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in [header, *rows]]
    lines = [f"| {' | '.join(row)} |" for row in cells]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]]) if rows else ""


def anchor(heading):
    """As GitHub makes it."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def link(heading):
    return f"[{heading}](#{anchor(heading)})"


def sentence(text):
    """Argparse's help begins in lower case and has no full stop."""
    return text[:1].upper() + text[1:].removesuffix(".") + "." if text else ""


def either(values):
    *others, last = values
    return f"{', '.join(others)} or {last}" if others else last


# Commands


def parsers(name):
    """The command's own, and those of its subcommands."""
    parser = load_command_class(get_commands()[name], name).create_parser("evenhand", name)
    found = {name: parser}
    for group in parser._actions:
        if isinstance(group, argparse._SubParsersAction):
            for choice in group._choices_actions:
                found[f"{name} {choice.dest}"] = sub = group.choices[choice.dest]
                sub.description = sub.description or choice.help
    return found


def arguments(parser):
    """Those that are Evenhand's, and not Django's."""
    of_django = {action.dest for action in BaseCommand().create_parser("evenhand", "any")._actions}
    return [action for action in parser._actions if action.dest not in of_django]


def spelling(action):
    value = action.metavar or ("|".join(action.choices) if action.choices else action.dest.upper())
    value = " ".join(value) if isinstance(value, tuple) else value
    if not action.option_strings:
        return f"[{value}]" if action.nargs == "?" else value
    return ", ".join(action.option_strings) + ("" if action.nargs == 0 else f" {value}")


def flag_meaning(action):
    text = sentence((action.help or "") % vars(action)).replace("<", "&lt;")
    has_default = action.nargs != 0 and action.default not in (None, "", [], ())
    return f"{text} Default: {action.default}." if has_default and "default" not in text.lower() else text


def command_section(name, parser):
    own = arguments(parser)
    needed = [action for action in own if action.required or not action.option_strings]
    needed.sort(key=lambda action: bool(action.option_strings))
    groups = [action for action in own if isinstance(action, argparse._SubParsersAction)]
    options = ["[options]"] if groups or len(own) > len(needed) else []
    rows = [(f"`{spelling(action)}`", flag_meaning(action)) for action in own if action not in groups]
    yield f"{'###' if ' ' in name else '##'} {name}"
    yield sentence(parser.description)
    yield f"```text\n{' '.join(['evenhand', name, *map(spelling, needed), *options])}\n```"
    yield table(["Argument", "Meaning"], rows)


def commands_page():
    every = {full: parser for name in COMMANDS for full, parser in parsers(name).items()}
    return page(
        "Command reference",
        "This page lists every command with its arguments, as `evenhand COMMAND --help` does. "
        "[Commands and settings](../commands.md) has the exit statuses and the environment variables.",
        table(["Command", "Purpose"], [(link(name), purpose) for name, purpose in COMMANDS.items()]),
        *(part for name, parser in every.items() for part in command_section(name, parser)),
    )


# Study files


@cache
def docstrings(section):
    """The text under each field of a schema, inherited ones included."""
    found = {}
    for each in reversed(section.__mro__[: section.__mro__.index(BaseModel)]):
        for field, below in pairwise(ast.parse(inspect.getsource(each)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                found[field.target.id] = below.value.value
    return found


def sections_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [section for inner in get_args(annotation) for section in sections_in(inner)]


def nested(section, path=()):
    """Each schema under this one, with the keys that lead to it."""
    for key, field in section.model_fields.items():
        for inner in sections_in(field.annotation):
            yield inner, (*path, key)
            yield from nested(inner, (*path, key))


def section_headings():
    """Every schema. One that serves under several keys is listed under the first."""
    headings = {}
    for name, kind in KINDS.items():
        headings[kind.spec.load()] = KIND_HEADINGS[name]
        for section, path in nested(kind.spec.load()):
            heading = ": ".join(path)
            headings.setdefault(section, f"{heading} ({name})" if heading in headings.values() else heading)
    return headings


def bounds(schema):
    words = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "up to", "exclusiveMaximum": "below"}
    return "".join(f" {word} {schema[key]:,.10g}" for key, word in words.items() if key in schema)


def type_name(schema, keys, definitions):
    """`schema` is a field's JSON Schema, and `keys` links to the section that it holds, if any."""
    if "$ref" in schema:
        target = definitions[schema["$ref"].rpartition("/")[2]]
        return keys if "properties" in target else type_name(target, keys, definitions)
    if "anyOf" in schema:
        given = [each for each in schema["anyOf"] if each.get("type") != "null"]
        return either([type_name(each, keys, definitions) for each in given])
    if "enum" in schema or "const" in schema:
        return either([f"`{value}`" for value in schema.get("enum") or [schema["const"]]])
    if schema["type"] == "array":
        entries = type_name(schema["items"], keys, definitions)
        least, most = schema.get("minItems"), schema.get("maxItems")
        count = f"{least or 0} to {most} " if most else f"{least} or more " if least else ""
        return f"list of {count}{'texts' if entries == 'text' else entries}"
    names = {"string": "text", "integer": "whole number", "boolean": "`true` or `false`", "object": "mapping"}
    return names.get(schema["type"], schema["type"]) + bounds(schema)


def default_value(field):
    if field.is_required():
        return "required"
    if field.default_factory:
        return "built in"
    if isinstance(field.default, BaseModel):
        return "see its keys"
    if field.validate_default or len(str(field.default)) > 80:
        return "see meaning"
    if field.default in (None, "", [], (), {}):
        return "none"
    return f"`{field.default if isinstance(field.default, str) else json.dumps(field.default)}`"


def keys_table(section, headings):
    if section is Wording:
        phrases = table(["Key", "English default"], [(f"`{key}`", text) for key, text in Wording()])
        return f"Each key replaces one phrase, and may use only its default's placeholders.\n\n{phrases}"
    schema, rows = section.model_json_schema(), []
    for key, field in section.model_fields.items():
        keys = "".join(link(headings[inner]) for inner in sections_in(field.annotation))
        kind = type_name(schema["properties"][key], keys, schema.get("$defs"))
        meaning = re.sub(r"docs/([\w-]+\.md)", r"[\1](../\1)", docstrings(section).get(key, ""))
        rows.append((f"`{key}`", kind, default_value(field), meaning))
    return table(["Key", "Type", "Default", "Meaning"], rows)


def study_files_page():
    headings, parts = section_headings(), []
    for section, heading in headings.items():
        parts += [f"{'##' if heading in KIND_HEADINGS.values() else '###'} {heading}"]
        parts += [keys_table(section, headings)]
    return page(
        "Study file reference",
        f"This page lists every key of the three kinds of study file: {link('Approval study')}, "
        f"{link('Audit')} and {link('Labelling study')}. To write one, start with the guide to "
        "[approval studies](../study-file.md), [audits](../audit-file.md), "
        "[paired prompts](../paired-prompts.md) or [labelling](../labelling.md).",
        "An unknown key is an error. Any study file may also give `format_version`, the "
        "[version of its format](../compatibility.md#formats), which is 1 by default. An entry's `key` or "
        "`name` is one line of up to 200 characters. It must differ from the others in its list by more than "
        "letter case, and it cannot be `all`, which marks pooled results.",
        *parts,
    )


# Exports


def exports_page():
    from analysis.datasets import layouts, rated_blocks  # They need Django's apps.

    tables, paired = layouts.TABLES, layouts.PROMPT_PAIRS.tables
    groups = {
        "Approval study": ("", tables["approval"].values()),
        "Pairwise votes": ("An approval study with votes adds these tables.", tables["votes"].values()),
        "Questions": ("An approval study with `questions` adds this table.", tables["questions"].values()),
        "Audit": ("", tables["audit"].values()),
        "Paired prompts": ("These tables differ from those of other audits.", paired),
        "Labelling study": ("", tables["labelling"].values()),
        "Themes": (
            "An approval study with themes adds these tables.",
            [each for name, each in tables["themes"].items() if name not in tables["approval"]],
        ),
    }
    parts, listed, headings = [], {}, set()
    for group, (introduction, members) in groups.items():
        parts += [f"## {group}", introduction]
        shared, own = [], []
        for each in members:
            rows = [(f"`{name}`", column.kind, column.meaning) for name, column in each.columns.items()]
            columns = table(["Column", "Type", "Meaning"], rows)
            if columns in listed:
                shared.append(link(listed[columns]))
                continue
            heading = f"{each.name} ({group.lower()})" if each.name in headings else each.name
            headings.add(listed.setdefault(columns, heading))
            own += [f"### {heading}", each.about, columns]
        parts += [shared and f"It also has these tables, which are listed above: {', '.join(shared)}.", *own]
        if group == "Approval study":
            parts += [f"### {rated_blocks.NAME}", rated_blocks.ABOUT, RATED_BLOCKS]
    return page(
        "Export reference",
        "This page lists the tables and columns of [an exported dataset](../exports.md), for "
        f"{either([link(group) for group in KIND_HEADINGS.values()])}. A missing value is an empty cell, "
        "never 0. Each dataset's codebook has the same for its own study.",
        *parts,
    )


RATED_BLOCKS = (
    "Its columns depend on the study, so the dataset's codebook lists them. `ITEM_code` is the answer's "
    "place on the item's scale, from 1, and is never reversed. `ITEM_score` is the item's score from 0 to 1, "
    "reversed where the item is, and `score` is the mean of those scores. Each screening, demographic and "
    "other closed question has a column too."
)
PAGES = {"commands.md": commands_page, "study-files.md": study_files_page, "exports.md": exports_page}

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "evenhand.settings"
    django.setup()
    for name, write in PAGES.items():
        (FOLDER / name).write_text(write(), encoding="utf-8", newline="\n")
