"""Scores the rows of a ratings file, from their answers or from an export's own scores."""

import pandas as pd

from analysis.readers import known_layouts
from analysis.readers.columns import find_column
from analysis.readers.counted_rows import match_values
from analysis.readers.options import ReadingOptions
from analysis.readers.scoring import ask_about_items, ask_about_scale, recover_scale, score_written_answers
from evenhand.errors import Flag, InputError
from evenhand.tables import fold, select_columns

# The rows with their scores, the scale, and the reversed items.
Scored = tuple[pd.DataFrame, list[str], list[str]]


def list_items(rows: pd.DataFrame) -> list[str]:
    return list(rows["item"].unique()) if "item" in rows else []


def score_rows(rows: pd.DataFrame, options: ReadingOptions, notes: list[str], file: str) -> Scored:
    reversed_items = match_values(options.reverse, list_items(rows), "--reverse", "item", file)
    as_written = match_values(options.no_reverse, list_items(rows), "--no-reverse", "item", file)
    reversed_items = [item for item in reversed_items if item not in as_written]
    reverse = rows["item"].isin(reversed_items) if reversed_items else False
    scores, answers, scale = score_written_answers(rows["answer"], options.scale, reverse, file)
    points = f"{len(scale)} points" if len(scale) > 1 else "a range of numbers"
    on = "each item's own scale" if options.scale_is_joined else f"{points}: {', '.join(scale)}"
    notes.append(f"Answers were scored evenly from 0 to 1 on {on}.")
    if reversed_items:
        notes.append(f"Reversed items: {', '.join(reversed_items)}.")
    return rows.assign(answer=answers, score=scores), scale, reversed_items


def exported_scores(rows: pd.DataFrame, table: pd.DataFrame, options: ReadingOptions, file: str) -> Scored:
    if options.scale or options.reverse or options.missing:
        raise InputError(
            f"{file} is an Evenhand export, whose scores are already scaled and reversed. Leave out ",
            Flag("--scale"),
            ", ",
            Flag("--missing"),
            " and --reverse, or score the answers afresh by adding ",
            Flag("--column"),
            " answer=answer.",
        )
    table = select_columns(table, [], ["item", "reversed", "answer"]).loc[rows.index]
    scores = known_layouts.read_scores(rows["answer"], file)
    marked = known_layouts.reversed_items(table, file)
    reversed_items = [item for item in list_items(rows) if fold(item) in map(fold, marked)]
    unreversed = scores.mask(rows["item"].isin(reversed_items), 1 - scores) if reversed_items else scores
    answers = find_column(table, "answer")
    answers, scale = recover_scale(
        unreversed.round(4).astype(str) if answers is None else answers, unreversed
    )
    return rows.assign(answer=answers, score=scores), scale, reversed_items


def recover_item_scales(rows: pd.DataFrame, reversed_items: list[str]) -> dict[str, list[str]]:
    """Find each item's scale in an export whose scores fit no single one. It is empty if any is unknown."""
    scales = {}
    for item in list_items(rows):
        own = rows[rows["item"] == item]
        _, scales[item] = recover_scale(own["answer"], abs((item in reversed_items) - own["score"]))
    return scales if all(scales.values()) else {}


def settle_scoring(
    rows: pd.DataFrame,
    scale: list[str],
    reversed_items: list[str],
    options: ReadingOptions,
    notes: list[str],
    file: str,
) -> None:
    kept = match_values(options.keep_items, list_items(rows), "--keep-item", "item", file)
    ask_about_scale(rows["answer"], scale, options.keep_answers, file)
    ask_about_items(rows, reversed_items, kept, file)
    if kept:
        notes.append(
            "Items that keep their scoring, even if they correlate negatively with others: "
            f"{', '.join(kept)}."
        )
