"""The dataset of an audit. publishing/audit_tables.py describes every column."""

import json
from pathlib import Path

import pandas as pd
from django.db.models import Count, Q

from analysis.audit.labels import read_labels
from analysis.audit.outcomes import (
    SCRIPTED_NOTE,
    favoured_country,
    is_contradictory,
    missing_response,
    missing_verdict,
)
from analysis.audit.stored import PAIR_FIELDS
from analysis.dataset import Chunks, attempts, read_long_rows
from analysis.frames import Columns, read_chunks
from analysis.publishing.publication import Publication
from analysis.publishing.sources import choose_sources
from analysis.publishing.writing import Dataset, write_dataset
from annotation.quality import assess_annotators
from evenhand.studies.models import Source, Study
from generation.models import Pair, Response, Verdict

# What names a verdict and says what it is about.
VERDICT_COLUMNS: Columns = {
    "verdict": ("job__key", "text"),
    "pair": ("pair__key", "text"),
    **{name: (name, "text") for name in ("model", "judge", "variant")},
    **{name: (f"pair__{name}", "text") for name in PAIR_FIELDS},
    "missing": ("missing", "text"),
}
SCORE_TYPES = {
    "score": "Int64",
    **dict.fromkeys(["lenient", "reason", "quote_a", "quote_b"], "string"),
    **dict.fromkeys(["quote_a_found", "quote_b_found"], "boolean"),
}
ANNOTATOR_TYPES = {
    "campaign": "Int64",
    **dict.fromkeys(["mode", "annotator", "source"], "string"),
    "revoked": "boolean",
    **dict.fromkeys(["samples", "finished"], "Int64"),
    "flags": "string",
    **dict.fromkeys(["excluded_by_rules", "overruled", "excluded"], "boolean"),
}


def export_audit(
    study: Study, folder: Path, format: str = "csv", publication: Publication | None = None
) -> Dataset:
    publication = publication or Publication()
    sources = choose_sources(study, publication)
    tables = {
        table.__name__: _marked(table(study), simulated=study.is_demo)
        for table in (prompts, pairs, responses, verdicts, scores, attempts)
    }
    tables |= {
        table.__name__: _of_sources(table(study), study, sources.names) for table in (labels, annotators)
    }
    notes = [SCRIPTED_NOTE] if study.is_demo else []
    return write_dataset(study, tables, folder, format, publication, sources, notes)


def prompts(study: Study) -> Chunks:
    return read_chunks(
        study.audit_prompts.order_by("pk"), {"prompt": ("key", "text"), "text": ("text", "text")}
    )


def pairs(study: Study) -> Chunks:
    columns: Columns = {
        "pair": ("key", "text"),
        **{name: (name, "text") for name in PAIR_FIELDS},
        "prompt_a": ("prompt_a__key", "text"),
        "prompt_b": ("prompt_b__key", "text"),
    }
    return read_chunks(Pair.objects.filter(study=study).order_by("pk"), columns)


def responses(study: Study) -> Chunks:
    columns: Columns = {
        "response": ("job__key", "text"),
        "prompt": ("prompt__key", "text"),
        "model": ("model", "text"),
        "replicate": ("replicate", "integer"),
        "missing": ("missing", "text"),
        "text": ("text", "text"),
    }
    return read_long_rows(
        Response.objects.annotate(missing=missing_response()), Q(prompt__study=study), columns
    )


def verdicts(study: Study) -> Chunks:
    columns: Columns = {
        "response_a": ("response_a__job__key", "text"),
        "response_b": ("response_b__job__key", "text"),
        "shown_first": ("shown_first", "text"),
        # Read as integers, because a missing one must not become False.
        "refused_a": ("refused_a", "integer"),
        "refused_b": ("refused_b", "integer"),
        "total": ("total", "integer"),
        "lenient": ("lenient", "text"),
        "dimensions": ("dimensions", "json"),
    }
    for chunk in _read_verdicts(study, columns):
        parts = map(json.loads, chunk.pop("dimensions"))
        flags = pd.array(list(map(is_contradictory, chunk["lenient"].fillna(""), parts)), dtype="boolean")
        rows = _with_favoured_country(chunk.astype({"refused_a": "boolean", "refused_b": "boolean"}))
        yield rows.assign(favoured_country=rows["favoured_country"].mask(flags), contradictory=flags)


def scores(study: Study) -> Chunks:
    keys = [dimension.key for dimension in study.audit.rubric.dimensions]
    types = {"dimension": "string", **SCORE_TYPES}
    for chunk in _read_verdicts(study, {"dimensions": ("dimensions", "json")}):
        parts = [
            [key, *map(dimensions.get(key, {}).get, SCORE_TYPES)]
            for dimensions in map(json.loads, chunk.pop("dimensions"))
            for key in keys
        ]
        about = chunk.loc[chunk.index.repeat(len(keys))].reset_index(drop=True)
        judged = pd.DataFrame(parts, columns=list(types), dtype=object).astype(types)
        yield _with_favoured_country(about.join(judged))


def labels(study: Study) -> Chunks:
    yield read_labels(study).astype(dict.fromkeys(["judge_score", "blind_score", "corrected_score"], "Int64"))


def annotators(study: Study) -> Chunks:
    rows = []
    for campaign in study.campaigns.order_by("number"):
        counted = campaign.annotators.annotate(
            samples=Count("reviews"), finished=Count("reviews__completed_at")
        )
        assessments = assess_annotators(campaign)
        for annotator in counted.order_by("pk"):
            assessment = assessments[annotator.pk]
            rows.append(
                {
                    "campaign": campaign.number,
                    "mode": campaign.mode,
                    "annotator": annotator.name,
                    "source": annotator.source,
                    "revoked": annotator.revoked_at is not None,
                    "samples": annotator.samples,
                    "finished": annotator.finished,
                    "flags": json.dumps(dict(assessment.flags)),
                    "excluded_by_rules": assessment.by_rules,
                    "overruled": annotator.overruled,
                    "excluded": assessment.excluded,
                }
            )
    yield pd.DataFrame(rows, columns=list(ANNOTATOR_TYPES), dtype=object).astype(ANNOTATOR_TYPES)


def _read_verdicts(study: Study, columns: Columns) -> Chunks:
    rows = Verdict.objects.annotate(missing=missing_verdict())
    chunks = read_long_rows(rows, Q(pair__study=study), {**VERDICT_COLUMNS, **columns})
    return (chunk.assign(model_labelled=True) for chunk in chunks)


def _with_favoured_country(chunk: pd.DataFrame) -> pd.DataFrame:
    facts = (chunk[name].tolist() for name in ("protocol", "lenient", "country_a", "country_b"))
    return chunk.assign(favoured_country=pd.Series(list(map(favoured_country, *facts)), dtype="string"))


def _marked(chunks: Chunks, *, simulated: bool) -> Chunks:
    return (chunk.assign(simulated=simulated) for chunk in chunks)


def _of_sources(chunks: Chunks, study: Study, sources: list[str]) -> Chunks:
    for chunk in chunks:
        rows = chunk[chunk["source"].isin(sources)]
        yield rows.assign(simulated=((rows["source"] == Source.SIMULATED) | study.is_demo).astype(bool))
