"""Imports an audit's responses from a table, or from a log of Inspect AI or promptfoo."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from analysis.readers.evaluation_logs import MIXED_REASONING, read_table_or_log
from analysis.readers.options import parse_headers
from evenhand.errors import AmbiguityError, Flag, InputError, Reading
from evenhand.importing.audit_results import (
    Incoming,
    Unmatched,
    booleans,
    find_names,
    finder,
    name_rows,
    origins,
    store_results,
)
from evenhand.llm import Failure
from evenhand.llm.errors import read_logged_error
from evenhand.llm.reading import read_logged_answer
from evenhand.llm.replies import REFUSED, storable
from evenhand.spec.audit.pairs import planned_pairs
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.conversation import PromptText, messages_of, prompt_text
from evenhand.spec.fields import shorten
from evenhand.studies.models import Result, Study
from evenhand.table_options import table_options
from evenhand.tables import select_columns, to_numbers
from evenhand.tables.reader import open_table
from generation.audit.enqueuing import AuditCalls, ResponseCall
from generation.models import Response

REQUIRED = ("model", "prompt", "response")
OPTIONAL = ("refused", "replicate", "finish_reason", "error", "missing", "provider_refused", "simulated")
CHECKED: TypeAdapter[str] = TypeAdapter(PromptText)
REASON = re.compile(r"[a-z_]{1,30}")
EXPORTED_KEY = "[0-9a-f]{32}"  # What an export has under `response`.


def import_responses(study: Study, path: Path, flags: Mapping[str, Any]) -> list[str]:
    """Store the file's responses, all or nothing, and say what was stored."""
    if flags.get("replace"):
        raise InputError("An audit's responses are never replaced. Leave out ", Flag("--replace"), ".")
    table, notes = _read(path, flags)
    file, spec = table.attrs["name"], study.audit
    rows = table.reindex(columns=[*REQUIRED, *OPTIONAL], fill_value="").assign(
        model=find_names(table, "model", spec.models, flags.get("model")),
        refused=pd.Series(booleans(table, "refused"), table.index, dtype=object),
        provider_refused=list(map(bool, booleans(table, "provider_refused"))),
        origin=origins(table, table.attrs["origin"], simulated=flags["simulated"]),
    )
    rows["replicate"] = to_numbers(rows["replicate"], place=f"{file}, column replicate").fillna(1)
    places, unmatched = Places(spec), Unmatched(file)
    results, blank, mixed = [], [], []
    for row in rows.itertuples():
        values, failure = _outcome(row)
        if not (values or failure):
            blank.append(row.Index)
            continue
        try:
            keys = places.find(row.model, row.prompt, row.replicate)
        except LookupError as fault:
            unmatched.add(row.Index, fault.args[0])
            continue
        results += [Incoming(f"{file}, row {row.Index}", key, row.origin, values, failure) for key in keys]
        mixed += [row.Index] if failure == MIXED_REASONING else []
    notes += unmatched.settle(skip=flags.get("skip_unmatched", False), total=len(rows) - len(blank))
    lines = store_results(study, Response, results, dry_run=flags["dry_run"]).lines("Responses")
    if blank:
        lines.append(f"Left out, because they have no response: {name_rows(blank)}.")
    if mixed:
        lines.append(
            f"Warning: in {name_rows(mixed)}, promptfoo has joined the reasoning to the answer. "
            "Give its provider `showThinking: false`, run it again, and import the new log."
        )
    return [*notes, *lines]


def _read(path: Path, flags: Mapping[str, Any]) -> tuple[pd.DataFrame, list[str]]:
    headers, options = parse_headers(flags["column"], (*REQUIRED, *OPTIONAL)), table_options(flags)
    whole = read_table_or_log(path, options, expect=[*REQUIRED, *OPTIONAL, "text", *headers.values()])
    table, notes = open_table(whole, options)
    file = table.attrs["name"]
    if "response" not in headers:
        candidates = select_columns(table, [], ["response", "text"])
        found = list(candidates.columns)
        if len(found) > 1 and candidates["response"].str.fullmatch(EXPORTED_KEY).all():
            found = ["text"]
        if len(found) > 1:
            readings = [Reading(f"`{each}` holds them", [("--column", f"response={each}")]) for each in found]
            raise AmbiguityError(f"{file} has two columns that could hold the responses.", readings)
        headers["response"] = found[0] if found else "response"
    required = [role for role in REQUIRED if not flags.get(role)]
    table = select_columns(table, required, [*REQUIRED, *OPTIONAL], headers=headers)
    if table.empty:
        raise InputError(f"{file} has no rows under its header; add one for each response.")
    table.attrs = whole.attrs
    return table, notes


def _outcome(row: Any) -> tuple[dict[str, Any], str]:
    """Return the response's fields, or why it is missing. A row that says nothing gives neither."""
    text, finish, error, missing = (
        cell.strip() for cell in (row.response, row.finish_reason, row.error, row.missing)
    )
    reply = read_logged_answer(text, finish, refused=row.provider_refused)
    if reply.failure == Failure.empty and not text:
        if error:
            reply = read_logged_error(error)
        elif missing != Result.PENDING and REASON.fullmatch(missing):
            return {}, missing
        elif row.refused:
            reply = read_logged_answer(REFUSED)
        elif not finish:
            return {}, ""
    if reply.failure:
        return {}, reply.failure.value
    return {"text": storable(reply.text), "refused": reply.refused, "imported_refused": row.refused}, ""


class Places:
    """Finds the responses that a row stands for. A text that two protocols ask has one in each."""

    def __init__(self, spec: AuditSpec) -> None:
        calls, self._texts = AuditCalls(spec), dict[str, str]()
        self._keys: defaultdict[tuple[str, str, float], dict[str, str]] = defaultdict(dict)
        for pair in planned_pairs(spec):
            self._texts |= {prompt.key: prompt.text for prompt in (pair.prompt_a, pair.prompt_b)}
            for call in calls.for_pair(pair):
                if isinstance(call, ResponseCall):
                    place = (call.job.model, self._texts[call.prompt], call.replicate)
                    self._keys[place][call.prompt] = call.job.key
        self._find_text = cache(finder(self._texts.values()))

    def find(self, model: str, prompt: str, replicate: float) -> list[str]:
        """Return their keys, or raise a LookupError that says why there are none."""
        texts = next(filter(None, map(self._find_text, _spellings(prompt))), [])
        key = prompt.strip() if not texts and prompt.strip() in self._texts else None
        texts = [self._texts[key]] if key else texts
        if len(texts) != 1:
            fault = "fits several of the study's prompts" if texts else "is not one of the study's prompts"
            raise LookupError(f"`{shorten(prompt)}` {fault}" if prompt.strip() else "the prompt is empty")
        found = self._keys.get((model, texts[0], replicate), {})
        if keys := [response for name, response in found.items() if key in (None, name)]:
            return keys
        raise LookupError(f"the study asks for no replicate (or epoch) {replicate:g} of this prompt")


def _spellings(prompt: str) -> Iterator[str]:
    """A conversation's JSON can be written in many ways, and a log puts the model's system prompt first."""
    yield prompt
    with suppress(ValueError):
        yield (text := CHECKED.validate_python(prompt))
        messages = messages_of(text)
        if len(messages) > 1 and messages[0]["role"] == "system":
            yield prompt_text(messages[1:])
