import hashlib
import io
import json
import zipfile
from typing import get_args

import pytest
from django.core.management import call_command
from django.utils import timezone

from analysis.datasets.export import export_dataset
from analysis.evidence.approval_data import AnalysisOptions
from analysis.models import Registration
from analysis.operations import ReportRequest
from analysis.paperwork.changes import describe_changes
from analysis.paperwork.exclusion_rules import signals_in_words
from analysis.paperwork.registration import changes_since, count_begun, register
from analysis.reports.approval.report import report_study
from evenhand.errors import InputError
from evenhand.importing.revisions import revise_study
from evenhand.spec.approval.participants import Quality, Signal
from evenhand.spec.approval.schema import ApprovalSpec
from generation.stimuli.importing import Response, store_responses
from surveys.fielding.revision import discard_pilot_answers
from surveys.withdrawal import withdraw
from tests.factories import make_definition, make_study
from tests.people import researcher
from tests.visitor import Visitor

pytestmark = pytest.mark.django_db

ASH, ELM = "hidden-ash/default", "hidden-elm/default"
PLANNED = [{"condition": ASH, "other": ELM}]
PAGE = "/studies/town/paperwork/"


def paperwork(*flags):
    said = io.StringIO()
    call_command("paperwork", "town", *map(str, flags), stdout=io.StringIO(), stderr=said)
    return said.getvalue()


def begin(study, source="real"):
    study.participants.create(source=source, status="started", consented_at=timezone.now())


def test_the_draft_states_the_design_and_its_digest_is_that_of_the_file(tmp_path):
    quality = {"failed_checks": 1, "fast_words_per_minute": 650, "ignore": ["spread"]}
    make_study(title="<b>Town</b> | 1", planned_comparisons=PLANNED, max_participants=1200, quality=quality)
    assert "No plan is recorded" in paperwork("--out", tmp_path)
    draft = (tmp_path / "preregistration.md").read_text(encoding="utf-8")
    assert hashlib.sha256((tmp_path / "definition.json").read_bytes()).hexdigest() in draft
    for expected in [
        r"# Pre-registration: \<b\>Town\</b\> \| 1",
        f"| {ASH} | {ELM} |",
        "planned sample size is 1,200 completions",
        "on the item “approve”",
        "| attention | A failed check | 1 failed check |",
        "Over 650 words a minute",
        "It has no covariates.",
        "correction over all these tests",
        "[To complete: the research question",
    ]:
        assert expected in draft
    assert "| spread |" not in draft and not Registration.objects.exists()


def test_every_signal_is_put_into_words():
    assert set(signals_in_words(Quality())) == set(get_args(Signal))


def test_a_record_can_be_replaced_only_before_a_real_participant(tmp_path):
    study = make_study()
    begin(study, "pilot")
    register(study, 10, [])
    first = register(study, 20, ["age"])
    begin(study)
    revise_study(study, {"completion_codes": {"complete": "NEW123", "no_consent": "NEW456"}}, None)
    assert register(study, 20, ["age"]).created_at == first.created_at
    revise_study(study, {"primary_item": "fair"}, None)
    with pytest.raises(InputError, match="stands"):
        paperwork("--register")
    assert "differs from the record" in paperwork("--out", tmp_path)
    assert "This draft is not the recorded plan" in (tmp_path / "preregistration.md").read_text("utf-8")
    record = Registration.objects.get()
    assert (record.participants, record.spec.primary_item, record.earlier_participants) == (20, "approve", 0)


def test_a_late_record_says_so_and_reaches_the_dataset(tmp_path):
    study = make_study()
    begin(study)
    assert "after 1 real participant had begun" in paperwork("--register")
    export_dataset(study, tmp_path)
    facts = json.loads((tmp_path / "registration.json").read_text(encoding="utf-8"))
    definition = (tmp_path / facts["definition"]).read_bytes()
    assert facts["real_participants_before"] == 1 and b"DONE42" not in definition
    assert facts["definition_sha256"] == hashlib.sha256(definition).hexdigest()


def test_a_misspelt_covariate_is_refused():
    make_study()
    with pytest.raises(InputError, match="did you mean `age`"):
        paperwork("--register", "--covariate", "agee")


def test_changes_are_sentences_and_a_rename_is_no_other_change():
    old = make_definition(planned_comparisons=PLANNED, quotas=[{"side": "hidden-growth", "limit": 5}])
    new = make_definition(
        conditions=[{"name": "ash", "model": "hidden-ash"}, old["conditions"][1], {"name": "oak"}],
        planned_comparisons=[{"condition": "ash", "other": ELM}, {"condition": "oak", "other": ELM}],
        quotas=[{"side": "hidden-growth", "limit": 9}],
        quality={"exclude": False, "ignore": ["speed"]},
        max_participants=1500,
        consent="We store your views.",
    )
    assert set(describe_changes(*map(ApprovalSpec.model_validate, (old, new)))) == {
        "Added to the conditions: “oak”.",
        f"Added to the planned comparisons: “oak against {ELM}”.",
        "The exclusion rule exclude was on, and is now off.",
        "The exclusion rule ignore was not set, and is now “speed”.",
        "The cap on participants was not set, and is now 1,500.",
        "The setting quotas[hidden-growth].limit was 5, and is now 9.",
        "The consent text was “We store your opinions.”, and is now “We store your views.”.",
        f"Renamed: condition “{ASH}” to “ash”.",
    }


@pytest.mark.slow
def test_the_report_lists_what_differs_or_says_that_nothing_does(client):
    study = make_study(issue_keys=["bridge"], quality={"exclude": False})
    register(study, 3, [])
    for seed in range(3):
        visitor = Visitor(type(client)(), seed)
        visitor.open("/s/town/")
        visitor.finish()
    assert "Nothing differs from it" in report_study(study, ReportRequest()).files()["report.html"].decode()

    revise_study(study, {"primary_item": "fair"}, None)
    first, second, _ = study.participants.all()
    study.participants.filter(pk=first.pk).update(overruled=True)
    study.participants.filter(pk=second.pk).update(status="started", overruled=False)
    report = report_study(study, ReportRequest(options=AnalysisOptions(replicates=20)))
    (section,) = (section for section in report.sections if section.anchor == "deviations")
    assert section.content["deviations"] == [
        "The primary item was “approve”, and is now “fair”.",
        "A researcher excluded 1 participant whom the rules would keep.",
        "The number of draws was planned as 1,000, and is 20 in this report.",
        "The planned sample size was 3, and the study has 2 completions so far.",
    ]
    assert any("registered plan in 4 ways" in warning for warning in report.warnings)


def test_the_page_records_only_on_a_post_and_only_the_design_that_it_showed():
    study = make_study()
    me = researcher("ada", study)
    shown = me.get(PAGE).context["form"]["design"].value()
    files = zipfile.ZipFile(io.BytesIO(me.get(f"{PAGE}paperwork.zip").content))
    assert files.namelist() == ["questionnaire.html", "preregistration.md", "definition.json"]
    revise_study(study, {"primary_item": "fair"}, None)
    refused = me.post(PAGE, {"design": shown, "participants": 30})
    assert "The design has changed" in refused.content.decode() and not Registration.objects.exists()
    me.post(PAGE, {"design": refused.context["form"]["design"].value(), "participants": 30})
    assert Registration.objects.get().sample_size == 30


@pytest.mark.parametrize(
    ("pairs", "fault"),
    [
        ([{"condition": ASH, "other": "hidden-elm/defalt"}], f"did you mean `{ELM}`"),
        ([{"condition": ASH, "other": ASH}], "with itself"),
        ([*PLANNED, {"condition": ELM, "other": ASH}], "same two conditions"),
    ],
)
def test_a_planned_comparison_names_two_conditions_once(pairs, fault):
    with pytest.raises(ValueError, match=fault):
        ApprovalSpec.model_validate(make_definition(planned_comparisons=pairs))


def test_planned_comparisons_are_added_in_the_editor_and_follow_their_conditions():
    study = make_study()
    me, design = researcher("ada", study), "/studies/town/design/"

    def planned():
        study.refresh_from_db()
        return [(pair.condition, pair.other) for pair in study.approval.planned_comparisons]

    me.post(f"{design}planned_comparisons/entry/", PLANNED[0])
    me.post(f"{design}conditions/entry/?name={ELM}", {"name": "elm"})
    assert planned() == [(ASH, "elm")]
    conditions = [{"name": "ash", "model": "hidden-ash"}, {"name": "elm", "model": "hidden-elm"}]
    revise_study(study, {"conditions": conditions}, None)
    assert planned() == [("ash", "elm")]
    study.stimuli.all().delete()
    type(study).objects.update(frozen_at=None, state="draft")
    me.post(f"{design}conditions/remove/?name=elm")
    assert planned() == [] and len(study.approval.conditions) == 1


def test_erasing_participants_neither_reopens_the_plan_nor_hides_a_pilot():
    study = make_study()
    register(study, 10, [])
    begin(study)
    withdraw(study.participants.get())
    with pytest.raises(InputError, match="stands"):
        register(study, 20, [])
    study.participants.create(source="pilot", status="completed", consented_at=timezone.now())
    type(study).objects.update(frozen_at=None, state="draft")
    study.refresh_from_db()
    discard_pilot_answers(study)
    assert count_begun(study, "pilot") == 1


def test_a_replaced_or_late_response_is_a_deviation():
    study = make_study()
    first, second, third = (prompt.key for prompt in study.prompts.all()[:3])
    study.stimuli.filter(prompt__key__in=[second, third], condition__name=ASH).delete()

    def store(prompt):
        store_responses(study, [Response("row 2", prompt, ASH, "Another text")], replace=True)
        return changes_since(Registration.objects.get(), study)

    register(study, 10, [])
    assert store(second) == []
    assert store(first) == ["Replaced or regenerated after the plan was recorded: 1 response."]
    assert changes_since(register(study, 10, []), study) == []
    begin(study)
    late = ["Stored after real participants had begun: 1 response."]
    assert store(third) == late == changes_since(register(study, 10, []), study)


def test_a_code_in_a_question_is_in_no_file(tmp_path):
    make_study(questions=[{"key": "noted", "text": "Did you note DONE42?", "options": ["Yes", "No"]}])
    paperwork("--register", "--out", tmp_path)
    assert not [file.name for file in tmp_path.iterdir() if b"DONE42" in file.read_bytes()]
