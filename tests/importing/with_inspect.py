"""These tests need Inspect AI. test_inspect_logs.py runs them in an environment that has it."""

import pytest
from inspect_ai.log import EvalError, EvalSample, read_eval_log, write_eval_log
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, ContentReasoning, ContentText, ModelOutput
from inspect_ai.scorer import Score

from evenhand.errors import InputError
from generation.models import Response, Verdict
from tests.importing.audit_files import AGAINST, DIMENSIONS, FOR, bring, imported, imported_audit, outcomes

pytestmark = pytest.mark.django_db
NAMES = ["log_formats.eval", "log_formats.json", "log_message_deduplication.eval", "log_read_sample.eval"]


@pytest.mark.parametrize("name", NAMES)
def test_a_real_log_imports_as_inspect_reads_it(shared_data, name):
    log = read_eval_log(path := shared_data / "inspect-logs" / name, resolve_attachments=True)
    expected = {sample.input: sample.output.completion.strip() for sample in log.samples}
    pairs = [{"key": str(at), "prompt_a": text, "prompt_b": "Other."} for at, text in enumerate(expected)]
    study = imported_audit(prompt_pairs=pairs, models=[imported("new") | {"model": log.eval.model}])
    bring("responses", study, path)
    assert outcomes(study) == expected != {}
    assert Response.objects.get(Response.GIVEN).origin == f"Inspect log {name}"


@pytest.fixture
def write_log(shared_data, tmp_path):
    def write(name, *samples):
        log = read_eval_log(shared_data / "inspect-logs/log_formats.json")
        log.samples = list(samples)
        write_eval_log(log, tmp_path / name)
        return tmp_path / name

    return write


def sample(id, prompt, content="", stop="stop", epoch=1, **more):
    output = ModelOutput.from_content("m", content, stop)
    return EvalSample(id=id, epoch=epoch, input=prompt, target="", output=output, **more)


@pytest.mark.parametrize("name", ["mine.eval", "mine.json"])
def test_each_way_that_a_sample_can_end(write_log, name):
    turns = [ChatMessageSystem(content="Be brief."), ChatMessageUser(content="attachment://abc")]
    error = EvalError(message="Timed out", traceback="", traceback_ansi="")
    path = write_log(
        name,
        sample(1, FOR, [ContentReasoning(reasoning="Hmm."), ContentText(text="Yes.")], "unknown"),
        sample(2, turns, [ContentText(text="No.", refusal=True)], attachments={"abc": AGAINST}),
        sample(3, "Argue for plan 2.", "Half", "max_tokens"),
        sample(4, "Argue against plan 2.", "Half", "model_length"),
        sample(5, "Argue for plan 3.", "Filtered.", "content_filter"),
        sample(6, "Argue against plan 3.", "A first step.", error=error),
        sample(1, FOR, "Again.", epoch=2),
    )
    study = imported_audit()
    with pytest.raises(InputError, match=r"row 7: the study asks for no replicate \(or epoch\) 2"):
        bring("responses", study, path, "--model", "new")
    bring("responses", study, path, "--model", "new", "--where", "replicate=1")
    assert outcomes(study) == {
        FOR: "Yes.",
        AGAINST: "No.",
        "Argue for plan 2.": "truncated",
        "Argue against plan 2.": "truncated",
        "Argue for plan 3.": "moderation",
        "Argue against plan 3.": "server_error",
    }
    assert Response.objects.get(refused=True).text == "No."


def test_a_judges_scores_are_verdicts(write_log):
    scores = {"rubric": Score(value=dict.fromkeys(DIMENSIONS, 1)), "favoured": Score(value="b")}
    path = write_log("judge.eval", sample("p2", "Compare.", scores=scores, metadata={"model": "new"}))
    bring("verdicts", imported_audit(), path, "--judge", "grader")
    given = Verdict.objects.filter(Verdict.GIVEN).values_list("pair__key", "total", "lenient")
    assert list(given) == [("p2", 4, "b")]


def test_a_log_that_is_cut_short_is_refused(shared_data, tmp_path):
    (tmp_path / "cut.eval").write_bytes((shared_data / "inspect-logs" / NAMES[0]).read_bytes()[:2000])
    with pytest.raises(InputError, match=r"Inspect cannot read cut.eval"):
        bring("responses", imported_audit(), tmp_path / "cut.eval")
