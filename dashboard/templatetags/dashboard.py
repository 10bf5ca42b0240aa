"""The tags that the dashboard's templates use: a study's menu, its reader's rights, and notices."""

import re
from typing import Any

from django import template
from django.template import RequestContext
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from analysis.sample_options import SampleOptions
from evenhand.kinds import Feature, kind_of
from evenhand.spec.conversation import transcript
from evenhand.studies import permissions
from evenhand.studies.models import Study
from evenhand.studies.storage.erasure import erased_work
from evenhand.workflow.calls import run_state

register = template.Library()
register.filter(run_state)
register.filter(transcript)

OWNERS_ONLY = {"uploads", "payments", "erasure"}
NOUNS = {"report": "report", "export": "dataset", "reconcile": "reconciliation"}


@register.simple_tag(takes_context=True)
def may_change(context: RequestContext, study: Study) -> bool:
    return permissions.may_change(context.request, study)


@register.inclusion_tag("dashboard/menu.html", takes_context=True)
def study_menu(context: RequestContext, study: Study) -> dict[str, Any]:
    hidden = set[str]() if may_change(context, study) else OWNERS_ONLY
    if not study.has(Feature.CAMPAIGNS):
        hidden = hidden | {"campaigns"}
    groups = {
        heading: {
            reverse(route, args=[study.slug]): name for route, name in pages.items() if route not in hidden
        }
        for heading, pages in kind_of(study).menu.items()
    }
    above = [url for links in groups.values() for url in links if context.request.path.startswith(url)]
    return {"groups": groups.items(), "current": max(above, key=len, default="")}


@register.filter
def has(study: Study, feature: str) -> bool:
    return study.has(Feature[feature])


@register.filter
def with_code(text: str) -> str:
    """Sets the `names` in a message as code. The rest stays text."""
    parts = re.split(r"`([^`]+)`", text)
    return format_html_join(
        "",
        "{}",
        ((format_html("<code>{}</code>", part) if index % 2 else part,) for index, part in enumerate(parts)),
    )


@register.inclusion_tag("dashboard/results/erased.html")
def erased_notice(study: Study, kind: str, can_build: bool = True) -> dict[str, Any]:
    """Say that a withdrawal erased this work, with a button that sends the earlier choices again."""
    erased = erased_work(study, kind)
    fields = []
    for name, value in erased.choices.items() if erased else ():
        if name == "creators":
            value = "; ".join(value)
        elif name == "shares":
            value = SampleOptions.from_params({name: value}).typed_shares
        fields += [(name, each) for each in (value if isinstance(value, list) else [value]) if each]
    return {"erased": erased, "kind": kind, "noun": NOUNS[kind], "fields": fields, "can_build": can_build}
