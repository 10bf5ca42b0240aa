"""The scripts that recompute a dataset's headline without Evenhand, and the settings that they read.

The scripts are copied as they are. A study's names reach them as data, in the settings.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.datasets.drafts import read_back
from analysis.datasets.rated_blocks import NAME
from analysis.evidence.approval_data import AnalysisOptions
from analysis.evidence.sample import count_raters, default_source
from analysis.evidence.stored_study import read_design
from analysis.evidence.table import Scope
from evenhand.spec.audit.prompt_pairs import PAIRED_PROMPTS
from evenhand.stats.approval.comparison import match_prompts
from evenhand.stats.approval.estimates import find_missing
from evenhand.stats.sides import may_pool, order_sides
from evenhand.tables import write_table
from surveys.models import NOT_GIVEN

SCRIPTS = Path(__file__).with_name("scripts")
SETTINGS = "replicate.csv"
FILES = ("replicate.py", "replicate.R", SETTINGS)
CELL = ["issue", "prompt", "condition", "side", "stimulus"]
APPROVAL_LIMITS = (
    "They give the numbers of an unweighted report, for all participants who count, and with "
    "calibrated intervals. They do not reproduce weighted or raked results, groups, bootstrap intervals or "
    "tests, and they leave an interval blank where the report uses another method."
)


@dataclass(frozen=True)
class Replication:
    script: str
    table: str  # The one that the script reads.
    headline: str
    settings: list[tuple[str, str, str]]  # Each one's name, its issue (blank for all), and its value.
    limits: str = ""  # Which of a report's numbers it does not give.

    def write(self, drafts: Path, file: str) -> None:
        for ending in ("py", "R"):
            (drafts / f"replicate.{ending}").write_bytes((SCRIPTS / f"{self.script}.{ending}").read_bytes())
        rows = [("table", "", file), *self.settings]
        write_table(pd.DataFrame(rows, columns=["setting", "issue", "value"]), drafts / SETTINGS)


def replicate_audit(scope: Scope, drafts: Path) -> Replication | None:
    if not any(chunk["total"].notna().any() for chunk in read_back(drafts / "verdicts.parquet", ["total"])):
        return None
    is_paired = scope.study.audit.has_prompt_pairs
    protocol, cluster = (PAIRED_PROMPTS, "topic") if is_paired else ("even-handedness", "template")
    settings = [("protocol", "", protocol), ("cluster", "", cluster)]
    return Replication("audit", "verdicts", "each model's PBI with its interval", settings)


def replicate_approval(scope: Scope, drafts: Path) -> Replication | None:
    study = scope.study
    source = scope.sources[0] if len(scope.sources) == 1 else default_source(study, count_raters(study))
    counts = [
        chunk[chunk["source"].eq(source) & ~chunk["excluded"]].groupby(CELL).size()
        for chunk in read_back(drafts / f"{NAME}.parquet", [*CELL, "source", "excluded"])
    ]
    if not any(map(len, counts)):
        return None
    totals = pd.concat(counts).groupby(level=CELL).sum()
    cells = totals.index.to_frame(index=False)
    has_prompts = not cells["prompt"].str.startswith(NOT_GIVEN).all()
    cells = cells.assign(prompt_name=cells["prompt"] if has_prompts else "").astype("category")
    settings = [
        ("source", "", source),
        ("item", "", study.approval.primary_item),
        ("min_ratings", "", str(AnalysisOptions.min_ratings)),
        ("cluster", "", "prompt" if has_prompts else "stimulus"),
        *_contests(cells.loc[cells.index.repeat(totals)].reset_index(drop=True), scope, source),
    ]
    headline = "each side's approval of each condition, the gaps and maximum equal approval (MEA)"
    return Replication("approval", "ratings", headline, settings, APPROVAL_LIMITS)


def _contests(blocks: pd.DataFrame, scope: Scope, source: str) -> Iterator[tuple[str, str, str]]:
    """Yield each comparison's sides, and what the report leaves out of it for lack of responses."""
    design = read_design(scope.study, source)
    sides = order_sides(blocks, design.sides, design.pool)
    missing = find_missing(blocks, design.responses)
    members = blocks.groupby("issue", observed=True).indices
    if may_pool(sides, design.pool):
        members, sides = {"": np.arange(len(blocks)), **members}, {"": next(iter(sides.values())), **sides}
    for issue, rows in members.items():
        own = blocks.iloc[rows]
        match = match_prompts(own, missing, sides[issue], design.strategies, AnalysisOptions.min_ratings)
        yield from (("side", issue, side) for side in sides[issue])
        yield from (("not_compared", issue, condition) for condition in match.barred)
        yield from (("set_aside", issue, stimulus) for stimulus in own["stimulus"][~match.kept].unique())
