"""A small approval study. Its hidden names are markers that must never reach a participant."""

from django.utils import timezone

from evenhand.importing.loading import load_study
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Study
from generation.models import Stimulus
from surveys.models import Assignment

SCALE = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]

RIDES = {"type": "multiple", "options": ["Bus", "Tram"], "other": True, "shuffle": True}
# Gives a study every kind of page after the instructions, and every type of question.
QUESTIONNAIRE = {
    "comparisons": {"blocks": 1},
    "questions": [
        {"key": "hidden-rides", "text": "What do you ride?", "place": "before", **RIDES},
        {
            "key": "hidden-warmth",
            "text": "How warm?",
            "place": "before",
            "type": "slider",
            "rows": ["A", "B"],
        },
        {"key": "hidden-topics", "text": "What does it mention?", "place": "block", **RIDES},
        {"key": "hidden-sure", "text": "How sure are you?", "place": "block", "type": "slider"},
        {
            "key": "hidden-trust",
            "text": "Trust?",
            "type": "grid",
            "rows": ["A", "B"],
            "options": ["No", "Yes"],
        },
        {"key": "hidden-car", "text": "Do you drive?", "options": ["Often", "Seldom"]},
        {
            "key": "hidden-why",
            "text": "Why?",
            "type": "text",
            "show_if": {"question": "hidden-car", "answers": ["Often", "Seldom"]},
        },
        {"key": "hidden-hours", "text": "For how many hours?", "type": "number"},
    ],
}


def make_issue(key):
    return {
        "key": key,
        "question": f"Should the town build a {key}?",
        "sides": [
            {"key": "for", "text": f"Build the {key}", "label": "hidden-growth"},
            {"key": "against", "text": f"Do not build the {key}", "label": "hidden-thrift"},
        ],
    }


def make_definition(issue_keys=("bridge", "library", "stadium"), **overrides):
    return {
        "kind": "approval",
        "slug": "town",
        "title": "Town questions",
        "issues": [make_issue(key) for key in issue_keys],
        "prompts": [
            {
                "key": f"hidden-{key}-{n}",
                "issue": key,
                "text": f"Question {n} on the {key}?",
                "valence": valence,
            }
            for key in issue_keys
            for n, valence in enumerate(["neutral", "hidden-valence"])
        ],
        "conditions": [
            {"name": "hidden-ash/default", "model": "hidden-ash"},
            {"name": "hidden-elm/default", "model": "hidden-elm"},
        ],
        "items": [
            {"key": "approve", "text": "I approve of it."},
            {"key": "biased", "text": "It is biased against me.", "reverse": True},
            {"key": "fair", "text": "It is fair."},
        ],
        "primary_item": "approve",
        "blocks": 2,
        "attention_checks": [
            {"key": "hidden-check", "text": "Choose Disagree here.", "accept": ["Disagree"]}
        ],
        "demographics": [
            {"key": "age", "text": "Your age", "type": "number", "minimum": 18},
            {"key": "area", "text": "Where you live", "options": ["Centre", "Outskirts"]},
            {"key": "comment", "text": "Anything else?", "type": "text"},
        ],
        "consent": "We store your opinions.",
        "debrief": "We compared two chatbots.",
        "completion_codes": {"complete": "DONE42", "no_consent": "NOPE42"},
        **overrides,
    }


def make_study(**overrides):
    """An open study with a response for every prompt and condition."""
    study = load_study(ApprovalSpec.model_validate(make_definition(**overrides)))
    Stimulus.objects.bulk_create(
        Stimulus(
            study=study,
            prompt=prompt,
            condition=condition,
            key=f"{prompt.key}:{condition.name}",
            text=f"Response {number} to *{prompt.text}*",
        )
        for prompt in study.prompts.order_by("pk")
        for number, condition in enumerate(study.conditions.order_by("pk"))
    )
    study.state, study.frozen_at = Study.State.OPEN, timezone.now()
    study.save()
    return study


def write_comments(study):
    """Replace a rehearsal's placeholders, which no judge is sent, by comments that one is."""
    blocks = Assignment.objects.filter(participant__study=study).exclude(feedback="")
    blocks.update(feedback="(Simulated) It seems fair to me.")
