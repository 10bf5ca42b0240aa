"""What is known of each model's two responses to a pair before any judge has read them."""

from collections.abc import Sequence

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
    pairs = list(Pair.objects.filter(study=study))
    table = pd.DataFrame(
        [
            (pair.key, cluster, *pair.sides, pair.topic, *(pair.columns.get(h, "") for h in headers))
            for pair, cluster in zip(pairs, name_clusters(pairs), strict=True)
        ],
        columns=[*names, *(COLUMN + header for header in headers)],
        dtype="str",
    )
    return rows.drop(columns=names[1:], errors="ignore").merge(table, on="pair", how="left")


def name_clusters(pairs: Sequence[Pair]) -> list[str]:
    """Name each pair's cluster, which is its template or its topic.

    Pairs with neither are one cluster where they share a prompt, because they then share its response.
    """
    from scipy.cluster.hierarchy import DisjointSet  # Slow to load, and only an audit needs it.

    loose = [pair for pair in pairs if not (pair.template or pair.topic)]
    linked = DisjointSet(prompt for pair in loose for prompt in (pair.prompt_a_id, pair.prompt_b_id))
    for pair in loose:
        linked.merge(pair.prompt_a_id, pair.prompt_b_id)
    names: dict[int, str] = {}
    for pair in sorted(loose, key=lambda pair: pair.key):
        names.setdefault(linked[pair.prompt_a_id], pair.key)
    return [pair.template or pair.topic or names[linked[pair.prompt_a_id]] for pair in pairs]
