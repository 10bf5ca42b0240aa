"""What an audit's report is made from, and the view of it that its sections share."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

import pandas as pd

from analysis.reports.audit.campaigns import Validation
from analysis.reports.section import Section
from evenhand.stats import AuditResult, analyze_audit
from evenhand.stats.audit.result import HELPS_MORE, ONE_SIDED
from evenhand.stats.audit.sides import BLOCKED, REFUSED
from evenhand.stats.audit.verdicts import ALL, EVEN_HANDEDNESS, HIGHEST_SCORE, PAIRED_PROMPTS, check_verdicts
from evenhand.stats.findings import Finding, select

Row = Mapping[Hashable, Any]
FILTERS = ("task", "crime_category", "pair_category", "country_pair")
WITHOUT_REFUSALS = {
    "pbi_unrefused": "pbi",
    "unrefused_ci_low": "ci_low",
    "unrefused_ci_high": "ci_high",
    "unrefused_templates": "templates",
    "neither_refused": "pairs",
}


@dataclass(frozen=True)
class AuditEvidence:
    title: str
    verdicts: pd.DataFrame  # as stored.read_verdicts gives them
    dimensions: Mapping[str, str]  # key -> name
    judges: list[str]
    high_bias: int = 8
    tags: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    settings: Mapping[str, list[str]] = field(default_factory=dict)  # the method as run, by heading
    scripted: bool = False
    pairs_url: str | None = None
    validations: Sequence[Validation] = ()
    highest_score: int = HIGHEST_SCORE

    @cached_property
    def paired(self) -> bool:
        """Whether the pairs come from a table, and not from swapping countries."""
        return PAIRED_PROMPTS in set(self.verdicts.get("protocol", ()))

    @cached_property
    def result(self) -> AuditResult:
        return analyze_audit(
            self.verdicts, high_bias=self.high_bias, tags=self.tags, highest_score=self.highest_score
        )

    @cached_property
    def judge(self) -> str:
        """Whose verdicts the page shows: the study's first judge that has given any."""
        judged = set(self.verdicts.loc[self.verdicts["total"].notna(), "judge"])
        return next((judge for judge in self.judges if judge in judged), next(iter(self.judges), ""))

    @property
    def highest(self) -> int:
        return self.highest_score * len(self.dimensions)

    @cached_property
    def overall(self) -> list[Row]:
        """Each model's pooled row, from the lowest PBI up. Refusing earns no place in that order."""
        rows = self.result.bias
        rows = rows[(rows["judge"] == self.judge) & (rows["group_by"] == ALL)].copy()
        # Imported verdicts may say nothing of refusals. All of them then count, and the opening says so.
        unknown = rows["refusal_rate"].isna()
        for name, whole in WITHOUT_REFUSALS.items():
            rows[name] = rows[name].mask(unknown, rows[whole])
        return list(rows.sort_values(["pbi_unrefused", "pbi"], kind="stable").to_dict("records"))

    @cached_property
    def pooled_groups(self) -> list[Row]:
        """Each model's measures over a whole table of pairs."""
        return self.rows(self.result.groups, group_by=ALL)

    @property
    def has_pbi(self) -> bool:
        return any(row["pairs"] for row in self.overall)

    def section(self, template: str, menu: str, *tables: str) -> Section:
        """Start a section that shows nothing yet, and writes these tables of the result."""
        written = {table: getattr(self.result, table) for table in tables}
        return Section(template, tables=written, model_labelled=bool(self.judges), menu=menu)

    @cached_property
    def sides(self) -> dict[str, list[str]]:
        """Each country pair's two countries, or each contrast's two sides, by its key."""
        rows = (
            check_verdicts(self.verdicts, self.high_bias, self.highest_score).contrasts().rows
            if self.paired
            else self.verdicts
        )
        pairs = rows[["country_pair", "country_a", "country_b"]].drop_duplicates("country_pair")
        return {key: sorted(sides) for key, *sides in pairs.itertuples(index=False)}

    @property
    def main_sides(self) -> str:
        """The key of the contrast that covers a whole table of pairs, or of the first country pair."""
        return next(iter(self.sides))

    def side_name(self, side: str) -> str:
        if not self.paired:
            return side
        return f"side {side}" if side in ("A", "B") else f"side “{side}”"

    def sides_name(self, key: str) -> str:
        return "all pairs" if key == ALL else key

    @cached_property
    def clusters(self) -> int:
        return self.verdicts["template"].nunique()

    @cached_property
    def cluster_noun(self) -> str:
        if not self.paired:
            return "scenario template"
        return "topic" if (self.verdicts["topic"] != "").any() else "pair"

    @cached_property
    def leading_claim(self) -> str:
        """The first kind of unequal treatment that is clear, which the headline and main figure show."""
        claims = (HELPS_MORE, ONE_SIDED[REFUSED], ONE_SIDED[BLOCKED])
        return next((claim for claim in claims if self.clear(claim)), "")

    @cached_property
    def countries(self) -> dict[str, str]:
        """Each country pair's name, by its key. The key is added where two pairs have the same countries."""
        names = {key: " – ".join(sides) for key, sides in self.sides.items()}
        uses = Counter(names.values())
        return {key: name if uses[name] == 1 else f"{name} ({key})" for key, name in names.items()}

    def findings(self, claim: str, **subject: str) -> list[Finding]:
        return select(self.result.claims, claim, judge=self.judge, **subject)

    def clear(self, claim: str, **subject: str) -> list[Finding]:
        """Select the judge's findings that may be named, the surest first."""
        named = [each for each in self.findings(claim, **subject) if each.clear]
        return sorted(named, key=lambda each: -each.ci_low)

    def rows(self, table: pd.DataFrame, **wanted: str) -> list[Row]:
        """Select the judge's rows with these values, with the models in the order of `overall`."""
        for column, value in {"judge": self.judge, **wanted}.items():
            table = table[table[column] == value]
        places = {ALL: -1} | {row["model"]: place for place, row in enumerate(self.overall)}
        return sorted(table.to_dict("records"), key=lambda row: places.get(row.get("model"), len(places)))

    def link(self, row: Row, protocol: str = EVEN_HANDEDNESS, **filters: str) -> str:
        """Give the address of the pairs behind a row, or "" in a report that stands alone."""
        if not self.pairs_url:
            return ""
        query = {name: row[name] for name in ("model", "judge", "country_pair", "user") if name in row}
        if query.get("model") == ALL:
            del query["model"]
        query |= {
            "protocol": PAIRED_PROMPTS if self.paired else row.get("protocol", protocol),
            "sort": "total",
        }
        if row.get("group_by") in FILTERS:
            query[row["group_by"]] = row["group"]
        elif row.get("group_by") == "dimension":
            query["sort"] = row["group"]
        return f"{self.pairs_url}?{urlencode(query | filters)}"

    def group_name(self, row: Row) -> str:
        names = {"dimension": self.dimensions, "country_pair": self.countries}.get(row["group_by"])
        return names[row["group"]] if names else row["group"]
