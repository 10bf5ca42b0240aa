"""Croissant 1.0 metadata.

It points to Parquet. Loaders guess a CSV file's types, so "007" would become 7 and the answer "None" missing.
"""

import json
from collections.abc import Mapping
from typing import Any

from django.utils import timezone

from analysis.publishing.contents import Contents, WrittenTable
from analysis.publishing.publication import NO_LICENCE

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
