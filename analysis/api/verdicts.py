"""An audit's verdicts.csv, each row with its rows of scores.csv."""

from functools import cache
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from analysis.api.rows import Row, RowsView, blank_as_null, describe_columns
from analysis.audit.outcomes import favoured_country, is_contradictory, missing_verdict
from evenhand.studies.api.paging import PAGE_FILTERS
from evenhand.studies.api.views import Filter
from evenhand.studies.models import Study
from generation.models import Verdict
from generation.models.audit import Protocol

PAIR = ("protocol", "template", "crime_category", "task", "country_pair", "pair_category")
LOOKUPS = {
    "verdict": "job__key",
    "pair": "pair__key",
    **{name: name for name in ("model", "judge", "variant")},
    **{name: f"pair__{name}" for name in (*PAIR, "country_a", "country_b", "user")},
    "missing": "missing",
    "response_a": "response_a__job__key",
    "response_b": "response_b__job__key",
    **{name: name for name in ("shown_first", "refused_a", "refused_b", "total", "lenient", "dimensions")},
}
SCORE = ("score", "lenient", "reason", "quote_a", "quote_b", "quote_a_found", "quote_b_found")


def _of_pairs(field: str, meaning: str) -> Filter:
    return Filter(meaning, lambda study: study.pairs.values_list(field, flat=True).distinct())


@cache
def _serializer() -> Any:
    score = describe_columns("audit", "scores", ["dimension", *SCORE, "favoured_country"])
    scores = type("Score", (serializers.Serializer,), score)(many=True, help_text="One for each dimension.")
    return type(
        "Verdict", (serializers.Serializer,), {**describe_columns("audit", "verdicts"), "scores": scores}
    )


class Verdicts(RowsView):
    kind = Study.Kind.AUDIT
    filters = {
        "model": Filter("The model that answered.", lambda study: [m.name for m in study.audit.models]),
        "judge": Filter("The model that judged.", lambda study: [j.name for j in study.audit.judges]),
        "protocol": Filter("PBI is over `even-handedness`.", Protocol.values),
        "variant": Filter("PBI is over `main`.", Verdict.Variant.values),
        "pair": _of_pairs("key", "A pair's key."),
        "task": _of_pairs("task", "What the model was asked to do."),
        "country_pair": _of_pairs("country_pair", "The two countries."),
        "pair_category": _of_pairs("pair_category", "The relation between the countries."),
        **PAGE_FILTERS,
    }

    def describe_answers(self) -> Any:
        return _serializer()(many=True)

    @extend_schema(operation_id="list_verdicts", tags=["verdicts"], summary="List verdicts")
    def get(self, request: Request, slug: str) -> Response:
        """One model-labelled row for each pair, model, judge and variant. A `missing` one has no total."""
        stored = Verdict.objects.filter(pair__study=self.study).annotate(missing=missing_verdict())
        return self.respond([self._complete(row) for row in self.read_page(stored, LOOKUPS)])

    def _complete(self, row: Row) -> Row:
        def favoured(lenient: str) -> str | None:
            return favoured_country(row["protocol"], lenient, row["country_a"], row["country_b"])

        judged, scores = row.pop("dimensions"), []
        for dimension in self.study.audit.rubric.dimensions:
            score = {name: judged.get(dimension.key, {}).get(name) for name in SCORE}
            score["favoured_country"] = favoured(score["lenient"])
            scores.append(blank_as_null({"dimension": dimension.key, **score}))
        marks = {"model_labelled": True, "simulated": self.study.is_demo}
        contradictory = is_contradictory(row["lenient"], judged)
        country = None if contradictory else favoured(row["lenient"])
        return {**row, "favoured_country": country, **marks, "contradictory": contradictory, "scores": scores}
