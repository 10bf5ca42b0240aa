"""Reads the logs of Inspect AI and promptfoo as tables, with one row for each answer."""

import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from evenhand.errors import InputError
from evenhand.llm.errors import mapping
from evenhand.llm.replies import storable
from evenhand.spec.fields import shorten
from evenhand.table_options import TableOptions
from evenhand.tables import decode_text, layout, read_table
from evenhand.tables.cells import cell_text
from evenhand.tables.reader import unpacked

ZIP = b"PK\x03\x04"
INSPECT_MEMBERS = {"header.json", "_journal/start.json"}
# The keys near the start of each tool's JSON. A table's rows have no such keys.
LOG_START = re.compile(rb'(?s)\W{0,8}\{.{0,100000}?"(eval|results|promptIdx)"\s*:')
PROMPTFOO_VERSION = 3
PROMPTFOO_CALL_FAILED = 2  # A `failureReason`. With any other, the row's `error` is a failed assertion's.
# promptfoo puts reasoning in front of the answer. Only a signature or a blank line marks its end.
THINKING = "Thinking: "
SIGNED_THINKING = re.compile(r"(?s)Thinking: .*\nSignature: \S*\n\n")
MIXED_REASONING = "mixed_reasoning"


@dataclass(frozen=True)
class Answer:
    """One call in a log. All but `labels` and `scores` are named as in a table of responses."""

    model: str
    prompt: Any  # Text, or a list of messages.
    response: Any
    replicate: int = 1
    finish_reason: str = ""
    provider_refused: bool = False
    error: str = ""
    missing: str = ""
    labels: Mapping[str, Any] = field(default_factory=dict)
    scores: Mapping[str, Any] = field(default_factory=dict)

    def as_response(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name not in ("labels", "scores")}
        # A label of this name would be what the test expects, and not what the model did.
        rest = {**self.labels, "refused": "", **self.scores}
        return own | {name: value for name, value in rest.items() if name not in own}

    def as_verdict(self) -> dict[str, Any]:
        """The model that was called is the judge. The test's labels say what it judged."""
        return {"judge": self.model, **self.labels, **self.scores}


def read_table_or_log(
    path: Path, options: TableOptions, *, expect: Iterable[str] = (), verdicts: bool = False
) -> pd.DataFrame:
    """Read a table, or a log as one. `attrs["origin"]` says which it was, with the file's name."""
    name = path.name
    data = unpacked(path, name)
    if log := _read_log(data, name):
        source, answers = log
        rows = [answer.as_verdict() if verdicts else answer.as_response() for answer in answers]
        if not rows:
            raise InputError(f"{name} holds no answers. Check that the evaluation ran and logged them.")
        cells = [{storable(key): storable(cell_text(value)) for key, value in row.items()} for row in rows]
        table = pd.DataFrame(cells, index=range(1, len(rows) + 1), dtype="str").fillna("")
    else:
        source = "table"
        table = read_table(data, name=name, expect=expect, sheet=options.sheet, encoding=options.encoding)
    table.attrs |= {"name": name, "origin": f"{source} {storable(name)}"}
    return table


def _read_log(data: bytes, name: str) -> tuple[str, Iterable[Answer]] | None:
    if data.startswith(ZIP):
        return ("Inspect log", _read_inspect(data, name, "eval")) if _is_inspect_zip(data, name) else None
    if not LOG_START.match(data):
        return None
    text = decode_text(data, name, "utf-8").strip()
    try:
        first, end = json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError):
        raise InputError(f"{name} is damaged or incomplete: it is not valid JSON. Save it again.") from None
    first = mapping(first)
    if "eval" in first and "version" in first:
        return "Inspect log", _read_inspect(text.encode(), name, "json")
    if "results" in (results := mapping(first.get("results"))) and end == len(text):
        if results.get("version") != PROMPTFOO_VERSION or not isinstance(results["results"], list):
            raise InputError(f"{name} is not in version 3 of promptfoo's format. Export it again as JSON.")
        return "promptfoo log", map(_promptfoo_answer, results["results"])
    if "promptIdx" in first and "provider" in first:
        return "promptfoo log", map(_promptfoo_answer, _json_lines(text, name))
    return None


def _is_inspect_zip(data: bytes, name: str) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(data)) as archive:
        if INSPECT_MEMBERS.intersection(archive.namelist()):
            layout.check_size(name, size=sum(member.file_size for member in archive.infolist()))
            return True
    return name.lower().endswith(".eval")


def _read_inspect(data: bytes, name: str, format: str) -> list[Answer]:
    """Inspect's layout changes between releases, so its own reader opens the log."""
    try:
        from inspect_ai.log import read_eval_log
    except ImportError:
        raise InputError(
            f"{name} is a log of Inspect AI, which needs Inspect's own reader. "
            "Install it beside Evenhand with `pip install inspect-ai`, and import the log again."
        ) from None
    try:
        log = read_eval_log(io.BytesIO(data), resolve_attachments="core", format=format)
    except Exception as error:  # Its archive, its parser and its schema each raise errors of their own.
        raise InputError(
            f"Inspect cannot read {name} ({shorten(str(error), 200)}). "
            "Check that the log is whole, and that Inspect is no older here than where it was written."
        ) from None
    return [_inspect_answer(log.eval.model, sample) for sample in log.samples or []]


def _inspect_answer(model: str, sample: Any) -> Answer:
    prompt, choice = sample.input, sample.output.choices[0] if sample.output.choices else None
    if not isinstance(prompt, str):
        prompt = [{"role": message.role, "content": message.text} for message in prompt]
    scores: dict[str, Any] = {}
    for scorer, score in (sample.scores or {}).items():
        scores |= score.value if isinstance(score.value, Mapping) else {scorer: score.value}
    # Inspect says `unknown` where the provider gave no reason.
    reason = choice.stop_reason if choice and choice.stop_reason != "unknown" else ""
    parts = choice.message.content if choice and isinstance(choice.message.content, list) else []
    return Answer(
        model,
        prompt,
        "" if sample.error else sample.output.completion,
        replicate=sample.epoch,
        finish_reason="token_limit" if sample.limit else reason,
        provider_refused=any(getattr(part, "refusal", False) for part in parts),
        error=(sample.error.message or "error") if sample.error else "",
        labels={"pair": sample.id, **sample.metadata},
        scores=scores,
    )


def _json_lines(text: str, name: str) -> Iterator[Any]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            yield from [json.loads(line)] if line.strip() else []
        except (ValueError, RecursionError):
            raise InputError(f"{name}, line {number} is not valid JSON. Remove it, or save again.") from None


def _promptfoo_answer(row: Any) -> Answer:
    row = mapping(row)
    provider, response, test = (mapping(row.get(key)) for key in ("provider", "response", "testCase"))
    output, reason = cell_text(response.get("output")), cell_text(response.get("finishReason"))
    answer = _after_thinking(output)
    failed = row.get("failureReason") == PROMPTFOO_CALL_FAILED
    return Answer(
        provider.get("label") or provider.get("id") or "",
        mapping(row.get("prompt")).get("raw"),
        answer or "",
        finish_reason=reason,
        # promptfoo calls a block a refusal too, and gives it words of its own.
        provider_refused=bool(response.get("isRefusal")) and reason != "content_filter",
        error=response.get("error") or (row.get("error") if failed else "") or "",
        missing=MIXED_REASONING if answer is None else "",
        labels=mapping(test.get("metadata")) | mapping(row.get("vars")),
        scores=mapping(row.get("namedScores")),  # Its `score` is 1 even where nothing was judged.
    )


def _after_thinking(output: str) -> str | None:
    """Return the answer without the reasoning before it, or None if they cannot be told apart."""
    if not output.startswith(THINKING):
        return output
    if signed := SIGNED_THINKING.match(output):
        return output[signed.end() :]
    _, *rest = output.split("\n\n")
    return "".join(rest) if len(rest) <= 1 else None
