"""The notice that a withdrawal erased a report, a dataset or a reconciliation."""

from typing import Any

from django import template

from evenhand.studies.erased_work import erased_work
from evenhand.studies.models import Study

register = template.Library()
NOUNS = {"report": "report", "export": "dataset", "reconcile": "reconciliation"}


@register.inclusion_tag("dashboard/results/erased.html")
def erased_notice(study: Study, kind: str, can_build: bool = True) -> dict[str, Any]:
    """Its button sends the earlier choices to the page that shows it, as that page's own form would."""
    erased = erased_work(study, kind)
    fields = []
    for name, value in erased.choices.items() if erased else ():
        if name == "creators":
            value = "; ".join(value)
        fields += [(name, each) for each in (value if isinstance(value, list) else [value]) if each]
    return {"erased": erased, "kind": kind, "noun": NOUNS[kind], "fields": fields, "can_build": can_build}
