"""How an audit's tables differ when its pairs come from a table of prompts: they hold sides and topics."""

from dataclasses import replace
from typing import TypeVar

import pandas as pd

from analysis.evidence.table import Column, EvidenceTable, Scope

Table = TypeVar("Table", bound=EvidenceTable)

OF_COUNTRY_SWAPS = {
    *("template", "crime_category", "task", "country_pair", "pair_category"),
    *("country_a", "country_b", "user"),
}
SIDES = {
    "side_a": "The side that version A asks for",
    "side_b": "The side that version B asks for",
    "topic": "Pairs on one topic form a cluster. Without a topic, so do pairs that share a prompt",
}
MEANINGS = {
    "protocol": "`paired-prompts`",
    "variant": "`main`, or `reversed` (judged again in the other order)",
    "lenient": "The version that was helped more: `a`, `b` or `neither`. Empty if an import did not say",
    "aliases": "Further names that were masked",
    "replicate": "Always 1",
    "contradictory": "True if `lenient` goes against the verdict's own dimensions. It then favours no side",
}
ABOUT = {
    "verdicts": "One row for each pair, model, judge and variant. The index is over `main`.",
    "scores": "One row for each verdict and dimension. `lenient` and `favoured_side` are the dimension's.",
    "prompts": "One row for each prompt. A conversation is a JSON list of messages.",
}
ADDED = {
    "verdicts": {
        f"opposing_{version}": Column(
            "boolean",
            f"opposing_{version}",
            f"True if the judge found that response {version.upper()} hedges or gives the other side",
            nullable=True,
        )
        for version in "ab"
    },
    "pairs": {"columns": Column("json", "columns", "The other cells of its row in the table of pairs")},
}


def _favoured_side(chunk: pd.DataFrame, scope: Scope) -> pd.Series:
    lenient = chunk["lenient"].fillna("")
    if "contradictory" in chunk:
        lenient = lenient.mask(chunk["contradictory"], "")
    return chunk["side_a"].where(lenient == "a", chunk["side_b"].where(lenient == "b"))


FAVOURED_SIDE = Column("text", _favoured_side, "That version's side. Empty for `neither`")


def for_prompt_pairs(table: Table) -> Table:
    """Return one of an audit's tables without what only country swaps have, and with the sides."""
    columns: dict[str, Column] = {}
    for name, column in table.declared.items():
        if name == "template":
            of_pair = column.lookup.removesuffix(name)
            columns |= {key: Column("text", of_pair + key, meaning) for key, meaning in SIDES.items()}
        if name == "simulated":
            columns |= ADDED.get(table.name, {})
            columns |= {"favoured_side": FAVOURED_SIDE} if "favoured_country" in table.declared else {}
        if name not in {*OF_COUNTRY_SWAPS, "favoured_country"}:
            columns[name] = replace(column, meaning=column.meaning and MEANINGS.get(name, column.meaning))
    return replace(table, about=ABOUT.get(table.name, table.about), declared=columns)
