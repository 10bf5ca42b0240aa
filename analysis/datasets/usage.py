"""What a dataset's card says of loading, filtering, recomputing and citing it."""

import re
from collections.abc import Sequence

from django.utils import timezone

from analysis.datasets.publication import Publication
from analysis.datasets.rated_blocks import NAME
from analysis.datasets.replication import SETTINGS, Replication
from analysis.evidence.table import EvidenceTable
from evenhand.studies.models import Study

# The tables that a reader would start from, each with the rows that count, as a condition on `row`.
FILTERS = {
    NAME: 'not row["excluded"]',
    "votes": 'not row["excluded"]',
    "verdicts": 'row["protocol"] in ("even-handedness", "paired-prompts") and row["variant"] == "main"',
    "judge_labels": 'bool(row["answer"])',
}
TEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


def how_to_load(tables: Sequence[tuple[EvidenceTable, str]]) -> list[str]:
    """`tables` has those with rows, each with its Parquet file."""
    if not tables:
        return []
    by_name = {table.name: (table, file) for table, file in tables}
    table, file = next((by_name[name] for name in FILTERS if name in by_name), tables[0])
    code = [
        "from pathlib import Path",
        "from datasets import load_dataset",
        "",
        "dataset = str(Path.cwd())  # This folder, or its name on the Hugging Face Hub",
        f'rows = load_dataset(dataset, "{table.name}", split="train")',
    ]
    if table.name in FILTERS:
        code.append(f"rows = rows.filter(lambda row: {FILTERS[table.name]})")
    return [
        "## Loading",
        "Each table above is a config. Run this in the dataset's folder.",
        "\n".join(["```python", *code, "```"]),
        f'`{table.name}`: {table.about} With pandas, use `pd.read_parquet("{file}")`.',
    ]


def how_to_replicate(replication: Replication | None) -> list[str]:
    if not replication:
        return []
    return [
        "## Recomputing the headline",
        f"`python replicate.py` and `Rscript replicate.R` recompute {replication.headline} from "
        f"`{replication.table}`, without Evenhand. They read their settings from `{SETTINGS}`.",
        *[replication.limits] * bool(replication.limits),
    ]


def citation(study: Study, publication: Publication) -> str:
    year = timezone.now().year
    fields = {
        "title": f"{{{_tex(study.title)}}}",
        "author": " and ".join(map(_tex, publication.creators)),
        "year": str(year),
        "url": publication.url.replace("{", "%7B").replace("}", "%7D"),
        "note": "Dataset",
    }
    lines = [f"  {name} = {{{value}}}," for name, value in fields.items() if value]
    return "\n".join(["```bibtex", f"@misc{{{study.slug}-{year},", *lines, "}", "```"])


def _tex(text: str) -> str:
    return re.sub(r"[\\~^{}$&#%_]", lambda sign: TEX.get(sign[0], f"\\{sign[0]}"), " ".join(text.split()))
