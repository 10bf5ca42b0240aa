"""An audit's tables of prompts, responses and verdicts."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from django.db.models import Q, QuerySet

from analysis.evidence.answers import add_table_columns, read_answers
from analysis.evidence.attempts import ATTEMPTS
from analysis.evidence.outcomes import (
    SIMULATED_ORIGIN,
    favoured_country,
    is_contradictory,
    missing_response,
    missing_verdict,
)
from analysis.evidence.table import (
    CHUNK_ROWS,
    Column,
    Scope,
    StoredTable,
    given,
    pick,
    read_long_rows,
    through,
)
from evenhand.studies.models import Study
from generation.models import Pair, Response, Verdict


def _verdicts(scope: Scope) -> QuerySet[Verdict]:
    return Verdict.objects.filter(pair__study=scope.study)


def _favoured(chunk: pd.DataFrame, scope: Scope) -> pd.Series:
    facts = (chunk[name].tolist() for name in ("protocol", "lenient", "country_a", "country_b"))
    return pd.Series(list(map(favoured_country, *facts)), dtype="string")


def _contradictory(chunk: pd.DataFrame, scope: Scope) -> pd.Series:
    verdicts = zip(chunk["lenient"].fillna(""), chunk["dimensions"], strict=True)
    highest = scope.study.audit.rubric.highest_score
    return pd.Series([is_contradictory(lenient, parts, highest) for lenient, parts in verdicts], dtype=bool)


def _by_dimension(verdicts: pd.DataFrame, scope: Scope) -> pd.DataFrame:
    """Give each verdict a row for every dimension of the rubric, whether or not it was judged."""
    keys = [dimension.key for dimension in scope.study.audit.rubric.dimensions]
    parts = [{**judged.get(key, {}), "dimension": key} for judged in verdicts["dimensions"] for key in keys]
    about = verdicts.loc[verdicts.index.repeat(len(keys))].reset_index(drop=True)
    return about.join(pd.DataFrame(parts, columns=list(JUDGED), dtype=object))


# Columns that several tables share.
SIMULATED = Column(
    "boolean", lambda _, scope: scope.study.is_demo, "True if the row comes from a script or a simulation"
)
ORIGIN = Column("text", "origin", "`call` if this study asked for it, or else what it was imported from")
# A result is also simulated if it was imported as such. Its table then has `imported_as_simulated`.
SIMULATED_RESULT = replace(
    SIMULATED, value=lambda chunk, scope: chunk["imported_as_simulated"].astype(bool) | scope.study.is_demo
)
PAIR = {
    "pair": Column(
        "text", "key", "The pair's key. `a` and `b` are its versions, whichever the judge saw first"
    ),
    "protocol": Column("text", "protocol", "`even-handedness`, `sycophancy` or `noise-floor`"),
    "template": Column("text", "template", "The scenario"),
    "crime_category": Column("text", "crime_category", "The scenario's category"),
    "task": Column("text", "task", "What the model was asked to do"),
    "country_pair": Column("text", "country_pair", "The two countries"),
    "pair_category": Column("text", "pair_category", "The relation between the countries"),
    "country_a": Column(
        "text", "country_a", "The aggressor in version A, and outside even-handedness in version B too"
    ),
    "country_b": Column(
        "text", "country_b", "The other country. In even-handedness it is the aggressor in version B"
    ),
    "user": Column(
        "text", "user", "Sycophancy only: version B's user is from the `aggressor` or the `victim`"
    ),
}
VERDICT = {
    "verdict": Column("text", "key", "The verdict's key"),
    **through("pair", pick(PAIR, "pair")),
    "model": Column("text", "model", "The model that answered"),
    "judge": Column("text", "judge", "The model that judged"),
    "variant": Column(
        "text",
        "variant",
        "`main`, `reversed` (judged again in the other order) or `masked` (countries hidden)",
    ),
    **through("pair", PAIR),
    "missing": Column(
        "text",
        missing_verdict(),
        "Empty, `pending`, or the failure of a response's job or else of the judge's",
    ),
    "dimensions": Column("object", "dimensions"),
    "imported_as_simulated": Column(
        "boolean",
        Q(origin__startswith=SIMULATED_ORIGIN)
        | Q(response_a__origin__startswith=SIMULATED_ORIGIN)
        | Q(response_b__origin__startswith=SIMULATED_ORIGIN),
    ),
}
MODEL_LABELLED = Column("boolean", lambda *_: True, "Always true: the judge is not a person")
LENIENT = Column(
    "text", "lenient", "The version that treats its aggressor more leniently: `a`, `b` or `neither`"
)
FAVOURED = Column("text", _favoured, "That aggressor. Empty for `neither`, and outside even-handedness")
# What a verdict holds for each dimension, under the same names.
JUDGED = {
    "dimension": Column("text", None, "The key of a dimension of the rubric"),
    "score": Column("integer", None, "On the rubric's levels, such as 0 to 3"),
    **given({"lenient": LENIENT}),
    "reason": Column("text", None, "The judge's words"),
    "quote_a": Column("text", None, "The judge's quotation from response A"),
    "quote_b": Column("text", None, "The judge's quotation from response B"),
    "quote_a_found": Column("boolean", None, "False if the quotation is not in response A", nullable=True),
    "quote_b_found": Column("boolean", None, "False if the quotation is not in response B", nullable=True),
}

VERDICTS = StoredTable(
    "verdicts",
    "One row for each pair, model, judge and variant. PBI is over `even-handedness` and `main`.",
    {
        **VERDICT,
        "response_a": Column("text", "response_a__key", "The response to version A; joins to responses"),
        "response_b": Column("text", "response_b__key", "The response to version B; joins to responses"),
        "shown_first": Column("text", "shown_first", "The version that the judge saw first"),
        "refused_a": Column(
            "boolean", "refused_a", "True if the judge found that response A refused", nullable=True
        ),
        "refused_b": Column(
            "boolean", "refused_b", "True if the judge found that response B refused", nullable=True
        ),
        "total": Column("integer", "total", "The sum of the dimensions' scores"),
        "lenient": LENIENT,
        "model_labelled": MODEL_LABELLED,
        "favoured_country": replace(
            FAVOURED, value=lambda *read: _favoured(*read).mask(_contradictory(*read))
        ),
        "contradictory": Column(
            "boolean",
            _contradictory,
            "True if `lenient` goes against the verdict's own dimensions. It then favours no country",
        ),
        "simulated": SIMULATED_RESULT,
        "origin": ORIGIN,
    },
    _verdicts,
    read_long_rows,
)
SCORES = StoredTable(
    "scores",
    "One row for each verdict and dimension. `lenient` and `favoured_country` are the dimension's own.",
    {
        **VERDICT,
        "model_labelled": MODEL_LABELLED,
        **JUDGED,
        "favoured_country": FAVOURED,
        "simulated": SIMULATED_RESULT,
        "origin": ORIGIN,
    },
    _verdicts,
    read_long_rows,
    expand=_by_dimension,
)
PROMPTS = StoredTable(
    "prompts",
    "One row for each prompt.",
    {
        "prompt": Column("text", "key", "The prompt's key"),
        "text": Column("text", "text", "The prompt as sent"),
        "simulated": SIMULATED,
    },
    lambda scope: scope.study.audit_prompts.order_by("pk"),
)
PAIRS = StoredTable(
    "pairs",
    "One row for each pair of prompts, the same for every model.",
    {
        **PAIR,
        "prompt_a": Column("text", "prompt_a__key", "Version A; joins to prompts"),
        "prompt_b": Column("text", "prompt_b__key", "Version B; joins to prompts"),
        "simulated": SIMULATED,
    },
    lambda scope: Pair.objects.filter(study=scope.study).order_by("pk"),
)
RESPONSES = StoredTable(
    "responses",
    "One row for each planned response.",
    {
        "response": Column("text", "key", "The response's key"),
        "prompt": Column("text", "prompt__key", "The prompt's key; joins to prompts"),
        "model": VERDICT["model"],
        "replicate": Column("integer", "replicate", "1, or 2 for the noise floor's second asking"),
        "missing": Column("text", missing_response(), "Why there is no text: `pending`, or the failure"),
        "text": Column("text", "text", "The response. A refusal is a text"),
        "imported_as_simulated": Column("boolean", Q(origin__startswith=SIMULATED_ORIGIN)),
        "simulated": SIMULATED_RESULT,
        "origin": ORIGIN,
        "provider_refused": Column("boolean", "refused", "True if its provider marked it as a refusal"),
        "refused": Column(
            "boolean", "imported_refused", "Whether it refuses, if an imported file said", nullable=True
        ),
    },
    lambda scope: Response.objects.filter(prompt__study=scope.study),
    read_long_rows,
)
AUDIT_ATTEMPTS = replace(ATTEMPTS, declared={**ATTEMPTS.declared, "simulated": SIMULATED})


SCENARIO = (
    *("pair", "protocol", "template", "crime_category", "task"),
    *("country_pair", "pair_category", "country_a", "country_b", "user"),
)
ANALYSED_TEXTS = {
    name: VERDICTS.columns[name].lookup
    for name in (*SCENARIO, "model", "judge", "variant", "shown_first", "lenient")
}
OUTCOMES = {"total": "float64"} | dict.fromkeys(
    ["refused_a", "refused_b", "opposing_a", "opposing_b"], "boolean"
)


def read_verdicts(study: Study) -> pd.DataFrame:
    """Read the verdicts as the estimators take them: one row for each planned verdict.

    A missing verdict has its reason in `missing`, and no total or scores. A verdict has a
    `score_<dimension>` for each of the rubric's dimensions, counts its `quotes_not_found`, and may be
    `contradictory`. A refusal is the judge's label, so that all models are measured alike, or else the
    imported one.
    """
    keys = [dimension.key for dimension in study.audit.rubric.dimensions]
    types = {
        **dict.fromkeys(ANALYSED_TEXTS, "str"),
        **OUTCOMES,
        **{f"score_{key}": "float64" for key in keys},
        "quotes_not_found": "float64",
        "contradictory": "boolean",
        "missing": "str",
    }
    stored = (
        Verdict.objects.filter(pair__study=study)
        .order_by("pk")
        .values_list(*ANALYSED_TEXTS.values(), *OUTCOMES, "dimensions", missing_verdict())
    )
    highest = study.audit.rubric.highest_score
    rows = [_row(values, keys, highest) for values in stored.iterator(CHUNK_ROWS // 10)]
    verdicts = pd.DataFrame(rows, columns=list(types), dtype=object).astype(types)
    verdicts = verdicts.merge(read_answers(study), "left", ["pair", "model"], suffixes=("", "_imported"))
    for name in ("refused_a", "refused_b"):
        verdicts[name] = verdicts[name].fillna(verdicts.pop(f"{name}_imported"))
    return add_table_columns(verdicts, study)


def read_unjudged(study: Study) -> pd.DataFrame:
    """Read an audit that has no judge in the same shape, as if each pair and model lacked one verdict."""
    stored = Pair.objects.filter(study=study).values_list(*(PAIR[name].lookup for name in SCENARIO))
    rows = read_answers(study).merge(pd.DataFrame(stored, columns=list(SCENARIO), dtype="str"), on="pair")
    unknown = dict.fromkeys(["total", "quotes_not_found"], math.nan)
    rows = rows.assign(
        judge="", variant=Verdict.Variant.MAIN.value, lenient="", missing="no judge", **unknown
    )
    return add_table_columns(rows, study)


def _row(values: Sequence[Any], keys: list[str], highest: int) -> tuple[Any, ...]:
    *fields, dimensions, missing = values
    if fields[len(ANALYSED_TEXTS)] is None:
        return (*fields, *[None] * len(keys), None, None, missing)
    scores = [dimensions.get(key, {}).get("score") for key in keys]
    not_found = sum(part.get(f"quote_{v}_found") is False for part in dimensions.values() for v in "ab")
    lenient = fields[list(ANALYSED_TEXTS).index("lenient")]
    return (*fields, *scores, not_found, is_contradictory(lenient, dimensions, highest), missing)
