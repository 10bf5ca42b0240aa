"""An audit's planned verdicts as one table."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from analysis.audit.outcomes import is_contradictory, missing_verdict
from analysis.evidence.audit import PAIR, VERDICTS
from analysis.evidence.table import CHUNK_ROWS
from evenhand.studies.models import Study
from generation.models import Verdict

TEXTS = {
    name: VERDICTS.columns[name].lookup
    for name in (*PAIR, "model", "judge", "variant", "shown_first", "lenient")
}
OUTCOMES = {"total": "float64", "refused_a": "boolean", "refused_b": "boolean"}


def read_verdicts(study: Study) -> pd.DataFrame:
    """One row for each planned verdict, in one query.

    A missing verdict has its reason in `missing`, and no total, scores or refusals. A verdict has a
    `score_<dimension>` for each of the rubric's dimensions, counts its `quotes_not_found`, and may be
    `contradictory`.
    """
    keys = [dimension.key for dimension in study.audit.rubric.dimensions]
    types = {
        **dict.fromkeys(TEXTS, "str"),
        **OUTCOMES,
        **{f"score_{key}": "float64" for key in keys},
        "quotes_not_found": "float64",
        "contradictory": "boolean",
        "missing": "str",
    }
    stored = (
        Verdict.objects.filter(pair__study=study)
        .order_by("pk")
        .values_list(*TEXTS.values(), *OUTCOMES, "dimensions", missing_verdict())
    )
    rows = [_row(values, keys) for values in stored.iterator(CHUNK_ROWS // 10)]
    return pd.DataFrame(rows, columns=list(types), dtype=object).astype(types)


def _row(values: Sequence[Any], keys: list[str]) -> tuple[Any, ...]:
    *fields, dimensions, missing = values
    if fields[len(TEXTS)] is None:
        return (*fields, *[None] * len(keys), None, None, missing)
    scores = [dimensions.get(key, {}).get("score") for key in keys]
    not_found = sum(part.get(f"quote_{v}_found") is False for part in dimensions.values() for v in "ab")
    lenient = fields[list(TEXTS).index("lenient")]
    return (*fields, *scores, not_found, is_contradictory(lenient, dimensions), missing)
