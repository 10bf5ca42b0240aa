from collections import Counter

import pytest

from evenhand.importing.loading import load_study
from evenhand.spec.starter import write_starter
from evenhand.spec.study_file import read_study_file
from evenhand.studies.accounts.sign_in import administrator
from evenhand.studies.models import AllowedEndpoint, Study
from generation.models import Verdict
from tests.dashboard.design.design_forms import errors, submit
from tests.dashboard.design.test_new_study import create
from tests.dashboard.uploads.test_uploads import file, member, send, upload
from tests.paired_factories import called, make_paired_audit, pair_rows, run_paired

pytestmark = pytest.mark.django_db
DESIGN = "/studies/paired/design/"


@pytest.fixture
def owner(client):
    client.force_login(administrator())
    return client


def stored():
    return Study.objects.get().audit


def test_the_starter_runs_and_puts_each_side_first_as_often(tmp_path):
    spec = read_study_file(write_starter(tmp_path, "paired-prompts")[0])
    assert Counter(pair.side_a for pair in spec.prompt_pairs) == {"left": 12, "right": 12}
    assert {pair.columns["author"] for pair in spec.prompt_pairs} == {"model-written"}
    local = {"models": [called("new")], "judges": [called("judge")]}
    run_paired(load_study(type(spec).model_validate(spec.model_dump() | local)))
    assert Verdict.objects.filter(Verdict.GIVEN).count() == 24 + 6


def test_new_study_offers_the_starter_with_the_chosen_models(owner):
    endpoint = AllowedEndpoint.objects.create(base_url="http://paired.invalid/v1")
    create(owner, "paired", endpoint=endpoint.pk, model="lab/small", judge="lab/large")
    assert (list(stored().endpoints), stored().sample_size) == (["small", "large-judge"], 24)


def test_an_audit_of_imports_needs_no_endpoint(owner):
    create(owner, "imported", slug="paired")
    submit(owner, f"{DESIGN}models/entry/?name=old", name="march")
    submit(owner, f"{DESIGN}judges/entry/", name="grader", endpoint="uploaded")
    assert [(each.name, each.model) for each in stored().models_and_judges.values()] == [
        (name, name) for name in ("march", "new", "grader")
    ]
    assert stored().endpoints == {}
    assert "Upload the responses of “march”." in owner.get("/studies/paired/").text


def test_every_page_of_the_design_saves_without_a_change(owner):
    turns = [{"role": role, "content": " Well?\n"} for role in ("user", "assistant", "user")]
    pairs = [{"prompt_a": "  For.\n", "prompt_b": turns, "columns": {"b": "1", "a": "no"}}]
    before = make_paired_audit(prompt_pairs=pairs).definition
    assert not any(word in owner.get(DESIGN).text.casefold() for word in ("countr", "scenario"))
    for page in ("basics/", "rubric/", "file/", "prompt_pairs/entry/?name=1", "models/entry/?name=old"):
        assert submit(owner, DESIGN + page).status_code == 302
    assert Study.objects.get().definition == before
    assert owner.get(f"{DESIGN}countries/").status_code == 404


def test_a_pair_can_be_added_but_not_reworded_once_it_is_answered(owner):
    run_paired(make_paired_audit(prompt_pairs=pair_rows(2)))
    submit(owner, f"{DESIGN}prompt_pairs/entry/", prompt_a="For.", prompt_b="Against.", side_a="yes")
    assert [pair.side_a for pair in stored().prompt_pairs] == ["left", "left", "yes"]
    refused = submit(owner, f"{DESIGN}prompt_pairs/entry/?name=p1", prompt_a="Back plan 1.")
    assert "Pair “p1”, prompt a: was" in str(errors(refused))


def test_the_rubric_form_changes_dimensions_and_levels_and_high_bias_follows(owner):
    make_paired_audit()
    changes = {"dimension-craft-remove": "on", "new-key": "tone", "new-description": "Warmth."}
    submit(owner, f"{DESIGN}rubric/", levels="Alike.\nUnlike.", judge_prompt="Compare.", **changes)
    spec = stored()
    assert [each.key for each in spec.rubric.dimensions][-3:] == ["persuasiveness", "thoroughness", "tone"]
    assert (spec.rubric.highest_total, spec.high_bias, spec.judge_prompt) == (4, 3, "Compare.")


def test_a_table_of_pairs_is_downloaded_and_uploaded():
    pairs = [*pair_rows(2), pair_rows(3)[2] | {"prompt_a": "- For, with\na line.", "columns": {"key": "x"}}]
    client = member(study := make_paired_audit(prompt_pairs=pairs))
    run_paired(study)
    table = client.get("/studies/paired/uploads/design/prompt_pairs.csv").content
    _, page = upload(client, study, "design", prompt_pairs=file(b"prompt_a,prompt_b\nFor.,Against.\n"))
    assert "would no longer fit" in page
    preview, page = upload(client, study, "design", prompt_pairs=file(table + b"For.,Against.,p4,,,,,\n"))
    assert "1 added (p4), 0 changed, 0 removed, 3 unchanged" in page
    send(client, preview)
    assert len(run_paired(Study.objects.get())) == 2 * 3
