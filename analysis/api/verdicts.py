"""An audit's verdicts.csv, each row with its rows of scores.csv."""

from dataclasses import replace
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from analysis.api.rows import RowsView, describe_rows
from evenhand.batching import batches
from evenhand.kinds import Feature
from evenhand.studies.api.paging import PAGE_FILTERS
from evenhand.studies.api.views import Filter
from evenhand.studies.snapshots import snapshot
from generation.models import Verdict
from generation.models.audit import Protocol


def _of_pairs(field: str, meaning: str) -> Filter:
    return Filter(meaning, lambda study: study.pairs.values_list(field, flat=True).distinct())


def _score_columns() -> dict[str, Any]:
    """Those of a score that are not its verdict's."""
    from analysis.evidence.audit import JUDGED, SCORES

    return {name: SCORES.columns[name] for name in (*JUDGED, "favoured_country")}


class Verdicts(RowsView):
    needs = Feature.PAIRS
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
        from analysis.evidence.audit import VERDICTS

        scores = describe_rows("Score", _score_columns())(many=True, help_text="One for each dimension.")
        return describe_rows("Verdict", VERDICTS.columns, scores=scores)(many=True)

    @extend_schema(operation_id="list_verdicts", tags=["verdicts"], summary="List verdicts")
    def get(self, request: Request, slug: str) -> Response:
        """One model-labelled row for each pair, model, judge and variant. A `missing` one has no total."""
        from analysis.evidence.audit import SCORES, VERDICTS
        from analysis.evidence.table import pick

        own = _score_columns()
        needed = pick(SCORES.declared, "protocol", "country_a", "country_b", "dimensions", *own)
        with snapshot():
            page = self.paginate(VERDICTS)
            verdicts, scores = self.read(VERDICTS, page), self.read(replace(SCORES, declared=needed), page)
        size = len(self.study.audit.rubric.dimensions)
        for verdict, parts in zip(verdicts, batches(scores, size), strict=True):
            verdict["scores"] = [{name: part[name] for name in own} for part in parts]
        return self.get_paginated_response(verdicts)
