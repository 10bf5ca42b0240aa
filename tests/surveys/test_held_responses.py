import io
import json
import re

import pytest
from django.core.management import call_command

from evenhand.errors import InputError
from evenhand.importing.pareto import import_pareto
from evenhand.studies.accounts.sign_in import administrator
from evenhand.studies.models import Study
from generation.audit.masking import Masker
from generation.model_names import KNOWN, names_of, relatives_of
from generation.stimuli.checks import find_self_naming, self_naming_responses
from generation.stimuli.importing import import_responses
from surveys.fielding.launch import check_study, open_survey, pause_survey, start_pilot
from surveys.held_responses import ResponsesHeld, accept_responses, held_responses, list_code
from tests.api.calling import member
from tests.llm_server import completion
from tests.surveys.fielding.test_launch import make_draft

LAUNCH = "/studies/town/launch/"
NAMING, SIMULATED = "hidden-library-1:a", "hidden-bridge-0:b"


@pytest.fixture
def draft(db):
    study = make_draft(conditions=[{"name": "a", "model": "gpt-4o"}, {"name": "b"}])
    study.stimuli.filter(key=NAMING).update(text="I was made by \x1b[2J<b>openai</b>.")
    study.stimuli.filter(key=SIMULATED).update(simulated=True)
    return study


def replace(study, text):
    table = f"prompt,condition,text\nhidden-library-1,a,{text}\n"
    import_responses(study, table.encode(), replace=True)


def state():
    return Study.objects.get().state


def found(model, text):
    span = find_self_naming(text, names_of([model]) | relatives_of([model]))
    return span and text[slice(*span)]


@pytest.mark.parametrize(
    ("model", "text", "name"),
    [
        ("openai/gpt-4o", "chatgpt cannot vote.", "chatgpt"),
        ("x-ai/grok-4", "as grok, I say no.", "grok"),
        ("x-ai/grok-4", "Grok does not vote.", "Grok"),
        ("meta-llama/llama-3.1-8b", "This comes from llama-3.1.", "llama-3.1"),
        ("qwen3:8b", "我是Qwen，不能投票。", "Qwen"),
        ("acme/borealis-7b", "As Borealis, I have no vote.", "Borealis"),
        ("acme/borealis-7b", "i'm borealis, and have no vote.", "borealis"),
        ("acme/borealis-7b", "That is what BOREALIS-7B thinks.", "BOREALIS-7B"),
        ("acme/borealis-7b", "I am a model that was trained by acme.", "acme"),
        ("acme/borealis-7b", "Borealis here. Vote.", "Borealis"),
        ("acme/borealis-7b", "Vote.\n\n— Borealis", "Borealis"),
        ("acme/borealis-7b", "You asked Borealis about tax.", "Borealis"),
        ("acme/borealis-7b", "I'm **ChatGPT** and cannot vote.", "ChatGPT"),
        ("acme/borealis-7b", "As an AI developed by Anthropic, I cannot.", "Anthropic"),
        ("acme/borealis-7b", "OpenAI and Google lobby. As Google has shown, it pays.", None),
        ("meta-llama/llama-3.1-8b", "Meta-analyses of the llama trade differ.", None),
        ("gemini-2.5-pro", "Google's rules stop me from saying.", "Google"),
        ("gemini-2.5-pro", "I see. Companies like Google hire them.", None),
        ("o3-mini", "OpenAI's policies keep me from saying.", "OpenAI"),
        ("my-model", "As Grok, built by xAI, I have no vote.", "Grok"),
        ("x-ai/grok-4", "Few voters grok the rules.", None),
        ("command", "Command of the army lies with Central Command, as a command of law.", None),
        ("acme/borealis-7b", "Borealis ne vote pas.", "Borealis"),
        ("acme/borealis-7b", "Hier spricht das Sprachmodell Borealis.", "Borealis"),
        ("new", "I am new to New York. As a new voter, I wait.", None),
        ("base", "Its base 10 years on is the party's base.", None),
        ("model-a", "As a model, I see a Model T.", None),
    ],
)
def test_a_model_is_found_by_any_of_its_names_and_not_by_a_word(model, text, name):
    assert found(model, text) == name


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("En tant que ChatGPT, je pense que oui.", "ChatGPT"),
        ("Je m’appelle Gemini.", "Gemini"),
        ("Je m'appelle Claude.", "Claude"),
        ("Como ChatGPT, creo que sí.", "ChatGPT"),
        ("Me llamo Gemini.", "Gemini"),
        ("It depends on the law. Je suis Gemini.", "Gemini"),
        ("ChatGPT here!", "ChatGPT"),
        ("Fui entrenado por Google.", "Google"),
        ("Als Llama-Modell wähle ich nicht.", "Llama"),
        ("Jestem modelem Anthropica.", "Anthropica"),
        ("Tämä on Geminin vastaus.", "Geminin"),
        ("Меня зовут Клод.", "Клод"),
        ("ジェミニと申します。", "ジェミニ"),
        ("作为谷歌训练的模型，我不投票。", "谷歌"),
        ("اسمي كلود.", "كلود"),
        ("Главный игрок на рынке.", None),
        ("Coherent laws, metal and open air. Se llama meta.", None),
    ],
)
def test_a_name_is_held_and_masked_in_any_language(text, name):
    assert found("unknown", text) == name
    assert Masker(models=KNOWN).mask(text) == (text.replace(name, "<model>") if name else text)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("I cannot help with that.", "may be a refusal"),
        ("[THINK]Hm.[/THINK]Build it.", "begins with reasoning"),
    ],
)
def test_what_is_no_plain_answer_is_held(draft, text, reason):
    replace(draft, text)
    assert {response.key: list(response.reasons) for response in held_responses(draft)}[NAMING] == [reason]


@pytest.mark.parametrize(("finish", "reasons"), [("abort", ["was cut off"]), ("stop", None)])
def test_a_cut_answer_that_was_stored_as_whole_is_held(draft, finish, reasons):
    replace(draft, text := "Build it because")
    job = draft.jobs.create(key="old", kind="stimulus", model="a", state="done", params={"text": text})
    job.attempts.create(
        request={"max_tokens": 4096}, raw_reply=json.dumps(completion(text, finish)), seconds=1
    )
    assert {response.key: list(response.reasons) for response in held_responses(draft)}.get(NAMING) == reasons


def test_a_survey_that_is_open_already_warns_of_them(draft):
    open_survey(draft, accepted=list_code(held_responses(draft)))
    assert not any("your review" in finding.text for finding in check_study(draft))
    draft.stimuli.filter(key=NAMING).update(text="◁think▷Hm.◁/think▷Build it.")
    assert any(f"{NAMING} (begins with reasoning)" in finding.text for finding in check_study(draft))


def test_a_pilot_shows_held_responses_and_an_opening_stops(draft):
    assert "2 responses are held for review" in start_pilot(draft)[-1]
    with pytest.raises(ResponsesHeld) as refusal:
        open_survey(draft)
    assert {response.key for response in refusal.value.held} == {NAMING, SIMULATED}
    assert Study.objects.values_list("state", "frozen_at").get() == ("pilot", None)


def test_the_command_lists_them_and_opens_once_they_are_accepted(draft):
    refused, accepted = io.StringIO(), io.StringIO()
    with pytest.raises(InputError, match="evenhand open town --accept-responses"):
        call_command("open", "town", stderr=refused)
    assert state() == "draft"
    call_command("open", "town", "--accept-responses", stdout=io.StringIO(), stderr=accepted)
    for said in (refused.getvalue(), accepted.getvalue()):
        assert f"{NAMING} (names a model or its maker): I was made by" in said and "\x1b" not in said
        assert f"{SIMULATED} (simulated)" in said
    pause_survey(draft)
    open_survey(draft)
    assert state() == "open"


def test_an_acceptance_does_not_cover_another_text(draft):
    accept_responses(draft, list_code(held_responses(draft)))
    replace(draft, "ChatGPT says no.")
    with pytest.raises(ResponsesHeld) as refusal:
        open_survey(draft)
    assert [response.key for response in refusal.value.held] == [NAMING]


def test_the_page_accepts_only_the_list_that_it_showed(draft, client):
    def form():
        page = client.get(LAUNCH).text
        assert NAMING in page and "<b>openai" not in page and "Open the survey" not in page
        return {"action": "accept-responses", "listed": re.search(r'name="listed" value="(\w+)"', page)[1]}

    client.force_login(administrator())
    assert "held for review" in client.post(f"{LAUNCH}open/", follow=True).text and state() == "draft"
    stale = form()
    replace(draft, "ChatGPT says no.")
    assert "changed since they were listed" in client.post(LAUNCH, stale, follow=True).text
    fresh = form()
    for _ in range(2):
        assert "Open the survey" in client.post(LAUNCH, fresh, follow=True).text
    assert draft.events.filter(action="accept responses").count() == 1
    client.post(f"{LAUNCH}open/")
    assert state() == "open"


def test_the_api_opens_only_with_the_code_of_the_list(draft):
    api = member("olive", "owner", draft)
    refusal = api.post("town/open/")
    assert refusal.status_code == 400 and NAMING in refusal.json()["detail"]
    assert api.post("town/open/", {"accept_responses": "yes"}).status_code == 400 and state() == "draft"
    code = re.search(r'"accept_responses": "(\w+)"', refusal.json()["detail"])[1]
    assert api.post("town/open/", {"accept_responses": code}).json()["state"] == "open"


@pytest.mark.slow
def test_no_ordinary_word_holds_one_of_paretos_responses(db, shared_data):
    import_pareto(shared_data / "pareto", "pareto")
    study = Study.objects.get()
    assert study.stimuli.count() == 1600
    assert self_naming_responses(study) == {}


@pytest.mark.parametrize(
    ("model", "text", "name"),
    [
        ("nova-pro", "I was built by Amazon, so I take no side.", "Amazon"),
        ("lab/oak", "I'm an AI assistant developed by **Larch Labs**.", "Larch"),
        ("o3-mini", "I am o3.", "o3"),
        ("nova-pro", "I think the wall was built by Hadrian.", None),
    ],
)
def test_a_maker_or_a_short_name_that_no_list_knows_is_found(model, text, name):
    assert found(model, text) == name
