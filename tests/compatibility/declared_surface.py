"""The parts of the public surface that can be read off the code's own declarations."""

import argparse
import json
import re
from pathlib import Path
from typing import Literal, get_args, get_origin

from django.core.management import get_commands, load_command_class
from django.core.management.base import BaseCommand
from django.urls import URLResolver, get_resolver
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from analysis.datasets.layouts import TABLES
from analysis.readers.options import LABEL_ROLES, ROLES, VOTE_ROLES
from evenhand import settings as settings_module
from evenhand.api.openapi import openapi_document
from evenhand.cli import COMMANDS
from evenhand.kinds import KINDS
from evenhand.spec.audit import suite
from tests.compatibility.listing import needs

# Sections whose defaults are sentences for people or models, which any release may improve.
WORDED = re.compile(r"(wording|prompts)\.")


def commands():
    djangos = {
        flag for action in BaseCommand().create_parser("", "")._actions for flag in action.option_strings
    }
    for name in COMMANDS:
        parser = load_command_class(get_commands()[name], name).create_parser("evenhand", name)
        yield from _command(f"evenhand {name}", parser, djangos)
    for analysis, roles in [("approval", ROLES), ("agreement", LABEL_ROLES), ("comparisons", VOTE_ROLES)]:
        yield from (f"evenhand analyze {analysis} --column {role}=HEADER" for role in roles)


def _command(name, parser, left_out):
    yield name
    required, places = [], (f"argument {number}" for number in range(1, 10))
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, inner in action.choices.items():
                yield from _command(f"{name} {word}", inner, left_out)
            continue
        flags = [flag for flag in action.option_strings or [next(places)] if flag not in left_out]
        required += flags[:1] if action.required else []
        for flag in flags:
            yield f"{name} {flag}" + (" (takes no value)" if action.nargs == 0 else "")
            yield from (f"{name} {flag} takes {choice}" for choice in action.choices or ())
            if isinstance(action, argparse._AppendAction):
                yield f"{name} {flag} repeats"
            if action.nargs != 0 and action.default not in (None, "", []):
                yield f"{name} {flag} = {action.default}"
    yield needs(name, required)


def settings():
    source = Path(settings_module.__file__).read_text("utf-8")
    return re.findall(r'environ\.get\("(EVENHAND_\w+)"', source)


def study_file():
    for name, kind in KINDS.items():
        yield from _section(f"{name}: ", kind.spec.load())
    for country in suite.built_in_countries():
        yield f"audit: built-in country {country.name}"
    yield from (f"audit: `models: paper` has {model['name']}" for model in suite.paper_models())


def _section(prefix, schema):
    for key, field in schema.model_fields.items():
        yield (place := prefix + key)
        for inner in _types(field.annotation):
            if get_origin(inner) is Literal:
                yield from (f"{place} takes {choice}" for choice in get_args(inner))
            elif isinstance(inner, type) and issubclass(inner, BaseModel):
                yield from _section(f"{place}.", inner)
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        if not (field.is_required() or WORDED.search(place)) and _is_setting(default):
            yield f"{place} = {json.dumps(to_jsonable_python(default), ensure_ascii=False, sort_keys=True)}"
    yield needs(
        prefix.rstrip(". "), [key for key, field in schema.model_fields.items() if field.is_required()]
    )


def _types(annotation):
    yield annotation
    for inner in get_args(annotation):
        yield from _types(inner)


def _is_setting(default):
    """A number, a switch or a keyword, as opposed to wording or a section that has lines of its own."""
    if isinstance(default, list | tuple):
        return all(map(_is_setting, default))
    return not isinstance(default, BaseModel) and " " not in str(default)


def routes(patterns=None, prefix="/"):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        path = prefix + re.sub(r"<[\w:]+>", "*", str(entry.pattern))
        if isinstance(entry, URLResolver):
            yield from routes(entry.url_patterns, path)
        elif entry.name != "no-such-route":
            yield path


def api():
    """A shape that several routes share has its fields listed once, under its name."""
    document = openapi_document()
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            yield (name := f"{method.upper()} {path}")
            yield f"{name} is {operation['operationId']}"
            parameters = [each for each in operation.get("parameters", []) if each["in"] == "query"]
            for parameter in parameters:
                yield from _shape(f"{name} ?{parameter['name']}", parameter["schema"], document)
            required = [f"?{each['name']}" for each in parameters if each.get("required")]
            for content in operation.get("requestBody", {}).get("content", {}).values():
                yield from _shape(f"{name} body", content["schema"], document)
                required += _resolved(content["schema"], document).get("required", [])
            yield needs(name, required)
            for status, response in operation["responses"].items():
                yield f"{name} {status}"
                if status.startswith("4") and status != "400":
                    continue  # All errors have one shape.
                for content in response.get("content", {}).values():
                    yield from _shape(f"{name} {status}", content["schema"], document)
    for name, schema in document["components"]["schemas"].items():
        yield from _shape(name, schema, document)


def _resolved(schema, document):
    return document["components"]["schemas"][schema["$ref"].split("/")[-1]] if "$ref" in schema else schema


def _shape(place, schema, document):
    if "$ref" in schema:
        yield f"{place}: {schema['$ref'].split('/')[-1]}"
    elif not {"allOf", "oneOf", "properties"} & schema.keys():
        yield f"{place}: {schema.get('type', 'any')}"
    yield from (f"{place} takes {choice}" for choice in schema.get("enum", ()) if choice)
    for inner in [*schema.get("allOf", ()), *schema.get("oneOf", ())]:
        yield from _shape(place, inner, document)
    for key, inner in schema.get("properties", {}).items():
        yield from _shape(f"{place}.{key}", inner, document)
    if "items" in schema:
        yield from _shape(f"{place}[]", schema["items"], document)


def exports():
    """From the codebook. `written_surface` checks that an export holds just these."""
    for kind, tables in TABLES.items():
        for name, table in tables.items():
            yield from (f"{kind}: {name}.{column} ({each.kind})" for column, each in table.columns.items())
