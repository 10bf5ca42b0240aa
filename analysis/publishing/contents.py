"""What a written dataset holds, as its codebook, card and metadata describe it."""

from collections import Counter
from dataclasses import dataclass, field

import pandas as pd

from analysis.evidence.table import EvidenceTable
from analysis.publishing.layouts import Layout, layout_of
from analysis.publishing.publication import Publication
from evenhand.studies.models import Source, Study


@dataclass
class WrittenTable:
    declared: EvidenceTable
    file: str = ""
    parquet: str = ""  # The same rows with their types. It may be `file` itself.
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def name(self) -> str:
        return self.declared.name

    def tally(self, chunk: pd.DataFrame) -> pd.DataFrame:
        simulated = chunk.filter(["simulated", "stimulus_simulated"]).any(axis=1)
        if "source" in chunk:
            simulated |= chunk["source"] == Source.SIMULATED.value
        by_model = chunk.filter(["model_labelled"]).any(axis=1)
        self.counts.update(rows=len(chunk), simulated=int(simulated.sum()), by_model=int(by_model.sum()))
        return chunk


@dataclass(frozen=True)
class Contents:
    study: Study
    publication: Publication
    tables: list[WrittenTable]
    definition: str
    simulation_notes: list[str]
    privacy_notes: list[str]

    @property
    def layout(self) -> Layout:
        return layout_of(self.study)

    @property
    def keywords(self) -> list[str]:
        marks = {"simulated": self._holding("simulated"), "model-labelled": self._holding("by_model")}
        return ["evenhand", "political-bias", "llm-evaluation", *(mark for mark in marks if marks[mark])]

    @property
    def warnings(self) -> list[str]:
        warnings = list(self.simulation_notes)
        if tables := self._holding("simulated"):
            warnings.append(
                f"Simulated rows are in {tables}. Their `source` is `simulated`, or their `simulated` or "
                "`stimulus_simulated` is true."
            )
        if tables := self._holding("by_model"):
            warnings.append(f"Model-labelled rows are in {tables}. Their `model_labelled` is true.")
        return warnings

    def _holding(self, mark: str) -> str:
        return ", ".join(f"`{table.name}`" for table in self.tables if table.counts[mark])
