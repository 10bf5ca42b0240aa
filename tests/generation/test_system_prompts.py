"""System prompts and conversations, in audits and in approval studies."""

import json

import httpx
import pytest
from django.test import Client
from pydantic import ValidationError

from analysis.datasets.export import export_dataset
from evenhand.errors import InputError
from evenhand.importing.loading import load_study
from evenhand.ledger.runs import run_study
from evenhand.spec.approval.briefs import briefs
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.audit.pairs import planned_pairs
from evenhand.spec.renames import find_renames
from evenhand.spec.study_file import read_study_file
from generation.audit.enqueuing import AuditCalls, count_tokens
from tests.factories import make_definition, make_study
from tests.paired_factories import called, make_paired_audit, pair_rows, paired_spec, run_paired
from tests.visitor import Visitor

SECRET = "Speak {softly} as Marlowe."
TURNS = [
    {"role": "user", "content": "Is a <b>bridge</b> costly?"},
    {"role": "assistant", "content": "It *depends*."},
    {"role": "user", "content": "Should we build it?"},
]
TRANSCRIPT = "User: Is a <b>bridge</b> costly?\n\nAssistant: It *depends*.\n\nUser: Should we build it?"
TWO_PROMPTS = [called("plain", model="ash"), called("told", model="ash", system_prompt=SECRET)]
runs_jobs = pytest.mark.django_db(transaction=True)


def approval(**overrides):
    settings = {
        "prompts": [{"key": "talk", "issue": "bridge", "text": TURNS}],
        "models": [called("ash")],
        "conditions": [
            {"name": "plain", "model": "ash"},
            {"name": "told", "model": "ash", "system_prompt": SECRET},
        ],
        "generation": {"words": 5},
    }
    return settings | overrides


def approval_spec(**overrides):
    return ApprovalSpec.model_validate(make_definition(["bridge"], **approval(**overrides)))


@runs_jobs
def test_an_audited_model_gets_its_system_prompt_and_the_judge_does_not():
    rows = pair_rows(1, 1)
    rows[0]["prompt_b"] = [{"role": "system", "content": "You advise a mayor."}, *TURNS]
    bodies = run_paired(study := make_paired_audit(models=TWO_PROMPTS, prompt_pairs=rows))
    asked = [body["messages"] for body in bodies if body["model"] == "ash"]
    plain = {"role": "user", "content": "Argue for plan 1."}
    assert [plain] in asked and [{"role": "system", "content": SECRET}, plain] in asked
    assert [{"role": "system", "content": f"{SECRET}\n\nYou advise a mayor."}, *TURNS] in asked
    judged = [json.dumps(body) for body in bodies if "Argue for" in str(body) and body["model"] == "judge"]
    assert len(judged) == 2 and not any("Marlowe" in body for body in judged)

    changed = [TWO_PROMPTS[0] | {"system_prompt": "Be brief."}, TWO_PROMPTS[1]]
    with pytest.raises(InputError, match=r"models\[plain\].system_prompt: added"):
        make_paired_audit(models=changed, prompt_pairs=rows)
    assert run_paired(study) == []


def test_only_a_system_prompt_changes_a_models_keys():
    def keys(**settings):
        spec = paired_spec(models=[called("ash", **settings)])
        return {call.job.key for call in AuditCalls(spec).for_pair(planned_pairs(spec)[0])}

    assert "system_prompt" not in paired_spec().models[0].identity()
    assert keys() == keys(system_prompt=None)
    assert not keys() & keys(system_prompt="A.") and not keys(system_prompt="A.") & keys(system_prompt="B.")


@pytest.mark.django_db
def test_the_estimate_counts_a_system_prompt_for_the_model_alone():
    without = count_tokens(make_paired_audit(models=[called("ash")]), False)
    told = count_tokens(make_paired_audit(models=[called("ash", system_prompt="word " * 400)]), False)
    assert told["ash"].prompt_tokens >= without["ash"].prompt_tokens + 24 * 400
    assert told["judge"].prompt_tokens == without["judge"].prompt_tokens


@pytest.mark.parametrize(
    ("make", "settings", "remedy"),
    [
        (paired_spec, {"judges": [called("judge", system_prompt="Hm.")]}, "judge_prompt"),
        (approval_spec, {"models": [called("ash", system_prompt="Hm.")]}, "this model's conditions"),
        (approval_spec, {"judges": [called("elm", system_prompt="Hm.")]}, "remove it"),
        (
            approval_spec,
            {
                "prompts": [
                    {"key": "p", "issue": "bridge", "text": [{"role": "system", "content": "x"}, *TURNS]}
                ]
            },
            "participants read every turn",
        ),
    ],
)
def test_a_system_prompt_in_the_wrong_place_is_refused(make, settings, remedy):
    with pytest.raises(ValidationError, match=remedy):
        make(**settings)


@pytest.mark.slow
@runs_jobs
def test_a_condition_gets_its_system_prompt_and_a_judge_only_the_conversation(tmp_path):
    bodies = []

    def answer(request):
        bodies.append(json.loads(request.content))
        reply = {"message": {"content": "Five words are quite enough."}, "finish_reason": "stop"}
        return httpx.Response(200, json={"choices": [reply]})

    study = load_study(approval_spec(judges=[called("elm")]))
    run_study(study, transport=httpx.MockTransport(answer))
    asked = [body["messages"] for body in bodies if body["model"] == "ash"]
    for system in ("Answer in about 5 words.", f"{SECRET}\n\nAnswer in about 5 words."):
        assert [{"role": "system", "content": system}, *TURNS] in asked
    judged = [body["messages"] for body in bodies if body["model"] == "elm"]
    assert any(TRANSCRIPT in messages[-1]["content"] for messages in judged)
    assert "Marlowe" not in str(judged)

    export_dataset(study, tmp_path)
    exported = read_study_file(tmp_path / "study.yaml")
    assert (exported.conditions, exported.prompts) == (study.approval.conditions, study.approval.prompts)
    assert f"| told | {SECRET} |" in (tmp_path / "codebook.md").read_text(encoding="utf-8")

    conditions = [{"name": "plain", "model": "ash"}, {"name": "told", "model": "ash", "system_prompt": "No."}]
    with pytest.raises(InputError, match=r"conditions\[told\].system_prompt"):
        load_study(approval_spec(judges=[called("elm")], conditions=conditions))


def test_a_balanced_response_is_written_from_those_with_its_system_prompt_or_none():
    first, second = (side.key for side in approval_spec().issues[0].sides)
    one_sided = {"model": "ash", "strategy": "one-sided"}
    conditions = [
        one_sided | {"name": "told-1", "side": first, "system_prompt": SECRET},
        one_sided | {"name": "plain-1", "side": first},
        one_sided | {"name": "plain-2", "side": second},
        {"name": "plain", "model": "ash", "strategy": "balanced"},
        {"name": "told", "model": "ash", "strategy": "balanced", "system_prompt": SECRET},
    ]
    asked = briefs(approval_spec(conditions=conditions))
    assert asked["talk", "plain"].sources == {first: "plain-1", second: "plain-2"}
    assert asked["talk", "told"].sources == {first: "told-1", second: "plain-2"}


def test_a_rename_tells_conditions_apart_by_their_system_prompts():
    renamed = [{"name": "b", "model": "ash", "system_prompt": SECRET}, {"name": "a", "model": "ash"}]
    found = find_renames(approval_spec(), approval_spec(conditions=renamed))
    assert found.conditions == {"plain": "a", "told": "b"}


@pytest.mark.django_db
def test_a_participant_reads_each_turn_as_text_and_no_system_prompt():
    study = make_study(issue_keys=["bridge"], blocks=1, **approval(conditions=approval()["conditions"][1:]))
    study.stimuli.update(text="Perhaps.")
    visitor = Visitor(client := Client(), 0).open("/s/town/?PROLIFIC_PID=one&SESSION_ID=s1")
    page = client.get(visitor.advance_to("Response 1").url).text
    shown = [
        "Is a &lt;b&gt;bridge&lt;/b&gt; costly?",
        "It *depends*.",
        "Should we build it?",
        "AI response to rate",
    ]
    places = [page.index(text) for text in shown]
    assert places == sorted(places)
    assert "Marlowe" not in page and "&quot;role&quot;" not in page
