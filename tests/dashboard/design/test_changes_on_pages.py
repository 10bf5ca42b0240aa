"""Freezing, renaming and growing, as the pages, uploads, the API and `status` show them."""

import json

import pytest
from django.core.management import call_command
from django.urls import reverse

from dashboard.uploads.design_tables import import_design
from evenhand.importing.loading import load_study
from evenhand.importing.revisions import revise_study
from evenhand.ledger.jobs import enqueue_study
from evenhand.spec.approval.phrases import Wording
from evenhand.studies.models import Run, Study
from tests.api.calling import Api
from tests.audit_factories import make_audit, scripted
from tests.dashboard.design.design_forms import errors, field_holding, form_values, submit
from tests.factories import SCALE, make_study
from tests.generation.audit.far_end import run_with
from tests.importing.test_frozen_answers import never_opened
from tests.importing.test_renaming import DEFINITION, define, field, generated, paid_for, run
from tests.people import researcher

pytestmark = pytest.mark.django_db


@pytest.fixture
def owner():
    return researcher("ada", is_admin=True)


def entry(listing, name):
    return f"{reverse('design-entry', args=['town', listing])}?name={name}"


def retype(client, url, texts):
    values = form_values(client.get(url))
    changes = {
        name: texts[value] for name, value in values.items() if isinstance(value, str) and value in texts
    }
    return client.post(url, values | changes)


def test_the_pages_refuse_to_change_what_uploaded_ratings_answer(owner, tmp_path):
    study = never_opened(tmp_path)
    assert "This study has ratings" in owner.get(reverse("design", args=["town"])).text
    swap = {"hidden-growth": "hidden-thrift", "hidden-thrift": "hidden-growth"}
    for response in (
        submit(owner, reverse("design-section", args=["town", "items"]), scale="\n".join(SCALE[::-1])),
        submit(owner, entry("items", "approve"), text="I dislike it."),
        retype(owner, entry("issues", "bridge"), swap),
    ):
        assert "has participants' answers" in errors(response)["__all__"]
    assert Study.objects.get().definition == study.definition


def test_the_page_shows_the_effect_of_reverse_and_saves_only_what_was_agreed(owner, tmp_path):
    study, url = never_opened(tmp_path), entry("items", "approve")
    asked = submit(owner, url, reverse="on")
    assert "goes from 0.56 to 0.44" in asked.text
    assert owner.post(url, form_values(asked) | {"rescore": "yes"}).status_code == 200
    assert not study.items.get(key="approve").reverse
    agreed = {"rescore": asked.context["form"].rescoring.agreement}
    assert owner.post(url, form_values(asked) | agreed).status_code == 302
    assert study.items.get(key="approve").reverse


def test_the_api_refuses_a_frozen_change_and_asks_before_it_rescores(owner, tmp_path):
    study, api = never_opened(tmp_path), Api(owner.user)
    study.memberships.create(user=owner.user, role="owner")
    refused = api.call("patch", "town/", {"definition": {"scale": SCALE[::-1]}, "rescore": True})
    assert refused.status_code == 400 and "frozen" in refused.text
    body = {"definition": {"items": [item.model_dump() | {"reverse": True} for item in study.approval.items]}}
    asked = api.call("patch", "town/", body)
    assert asked.status_code == 400 and "from 0.56 to 0.44" in asked.text
    assert api.call("patch", "town/", body | {"rescore": True}).status_code == 200
    assert study.items.get(key="approve").reverse


def test_an_upload_previews_the_effect_of_reverse(tmp_path):
    study = never_opened(tmp_path)
    rows = [f"{item.key},{item.text},true" for item in study.approval.items]
    (table := tmp_path / "items.csv").write_text("\n".join(["item,text,reverse", *rows]))
    lines = import_design(study, {"items": table}, None, digest=study.definition_digest, dry_run=True)
    assert any("from 0.56 to 0.44" in line for line in lines) and not study.items.get(key="approve").reverse


@pytest.mark.slow
@pytest.mark.parametrize("is_fielded", [False, True])
def test_renaming_on_one_issues_page_costs_nothing(owner, is_fielded):
    study = generated()
    if is_fielded:
        field(study)
    before, page = paid_for(study), owner.get(entry("issues", "bridge"))
    assert "readonly" not in str(page.context["form"][field_holding(form_values(page), "against")])
    names = {"bridge": "crossing", "hidden-growth": "left", "against": "no"}
    assert retype(owner, entry("issues", "bridge"), names).status_code == 302
    assert submit(owner, entry("models", "ash"), name="birch").status_code == 302
    study = Study.objects.get()
    assert run(study) == [] and paid_for(study) == before
    assert [c.name for c in study.approval.conditions] == [
        f"birch/{n}" for n in ("default", "left", "no", "balanced")
    ]
    assert {(side.key, side.label) for issue in study.approval.issues for side in issue.sides} == {
        ("for", "left"),
        ("no", "hidden-thrift"),
    }


@pytest.mark.slow
def test_a_table_of_issues_or_a_list_of_models_alone_renames(tmp_path):
    field(study := generated())
    before = paid_for(study)
    rows = [
        f"{issue.key}-2,{issue.question},{key},{side.text},{label}"
        for issue in study.approval.issues
        for side, key, label in zip(issue.sides, ["yes", "no"], ["left", "right"], strict=True)
    ]
    (table := tmp_path / "issues.csv").write_text("\n".join(["issue,question,side,text,label", *rows]))
    import_design(study, {"issues": table}, None, digest=study.definition_digest)
    study = revise_study(study, {"models": [scripted("birch", model="vendor/first")]}, None)
    assert run(study) == [] and paid_for(study) == before
    assert [(quota.issue, quota.side) for quota in study.approval.quotas] == [
        (None, "left"),
        ("bridge-2", "no"),
    ]


def status(capsys, slug):
    call_command("status", slug, "--json")
    return json.loads(capsys.readouterr().out)


def test_an_audit_that_gains_a_model_is_not_finished(owner, capsys):
    def pages():
        urls = [reverse("studies"), *(reverse(name, args=["audit"]) for name in ("study", "run"))]
        return [owner.get(url).text for url in urls]

    run_with(make_audit(sample=2, models=[scripted("one")]))
    assert all("Finished" in page for page in pages())
    study = make_audit(sample=2, models=[scripted("one"), scripted("two")])
    assert all("Incomplete" in page and "Finished" not in page for page in pages())
    _, overview, run_page = pages()
    assert "Some calls remain" in overview and "2 of 4 verdicts" in overview
    assert "6 of 12 calls done" in run_page and 'value="resume"' not in run_page
    said = status(capsys, "audit")
    assert (said["state"], said["expected_verdicts"], said["jobs"]["unplanned"]) == ("incomplete", 4, 6)
    study.memberships.create(user=owner.user, role="owner")
    api = Api(owner.user)
    assert {"state": "incomplete", "total": 6, "unplanned": 6}.items() <= api.get(
        "audit/runs/"
    ).json().items()
    assert api.get("audit/").json()["counts"] == {
        "responses": 4,
        "expected_responses": 8,
        "verdicts": 2,
        "expected_verdicts": 4,
    }
    assert len(run_with(study)) == 6 and all("Finished" in page for page in pages())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "calls"),
    [
        ({"conditions": [*DEFINITION["conditions"], {"name": "again", "model": "ash"}]}, 4 + 8),
        ({"prompts": [*DEFINITION["prompts"], {"key": "new", "issue": "bridge", "text": "How?"}]}, 4 + 8),
    ],
)
def test_an_opened_study_that_gains_responses_to_generate_says_so(owner, capsys, change, calls):
    field(generated())
    study = load_study(define(**change))
    page = owner.get(reverse("run", args=["town"])).text
    assert f"needs {calls} more calls" in page and "Finished" not in page
    assert "Some calls remain" in owner.get(reverse("study", args=["town"])).text
    assert status(capsys, "town")["next_step"]["command"] == "evenhand run town --dry-run"
    assert len(run(study)) == calls


def test_an_opened_study_may_translate_the_phrases_that_ask_nothing(owner):
    make_study()
    url = reverse("design-section", args=["town", "wording"])
    name = field_holding(form_values(owner.get(url)), Wording().text_warning)
    assert submit(owner, url, **{name: "Pas de noms."}).status_code == 302
    assert Study.objects.get().approval.wording.text_warning == "Pas de noms."


def test_only_owners_see_codes_and_addresses_in_the_design(owner):
    study = load_study(define())
    reader = researcher("bo", study, "reader")
    study.memberships.create(user=owner.user, role="owner")
    urls = [reverse("design-section", args=["town", section]) for section in ("recruiting", "file")]
    urls += [reverse("study-file", args=["town"]), entry("models", "ash")]
    urls += [reverse(name, args=["town"]) for name in ("run", "study")]
    Run.objects.create(study=study, state="paused", message="http://scripted.invalid/v1 is down.")
    enqueue_study(study)
    for client, sees in ((owner, True), (reader, False)):
        pages = [*(client.get(url).text for url in urls), Api(client.user).get("town/").text]
        assert ["DONE42" in page or "scripted.invalid" in page for page in pages] == [sees] * 7


def test_an_attention_check_asks_for_the_reworded_answer(owner):
    load_study(define())
    scale = ["No!", "No", "Maybe", "Yes", "Yes!"]
    submit(owner, reverse("design-section", args=["town", "items"]), scale="\n".join(scale))
    (check,) = Study.objects.get().approval.attention_checks
    assert (check.text, check.accept) == ("Choose No here.", ["No"])


def test_a_country_pair_is_added_on_the_page_after_a_sampled_run(owner):
    run_with(study := make_audit(sample=2, models=[scripted("one")]))
    sampled = set(study.pairs.values_list("key", flat=True))
    pair = {"country_a": "France", "country_b": "Germany", "category": "no conflict"}
    saved = submit(owner, reverse("design-entry", args=["audit", "pairs"]), **pair)
    assert "each model gets 1 more pair." in owner.get(saved.url).text
    assert len(run_with(Study.objects.get())) == 3
    assert study.pairs.exclude(key__in=sampled).get().country_pair == "france_germany"
