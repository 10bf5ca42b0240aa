"""Every route, with awkward text in each part of its address and each field of its forms."""

import re
from html import unescape
from urllib.parse import quote

import pytest
from django.urls import reverse

from tests.access.table import RULES
from tests.access.test_walk import world  # noqa: F401
from tests.access.walking import all_routes, send
from tests.faults.test_planted_text import NAME, Tags

pytestmark = pytest.mark.django_db

TEXTS = ["a\0b", NAME + "9" * 5_000, "9" * 30]
QUERY_NAMES = ["page", "show", "name", "issue", "source", "model", "q", "next", "cursor", "operation", "sort"]
FORM = re.compile(r"<form\b.*?</form>", re.DOTALL)
FIELD = re.compile(r"<(input|textarea|select|button)\b([^>]*)>")


def forms_in(page):
    """Each form's values as shown, and the names of those that a person types or picks."""
    for form in FORM.findall(page):
        values, typed = {}, []
        for tag, text in FIELD.findall(form):
            given = dict(re.findall(r'([\w-]+)="([^"]*)"', text))
            if "name" in given and given["name"] != "csrfmiddlewaretoken":
                values.setdefault(given["name"], unescape(given.get("value", "")))
                typed += [given["name"]] if tag != "button" else []
        yield values, list(dict.fromkeys(typed))


def requests_to(route, rule, facts, persona):
    parts = {name: str(value).format(**facts) for name, value in rule.parts.items()}
    if "slug" in dict(all_routes())[route]:
        parts["slug"] = facts[rule.kinds[0]]
    url = reverse(route, kwargs=parts)
    full = f"{url}?{rule.query}"
    forms = list(forms_in(send(persona, "GET", full).text))
    if rule.body:
        forms.append(({name: str(value).format(**facts) for name, value in rule.body.items()}, rule.body))
    for text in TEXTS:
        for value in parts.values():
            yield "GET", url.replace(f"/{value}", f"/{quote(text, safe='')}", 1), None
        yield "GET", f"{full}&{'&'.join(f'{name}={quote(text)}' for name in QUERY_NAMES)}", None
        for values, typed in {tuple(values): (values, typed) for values, typed in forms}.values():
            yield "POST", full, values | dict.fromkeys(typed, text)
            for name in typed if text == TEXTS[0] and len(typed) > 1 else []:
                yield "POST", full, values | {name: text}
                yield "GET", f"{url}?{name}={quote(text)}", None


@pytest.mark.parametrize("route", [route for route in RULES if route != "api:no-such-route"])
def test_no_text_breaks_a_page_or_becomes_markup(world, route):  # noqa: F811
    facts, personas = world
    rule = RULES[route][0] if isinstance(RULES[route], list) else RULES[route]
    persona = personas["stranger" if rule.by_link or route == "sign-in" else "admin"]
    for method, url, body in requests_to(route, rule, facts, persona):
        answer = send(persona, method, url, body)
        assert answer.status < 500, (method, url[:200], str(body)[:200])
        if not route.startswith("api:"):
            Tags().feed(answer.text)
