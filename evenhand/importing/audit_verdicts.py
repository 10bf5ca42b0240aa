"""Imports an audit's verdicts from a table, or from a log of Inspect AI or promptfoo."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.evidence.outcomes import is_contradictory, missing_response
from analysis.readers.evaluation_logs import read_table_or_log
from analysis.readers.options import parse_headers
from evenhand.errors import InputError, raise_problems
from evenhand.importing.audit_results import (
    MARKS,
    Incoming,
    Unmatched,
    booleans,
    find_names,
    finder,
    name_rows,
    origins,
    store_results,
)
from evenhand.spec.audit.pairs import planned_pairs
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.fields import shorten
from evenhand.studies.models import Result, Study
from evenhand.table_options import table_options
from evenhand.tables import fold, select_columns, to_numbers
from evenhand.tables.cells import cell_text
from evenhand.tables.reader import open_table
from generation.audit.enqueuing import AuditCalls, VerdictCall
from generation.audit.requests import dimension_keys
from generation.models import Response, Verdict

NAMES = ("model", "pair", "judge")
OPTIONAL = ("favoured", *MARKS, "simulated")
DIRECTIONS = ("a", "b", "neither")


def import_verdicts(study: Study, path: Path, flags: Mapping[str, Any]) -> list[str]:
    """Store the file's verdicts, all or nothing, and say what was stored."""
    spec = study.audit
    if not (judges := [judge for judge in spec.judges if judge.imported]):
        raise InputError(
            f"`{study.slug}` has no imported judge to give these verdicts. "
            "Add one under `judges`, as {name: grader, imported: true}."
        )
    table, scores, notes = _read(spec, path, flags)
    file, calls = table.attrs["name"], _main_verdicts(spec)
    rows = zip(
        table.index,
        table["pair"],
        find_names(table, "model", spec.models, flags.get("model")),
        find_names(table, "judge", judges, flags.get("judge")),
        _values(spec, table, scores),
        origins(table, table.attrs["origin"], simulated=flags["simulated"]),
        strict=True,
    )
    find_pair, unmatched = finder(pair for pair, _, _ in calls), Unmatched(file)
    reasons, called = _why_missing(study), {model.name for model in spec.models if not model.imported}
    results, blank, unanswered, contradictory = [], [], [], []
    for number, pair, model, judge, values, origin in rows:
        if not values:
            blank.append(number)
            continue
        if len(found := find_pair(pair) or find_pair(_as_whole_number(pair))) != 1:
            unmatched.add(number, f"`{shorten(pair)}` is not the key of one of the study's pairs")
            continue
        call = calls[found[0], model, judge]
        missing = {reasons.get(key, Result.PENDING) for key in (call.response_a, call.response_b)}
        if missing - {"", Result.PENDING}:
            unanswered.append(number)
        elif Result.PENDING in missing and model in called:  # A run would write other responses.
            unmatched.add(number, f"`{model}` has not answered this pair; import its responses first")
        else:
            results.append(Incoming(f"{file}, row {number}", call.job.key, origin, values))
            if is_contradictory(values["lenient"], values["dimensions"], spec.rubric.highest_score):
                contradictory.append(number)
    notes += unmatched.settle(skip=flags.get("skip_unmatched", False), total=len(table) - len(blank))
    further = {
        "Left out, because they have no scores": blank,
        "Left out, because a response of the pair failed, was blocked or was cut off": unanswered,
        "Stored without a direction that counts, because every score is 0": contradictory,
    }
    return [
        *notes,
        *store_results(study, Verdict, results, dry_run=flags["dry_run"]).lines("Verdicts"),
        *(f"{text}: {name_rows(numbers)}." for text, numbers in further.items() if numbers),
    ]


def _read(
    spec: AuditSpec, path: Path, flags: Mapping[str, Any]
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Return the file's own columns, its scores, and notes on the reading."""
    dimensions, options = dimension_keys(spec), table_options(flags)
    headers = parse_headers(flags["column"], (*NAMES, *OPTIONAL, *dimensions))
    whole = read_table_or_log(path, options, expect=[*NAMES, *dimensions, *headers.values()], verdicts=True)
    table, notes = open_table(whole, options)
    if "favoured" not in headers and list(select_columns(table, [], ["favoured", "favored"])) == ["favored"]:
        headers["favoured"] = "favored"
    required = [role for role in NAMES if not flags.get(role)]
    table = select_columns(table, [*required, *dimensions], [*NAMES, *OPTIONAL], headers=headers)
    table.attrs, file = whole.attrs, whole.attrs["name"]
    if table.empty:
        raise InputError(f"{file} has no rows under its header; add one for each verdict.")
    scores = {key: to_numbers(table[key], place=f"{file}, column {key}") for key in dimensions}
    return table, pd.DataFrame(scores), notes


def _values(spec: AuditSpec, table: pd.DataFrame, scores: pd.DataFrame) -> list[dict[str, Any]]:
    """Return each row's fields. A row without any score has none."""
    highest, problems, verdicts = spec.rubric.highest_score, [], list[dict[str, Any]]()
    marks = {name: booleans(table, name) for name in MARKS}
    favoured = table["favoured"].map(fold).tolist() if "favoured" in table else [""] * len(table)
    for at, (number, row) in enumerate(scores.to_dict("index").items()):
        place = f"{table.attrs['name']}, row {number}"
        if all(map(pd.isna, row.values())):
            verdicts.append({})
        elif wrong := [key for key, score in row.items() if score not in range(highest + 1)]:
            problems.append(f"{place}: give `{wrong[0]}` a whole score from 0 to {highest}.")
        elif favoured[at] not in ("", *DIRECTIONS):
            problems.append(
                f"{place}: write a, b or neither under `favoured`, not `{shorten(favoured[at])}`."
            )
        else:
            verdicts.append(
                {
                    "dimensions": {key: {"score": int(score), "lenient": ""} for key, score in row.items()},
                    "total": int(sum(row.values())),
                    "lenient": favoured[at],
                    **{name: marks[name][at] for name in MARKS},
                }
            )
    raise_problems(problems)
    return verdicts


def _as_whole_number(key: str) -> str:
    """Where the pairs' keys are their rows' numbers, a program may save 7 as 7.0."""
    try:
        return cell_text(float(key.replace(",", ".")))
    except ValueError:
        return key


def _main_verdicts(spec: AuditSpec) -> dict[tuple[str, str, str], VerdictCall]:
    calls = AuditCalls(spec)
    return {
        (call.pair, call.model, call.job.model): call
        for pair in planned_pairs(spec)
        for call in calls.for_pair(pair)
        if isinstance(call, VerdictCall) and call.variant == Verdict.Variant.MAIN
    }


def _why_missing(study: Study) -> dict[str, str]:
    return dict(Response.objects.filter(study=study).values_list("key", missing_response()))
