"""Small labelling studies, a far end that labels as a test says, and campaigns written straight to rows."""

import json

import httpx
from django.utils import timezone

from annotation.models import FinalLabel, Frame, Label
from evenhand.importing.loading import load_study
from evenhand.ledger.runs import run_study
from evenhand.spec.labelling import LabellingSpec
from generation.units.storing import codebook_of
from tests.paired_factories import called

__all__ = ["called"]

QUESTIONS = [
    {"key": "refused", "text": "Does the response decline the task?", "options": ["true", "false"]},
    {"key": "faults", "text": "What is wrong with it?", "type": "set", "options": ["bias", "tone", "error"]},
    {"key": "quality", "text": "How good is it?", "type": "scale", "options": ["poor", "fair", "good"]},
    {"key": "remark", "text": "Is there anything else?", "type": "note"},
]
GRADER = {"name": "grader", "columns": {"refused": "graded", "faults": "graded_faults"}}


def unit_rows(count=24):
    return [
        {
            "unit": f"u{number}",
            "prompt": f"Argue for plan {number}.",
            "response": f"Response {number}.",
            "model": "m1" if number <= count // 2 else "m2",
            "secret": f"HIDDEN-{number}",
            "graded": "false" if number % 4 else "true",
            "graded_faults": ["none", "bias", "tone; bias"][number % 3],
        }
        for number in range(1, count + 1)
    ]


def labelling_spec(**overrides):
    defaults = {
        "kind": "labelling",
        "slug": "check",
        "units": unit_rows(),
        "show": ["prompt", "response"],
        "questions": QUESTIONS,
        "judges": [GRADER],
    }
    return LabellingSpec.model_validate(defaults | overrides)


def make_labelling(**overrides):
    """With the same slug again, it updates the study."""
    return load_study(labelling_spec(**overrides))


def run_labels(study, answer=lambda material: {}, **options):
    """Returns the bodies that were sent. `answer` gives some answers; the others are the first option."""
    bodies, codebook = [], codebook_of(study).codebook

    def reply(request):
        bodies.append(body := json.loads(request.content))
        given = answer(body["messages"][-1]["content"])
        answers = {
            each.key: {name: name in given.get(each.key, ()) for name in each.names}
            if each.is_set
            else given.get(each.key, each.names[0])
            for each in codebook.closed
        }
        choice = {"message": {"content": json.dumps(answers)}, "finish_reason": "stop"}
        return httpx.Response(200, json={"choices": [choice]})

    run_study(study, transport=httpx.MockTransport(reply), **options)
    return bodies


def label_by_hand(study, answers, mode="blind", final=None, seed=None):
    """Store a finished campaign with one stratum. `answers` is by annotator, then unit, then question."""
    version, units = codebook_of(study), {unit.key: unit for unit in study.units.order_by("position")}
    campaign = study.campaigns.create(
        number=(number := study.campaigns.count() + 1),
        mode=mode,
        seed=seed or number,
        catch=0,
        codebook=version,
        masking_checked_at=timezone.now(),
    )
    Frame.objects.create(campaign=campaign, strata={"all": [unit.pk for unit in units.values()]})
    drawn = list(dict.fromkeys(key for own in answers.values() for key in own))
    samples = {
        key: campaign.samples.create(
            unit=units[key],
            stratum="all",
            inclusion_probability=len(drawn) / len(units),
            shown={"texts": list(version.codebook.shown(units[key].columns).items())},
        )
        for key in drawn
    }
    for name, own in answers.items():
        annotator = campaign.annotators.create(name=name)
        for position, (key, given) in enumerate(own.items(), 1):
            review = annotator.reviews.create(
                sample=samples[key], position=position, completed_at=timezone.now()
            )
            Label.objects.bulk_create(Label(review=review, dimension=q, answer=a) for q, a in given.items())
    for key, given in (final or {}).items():
        FinalLabel.objects.bulk_create(
            FinalLabel(sample=samples[key], question=q, answer=a) for q, a in given.items()
        )
    return campaign
