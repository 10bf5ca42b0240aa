"""The routes for units of text, and for the labels that judges and annotators gave them."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from evenhand.api.base import PAGE_FILTERS, Filter
from evenhand.api.evidence import Labels, RowsView, describe_rows
from evenhand.kinds import Feature
from generation.units.storing import unit_settings

VERSION = Filter("A version of the codebook.", lambda study: [str(v.number) for v in study.codebooks.all()])


class UnitRows(RowsView):
    needs = Feature.UNITS
    table: str  # Its name in `analysis.evidence.units`, which loads pandas.

    def declared(self) -> Any:
        from analysis.evidence import units

        return getattr(units, self.table)

    @property
    def scope(self) -> Any:
        """Without a chosen source, a survey's comments are those of its default report."""
        from analysis.evidence.sample import count_raters, default_source
        from analysis.evidence.table import Scope

        source = self.chosen.get("source") or default_source(self.study, count_raters(self.study))
        return Scope(self.study, [source])

    def describe_answers(self) -> Any:
        return describe_rows(type(self).__name__.removesuffix("s"), self.declared().columns)(many=True)


class Units(UnitRows):
    table, filters = "UNITS", PAGE_FILTERS

    @extend_schema(operation_id="list_units", tags=["units"], summary="List units")
    def get(self, request: Request, slug: str) -> Response:
        """One row for each unit of text, with all its columns."""
        return self.list_table(self.declared())


class JudgeLabels(UnitRows):
    table = "JUDGE_ANSWERS"
    filters = {
        "judge": Filter("A judge's name.", lambda study: [j.name for j in unit_settings(study).labellers]),
        "version": VERSION,
        **PAGE_FILTERS,
    }

    @extend_schema(operation_id="list_judge_labels", tags=["units"], summary="List judges' labels")
    def get(self, request: Request, slug: str) -> Response:
        """One model-labelled row for each unit, judge and version of the codebook."""
        return self.list_table(self.declared())


class HumanLabels(UnitRows):
    table = "HUMAN_LABELS"
    filters = {
        **{name: Labels.filters[name] for name in ("source", "campaign", "annotator")},
        "version": VERSION,
        **PAGE_FILTERS,
    }

    @extend_schema(operation_id="list_human_labels", tags=["units"], summary="List annotators' labels")
    def get(self, request: Request, slug: str) -> Response:
        """One row for each annotator, unit and question with an answer.

        Count those of one `version` that are `completed`, and neither `is_catch` nor `excluded`.
        """
        return self.list_table(self.declared())


class FinalLabels(UnitRows):
    table, filters = "FINAL_LABELS", {"version": VERSION, **PAGE_FILTERS}

    @extend_schema(operation_id="list_final_labels", tags=["units"], summary="List adjudicated labels")
    def get(self, request: Request, slug: str) -> Response:
        """One row for each unit and question that an owner adjudicated."""
        return self.list_table(self.declared())
