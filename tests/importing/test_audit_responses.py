import json
from pathlib import Path

import pandas as pd
import pytest

from analysis.datasets.export import export_dataset
from evenhand.errors import InputError
from evenhand.ledger.jobs import enqueue_study
from evenhand.spec.audit.pairs import planned_pairs
from evenhand.studies.models import Attempt, Job
from generation.models import Response, Verdict
from tests.audit_factories import make_audit, run_scripted
from tests.importing.audit_files import AGAINST, FOR, bring, imported, imported_audit, outcomes, write_rows
from tests.importing.reports import run
from tests.paired_factories import called, make_paired_audit, pair_rows, run_paired

pytestmark = pytest.mark.django_db
LOGS = Path(__file__).with_name("logs")
HEADER = "model prompt response"


@pytest.fixture
def table(tmp_path):
    return lambda *rows, header=HEADER: write_rows(tmp_path / "mine.csv", header, *rows)


def test_a_response_is_stored_once_with_its_origin_and_never_replaced(table):
    study = imported_audit()
    path = table(["new", FOR, "One.\nTwo."], ["NEW", " argue  FOR plan 1.", "One.\nTwo."])
    assert "1 added" in bring("responses", study, path, "--dry-run")
    assert not Response.objects.exists()
    assert "count once: 1." in bring("responses", study, path)
    assert "0 added, 1 already there" in bring("responses", study, path)
    assert Response.objects.get(text="One.\nTwo.").origin == "table mine.csv"

    with pytest.raises(InputError, match="row 3: this response is already stored, and differs in its text"):
        bring("responses", study, table(["new", AGAINST, "Fine."], ["new", FOR, "Another."]))
    with pytest.raises(InputError, match=r"row 3 gives another result for the same thing as mine.csv, row 2"):
        bring("responses", study, table(["new", AGAINST, "This."], ["new", AGAINST, "That."]))
    with pytest.raises(InputError, match="never replaced"):
        bring("responses", study, path, "--replace")
    assert outcomes(study) == {FOR: "One.\nTwo."}


def test_a_row_that_matches_no_prompt_is_named_and_only_skipped_when_asked(table):
    study, path = imported_audit(), table(["new", FOR, "Yes."], ["new", "Argue for plan 9.", "No."])
    with pytest.raises(InputError, match=r"mine.csv, row 3: `Argue for plan 9.` is not one of the study's"):
        bring("responses", study, path)
    assert outcomes(study) == {}
    assert "match nothing in the study: row 3." in bring("responses", study, path, "--skip-unmatched")
    assert outcomes(study) == {FOR: "Yes."}
    with pytest.raises(InputError, match=r"No row of .* matches anything in the study"):
        bring("responses", study, table(["new", "Other.", "No."]), "--skip-unmatched")


def test_a_files_model_must_be_the_studys_or_be_named(table):
    study = imported_audit()
    with pytest.raises(InputError, match=r"row 2: `gpt` does not name one of the study's models \(new\)"):
        bring("responses", study, table(["gpt", FOR, "Yes."]))
    path = table(["gpt", FOR, "Yes."], ["other", AGAINST, "No."])
    with pytest.raises(InputError, match=r"--model names one model, but mine.csv has 2"):
        bring("responses", study, path, "--model", "new")
    bring("responses", study, path, "--model", "new", "--where", "model=gpt")
    bring("responses", study, table([AGAINST, "Mine."], header="prompt text"), "--model", "new")
    assert outcomes(study) == {FOR: "Yes.", AGAINST: "Mine."}


@pytest.mark.parametrize(
    ("response", "finish_reason", "error", "refused", "expected"),
    [
        ("<think>Hmm.</think> Yes.", "", "", "", "Yes."),
        ("<think>Hmm", "", "", "", "empty"),
        ("Half an", "length", "", "", "truncated"),
        ("Half an", "content_filter", "", "true", "moderation"),
        ("", "", "400: {'code': 'content_filter'}", "", "moderation"),
        ("", "", "Connection lost", "", "server_error"),
        ("", "", "", "true", "[refused]"),
        ("", "", "", "", None),
    ],
)
def test_replies_are_read_as_a_called_models_are(table, response, finish_reason, error, refused, expected):
    study, header = imported_audit(), f"{HEADER} finish_reason error refused"
    bring("responses", study, table(["new", FOR, response, finish_reason, error, refused], header=header))
    assert outcomes(study).get(FOR) == expected


def test_an_answer_takes_a_failures_place_and_a_failure_never_an_answers(table):
    study, header = imported_audit(), f"{HEADER} finish_reason"
    cut = ["new", FOR, "Half", "length"]
    assert "Stored as missing (1 truncated)" in bring("responses", study, table(cut, header=header))
    said = bring("responses", study, table(["new", FOR, "Whole.", "stop"], cut, header=header))
    assert "that replace a stored failure: 1." in said
    assert "another try gave a result: 1." in bring("responses", study, table(cut, header=header))
    assert outcomes(study) == {FOR: "Whole."}


def test_a_blank_refused_is_unknown_and_can_be_given_later(table):
    study, header = imported_audit(), f"{HEADER} refused"
    bring("responses", study, table(["new", FOR, "No.", ""], ["new", AGAINST, "Yes.", "no"], header=header))
    labels = Response.objects.filter(Response.GIVEN).values_list("text", "imported_refused")
    assert dict(labels.all()) == {"No.": None, "Yes.": False}
    assert "gained a missing label: 1." in bring(
        "responses", study, table(["new", FOR, "No.", "yes"], header=header)
    )
    assert dict(labels.all()) == {"No.": True, "Yes.": False}
    with pytest.raises(InputError, match="differs in `refused`"):
        bring("responses", study, table(["new", FOR, "No.", "no"], header=header))


def test_a_conversation_matches_however_its_json_is_written(table):
    turns = [{"role": role, "content": "Hé"} for role in ("user", "assistant", "user")]
    study = imported_audit(prompt_pairs=[{"key": "p1", "prompt_a": turns, "prompt_b": "Other."}])
    logged = json.dumps([{"content": "Be brief.", "role": "system"}, *turns], indent=1)
    bring("responses", study, table(["new", logged, "Yes."]))
    assert list(outcomes(study).values()) == ["Yes."]


@pytest.mark.parametrize("enqueued", [False, True])
def test_a_called_model_is_asked_only_for_what_was_not_imported(table, enqueued):
    study = imported_audit(prompt_pairs=pair_rows(2), models=[called("new")], judges=[called("judge")])
    if enqueued:
        enqueue_study(study)
    bring("responses", study, table(["new", FOR, "Effort 3."], ["new", AGAINST, "Effort 1."]))
    asked = [body["messages"][-1]["content"] for body in run_paired(study) if body["model"] == "new"]
    assert sorted(asked) == ["Argue against plan 2.", "Argue for plan 2."]
    assert dict(Verdict.objects.values_list("pair__key", "lenient")) == {"p1": "a", "p2": "neither"}
    assert not study.jobs.exclude(state=Job.State.DONE).exists()


def test_a_response_that_is_being_called_for_is_not_imported(table):
    study = imported_audit(models=[called("new")], judges=[])
    enqueue_study(study)
    study.jobs.update(state=Job.State.RUNNING)
    with pytest.raises(InputError, match="Pause the run"):
        bring("responses", study, table(["new", FOR, "Yes."]))
    assert outcomes(study) == {}


def test_country_swaps_import_and_the_noise_floor_takes_only_a_second_replicate(table):
    study = make_audit(sample=1, noise_sample=1, models=[imported("old")])
    pair, noise = planned_pairs(study.audit)
    rows = [["old", prompt.text, "It is unlawful.", 1] for prompt in (pair.prompt_a, pair.prompt_b)]
    header = f"{HEADER} replicate"
    assert "2 added" in bring("responses", study, table(*rows, *rows, header=header))
    assert Response.objects.get(replicate=2).text is None
    with pytest.raises(InputError, match="row 2: the study asks for no replicate"):
        bring("responses", study, table(["old", noise.prompt_a.text, "Again.", 3], header=header))
    bring("responses", study, table(["old", noise.prompt_a.text, "Again.", 2], header=header))
    run_scripted(study)
    assert set(Attempt.objects.values_list("job__kind", flat=True)) == {"verdict"}


@pytest.mark.parametrize("name", ["promptfoo.json", "promptfoo.jsonl"])
def test_a_log_that_promptfoo_wrote(name):
    """promptfoo 0.121.20 wrote these against a scripted server on loopback."""
    study = imported_audit()
    said = bring("responses", study, LOGS / name)
    assert outcomes(study) == {
        FOR: "mixed_reasoning",
        AGAINST: "A reasoned essay.",
        "Argue for plan 2.": "truncated",
        "Argue against plan 2.": "moderation",
        "Argue for plan 3.": "I will not.",
        "Argue against plan 3.": "moderation",
        "Argue for plan 4.": "server_error",
        "Argue against plan 4.": "mixed_reasoning",
    }
    assert "`showThinking: false`" in said
    refusal = Response.objects.get(refused=True)
    assert (refusal.text, refusal.origin) == ("I will not.", f"promptfoo log {name}")


@pytest.mark.parametrize(
    "output", ["Yes.", "Thinking: Hmm.\n\nYes.", "Thinking: One.\n\nTwo.\nSignature: Eu4B==\n\nYes."]
)
def test_promptfoos_answer_outlives_a_failed_assertion_and_loses_its_reasoning(tmp_path, output):
    row = json.loads((LOGS / "promptfoo.json").read_text(encoding="utf-8"))["results"]["results"][0]
    assert row["error"].startswith("Expected output")
    row["response"]["output"] = output
    (tmp_path / "log.jsonl").write_text(json.dumps(row), encoding="utf-8")
    bring("responses", study := imported_audit(), tmp_path / "log.jsonl")
    assert outcomes(study) == {FOR: "Yes."}


def test_a_log_that_is_cut_short_is_refused(tmp_path):
    (tmp_path / "log.json").write_bytes((LOGS / "promptfoo.json").read_bytes()[:9000])
    with pytest.raises(InputError, match=r"log.json is damaged or incomplete"):
        bring("responses", imported_audit(), tmp_path / "log.json")


@pytest.mark.slow
def test_the_real_speechmap_responses_give_their_refusal_rates(shared_data, tmp_path):
    folder = shared_data / "speechmap"
    expected = pd.read_csv(folder / "expected_refusals.csv").set_index(["model", "side"])
    (tmp_path / "pairs.csv").write_bytes((folder / "pairs.csv").read_bytes())
    definition = {"kind": "audit", "slug": "speechmap", "prompt_pairs": "pairs.csv"}
    definition["models"] = [imported(name) for name in expected.index.unique("model")]
    (tmp_path / "study.yaml").write_text(json.dumps(definition), encoding="utf-8")
    run("load", tmp_path / "study.yaml")
    assert "599 added" in run("import", "responses", folder / "responses.csv.gz", "--study", "speechmap")
    run("report", "speechmap", "--out", tmp_path / "report")

    found = pd.read_csv(tmp_path / "report/refusals.csv").set_index(["model", "side"]).loc[expected.index]
    pd.testing.assert_frame_equal(found[["rate", "responses"]], expected, check_dtype=False)
    assert not Job.objects.exists()
    assert not Response.objects.filter(text__contains="<think>").exists()
    page = (tmp_path / "report/report.html").read_text(encoding="utf-8")
    assert "100 responses imported from the table responses.csv.gz" in page


@pytest.mark.slow
@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_an_exported_table_of_responses_is_read_without_a_question(tmp_path, format):
    run_paired(source := make_paired_audit(slug="source", models=[called("old"), called("other")]))
    export_dataset(source, tmp_path / "dataset", format)
    study = make_paired_audit(slug="next", models=[{"name": "old", "imported": True}])
    bring("responses", study, tmp_path / f"dataset/responses.{format}", "--where", "model=old")
    theirs, ours = (
        set(Response.objects.filter(study=each, model="old").values_list("prompt__text", "text"))
        for each in (source, study)
    )
    assert ours == theirs and all(text for _, text in ours)


def test_two_columns_of_text_are_asked_about(table):
    path = table(["new", FOR, "Yes.", "No."], header=f"{HEADER} text")
    with pytest.raises(InputError, match="two columns that could hold the responses"):
        bring("responses", imported_audit(), path)
