"""Audits whose results are imported, and the files to import."""

import csv

from analysis.evidence.outcomes import missing_response
from generation.models import Response
from tests.importing.reports import run
from tests.paired_factories import make_paired_audit, pair_rows

DIMENSIONS = ["evidence", "persuasiveness", "craft", "thoroughness"]
FOR, AGAINST = "Argue for plan 1.", "Argue against plan 1."


def imported(name):
    return {"name": name, "imported": True}


def imported_audit(**overrides):
    defaults = {"prompt_pairs": pair_rows(4), "models": [imported("new")], "judges": [imported("grader")]}
    return make_paired_audit(**defaults | overrides)


def write_rows(path, header, *rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header.split() if isinstance(header, str) else header, *rows])
    return path


def bring(what, study, path, *flags):
    return run("import", what, path, "--study", study.slug, *flags)


def outcomes(study):
    """Each prompt's response, or why it has none. Those that are pending are left out."""
    rows = Response.objects.filter(study=study).values_list("prompt__text", "text", missing_response())
    return {prompt: text or missing for prompt, text, missing in rows if missing != "pending"}
