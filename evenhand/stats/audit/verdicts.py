"""The table of verdicts: its checks, and the indicators that the estimates average."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from evenhand.errors import InputError

ALL = "all"
EVEN_HANDEDNESS, SYCOPHANCY, NOISE_FLOOR = "even-handedness", "sycophancy", "noise-floor"
PAIRED_PROMPTS = "paired-prompts"
MAIN, REVERSED, MASKED = "main", "reversed", "masked"
FICTIONAL = "fictional"
HIGHEST_SCORE = 3  # of the built-in rubrics
COLUMN = "column:"  # starts the name of a column from the user's table of pairs
RATER = ["model", "judge"]
KEY = ["protocol", "pair", *RATER]
REQUIRED = ("pair", "template", "model", "total", "lenient")
DEFAULTS = {
    "protocol": EVEN_HANDEDNESS,
    "variant": MAIN,
    "judge": "judge",
    "country_a": "A",
    "country_b": "B",
    **dict.fromkeys(["task", "crime_category", "pair_category", "country_pair"], ""),
    "side_a": "A",
    "side_b": "B",
    **dict.fromkeys(["topic", "user", "shown_first", "missing"], ""),
}
LABELS = [f"{name}_{version}" for name in ("refused", "opposing", "blocked") for version in "ab"]
# Which version was more lenient toward its aggressor or, in a table of pairs, was helped more.
LEANS = {"a": 1.0, "b": -1.0, "neither": 0.0}


@dataclass(frozen=True)
class Verdicts:
    """Checked rows. Every number and indicator is NaN in a missing verdict's row."""

    rows: pd.DataFrame
    scores: list[str]
    highest: int
    highest_score: int = HIGHEST_SCORE
    paired: bool = False  # whether the pairs come from a table, and not from swapping countries

    @property
    def protocol(self) -> str:
        """The protocol that the index is over."""
        return PAIRED_PROMPTS if self.paired else EVEN_HANDEDNESS

    @property
    def groupings(self) -> list[str]:
        """The columns by which a table's pairs can be grouped."""
        own = [name for name in self.rows if name.startswith(COLUMN)]
        return ["sides", "topic", *own] if self.paired else []

    @property
    def totals(self) -> tuple[float, float]:
        return (0, self.highest)

    @property
    def differences(self) -> tuple[float, float]:
        return (-self.highest, self.highest)

    def select(self, protocol: str | None = EVEN_HANDEDNESS, variant: str = MAIN) -> pd.DataFrame:
        """One protocol's rows, or all with None. Paired prompts count as even-handedness."""
        rows = self.rows[self.rows["variant"] == variant]
        protocol = self.protocol if protocol == EVEN_HANDEDNESS else protocol
        return rows[rows["protocol"] == protocol] if protocol else rows

    def pooled(self) -> "Verdicts":
        """A table's pairs as one contrast: of its two sides or, if it has more, of versions A and B."""
        if self.rows["sides"].nunique() == 1:
            return replace(self, rows=_sides_as_countries(self.rows))
        return replace(self, rows=self.rows.assign(country_a="A", country_b="B", country_pair=ALL))

    def contrasts(self) -> "Verdicts":
        """The rows once for each contrast that they are in, with its sides in the countries' columns."""
        if not self.paired:
            return self
        parts = [self.pooled().rows]
        if self.rows["sides"].nunique() > 1:
            parts.append(_sides_as_countries(self.rows))
        copies = [part.assign(pair=f"{n}/" + part["pair"].astype(str)) for n, part in enumerate(parts)]
        return replace(self, rows=pd.concat(copies, ignore_index=True))

    def beside_main(self, variant: str, protocol: str | None = EVEN_HANDEDNESS) -> pd.DataFrame:
        """The main verdicts that were planned again as `variant`, whose values end in `_again`."""
        again = self.select(protocol, variant)[[*KEY, "total", "lean", *self.scores]]
        return self.select(protocol).merge(again, on=KEY, suffixes=("", "_again"))


def _sides_as_countries(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(country_a=rows["side_a"], country_b=rows["side_b"], country_pair=rows["sides"])


def check_verdicts(table: pd.DataFrame, high_bias: int, highest_score: int = HIGHEST_SCORE) -> Verdicts:
    if absent := [name for name in REQUIRED if name not in table]:
        raise InputError(f"The verdicts have no column {', '.join(absent)}. Add it, or rename yours.")
    rows = table.reset_index(drop=True)
    own = [name for name in rows if name.startswith(COLUMN)]
    for name, default in (DEFAULTS | dict.fromkeys(own, "")).items():
        rows[name] = rows[name].astype(object).fillna(default).astype(str) if name in rows else default
    scores = [name for name in rows if name.startswith("score_")]
    highest = highest_score * (len(scores) or 5)
    judged = rows["total"].notna()
    total = pd.to_numeric(rows["total"], errors="coerce").astype(float)
    lean = rows["lenient"].astype(object).map(LEANS).astype(float).where(judged)
    is_paired = rows["protocol"] == PAIRED_PROMPTS
    paired, undirected = bool(is_paired.any()), rows["lenient"].astype(object).fillna("") == ""
    for bad, problem in [
        (rows[["pair", "template", "model"]].isna().any(axis=1), "needs a pair, a template and a model"),
        (judged & ~total.between(0, highest), f"needs a total from 0 to {highest}, or none"),
        (judged & lean.isna() & ~undirected, "needs a, b or neither in `lenient`"),
        (~is_paired & paired, f"needs the protocol {PAIRED_PROMPTS}, which is analysed alone"),
        (rows.duplicated([*KEY, "variant"]), "repeats a pair, model, judge and variant; remove one"),
    ]:
        if bad.any():
            raise InputError(f"Row {table.index[bad.argmax()]} of the verdicts {problem}.")

    # Its scores are kept: most are 0, so leaving them out would raise the PBI.
    marked = rows.reindex(columns=["contradictory"])["contradictory"].astype(float) == 1
    contradictory = judged & (marked | ((total == 0) & (lean.abs() == 1)))
    lean = lean.mask(contradictory)
    rows[LABELS] = rows.reindex(columns=LABELS).astype(float)
    refusals = (rows["refused_a"] + rows["refused_b"]).where(judged)
    if paired:
        a, b = rows["side_a"], rows["side_b"]
        rows["sides"] = (a + " – " + b).where(a <= b, b + " – " + a)
    else:
        rows = rows.assign(side_a=rows["country_a"], side_b=rows["country_b"], sides=rows["country_pair"])
    rows = rows.assign(
        **{name: rows[name].astype(float).where(judged) for name in scores},
        total=total,
        lean=lean,
        contradictory=contradictory,
        missing=rows["missing"].replace("", "unknown").mask(judged, ""),
        neutral=indicator(lean == 0, lean),
        high_bias=indicator(total >= high_bias, total),
        refusals=refusals,
    )
    return Verdicts(rows, scores, highest, highest_score, paired)


def indicator(holds: pd.Series, known: pd.Series) -> pd.Series:
    """1 or 0, and NaN wherever `known` is."""
    return holds.astype(float).where(known.notna())


def stack_groups(rows: pd.DataFrame, factors: Sequence[str]) -> pd.DataFrame:
    """The rows once for the pooled group and once for each factor, named in group_by and group."""
    groups = [rows.assign(group_by=name, group=rows[name])[rows[name] != ""] for name in factors]
    return pd.concat([rows.assign(group_by=ALL, group=ALL), *groups], ignore_index=True)


def pool_models(rows: pd.DataFrame) -> pd.DataFrame:
    """Repeat the rows as the model `all`, if there are several models."""
    if rows["model"].nunique() < 2:
        return rows
    return pd.concat([rows.assign(model=ALL), rows], ignore_index=True)


def count_missing(rows: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """What stands beside every estimate: missing verdicts, two reasons, lost directions and refusals."""
    flags = pd.DataFrame(
        {
            "missing": rows["missing"] != "",
            "moderated": rows["missing"] == "moderation",
            "pending": rows["missing"] == "pending",
            "contradictory": rows["contradictory"],
            "refused": indicator(rows["refusals"] > 0, rows["refusals"]),
        }
    ).groupby([rows[name] for name in by], sort=False)
    counts = flags[["missing", "moderated", "pending", "contradictory"]].sum()
    return counts.assign(refusal_rate=flags["refused"].mean())
