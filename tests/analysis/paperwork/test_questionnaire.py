import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from analysis.paperwork.questionnaire import questionnaire_html
from evenhand.spec.approval.phrases import Wording
from tests.factories import make_study

pytestmark = pytest.mark.django_db

EVERYTHING = {
    "screening": [{"key": "adult", "text": "Are you <18?", "options": ["Yes", "No"], "accept": ["No"]}],
    "comparisons": {"blocks": 1},
    "questions": [
        {"key": "party", "text": "Which party?", "place": "before", "options": ["Oak", "Elm"], "other": True},
        {"key": "warm", "text": "How warm?", "type": "slider", "rows": ["Oak", "Elm"], "shuffle": True},
        {"key": "new", "text": "Was it new?", "place": "block", "options": ["All", "None"]},
        {"key": "why", "text": "Why?", "type": "text", "show_if": {"question": "party", "answers": ["Oak"]}},
    ],
    "debrief": "We compared two chatbots. Your code is DONE42: https://panel.example/done?key=s3cret",
    "panel": {"id_parameter": "pid", "return_links": {"complete": "https://panel.example/done?key=s3cret"}},
}


def test_it_holds_every_page_in_order_with_notes_and_writes_nothing():
    study = make_study(**EVERYTHING)
    with CaptureQueriesContext(connection) as queries:
        html = questionnaire_html(study)
    assert all(query["sql"].startswith("SELECT") for query in queries)
    in_order = [
        *("What is recorded", "We store your opinions.", "this survey counts key presses"),
        *("Are you &lt;18?", "goes on only after"),
        *(
            "How it works",
            "Which party?",
            "build a bridge?",
            "build a stadium?",
            "Response 0 to",
            "It is fair.",
        ),
        *("Choose Disagree here.", "Attention check", "Was it new?"),
        *("Response 1 to", "Which response is better?"),
        *("How warm?", "rows are shuffled", "Why?", "Asked only after the answer"),
        *("Your age", "Outskirts", "We compared two chatbots.", "Your completion code"),
    ]
    places = [html.index(text) for text in in_order]
    assert places == sorted(places)
    ids = re.findall(r' id="([^"]*)"', html)
    assert len(ids) == len(set(ids))


def test_it_holds_no_secret_and_needs_no_other_file():
    study = make_study(**EVERYTHING)
    html = questionnaire_html(study)
    assert not re.findall("DONE42|NOPE42|s3cret|<script|<link rel=.stylesheet|/static/|hidden-ash", html)
    assert "DONE42" in study.approval.debrief


def test_it_prints_every_notice_that_the_wording_has():
    make_study(slug="first")
    study = make_study(**EVERYTHING, follows="first")
    html = questionnaire_html(study)
    names = [key.removesuffix("_text") for key in Wording.model_fields if key.endswith("_text")]
    headings = [getattr(study.approval.wording, f"{name}_heading", None) for name in names]
    assert [heading for heading in headings if heading and heading not in html] == []


def test_a_study_without_responses_is_printed_in_its_direction():
    study = make_study(language="he", direction="rtl", blocks=0, comparisons={"blocks": 2})
    study.stimuli.all().delete()
    html = questionnaire_html(study)
    assert '<html lang="he" dir="rtl">' in html and "no responses yet" in html
    assert "A rating block" not in html and "Choose Disagree here." in html
