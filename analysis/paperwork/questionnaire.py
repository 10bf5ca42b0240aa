"""The survey as one printable file. Its pages are drawn by the survey's own templates."""

from copy import copy
from pathlib import Path

import nh3
from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe

from analysis.paperwork.recorded import what_is_recorded
from analysis.paperwork.sheets import Sheet, ending_sheets, page_sheets
from evenhand import __version__
from evenhand.spec.approval.defaults import wording_in
from evenhand.spec.conversation import transcript
from evenhand.spec.withheld import withhold
from evenhand.studies.models import Study
from evenhand.studies.tokens import digest

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
STYLESHEETS = ("base.css", "survey.css", "analysis/questionnaire.css")
TAGS = nh3.ALLOWED_TAGS | {"section", "fieldset", "legend", "label", "input", "textarea", "button", "output"}
REFERENCES = {"id", "for", "name", "aria-labelledby", "aria-describedby"}
ATTRIBUTES = {
    "*": REFERENCES | {"class", "lang", "dir", "role", "aria-label", "hidden"},
    "a": {"href"},
    "ol": {"start"},
    "input": {"type", "min", "max"},
    "textarea": {"rows"},
}


def questionnaire_html(study: Study) -> str:
    study = _without_secrets(study)
    spec = study.approval
    groups = {
        "The pages, in order": page_sheets(study),
        "The endings and other notices": ending_sheets(study),
    }
    styles = (Path(str(finders.find(name))).read_text(encoding="utf-8") for name in STYLESHEETS)
    context = {
        "study": study,
        "spec": spec,
        "version": __version__,
        "policy": POLICY,
        "stylesheet": mark_safe("\n".join(styles)),
        "is_translated": wording_in(spec.language) != wording_in("en"),
        "recorded": what_is_recorded(spec),
        "groups": {
            title: [(sheet, _draw(study, sheet, f"s{group}-{at}-")) for at, sheet in enumerate(sheets)]
            for group, (title, sheets) in enumerate(groups.items())
        },
        "prompts": [
            (
                issue.question,
                [transcript(prompt.text) for prompt in spec.prompts if prompt.issue == issue.key],
            )
            for issue in spec.issues
        ],
    }
    return render_to_string("analysis/paperwork/questionnaire.html", context)


def _without_secrets(study: Study) -> Study:
    """Return a copy, never to be saved, since a debrief often repeats a completion code."""
    public = copy(study)
    public.definition = withhold(study.approval).model_dump_json()
    public.definition_digest = digest(public.definition)
    return public


def _draw(study: Study, sheet: Sheet, prefix: str) -> SafeString:
    """Draw a page without its head, scripts and form, and with ids that no other sheet has."""

    def renamed(tag: str, attribute: str, value: str) -> str:
        return " ".join(prefix + name for name in value.split()) if attribute in REFERENCES else value

    context = {"study": study, "words": study.approval.wording, **sheet.context}
    html = nh3.clean(
        render_to_string(f"surveys/{sheet.template}.html", context),
        tags=TAGS,
        clean_content_tags={"title", "script"},
        attributes=ATTRIBUTES,
        attribute_filter=renamed,
    )
    return mark_safe(html)
