"""Annotators' labels, as in the export's labels.csv."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from analysis.api.rows import RowsView, describe_rows
from annotation.models import Annotator
from evenhand.kinds import Feature
from evenhand.studies.api.paging import PAGE_FILTERS
from evenhand.studies.api.views import Filter
from evenhand.studies.models import Study


def _annotators(study: Study) -> list[str]:
    return list(Annotator.objects.filter(campaign__study=study).values_list("name", flat=True))


class Labels(RowsView):
    needs = Feature.CAMPAIGNS
    filters = {
        "source": Filter("Whose labels. Sources are never mixed.", ["real", "simulated"], default="real"),
        "campaign": Filter("Its number.", lambda study: [str(c.number) for c in study.campaigns.all()]),
        "annotator": Filter("A pseudonym.", _annotators),
        "model": Filter("The model that answered.", lambda study: [m.name for m in study.audit.models]),
        "dimension": Filter("Its key.", lambda study: [d.key for d in study.audit.rubric.dimensions]),
        **PAGE_FILTERS,
    }

    def describe_answers(self) -> Any:
        from analysis.audit.labels import LABELS

        return describe_rows("Label", LABELS.columns)(many=True)

    @extend_schema(operation_id="list_labels", tags=["labels"], summary="List labels")
    def get(self, request: Request, slug: str) -> Response:
        """One row for each annotator, sample and dimension with something saved.

        Count those that are `completed`, and neither `is_catch` nor `excluded`.
        """
        from analysis.audit.labels import LABELS

        return self.list_table(LABELS)
