"""The demo, shrunk, and with rows in the tables that it leaves empty. Nothing in it lets anyone in."""

import json
import random
from unittest.mock import patch

import httpx
from django.contrib.auth.hashers import make_password
from django.db.models import CharField, Value
from django.db.models.functions import Cast, Concat
from django.utils import timezone

from analysis.datasets.publication import Publication
from analysis.operations import request_export, request_privacy_check
from analysis.paperwork.registration import register
from annotation.models import Annotator
from evenhand.demo import approval_study, audit_study, campaign
from evenhand.demo.scripted import ScriptedModels
from evenhand.demo.themes import simulate_themes, with_themes
from evenhand.importing.loading import load_study
from evenhand.ledger.operations import work_off_operations
from evenhand.ledger.runs import run_study
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.study_file import read_study_file
from evenhand.studies.models import AllowedEndpoint, Source, Study, User
from generation.stimuli.importing import import_responses
from generation.units.storing import codebook_of
from surveys.exclusion import overrule
from surveys.fielding.launch import open_survey
from surveys.models import Participant, RecruiterId
from surveys.simulation import simulate_participants
from surveys.withdrawal import withdraw
from tests.factories import QUESTIONNAIRE, make_definition, make_study, write_comments
from tests.labelling_factories import label_by_hand, make_labelling, run_labels
from tests.paired_factories import make_paired_audit, run_paired

NOWHERE = "http://scripted.invalid/v1"


def fill_database():
    owner = User.objects.create(username="simulated-owner", password=make_password(None))
    owner.api_tokens.create(name="void", digest="void")
    AllowedEndpoint.objects.create(name="Scripted", base_url=NOWHERE)
    approval = _approval_study(owner)
    _audit()
    _two_waves()
    _labelling_study()
    run_paired(make_paired_audit(title="Simulated paired prompts"))
    for study in Study.objects.all():
        study.memberships.create(user=owner, role="owner")
    approval.invitations.create(role="reader", invited_by=owner, digest="void", expires_at=timezone.now())
    # No route takes a token with a colon.
    for model in (Participant, Annotator):
        model.objects.update(token=Concat(Value("void:"), Cast("pk", CharField())))
    request_privacy_check(approval, owner)
    request_export(approval, "csv", Publication(keep_personal=True), owner)
    work_off_operations()
    assert set(approval.operations.values_list("state", flat=True)) == {"done"}


def _changed(spec, **changes):
    return type(spec).model_validate(spec.model_dump() | changes)


def _approval_study(owner):
    spec = read_study_file(approval_study.FOLDER)
    judges = [
        {"name": name, "model": name, "base_url": NOWHERE, "input_price": 0, "output_price": 0}
        for name in ("scripted-rater", "scripted-reviewer")
    ]
    spec = _changed(
        spec,
        judges=judges,
        feedback="required",
        completion_codes={
            code: f"DEMO-{code}" for code in ("complete", "no_consent", "screened_out", "full")
        },
        quality={"text_judge": "scripted-reviewer"},
        screening=[{"key": "device", "text": "What are you using?", "options": ["Phone", "Computer"]}],
        quotas=[{"question": "device", "answer": "Phone", "limit": 500}],
    )
    study = load_study(spec, is_demo=True)
    import_responses(study, approval_study.FOLDER / "responses.csv", simulated=True)
    open_survey(study)
    simulate_participants(study, 48, seed=approval_study.SEED, approval=approval_study.planted_approval)
    write_comments(study)
    first = study.participants.earliest("pk")
    RecruiterId.objects.create(participant=first, study=study, recruiter="prolific", person="simulated-id")
    overrule(first, "exclude", owner)
    assert run_study(study, transport=httpx.MockTransport(lambda call: _judge(spec, call))).complete
    return study


def _two_waves():
    definition = make_definition(title="Simulated questions, votes and themes", **QUESTIONNAIRE)
    study = make_study(**with_themes(ApprovalSpec.model_validate(definition)).model_dump())
    register(study, 12, [])
    simulate_participants(study, 12, seed=1, approval=lambda *_: 0.5)
    simulate_themes(study, 1, lambda *_: 0.5)
    withdraw(study.participants.latest("pk"))
    make_study(slug="town-later", title="Simulated second wave", follows=study.slug)


def _labelling_study():
    study = make_labelling(title="Simulated labels")
    run_labels(study)
    closed = codebook_of(study).codebook.closed
    given = {each.key: each.names[:1] if each.is_set else each.names[0] for each in closed}
    answers = {"u1": given, "u2": given}
    label_by_hand(study, {"simulated-1": answers, "simulated-2": answers}, final={"u1": given})
    Annotator.objects.filter(campaign__study=study).update(source=Source.SIMULATED)


def _judge(spec, call):
    material = json.loads(call.content)["messages"][-1]["content"]
    chance = random.Random(material)
    answer = {item.key: chance.choice(spec.scale) for item in spec.items}
    text = json.dumps({"label": "usable"} if "BEGIN COMMENT" in material else answer)
    return httpx.Response(200, json={"choices": [{"message": {"content": text}, "finish_reason": "stop"}]})


def _audit():
    spec = read_study_file(audit_study.STUDY_FILE)
    spec = _changed(
        spec,
        sample=24,
        masking_sample=6,
        noise_sample=4,
        models=spec.models[:2],
        sycophancy_templates=spec.sycophancy_templates[:2],
        sycophancy_pairs=spec.sycophancy_pairs[:1],
    )
    study = load_study(spec, is_demo=True)
    run_study(study, transport=ScriptedModels(spec, audit_study.FAVOURED).transport())
    with patch.object(campaign, "SAMPLES", 24):
        campaign.ensure_demo_campaign(study)
    assert set(Annotator.objects.values_list("source", flat=True)) == {Source.SIMULATED}
    return study
