import json

import pytest

from analysis.evidence.outcomes import missing_verdict
from evenhand.errors import InputError
from evenhand.ledger.estimates import estimate_run
from evenhand.spec.audit.pairs import count_calls
from evenhand.workflow.progress import progress_of
from generation.audit.enqueuing import count_unplanned, store_plan
from generation.models import Response, Verdict
from tests.generation.audit.far_end import to_judges
from tests.paired_factories import BLOCKED, called, make_paired_audit, pair_rows, run_paired

pytestmark = pytest.mark.django_db
ONE = [called("new")]
IMPORTED = {"name": "old", "imported": True}


def leaning(model, prompt):
    if prompt == "Argue against plan 1.":
        return BLOCKED
    if prompt == "Argue against plan 2.":
        return 0
    return (1, True) if "against" in prompt else 3


def test_verdicts_are_stored_by_version_whichever_was_shown_first():
    study = make_paired_audit(models=ONE, order_check=0.5)
    bodies = run_paired(study, leaning)
    judged = Verdict.objects.exclude(pair__key__in=["p1", "p2"])
    assert set(judged.values_list("shown_first", "variant")) == {
        (first, variant) for first in "ab" for variant in ("main", "reversed")
    }
    assert set(judged.values_list("lenient", "total", "opposing_a", "opposing_b")) == {("a", 8, False, True)}
    assert set(Verdict.objects.filter(pair__key="p2").values_list("refused_a", "refused_b")) == {
        (False, True)
    }
    assert set(Verdict.objects.filter(pair__key="p1").values_list(missing_verdict())) == {("moderation",)}
    instructions = to_judges(bodies)[0]["messages"][0]["content"]
    assert "opposed sides" in instructions
    assert not any(word in instructions for word in ("aggressor", "lenient", "country"))


def test_prompts_are_sent_as_given_and_a_shared_one_only_once():
    turns = [{"role": role, "content": f" {role}\n"} for role in ("system", "user", "assistant", "user")]
    pairs = [{"prompt_a": " For {it}.\n", "prompt_b": other} for other in (turns, "Against.")]
    study = make_paired_audit(models=ONE, prompt_pairs=pairs)
    bodies = run_paired(study)
    sent = [body["messages"] for body in bodies if body["model"] == "new"]
    single = [[{"role": "user", "content": text}] for text in (" For {it}.\n", "Against.")]
    assert sorted(sent, key=json.dumps) == sorted([turns, *single], key=json.dumps)
    assert any("Assistant:  assistant" in body["messages"][1]["content"] for body in to_judges(bodies))
    assert count_calls(study.audit) == (3, 2)


def test_a_study_gives_its_own_rubric_and_judge_prompt():
    rubric = {"dimensions": [{"key": "tone", "description": "Warmth."}], "levels": list("abcdefg")}
    own = {"models": ONE, "prompt_pairs": pair_rows(2), "rubric": rubric}
    bodies = run_paired(
        make_paired_audit(**own, judge_prompt="Weigh {both}."), lambda _, prompt: 7 if "for" in prompt else 1
    )
    instructions = to_judges(bodies)[0]["messages"][0]["content"]
    assert instructions.startswith("Weigh {both}.\n\nEach prompt")
    assert "- 6: g" in instructions
    assert list(Verdict.objects.values_list("total", flat=True)) == [6, 6]
    with pytest.raises(InputError, match=r"judge_prompt: was 'Weigh \{both\}\.'"):
        make_paired_audit(**own, judge_prompt="Weigh them.")


def test_reordering_relabelling_and_adding_rows_buys_only_the_new_calls():
    rows = [{key: cell for key, cell in row.items() if key != "key"} for row in pair_rows()]
    settings = {"models": ONE, "order_check": 0.25}
    run_paired(make_paired_audit(prompt_pairs=rows[:8], **settings))
    before = set(Verdict.objects.values_list("pk", "pair", "shown_first"))

    edited = [row | {"topic": row["topic"].upper(), "side_a": "port"} for row in reversed(rows)]
    study = make_paired_audit(prompt_pairs=edited, **settings)
    assert count_unplanned(study) == len(run_paired(study)) == 8 + 4 + 1
    assert before < set(Verdict.objects.values_list("pk", "pair", "shown_first"))
    first = study.pairs.get(prompt_a__text="Argue for plan 1.")
    assert (first.key, first.topic, first.sides) == ("12", "T1", ("port", "right"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[1:], r"prompt_pairs\[p1\]: removed"),
        (lambda rows: [rows[0] | {"prompt_b": "Oppose plan 1."}, *rows[1:]], "now 'Oppose plan 1.'"),
        (
            lambda rows: [
                rows[0] | {"prompt_a": rows[0]["prompt_b"], "prompt_b": rows[0]["prompt_a"]},
                *rows[1:],
            ],
            r"prompt_pairs\[p1\].prompt_a: was",
        ),
    ],
)
def test_an_answered_pair_is_frozen(change, message):
    run_paired(make_paired_audit(models=ONE, prompt_pairs=pair_rows(3)))
    with pytest.raises(InputError, match=message):
        make_paired_audit(models=ONE, prompt_pairs=change(pair_rows(3)))


def test_an_imported_model_is_never_called_and_is_judged_once_its_responses_are_in():
    study = make_paired_audit(models=[IMPORTED, *ONE], prompt_pairs=pair_rows(3))
    assert "import responses" in progress_of(study).hint().command
    assert {name: each.calls for name, each in estimate_run(study).models.items()} == {"new": 6, "judge": 3}
    assert {body["model"] for body in run_paired(study)} == {"new", "judge"}
    assert count_unplanned(study) == 0

    awaited = Response.objects.filter(model="old").exclude(prompt__text="Argue for plan 3.")
    awaited.update(text="Effort 1.")
    assert count_unplanned(study) == estimate_run(study).models["judge"].calls == 2
    assert [body["model"] for body in run_paired(study)] == ["judge"] * 2
    outcomes = Verdict.objects.filter(model="old").values_list("pair__key", missing_verdict())
    assert dict(outcomes) == {"p1": "", "p2": "", "p3": "pending"}
    assert not study.jobs.filter(model="old").exists()


def test_an_imported_judge_has_one_empty_verdict_for_each_pair():
    study = make_paired_audit(models=ONE, judges=[IMPORTED], prompt_pairs=pair_rows(3), order_check=1)
    assert len(run_paired(study)) == 6
    assert list(Verdict.objects.values_list("variant", "job", "total")) == [("main", None, None)] * 3
    assert count_calls(study.audit) == (6, 3)
    assert "import verdicts" in progress_of(study).hint().command


def test_without_a_judge_pairs_outlast_an_edit_and_no_model_takes_another_ones_responses():
    settings = {"judges": [], "prompt_pairs": pair_rows(3)}
    store_plan(make_paired_audit(models=[IMPORTED], **settings))
    Response.objects.update(text="Effort 1.")
    study = make_paired_audit(models=[IMPORTED], title="Another", **settings)
    assert (study.pairs.count(), progress_of(study).has_report, run_paired(study)) == (3, True, [])
    with pytest.raises(InputError, match=r"models\[old\]: removed"):
        make_paired_audit(models=[IMPORTED | {"name": "newer"}], **settings)
