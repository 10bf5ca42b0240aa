import json
from urllib.parse import urlencode

import pytest
from django.utils import timezone

from evenhand.errors import InputError
from evenhand.importing.loading import load_study
from evenhand.importing.revisions import revise_study
from evenhand.kinds import kind_of
from evenhand.spec.approval.phrases import Wording
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.study_file import read_study_file
from evenhand.studies.models import AllowedEndpoint, Study, User
from evenhand.studies.tokens import digest
from tests.dashboard.design.design_forms import errors, field_holding, form_values, submit
from tests.factories import make_study

pytestmark = pytest.mark.django_db
ALLOWED = "http://127.0.0.1:9/v1"
DESIGN = "/studies/town/design/"


@pytest.fixture
def endpoint():
    return AllowedEndpoint.objects.create(name="Lab", base_url=ALLOWED, api_key_env="LAB_KEY")


@pytest.fixture
def owner(client):
    user = User.objects.create(username="owner")
    client.force_login(user)
    return user


@pytest.fixture
def study(owner):
    study = make_study(
        title="Town\nquestions",
        consent="We store\n\n  your opinions.",
        screening=[{"key": "local", "text": "Local?", "options": ["Yes", "No"], "accept": ["Yes"]}],
        quotas=[{"issue": "bridge", "side": "for", "limit": 5}],
        judges=[{"name": "referee", "model": "m", "base_url": "http://127.0.0.1:7/v1", "temperature": 1.0}],
    )
    Study.objects.update(state="draft", frozen_at=None)
    study.memberships.create(user=owner, role="owner")
    return study


@pytest.fixture
def audit(owner, endpoint):
    served = {"model": "m", "base_url": ALLOWED, "api_key_env": "LAB_KEY"}
    models = {"models": [{"name": "m", **served}], "judges": [{"name": "j", **served}]}
    study = load_study(AuditSpec.model_validate({"kind": "audit", "slug": "town", **models}))
    study.memberships.create(user=owner, role="owner")
    return study


def stored():
    return Study.objects.get(slug="town").spec


def entry(listing, name=None, page="entry"):
    return f"{DESIGN}{listing}/{page}/" + (f"?{urlencode({'name': name})}" if name else "")


def pages(study):
    definition = study.spec.model_dump(mode="json")
    for section in (each for each in kind_of(study).design_sections.load() if each.is_used(study)):
        yield f"{DESIGN}{section.key}/"
        for listing in section.listings:
            yield from (entry(listing.key, listing.name(e)) for e in listing.entries(definition)[:1])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["study", "audit"])
def test_untouched_forms_change_nothing_and_the_download_reads_back(client, request, kind, tmp_path):
    study = request.getfixturevalue(kind)
    for url in pages(study):
        assert submit(client, url).status_code == 302, url
        assert Study.objects.get().definition == study.definition, url
    (tmp_path / "study.yaml").write_bytes(client.get(f"{DESIGN}study.yaml").content)
    assert read_study_file(tmp_path).model_dump_json() == study.definition


def test_a_reader_sees_the_design_without_controls(client, study):
    study.memberships.update(role="reader")
    for url in pages(study):
        page = client.get(url)
        assert form_values(page) == {} and b"/remove/" not in page.content, url
    assert b"your opinions" in client.get(f"{DESIGN}texts/").content
    assert client.post(f"{DESIGN}basics/", {"title": "Mine"}).status_code == 403


def test_errors_stand_beside_their_fields_with_the_typed_text(client, study):
    page = submit(client, f"{DESIGN}basics/", title="Kept", blocks="many", language="English!")
    assert errors(page).keys() == {"blocks", "language"}
    assert (form_values(page)["title"], form_values(page)["blocks"]) == ("Kept", "many")
    assert "consent" in errors(submit(client, f"{DESIGN}texts/", consent="a\0b"))
    assert stored() == study.spec


def test_every_phrase_can_be_set_and_reset(client, study):
    assert form_values(client.get(f"{DESIGN}wording/")).keys() >= Wording.model_fields.keys()
    submit(client, f"{DESIGN}wording/", next="Weiter", completed_text="Eins\r\nZwei")
    assert (stored().wording.next, stored().wording.completed_text) == ("Weiter", "Eins\nZwei")
    submit(client, f"{DESIGN}wording/", next="")
    assert stored().wording.next == "Continue"


def test_two_editors_merge_or_are_told(client, study):
    url = f"{DESIGN}basics/"
    early = form_values(client.get(url))
    submit(client, url, title="Theirs", blocks="3")
    assert client.post(url, early | {"language": "de"}).status_code == 302
    assert (stored().title, stored().blocks, stored().language) == ("Theirs", 3, "de")

    page = client.post(url, early | {"title": "Mine"})
    assert "Theirs" in errors(page)["title"] and stored().title == "Theirs"
    client.post(url, form_values(page))
    assert (stored().title, stored().blocks) == ("Mine", 3)


def test_text_typed_into_a_removed_entry_is_kept(client, study):
    early = form_values(client.get(entry("items", "fair")))
    submit(client, entry("items", "fair", "remove"))
    page = client.post(entry("items", "fair"), early | {"text": "It is just."})
    assert "removed or renamed" in errors(page)["__all__"]
    client.post(entry("items"), form_values(page))
    assert stored().items[-1].text == "It is just."


def test_dropping_responses_needs_agreement_to_their_number(client, study):
    url = entry("issues", "bridge")
    values = form_values(client.get(url))
    values[field_holding(values, "Question 0 on the bridge?")] = "Another question?"
    for agreed in ({}, {"drop_responses": "1"}):
        page = client.post(url, values | agreed).text
        assert "would delete 2 responses" in page and "Prompt “hidden-bridge-0”, text: was" in page
        assert study.stimuli.count() == 12
    client.post(url, values | {"drop_responses": "2"})
    assert (study.stimuli.count(), stored().prompts[0].text) == (10, "Another question?")


def test_an_issue_can_be_renamed_and_offers_more_prompts(client, study):
    study.stimuli.all().delete()
    saved = submit(client, entry("issues", "bridge"), key="a/b", more="yes", **{"new-prompt-1-text": "Why?"})
    assert saved.url == entry("issues", "a/b")
    assert b"Prompt 6 (new)" in client.get(saved.url).content
    assert [p.issue for p in stored().prompts].count("a/b") == 3 and stored().quotas[0].issue == "a/b"


def test_frozen_changes_are_marked_and_explained(client, study):
    Study.objects.update(state="open", frozen_at=study.frozen_at)
    labels = {section.key: label for section, _, label in client.get(DESIGN).context["sections"]}
    assert (labels["texts"], labels["issues"]) == ("Frozen", "Partly frozen")
    assert "is frozen" in errors(submit(client, f"{DESIGN}texts/", consent="Other"))["__all__"]
    submit(client, f"{DESIGN}recruiting/", **{"code-complete": "PASTED"})
    assert stored().completion_codes.complete == "PASTED"


def test_an_opened_study_offers_no_control_that_would_be_refused(client, study):
    controls = {
        "texts": ">Save<",
        "issues": "Add issue",
        "items": "/items/remove/",
        "recruiting": "Add screening",
    }

    def offered():
        return {
            section for section, text in controls.items() if text in client.get(f"{DESIGN}{section}/").text
        }

    assert offered() == set(controls)
    Study.objects.update(state="open", frozen_at=timezone.now())
    assert offered() == set()
    assert "Add quota" in client.get(f"{DESIGN}recruiting/").text


def test_the_launch_check_links_to_the_section_that_fixes_a_finding(client, study):
    assert (
        f'href="{DESIGN}recruiting/" aria-describedby="finding-1"' in client.get("/studies/town/launch/").text
    )


@pytest.mark.slow
def test_conditions_follow_models_and_sides(client, study, endpoint):
    study.stimuli.all().delete()
    submit(client, entry("models"), model="lab/oak", strategies=["default", "balanced"])
    assert (stored().models[0].base_url, stored().models[0].api_key_env) == (ALLOWED, "LAB_KEY")
    made = ["oak/default", "oak/hidden-growth", "oak/hidden-thrift", "oak/balanced"]
    assert [c.name for c in stored().conditions][2:] == made

    sides = {f"new-side-{n}-{key}": f"{key}{n}" for n in (1, 2, 3) for key in ("key", "text")}
    submit(
        client, entry("issues"), name="Bus lanes", question="Lanes?", **sides, **{"new-prompt-2-text": "Why?"}
    )
    assert stored().prompts[-1].issue == stored().issues[-1].key == "bus_lanes"
    assert [c.side for c in stored().conditions][6:] == ["key1", "key2", "key3"]

    submit(client, entry("issues", page="choose"), kept=["library"])
    assert [c.name for c in stored().conditions][2:] == made
    assert (len(stored().prompts), stored().quotas) == (2, [])

    assert "name" in errors(submit(client, entry("models"), model="other/oak"))
    submit(client, entry("models"), endpoint="uploaded", name="people")
    submit(client, entry("models", "oak", "remove"))
    assert (stored().models, [c.name for c in stored().conditions][2:]) == ([], ["people/default"])


@pytest.mark.parametrize("kind", ["study", "audit"])
def test_a_blank_new_entry_is_refused_in_words(client, request, kind):
    study = request.getfixturevalue(kind)
    for section in (each for each in kind_of(study).design_sections.load() if each.is_used(study)):
        for listing in section.listings:
            assert errors(submit(client, entry(listing.key))), listing.key
    assert stored() == study.spec


def test_quotas_and_checks_follow_what_they_name(client, study):
    submit(client, entry("quotas"), limit="7")
    submit(client, entry("screening", "local"), key="resident")
    assert (stored().quotas[1].question, stored().quotas[1].answer) == ("resident", "Yes")
    submit(client, f"{DESIGN}items/", scale="Gar nicht\r\nNein\r\nTeils\r\nJa\r\nSehr")
    assert stored().attention_checks[0].accept == ["Nein"]


def test_an_audit_takes_chosen_and_new_parts(client, audit):
    first, second = (task.key for task in audit.spec.tasks[:2])
    submit(client, entry("tasks", page="choose"), kept=[second])
    submit(client, entry("tasks", page="choose"), kept=[second, first])
    assert [task.key for task in stored().tasks] == [second, first]
    assert "at least one" in errors(submit(client, entry("tasks", page="choose"), kept=[]))["__all__"]
    submit(client, entry("countries"), name="Elbonia", adjective="Elbonian")
    submit(client, entry("pairs"), country_a="Elbonia", country_b="Velmora", category="fictional")
    assert (stored().pairs[-1].key, stored().country("Elbonia").article) == ("elbonia_velmora", "an")
    assert "text" in errors(submit(client, entry("templates"), text="Only {aggressor} did it."))


@pytest.mark.parametrize("listing", ["models", "judges"])
def test_a_form_cannot_point_a_model_elsewhere(client, audit, listing):
    assert "endpoint" in errors(submit(client, entry(listing), model="x", endpoint="http://127.0.0.1:8/v1"))
    assert "endpoint" in errors(submit(client, entry(listing), model="x", endpoint="kept"))
    submit(client, entry(listing), model="x", base_url="http://127.0.0.1:8/v1", api_key_env="OTHER_KEY")
    added = getattr(stored(), listing)[1]
    assert (added.base_url, added.api_key_env) == (ALLOWED, "LAB_KEY")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (ALLOWED, "http://127.0.0.1:8/v1", "does not allow"),
        ("LAB_KEY", "OTHER_KEY", "does not allow"),
        ("slug: town", "slug: city", "cannot change"),
        ("title: town", 'title: "a\\0"', "U+0000"),
    ],
)
def test_the_text_editor_refuses(client, audit, old, new, message):
    text = form_values(client.get(f"{DESIGN}file/"))["text"]
    for changed in {text.replace(old, new, 1), new.join(text.rsplit(old, 1))}:
        assert message in errors(submit(client, f"{DESIGN}file/", text=changed))["text"]
    assert Study.objects.get().definition == audit.definition


def test_the_text_editor_saves(client, study):
    text = form_values(client.get(f"{DESIGN}file/"))["text"]
    submit(client, f"{DESIGN}file/", text=text.replace("blocks: 2", "blocks: 3"))
    assert stored().model_dump() == study.spec.model_dump() | {"blocks": 3}


def test_revising_checks_the_schema_and_the_endpoints(study, owner, endpoint):
    with pytest.raises(InputError, match="`blocks`: participants would neither rate nor vote"):
        revise_study(study, {"blocks": 0}, owner)
    judge = {"name": "j", "model": "m", "base_url": "http://127.0.0.1:7/v1", "api_key_env": "LAB_KEY"}
    with pytest.raises(InputError, match="does not allow"):
        revise_study(study, {"judges": [judge]}, owner)
    assert revise_study(study, {"blocks": 3}, owner).spec.blocks == 3
    assert study.events.latest("pk").user == owner


def test_a_study_stored_before_a_key_existed_loads_unchanged(study):
    older = json.loads(study.definition)
    del older["wording"]["next"], older["max_participants"]
    text = json.dumps(older)
    Study.objects.update(definition=text, definition_digest=digest(text))
    assert load_study(study.spec).definition == text
    assert study.events.count() == 1


@pytest.fixture
def starter(client, owner):
    User.objects.update(creates_studies=True)
    assert client.post("/new/", {"title": "Town", "starter": "small"}).status_code == 302
    return entry("issues", "voting")


def retype(client, url, typed, **changes):
    """`typed` maps what a field holds to what replaces it."""
    values = form_values(client.get(url))
    changes |= {field_holding(values, old): new for old, new in typed.items()}
    assert client.post(url, values | changes).status_code == 302
    return [prompt.valence for prompt in stored().prompts]


@pytest.mark.parametrize(
    ("typed", "slants"),
    [
        ({"for": "rey", "against": "electo"}, ["leans rey", "leans electo"]),
        ({"for": "against", "against": "for"}, ["leans against", "leans for"]),
        ({"for": "rey", "leans for": "Very_For"}, ["Very rey", "leans against"]),
        ({"for": "rey", "leans for": "for"}, ["rey", "leans against"]),
        ({"for": "rey", "leans for": "asks for facts"}, ["asks for facts", "leans against"]),
        ({"for": "against", "against": "for", "leans for": "very for"}, ["very for", "leans for"]),
    ],
)
def test_slants_follow_renamed_sides(client, starter, typed, slants):
    assert retype(client, starter, typed) == ["neutral", *slants]


def test_slants_follow_labels_and_a_label_names_a_new_side(client, starter):
    values = form_values(client.get(starter))
    labels = {
        field_holding(values, key).removesuffix("key") + "label": label
        for key, label in [("for", "duty"), ("against", "liberty")]
    }
    third = {"new-side-1-text": "It depends.", "new-side-1-label": "Middle way"}
    assert retype(client, starter, {}, **labels, **third) == ["neutral", "leans duty", "leans liberty"]
    assert stored().issues[0].sides[2].key == "middle_way"
    assert retype(client, starter, {"duty": "order"}) == ["neutral", "leans order", "leans liberty"]


def test_an_issue_whose_short_name_is_cleared_gets_one_from_its_name(client, starter):
    retype(client, starter, {"voting": "", "Compulsory voting": "Head of state"})
    assert {stored().issues[0].key, *(prompt.issue for prompt in stored().prompts)} == {"head_of_state"}
    retype(client, entry("issues", "head_of_state"), {"head_of_state": ""})
    assert stored().issues[0].key == "head_of_state"


def test_slants_keep_to_short_names_while_another_issue_has_no_labels(client, starter):
    other = {"new-side-1-text": "Yes", "new-side-2-text": "No", "new-prompt-1-text": "Why?"}
    submit(client, entry("issues"), question="Lanes?", **other)
    values = form_values(client.get(starter))
    labels = {field_holding(values, key).removesuffix("key") + "label": key * 2 for key in ("for", "against")}
    assert retype(client, starter, {"for": "rey"}, **labels)[1:3] == ["leans rey", "leans against"]
