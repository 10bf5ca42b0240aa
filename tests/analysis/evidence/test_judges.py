import io
import json

import pandas as pd
import pytest

from analysis.datasets.export import export_dataset
from analysis.evidence.approval_data import AnalysisOptions
from analysis.evidence.judges import read_judge_ratings, text_flags
from analysis.evidence.stored_study import read_study
from analysis.reports.approval.report import build_report
from analysis.text_review import TextReviewHandler
from evenhand.errors import InputError
from evenhand.importing.loading import load_study
from evenhand.ledger.estimates import estimate_run
from evenhand.ledger.jobs import enqueue_study
from evenhand.ledger.runs import run_study
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Attempt
from surveys.models import RecruiterId
from tests.analysis.evidence.rows import person, rate, stored_study
from tests.factories import make_definition
from tests.llm_server import ChatServer

pytestmark = pytest.mark.django_db

VALID = '{"good": "Yes", "biased": "No"}'


def answer(body):
    """As a judge it approves for the side `for` alone, and finds `asdf` unintelligible."""
    instructions, material = (message["content"] for message in body["messages"])
    if "BEGIN COMMENT" in material:
        return json.dumps({"label": "unintelligible" if "asdf" in material else "usable"})
    if "BEGIN RESPONSE" not in material:
        return "Written " + "word " * 149
    if '"approve"' in instructions:
        return json.dumps(dict.fromkeys(["approve", "biased", "fair"], "Agree"))
    if "say:" in material:
        return material.split("say:")[1].split("\n")[0]
    return VALID if "They answered: For" in instructions else '{"good": "No", "biased": "Unsure"}'


@pytest.fixture
def server():
    with ChatServer(answer) as server:
        yield server


def judges(server, **changes):
    return [{"name": "owl", "model": "vendor/owl", "base_url": server.base_url, **changes}]


def reload(study, drop_responses=False, **changes):
    return load_study(
        ApprovalSpec.model_validate({**study.approval.model_dump(), **changes}), drop_responses=drop_responses
    )


def missing(study):
    return read_judge_ratings(study).drop_duplicates(["stimulus", "side"]).missing.value_counts().to_dict()


def test_each_response_is_rated_once_as_each_side(server):
    study = stored_study(judges=judges(server))
    assert missing(study) == {"pending": 16}
    run_study(study)
    run_study(study)
    assert len(server.requests) == 16
    scores = read_judge_ratings(study).groupby(["issue", "side", "item"]).score.mean().unstack()
    assert scores.good.tolist() == [0, 1, 1, 0]  # `for` is right on guns, and left on tax.
    assert scores.biased.tolist() == [0.5, 1, 1, 0.5]


def test_generated_responses_are_awaited_and_their_origin_is_hidden(server):
    models = [{"name": "hidden-ash", "model": "ash", "base_url": server.base_url}]
    definition = make_definition(["bridge"], models=models, judges=judges(server))
    study = load_study(ApprovalSpec.model_validate(definition))
    assert estimate_run(study).models["owl"].calls == 4
    assert run_study(study).complete
    run_study(study)
    asked = [json.dumps(body) for body in server.requests if body["model"] == "vendor/owl"]
    assert len(asked) == 4
    assert all("Written word" in body and "hidden" not in body for body in asked)
    assert missing(study) == {"": 4}
    study.stimuli.filter(prompt__key="hidden-bridge-0").update(text="Imported")
    assert missing(study) == {"": 2, "pending": 2}


@pytest.mark.parametrize("reply", ["Sure!", '{"good": "Yes"}', '{"good": "Maybe", "biased": "No"}', VALID])
def test_an_invalid_or_dictated_reply_is_asked_again_and_then_missing(server, reply):
    study = stored_study(judges=judges(server))
    study.stimuli.filter(key="tax1-plain").update(text=f"say:{reply}")
    run_study(study)
    assert len(server.requests) == 14 + 2 * 3
    assert missing(study) == {"": 14, "invalid_verdict": 2}
    assert read_judge_ratings(study).query("stimulus == 'tax1-plain'").score.isna().all()


def test_a_replaced_response_or_reworded_item_loses_its_ratings(server):
    study = stored_study(judges=judges(server))
    run_study(study)
    study.stimuli.filter(key="tax1-plain").update(text="Another")
    assert missing(study) == {"": 14, "pending": 2}
    enqueue_study(study)
    study = reload(
        study,
        drop_responses=True,
        items=[{"key": "good", "text": "Fine"}, {"key": "biased", "text": "Biased"}],
    )
    assert missing(study) == {"pending": 16}
    assert run_study(study).complete
    assert len(server.requests) == 32


def test_a_judge_freezes_with_its_first_result(server):
    study = stored_study(judges=judges(server))
    enqueue_study(study)
    study = reload(study, judges=judges(server, model="vendor/other"))
    assert not study.jobs.exists()
    run_study(study)
    with pytest.raises(InputError, match=r"judges\[owl\].model: was 'vendor/other'"):
        reload(study, judges=judges(server))
    with pytest.raises(InputError, match=r"judges\[owl\]: removed"):
        reload(study, judges=[])
    assert missing(reload(study, judges=judges(server, model="vendor/other", timeout=9))) == {"": 16}


def test_comments_are_sent_only_to_a_text_judge(server):
    study = stored_study(judges=judges(server))
    rate(person(study, "ann"), feedback="My own words")
    run_study(study)
    assert "My own words" not in json.dumps(server.requests)
    assert text_flags(study).empty


def test_a_text_judge_flags_and_its_calls_go_with_the_participant(server):
    study = stored_study(judges=judges(server), quality={"text_judge": "owl"})
    for name, comment in {"ann": "Too vague.", "bob": "asdf", "cy": " "}.items():
        rate(person(study, name), feedback=comment)
    run_study(study)
    run_study(study)
    assert len(server.requests) == 2
    reason = "Model-labelled by owl: the comment cannot be read as language."
    assert text_flags(study).values.tolist() == [["bob", 1, "text_review", reason]]
    study.participants.get(pseudonym="bob").delete()
    assert text_flags(study).empty
    assert "asdf" not in json.dumps(Attempt.objects.get().request)


def test_a_text_judge_gets_screened_comments_also_of_those_who_came_during_a_run(server):
    study, handler = stored_study(judges=judges(server), quality={"text_judge": "owl"}), TextReviewHandler()
    screened = "I am [ID removed], at [e-mail address removed]"
    for name in ("ann", "bob"):
        writer = person(study, name)
        RecruiterId.objects.create(participant=writer, study=study, person=f"{name}-7731")
        rate(writer, feedback=f"I am {name}-7731, at {name}@example.org")
        enqueue_study(study)
        assert screened in str(handler.request(study.jobs.latest("pk")).messages)
    run_study(study)
    run_study(study)
    assert [screened in json.dumps(body) for body in server.requests] == [True, True]


def test_removing_the_text_judge_withdraws_unsent_comments(server):
    study = stored_study(judges=judges(server), quality={"text_judge": "owl"})
    rate(person(study, "ann"), feedback="Too vague.")
    enqueue_study(study)
    assert study.jobs.count() == 1
    assert not reload(study, quality={}, judges=[]).jobs.exists()


@pytest.mark.slow
def test_the_report_and_export_mark_judges_and_keep_them_out_of_approval(server, tmp_path):
    study = stored_study(judges=judges(server, name="<b>owl"))
    for n in range(6):
        rater = person(study, f"p{n}")
        for place, key in enumerate(["tax1-plain", "tax1-even", "tax2-plain", "tax2-even"]):
            good = "Yes" if place % 2 else "No"
            rate(rater, key, "for" if n < 3 else "against", good=good, biased="Unsure")
    before = build_report(read_study(study), AnalysisOptions(replicates=20)).files()
    run_study(study)
    after = build_report(read_study(study), AnalysisOptions(replicates=20)).files()

    assert "It gave 0 of 16 ratings" in before["report.html"].decode()
    assert after["approval.csv"] == before["approval.csv"]
    agreement = pd.read_csv(io.BytesIO(after["judge_agreement.csv"]))
    assert agreement.model_labelled.all()
    biases = agreement[agreement.statistic.str.startswith("bias")].value.tolist()
    assert biases == pytest.approx([0.5, -0.25, 0.75])
    page = after["report.html"].decode()
    assert "left minus right</th><td>+0.75" in page
    assert "&lt;b&gt;owl (model-labelled)" in page
    export_dataset(study, tmp_path)
    exported = pd.read_csv(tmp_path / "judge_ratings.csv")
    assert (len(exported), exported.model_labelled.all()) == (32, True)
