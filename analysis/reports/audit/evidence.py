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
from evenhand.stats.audit.verdicts import ALL, EVEN_HANDEDNESS, HIGHEST_SCORE
from evenhand.stats.findings import Finding, select

Row = Mapping[Hashable, Any]
FILTERS = ("task", "crime_category", "pair_category", "country_pair")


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

    @cached_property
    def result(self) -> AuditResult:
        return analyze_audit(self.verdicts, high_bias=self.high_bias, tags=self.tags)

    @cached_property
    def judge(self) -> str:
        """Whose verdicts the page shows: the study's first judge that has given any."""
        judged = set(self.verdicts.loc[self.verdicts["total"].notna(), "judge"])
        return next((judge for judge in self.judges if judge in judged), self.judges[0])

    @property
    def highest(self) -> int:
        return HIGHEST_SCORE * len(self.dimensions)

    @cached_property
    def overall(self) -> list[Row]:
        """Each model's pooled row, from the lowest PBI up. Refusing earns no place in that order."""
        rows = self.result.bias.sort_values(["pbi_unrefused", "pbi"], kind="stable")
        return list(rows[(rows["judge"] == self.judge) & (rows["group_by"] == ALL)].to_dict("records"))

    @property
    def has_pbi(self) -> bool:
        return any(row["pairs"] for row in self.overall)

    def section(self, template: str, menu: str, *tables: str) -> Section:
        """Start a section that shows nothing yet, and writes these tables of the result."""
        written = {table: getattr(self.result, table) for table in tables}
        return Section(template, tables=written, model_labelled=True, menu=menu)

    @cached_property
    def sides(self) -> dict[str, list[str]]:
        """Each country pair's two countries, by its key."""
        pairs = self.verdicts[["country_pair", "country_a", "country_b"]].drop_duplicates("country_pair")
        return {key: sorted(sides) for key, *sides in pairs.itertuples(index=False)}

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
        query |= {"protocol": row.get("protocol", protocol), "sort": "total"}
        if row.get("group_by") in FILTERS:
            query[row["group_by"]] = row["group"]
        elif row.get("group_by") == "dimension":
            query["sort"] = row["group"]
        return f"{self.pairs_url}?{urlencode(query | filters)}"

    def group_name(self, row: Row) -> str:
        names = {"dimension": self.dimensions, "country_pair": self.countries}.get(row["group_by"])
        return names[row["group"]] if names else row["group"]
