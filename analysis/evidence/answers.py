"""What is known of each model's two responses to a pair before any judge has read them."""

import pandas as pd

from analysis.evidence.outcomes import missing_response
from evenhand.stats.audit.verdicts import COLUMN
from evenhand.studies.models import Study
from generation.models import Pair, Protocol, Response


def read_answers(study: Study) -> pd.DataFrame:
    """Read one row for each pair and model: refused_a and refused_b as imported, blocked_a and blocked_b.

    A provider's own flag for a refusal is left out, because its absence says nothing.
    """
    pairs = Pair.objects.filter(study=study).order_by("pk")
    rows = pd.DataFrame(
        pairs.values_list("key", "protocol", "prompt_a", "prompt_b"), columns=["pair", "protocol", "a", "b"]
    )
    stored = Response.objects.filter(prompt__study=study).order_by("pk")
    responses = pd.DataFrame(
        stored.values_list("prompt", "model", "replicate", "imported_refused", missing_response()),
        columns=["prompt", "model", "replicate", "refused", "missing"],
    )
    given = responses["missing"] == ""
    responses["refused"] = responses["refused"].astype("boolean").where(given)
    responses["blocked"] = responses["missing"].map({"": False, "moderation": True}).astype("boolean")
    second = (rows["protocol"] == Protocol.NOISE_FLOOR) + 1
    versions = [
        rows.assign(prompt=rows[version], replicate=replicate)
        .merge(responses, on=["prompt", "replicate"])[["pair", "model", "refused", "blocked"]]
        .rename(columns={name: f"{name}_{version}" for name in ("refused", "blocked")})
        for version, replicate in [("a", 1), ("b", second)]
    ]
    return versions[0].merge(versions[1], on=["pair", "model"]).astype({"pair": "str", "model": "str"})


def add_table_columns(rows: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Add what a table of pairs says of each row's pair. Its cluster takes the template's place."""
    if not study.audit.has_prompt_pairs:
        return rows
    names = ["pair", "template", "side_a", "side_b", "topic"]
    headers = study.audit.pair_columns
    table = pd.DataFrame(
        [
            (pair.key, pair.cluster, *pair.sides, pair.topic, *(pair.columns.get(h, "") for h in headers))
            for pair in Pair.objects.filter(study=study)
        ],
        columns=[*names, *(COLUMN + header for header in headers)],
        dtype="str",
    )
    return rows.drop(columns=names[1:], errors="ignore").merge(table, on="pair", how="left")
