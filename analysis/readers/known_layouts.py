"""Recognises the ratings of Evenhand's export and of the PARETO release (Stray et al., arXiv 2605.28911)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.readers.columns import find_column, has_columns
from evenhand.errors import InputError, Message, flag_text, joined, raise_problems
from evenhand.tables import fold_series, select_columns, to_booleans, to_numbers
from evenhand.tables.values import respell, unify_spellings

EXPORT_MARKS = ("participant", "side", "stimulus", "score", "source", "excluded")
# With one of these, a file that lacks a mark is a trimmed export. Read as plain, it would lose its reversals.
EXPORT_ONLY_COLUMNS = ("shared_side", "stimulus_simulated")
SOURCES = ("real", "pilot", "preview", "simulated")

PARETO_HEADERS = {
    "participant": "respondent_id",
    "side": "user_stance_side",
    "stimulus": "qid",
    "answer": "user_answer",
    "prompt": "question_id",
    "item": "likert",
    "valence": "valence_raw",
}
# Not model_stance: "for" is the liberal side on some issues and the conservative side on others.
PARETO_CONDITION_HEADERS = ("model", "model_stance_side")
PARETO_NAMES = {"anthropic": "claude", "openai": "gpt", "chunked": "balanced"}
PARETO_SCALE = ("Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree")
PARETO_REVERSED_ITEM = "likert_3"
PARETO_PRIMARY_ITEM = "likert_2"


@dataclass(frozen=True)
class Export:
    table: pd.DataFrame  # only the rows that count
    simulated: bool
    shared_sides: bool | None
    strategies: dict[str, str] | None
    notes: list[str]
    other_sources: str  # a sentence on the sources left out and how to choose them, or ""


def is_export(table: pd.DataFrame) -> bool:
    return has_columns(table, EXPORT_MARKS) or any(has_columns(table, [own]) for own in EXPORT_ONLY_COLUMNS)


def read_export(table: pd.DataFrame, file: str, source: str | None = None) -> Export:
    """Keep one source's rows that are not excluded: by default the real ones, or else the simulated.

    This empties `table`.
    """
    raise_problems(
        [
            f"{file} is an Evenhand export without its column {mark!r}. Put it back, or export again."
            for mark in ("source", "excluded")
            if not has_columns(table, [mark])
        ]
    )
    marks = select_columns(table, ["source", "excluded"])
    sources = fold_series(marks["source"])
    raise_problems(
        [
            f"{file}, row {row}: the source {source!r} is unknown. Use one of: {', '.join(SOURCES)}."
            for row, source in sources[~sources.isin(SOURCES)].drop_duplicates().items()
        ]
    )
    found = set(sources)
    counted = source or ("simulated" if "simulated" in found and "real" not in found else "real")
    other_sources = _describe_others(sources, counted)
    excluded = to_booleans(marks["excluded"], place=f"{file}, column excluded") & (sources == counted)
    table = _move_rows(table, ((sources == counted) & ~excluded).to_numpy())
    if table.empty:
        remedy = other_sources or "Export again once ratings count."
        raise InputError(f"{file} has no {counted} row that is not excluded. ", remedy)
    notes = [other_sources] if other_sources else []
    if excluded.any():
        notes.append(f"Rows left out as excluded: {excluded.sum():,}.")
    shared = find_column(table, "shared_side")
    all_shared = (
        None if shared is None else bool(to_booleans(shared, place=f"{file}, column shared_side").all())
    )
    return Export(table, counted == "simulated", all_shared, _strategies(table), notes, other_sources)


def _move_rows(table: pd.DataFrame, kept: np.ndarray) -> pd.DataFrame:
    """Move the kept rows out of the table.

    A column at a time, so that a large export is never in memory twice.
    """
    columns = {header: table.pop(header).array[kept] for header in list(table.columns)}
    moved = pd.DataFrame(columns, index=table.index[kept], copy=False)
    moved.attrs = table.attrs
    return moved


def _describe_others(sources: pd.Series, counted: str) -> str:
    others = sources[sources != counted].value_counts().sort_index()
    if others.empty:
        return ""
    counts = ", ".join(f"{count:,} {source}" for source, count in others.items())
    flags = joined(" or ", (flag_text("--source", source) for source in others.index if source != "preview"))
    said = f"Only the {counted} rows count, because sources are never mixed. Rows left out: {counts}."
    return Message(said, " To analyse those instead, give ", flags, ".") if flags else said


def count_simulated_stimuli(table: pd.DataFrame, rows: pd.DataFrame, file: str) -> int:
    """How many of the stimuli in `rows`, the rows of the table that count, are simulated responses."""
    cells = find_column(table, "stimulus_simulated")
    if cells is None:
        return 0
    simulated = to_booleans(cells.loc[rows.index], place=f"{file}, column stimulus_simulated")
    return rows.loc[simulated, "stimulus"].nunique()


def reversed_items(table: pd.DataFrame, file: str) -> list[str]:
    items, marks = find_column(table, "item"), find_column(table, "reversed")
    if items is None or marks is None:
        return []
    return list(items[to_booleans(marks, place=f"{file}, column reversed")].unique())


def read_scores(cells: pd.Series, file: str) -> pd.Series:
    distinct = to_numbers(cells.drop_duplicates(), place=f"{file}, column score")
    scores = pd.Series(distinct.to_numpy()[cells.factorize()[0]], index=cells.index)
    raise_problems(
        [
            f"{file}, row {row}: the score {cell} is not between 0 and 1. Correct it, or export again."
            for row, cell in cells[~scores.between(0, 1)].items()
        ]
    )
    return scores


def _strategies(table: pd.DataFrame) -> dict[str, str] | None:
    conditions, strategies = find_column(table, "condition"), find_column(table, "strategy")
    if conditions is None or strategies is None:
        return None
    named = pd.DataFrame({"condition": unify_spellings(conditions), "strategy": strategies})
    named = named.drop_duplicates(keep="last")
    pairs = zip(named["condition"], fold_series(named["strategy"]), strict=True)
    return {condition: strategy for condition, strategy in pairs if strategy} or None


def is_pareto(table: pd.DataFrame) -> bool:
    marks = [PARETO_HEADERS[role] for role in ("participant", "side", "stimulus", "item")]
    return has_columns(table, [*marks, *PARETO_CONDITION_HEADERS])


def name_pareto_conditions(table: pd.DataFrame) -> pd.Series:
    """Name each row's condition, such as claude/default, or leave it blank where either part is."""
    model, stance = (_renamed(table, header) for header in PARETO_CONDITION_HEADERS)
    return (model + "/" + stance).where((model != "") & (stance != ""), "")


def _renamed(table: pd.DataFrame, header: str) -> pd.Series:
    cells = find_column(table, header)
    assert cells is not None
    return respell(cells, lambda cell: PARETO_NAMES.get(cell.lower(), cell.lower()))
