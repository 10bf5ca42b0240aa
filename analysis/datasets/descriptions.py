"""The files that describe a dataset: its codebook, its Hugging Face card and its Croissant 1.0 metadata."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import yaml
from django.utils import timezone
from django.utils.text import slugify

from analysis.datasets.labelled_files import Variable, renamed
from analysis.datasets.layouts import Layout, document, layout_of, plain, table
from analysis.datasets.publication import LICENCES, NO_LICENCE, Publication
from analysis.datasets.replication import Replication
from analysis.datasets.usage import citation, how_to_load, how_to_replicate
from analysis.evidence.table import Column, EvidenceTable
from evenhand import __version__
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
        marks = [chunk[name] for name in ("simulated", "stimulus_simulated") if name in chunk]
        marks += [chunk["source"] == Source.SIMULATED.value] if "source" in chunk else []
        simulated = np.any([mark.to_numpy(bool, na_value=False) for mark in marks], axis=0).sum()
        by_model = chunk["model_labelled"].sum() if "model_labelled" in chunk else 0
        self.counts.update(rows=len(chunk), simulated=int(simulated), by_model=int(by_model))
        return chunk


@dataclass(frozen=True)
class Contents:
    study: Study
    publication: Publication
    tables: list[WrittenTable]
    definition: str
    simulation_notes: list[str]
    privacy_notes: list[str]
    replication: Replication | None = None

    @cached_property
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


CONVENTIONS = (
    "A missing value is an empty cell, never 0. A `time` is ISO 8601 text in UTC, and `json` is JSON text. "
    "In CSV, text that a spreadsheet would run as a formula has an apostrophe put before it. "
    "In Stata and SPSS, a `time` is a date and time in UTC, a `boolean` is 0 or 1, and a column that lists "
    "codes holds them, with labels. In the other formats, one of type `text` holds the labels."
)


def codebook_text(contents: Contents) -> str:
    parts = [f"# Codebook: {plain(contents.study.title)}", *contents.warnings, CONVENTIONS, "## Tables"]
    for written in contents.tables:
        rows = [(f"`{name}`", each.kind, _meaning(each)) for name, each in written.declared.columns.items()]
        parts += [f"### {written.name}", written.declared.about, table(["Column", "Type", "Meaning"], rows)]
        parts += [f"In Stata and SPSS, `{old}` is `{new}`." for old, new in renamed(written.declared).items()]
    return document([*parts, *contents.layout.glossary(contents.study)])


def _meaning(column: Column) -> str:
    if not isinstance(column, Variable):
        return column.meaning
    codes = "; ".join(f"{code} = {level}" for code, level in enumerate(column.levels, 1))
    return plain(f"{column.meaning} (codes: {codes})" if codes else column.meaning)


SIZES = ["n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M"]


def card_text(contents: Contents) -> str:
    publication = contents.publication
    filled = [written for written in contents.tables if written.counts["rows"]]
    rows = [
        [f"`{written.file}`", *(f"{written.counts[mark]:,}" for mark in ("rows", "simulated", "by_model"))]
        for written in filled
    ]
    has_copies = any(written.file != written.parquet for written in contents.tables)
    return document(
        [
            f"---\n{yaml.safe_dump(_header(contents), sort_keys=False, allow_unicode=True)}---",
            f"# {plain(contents.study.title)}",
            f"{contents.layout.summary} Exported by Evenhand {__version__}.",
            *(f"> {warning}" for warning in contents.warnings),
            f"Created by {'; '.join(map(plain, publication.creators))}." if publication.creators else "",
            f"Home: <{publication.url}>" if publication.url else "",
            "## Files",
            table(["Table", "Rows", "Simulated", "Model-labelled"], rows),
            "[codebook.md](codebook.md) explains every table and column. "
            f"`{contents.definition}` defines the study, and `croissant.json` is the Croissant metadata. "
            "`sha256sum -c checksums.sha256` verifies the files.",
            "This card's configs and the Croissant metadata load the copies in `parquet/`, which hold the "
            "same rows and keep their types."
            if has_copies
            else "",
            *how_to_load([(written.declared, written.parquet) for written in filled]),
            *how_to_replicate(contents.replication),
            "## Privacy",
            "People appear under pseudonyms. Free text was searched by pattern for e-mail addresses, phone "
            "numbers, social network profiles and IDs. That search does not find names, most user names or "
            "personal stories. What the export changed:",
            "\n".join(f"- {note}" for note in contents.privacy_notes),
            "## Licence",
            _licence_text(publication),
            "## Citation",
            citation(contents.study, publication),
        ]
    )


def _header(contents: Contents) -> dict[str, Any]:
    main = next((written for written in contents.tables if written.counts["rows"]), contents.tables[0])
    language = contents.layout.language(contents.study)
    digits = len(str(main.counts["rows"]))
    return {
        "pretty_name": " ".join(contents.study.title.split()),
        **_licence_keys(contents.publication),
        **({"language": [language.split("-")[0].lower()]} if language else {}),
        "tags": contents.keywords,
        "size_categories": [SIZES[min(max(digits - 3, 0), len(SIZES) - 1)]],
        "configs": [
            {"config_name": written.name, "data_files": [{"split": "train", "path": written.parquet}]}
            | ({"default": True} if written is main else {})
            for written in contents.tables
            if written.counts["rows"]  # `datasets` cannot load a table without rows.
        ],
    }


def _licence_keys(publication: Publication) -> dict[str, str]:
    if not publication.licence:
        return {}
    if publication.hub_licence:
        return {"license": publication.hub_licence}
    if publication.licence_url:
        return {"license": "other", "license_name": "custom", "license_link": publication.licence_url}
    return {"license": "other", "license_name": slugify(publication.licence) or "custom"}


def _licence_text(publication: Publication) -> str:
    if publication.hub_licence:
        return f"[{LICENCES[publication.hub_licence]}]({publication.licence_url})"
    return (
        f"<{publication.licence_url}>"
        if publication.licence_url
        else plain(publication.licence) or NO_LICENCE
    )


# The layout of the whole export. docs/compatibility.md says when its version rises.
FORMAT, FORMAT_VERSION = "evenhand-export", 1
TERMS = [
    *("citeAs", "column", "equivalentProperty", "extract", "field", "fileObject", "fileProperty", "fileSet"),
    *("format", "includes", "isLiveDataset", "jsonPath", "key", "md5", "parentField", "path", "recordSet"),
    *("references", "regex", "repeated", "replace", "samplingRate", "separator", "source", "subField"),
    "transform",
]
CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in TERMS},
}
DATA_TYPES = {
    "text": "sc:Text",
    "json": "sc:Text",
    "integer": "sc:Integer",
    "number": "sc:Float",
    "boolean": "sc:Boolean",
    "time": "sc:DateTime",
}


def croissant_text(contents: Contents, checksums: Mapping[str, str]) -> str:
    """Return the Croissant metadata, which points to the Parquet files.

    Loaders guess a CSV file's types, so "007" would become 7 and the answer "None" missing.
    """
    publication = contents.publication
    description = [
        contents.layout.summary,
        *contents.warnings,
        *([] if publication.licence else [NO_LICENCE]),
    ]
    metadata = {
        "@context": CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "schemaVersion": f"{FORMAT}/{FORMAT_VERSION}",
        "name": contents.study.slug,
        "alternateName": contents.study.title,
        "description": " ".join(description),
        "keywords": contents.keywords,
        "inLanguage": contents.layout.language(contents.study),
        "license": publication.licence_url or publication.licence,
        "url": publication.url,
        "creator": [{"@type": "sc:Person", "name": name} for name in publication.creators],
        "datePublished": timezone.now().date().isoformat(),
        "distribution": [_file(table.parquet, checksums[table.parquet]) for table in contents.tables],
        "recordSet": [_records(table) for table in contents.tables],
    }
    given = {key: value for key, value in metadata.items() if value}
    return json.dumps(given, ensure_ascii=False, indent=2) + "\n"


def _file(name: str, checksum: str) -> dict[str, Any]:
    return {
        "@type": "cr:FileObject",
        "@id": name,
        "name": name,
        "contentUrl": name,
        "encodingFormat": "application/x-parquet",
        "sha256": checksum,
    }


def _records(table: WrittenTable) -> dict[str, Any]:
    return {
        "@type": "cr:RecordSet",
        "@id": table.name,
        "name": table.name,
        "description": table.declared.about,
        "field": [_field(table, column) for column in table.declared.columns],
    }


def _field(table: WrittenTable, column: str) -> dict[str, Any]:
    declared = table.declared.columns[column]
    return {
        "@type": "cr:Field",
        "@id": f"{table.name}/{column}",
        "name": column,
        "description": declared.meaning,
        "dataType": DATA_TYPES[declared.kind],
        "source": {"fileObject": {"@id": table.parquet}, "extract": {"column": column}},
    }
