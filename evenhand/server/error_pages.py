"""The page that a participant gets in place of an error's bare status. It needs no database."""

import re
from typing import Any

from django.template.loader import render_to_string
from django.utils.translation.trans_real import parse_accept_lang_header

from evenhand.spec.approval.defaults import wording_in
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.languages import catalogue_of, direction_of, primary

SURVEY_ADDRESS = re.compile(r"/s/(?P<slug>[^/]*)")
# For each status, the keys of its heading and its text in a study's wording.
PHRASES = {
    404: ("not_found_heading", "not_found_text"),
    413: ("refused_heading", "too_large_text"),
    500: ("fault_heading", "fault_text"),
    503: ("retry_heading", "retry_text"),
}
REFUSED = ("refused_heading", "refused_text")

# By slug: the studies that this process has shown, for when the database cannot give their words.
last_seen: dict[str, ApprovalSpec] = {}


def survey_slug(path: str) -> str | None:
    """Return what stands for the study in a participant's address, or None for any other address."""
    found = SURVEY_ADDRESS.match(path)
    return found["slug"] if found else None


def study_words(spec: ApprovalSpec) -> dict[str, Any]:
    return {"words": spec.wording, "language": spec.language, "direction": spec.direction}


def known_words(spec: ApprovalSpec | None, meta: dict[str, Any]) -> dict[str, Any]:
    """Give a template the study's words, or without a study those of the browser's language."""
    if spec:
        return study_words(spec)
    accepted = parse_accept_lang_header(meta.get("HTTP_ACCEPT_LANGUAGE", ""))
    usable = (code for code, weight in accepted if weight and (primary(code) == "en" or catalogue_of(code)))
    language = next(usable, "en")
    return {"words": wording_in(language), "language": language, "direction": direction_of(language)}


def error_page(status: int, spec: ApprovalSpec | None, meta: dict[str, Any]) -> str:
    context = known_words(spec, meta)
    heading, text = (dict(context["words"])[key] for key in PHRASES.get(status, REFUSED))
    return render_to_string("surveys/error.html", context | {"heading": heading, "text": text})
