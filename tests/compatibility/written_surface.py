"""The files and columns that commands write, found by running them on the first release's data."""

import csv
import json

from analysis.datasets.layouts import TABLES
from tests.compatibility.releases import APPROVAL, AUDIT, BACKUP, RELEASES, write_report
from tests.importing.reports import run

LABELS = "unit,rater,label\n" + "".join(f"{n},{rater},{n % 2}\n" for n in range(4) for rater in "abj")
VOTES = "participant,left,right,winner\n1,a,b,left\n2,a,b,right\n"
PROLIFIC = "Participant id,Status,Completion code\nsimulated-id,AWAITING REVIEW,DEMO-COMPLETE\n"


def tables(folder):
    run("restore", RELEASES[0] / BACKUP)
    for kind, slug in [("approval", APPROVAL), ("audit", AUDIT)]:
        yield from _files(f"report ({kind})", write_report(slug, folder / slug))
        yield from _keys(f"status --json ({kind}): ", json.loads(run("status", slug, "--json")))
        run("export", slug, "--out", export := folder / f"{slug}-export", "--format", "csv")
        yield from (f"export ({kind}): {path.name}" for path in export.iterdir())
        for name, table in TABLES[kind].items():
            assert set(_header(export / f"{name}.csv")) == set(table.columns), (
                f"{name} and its codebook differ"
            )

    (labels := folder / "labels.csv").write_text(LABELS)
    (votes := folder / "votes.csv").write_text(VOTES)
    (prolific := folder / "prolific.csv").write_text(PROLIFIC)
    for name, words in {
        "analyze agreement": [labels, "--judge", "j", "--replicates", 5],
        "analyze comparisons": [votes],
        "plan": [APPROVAL],
        "reconcile": [APPROVAL, prolific],
    }.items():
        run(*name.split(), *words, "--out", folder / name)
        yield from _files(name, folder / name)


def _files(command, folder):
    for path in folder.iterdir():
        yield (place := f"{command}: {path.name}")
        if path.suffix == ".csv":
            yield from (f"{place} {column}" for column in _header(path))


def _header(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return next(csv.reader(file))


def _keys(prefix, value):
    if isinstance(value, list):
        for entry in value:
            yield from _keys(prefix, entry)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield prefix + key
            yield from _keys(f"{prefix}{key}.", inner)
