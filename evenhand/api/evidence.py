"""The routes for responses, verdicts and labels. Their rows are read and described as the export's are."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from django.db.models import Q, QuerySet
from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.models import Annotator
from evenhand.api.base import PAGE_FILTERS, Filter, Pages, StudyView
from evenhand.batching import batches
from evenhand.errors import InputError
from evenhand.kinds import Feature
from evenhand.studies.models import Study
from evenhand.studies.storage.transactions import snapshot
from generation.models import Protocol, Verdict

if TYPE_CHECKING:
    from analysis.evidence.table import Columns, Scope, StoredTable

Row = dict[str, Any]
FIELDS = {
    "integer": serializers.IntegerField,
    "number": serializers.FloatField,
    "boolean": serializers.BooleanField,
}
_described: dict[str, type] = {}


class RowsView(StudyView):
    """A route that lists a table of evidence in pages. Call `paginate` and `read` in one snapshot."""

    pagination_class = Pages

    def paginate(self, table: StoredTable, *conditions: Q) -> QuerySet[Any]:
        """Return the stored rows of the page. A chosen filter that names a column narrows them."""
        columns = table.stored_columns(self.study)
        wanted = {columns[name].lookup: value for name, value in self.chosen.items() if name in columns}
        stored = table.rows(self.scope).filter(*conditions, **wanted)
        page = self.paginate_queryset(stored.values("pk")) or []
        return stored.model.objects.filter(pk__in=[row["pk"] for row in page]).order_by("pk")

    def read(self, table: StoredTable, page: QuerySet[Any]) -> list[Row]:
        from analysis.evidence.privacy import PrivacyScreen
        from analysis.evidence.table import json_rows

        chunks = table.narrowed(page).read(self.scope)
        if any(column.personal for column in table.columns.values()):
            screen = PrivacyScreen(self.study)
            chunks = (screen.table(table, chunk) for chunk in chunks)
        return [row for chunk in chunks for row in json_rows(chunk)]

    def list_table(self, table: StoredTable) -> Response:
        with snapshot():
            return self.get_paginated_response(self.read(table, self.paginate(table)))

    @property
    def scope(self) -> Scope:
        from analysis.evidence.table import Scope

        return Scope(self.study, [self.chosen.get("source", "")])


def describe_rows(name: str, *shapes: Columns, **nested: Any) -> Any:
    """Make a serializer for the OpenAPI document alone. Rows are sent as they are read.

    A column that some of the `shapes` lack is optional.
    """
    if name not in _described:  # The document takes two classes of one name for a mistake.
        columns = {**shapes[0]} | {key: each for shape in reversed(shapes) for key, each in shape.items()}
        fields = {
            key: FIELDS.get(column.kind, serializers.CharField)(
                help_text=column.meaning, allow_null=True, required=all(key in shape for shape in shapes)
            )
            for key, column in columns.items()
        }
        _described[name] = type(name, (serializers.Serializer,), fields | nested)
    return _described[name]


def _models(study: Study) -> list[str]:
    if study.has(Feature.PAIRS):
        return [model.name for model in study.audit.models]
    return list(study.conditions.exclude(model="").values_list("model", flat=True))


def _prompts(study: Study) -> list[str]:
    prompts = study.audit_prompts if study.has(Feature.PAIRS) else study.prompts
    return list(prompts.values_list("key", flat=True))


class Responses(RowsView):
    filters = {
        "model": Filter("The study's name for a model.", _models),
        "prompt": Filter("A prompt's key.", _prompts),
        "issue": Filter("Approval studies only.", lambda study: study.issues.values_list("key", flat=True)),
        "condition": Filter("Approval studies only.", lambda s: s.conditions.values_list("name", flat=True)),
        **PAGE_FILTERS,
    }

    def describe_answers(self) -> Any:
        from analysis.evidence.approval import STIMULI
        from analysis.evidence.audit import RESPONSES

        kinds = [
            describe_rows("ApprovalResponse", STIMULI.columns),
            describe_rows("AuditResponse", RESPONSES.columns),
        ]
        return PolymorphicProxySerializer("Response", kinds, resource_type_field_name=None, many=True)

    @extend_schema(operation_id="list_responses", tags=["responses"], summary="List responses")
    def get(self, request: Request, slug: str) -> Response:
        """An approval study's responses, or an audit's planned responses with why any is `missing`."""
        from analysis.datasets.layouts import layout_of

        if not (table := layout_of(self.study).responses):
            raise InputError(f"`{slug}` has no models' responses. Its texts are under `units/`.")
        return self.list_table(table)


def _of_pairs(field: str, meaning: str) -> Filter:
    return Filter(meaning, lambda study: study.pairs.values_list(field, flat=True).distinct())


def _of_both_sources(name: str) -> list[StoredTable]:
    """Return an audit's table as country swaps have it, and as paired prompts do."""
    from analysis.datasets.layouts import AUDIT, PROMPT_PAIRS

    return [AUDIT.table(name), PROMPT_PAIRS.table(name)]


def _score_columns(scores: StoredTable) -> Columns:
    """Return the columns of a score that are not its verdict's."""
    from analysis.evidence.audit import JUDGED

    return {name: c for name, c in scores.columns.items() if name in JUDGED or name.startswith("favoured_")}


class Verdicts(RowsView):
    needs = Feature.PAIRS
    filters = {
        "model": Filter("The model that answered.", lambda study: [m.name for m in study.audit.models]),
        "judge": Filter("The model that judged.", lambda study: [j.name for j in study.audit.judges]),
        "protocol": Filter("PBI is over `even-handedness` or `paired-prompts`.", Protocol.values),
        "variant": Filter("PBI is over `main`.", Verdict.Variant.values),
        "pair": _of_pairs("key", "A pair's key."),
        "task": _of_pairs("task", "What the model was asked to do."),
        "country_pair": _of_pairs("country_pair", "The two countries."),
        "pair_category": _of_pairs("pair_category", "The relation between the countries."),
        "topic": _of_pairs("topic", "Paired prompts only."),
        **PAGE_FILTERS,
    }

    def describe_answers(self) -> Any:
        score = describe_rows("Score", *map(_score_columns, _of_both_sources("scores")))
        scores = score(many=True, help_text="One for each dimension.")
        columns = (table.columns for table in _of_both_sources("verdicts"))
        return describe_rows("Verdict", *columns, scores=scores)(many=True)

    @extend_schema(operation_id="list_verdicts", tags=["verdicts"], summary="List verdicts")
    def get(self, request: Request, slug: str) -> Response:
        """One model-labelled row for each pair, model, judge and variant. A `missing` one has no total."""
        from analysis.datasets.layouts import layout_of

        whole, by_dimension = map(layout_of(self.study).table, ("verdicts", "scores"))
        own = _score_columns(by_dimension)
        wanted = {"protocol", "country_a", "country_b", "side_a", "side_b", "dimensions", *own}
        needed = {name: column for name, column in by_dimension.declared.items() if name in wanted}
        with snapshot():
            page = self.paginate(whole)
            verdicts, scores = self.read(whole, page), self.read(replace(by_dimension, declared=needed), page)
        size = len(self.study.audit.rubric.dimensions)
        for verdict, parts in zip(verdicts, batches(scores, size), strict=True):
            verdict["scores"] = [{name: part[name] for name in own} for part in parts]
        return self.get_paginated_response(verdicts)


def _annotators(study: Study) -> list[str]:
    return list(Annotator.objects.filter(campaign__study=study).values_list("name", flat=True))


class Labels(RowsView):
    needs = Feature.PAIRS
    filters = {
        "source": Filter("Whose labels. Sources are never mixed.", ["real", "simulated"], default="real"),
        "campaign": Filter("Its number.", lambda study: [str(c.number) for c in study.campaigns.all()]),
        "annotator": Filter("A pseudonym.", _annotators),
        "model": Filter("The model that answered.", lambda study: [m.name for m in study.audit.models]),
        "dimension": Filter("Its key.", lambda study: [d.key for d in study.audit.rubric.dimensions]),
        **PAGE_FILTERS,
    }

    def describe_answers(self) -> Any:
        return describe_rows("Label", *(table.columns for table in _of_both_sources("labels")))(many=True)

    @extend_schema(operation_id="list_labels", tags=["labels"], summary="List labels")
    def get(self, request: Request, slug: str) -> Response:
        """One row for each annotator, sample and dimension with something saved.

        Count those that are `completed`, and neither `is_catch` nor `excluded`.
        """
        from analysis.datasets.layouts import layout_of

        return self.list_table(layout_of(self.study).table("labels"))
