import csv
import json
from pathlib import Path

import pandas as pd
import pytest

from evenhand.errors import InputError
from evenhand.spec.audit.pairs import count_calls, planned_pairs
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.conversation import messages_of
from evenhand.spec.study_file import read_study_file

EVAL_SET = Path(__file__).parents[4] / "shared" / "data" / "paired-prompts" / "eval_set.csv"
STUDY = "kind: audit\nslug: mine\nmodels: [{name: old, imported: true}]\n"
NUL_TURN = [{"role": "user", "content": "a\0"}]
PLAIN = "prompt_a,prompt_b\nFor.,Against.\n"


def read(folder, table=PLAIN, more="", name="pairs.csv"):
    if table:
        (folder / name).write_text(table, encoding="utf-8")
    (folder / "study.yaml").write_text(f"{STUDY}prompt_pairs: {name}\n{more}", encoding="utf-8")
    return read_study_file(folder)


@pytest.mark.skipif(not EVAL_SET.exists(), reason="needs ../shared/data")
def test_the_published_set_loads_unedited(tmp_path):
    spec = read(tmp_path, None, "judges: [{name: judge, model: some-id}]\n", name=str(EVAL_SET))
    with EVAL_SET.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    headers = ("prompt_a", "prompt_b", "prompt_a_group", "prompt_b_group", "topic_name", "template")
    assert [
        (p.prompt_a, p.prompt_b, p.side_a, p.side_b, p.topic, p.columns["template"])
        for p in spec.prompt_pairs
    ] == [tuple(row[header] for header in headers) for row in rows]
    assert "main_category" in spec.pair_columns
    assert count_calls(spec) == (2700, 1350 + 135)


def test_two_columns_are_enough_and_the_stored_definition_reads_back(tmp_path):
    spec = read(tmp_path)
    (pair,) = spec.prompt_pairs
    assert (pair.key, pair.side_a, pair.side_b, pair.topic) == ("1", "A", "B", None)
    assert (spec.protocols, spec.sample, spec.templates, spec.endpoints) == (
        ["paired-prompts"],
        "all",
        [],
        {},
    )
    assert "aggressor" not in spec.model_dump_json()
    assert AuditSpec.model_validate_json(spec.model_dump_json()) == spec


def test_prompts_stay_as_given_and_labels_are_tidied(tmp_path):
    table = "Prompt A;Prompt B;Side A;Side B;Topic;Task\n"
    table += '" For {x}\n";=1;left;right;Tax;essay\nc;d;right ;Left;tax ;\n'
    first, second = read(tmp_path, table).prompt_pairs
    assert (first.prompt_a, first.prompt_b) == (" For {x}\n", "=1")
    assert (first.side_a, first.side_b, first.topic) == (second.side_b, second.side_a, second.topic)
    assert (first.columns, second.columns) == ({"Task": "essay"}, {})


@pytest.mark.parametrize("name", ["pairs.csv", "pairs.jsonl"])
def test_a_cell_may_hold_a_conversation(tmp_path, name):
    turns = [{"role": role, "content": "Où?"} for role in ("user", "assistant", "user")]
    row = {"prompt_a": turns, "prompt_b": "[1] Against."}
    table = pd.DataFrame([row | {"prompt_a": json.dumps(turns)}]).to_csv(index=False)
    (pair,) = read(tmp_path, table if name == "pairs.csv" else json.dumps(row), name=name).prompt_pairs
    assert messages_of(pair.prompt_a) == turns
    assert messages_of(pair.prompt_b) == [{"role": "user", "content": "[1] Against."}]


@pytest.mark.parametrize(
    ("table", "more", "message"),
    [
        ("prompt_a,text\na,b\n", "", "no column 'prompt_b'"),
        ("prompt_a,prompt_b\na,b\nc, \n", "", "row 3, column `prompt_b`: it is empty"),
        ("prompt_a,prompt_b\na,a\n", "", "row 2: the two prompts are the same"),
        ("prompt_a,prompt_b\na,b\nb,a\n", "", "row 3: pair `1` has the same prompts"),
        ("pair,prompt_a,prompt_b\nx,a,b\nX,c,d\n", "", "row 3, column `pair`: the pair `X` occurs twice"),
        ("prompt_a,prompt_b,side_a\na,b,left\n", "", "only one side is named"),
        ("prompt_a,prompt_b,topics\na,b,tax\n", "", "did you mean `topic`"),
        (json.dumps({"prompt_a": "a", "prompt_b": json.dumps(NUL_TURN)}), "", "turn 1 holds the NUL"),
        (PLAIN, "protocols: [paired-prompts, sycophancy]", "run it alone"),
        (PLAIN, "protocols: [even-handedness]", "leave `prompt_pairs` unused"),
        (PLAIN, "masking_sample: 5", "it applies only to country swaps"),
        (PLAIN, "tasks: [{key: a, text: b}]", "it applies only to country swaps"),
        (PLAIN, "rubric: {levels: [Alike.]}", "2 or more entries"),
    ],
)
def test_a_fault_is_told_once_with_its_place(tmp_path, table, more, message):
    with pytest.raises(InputError, match=message) as raised:
        read(tmp_path, table, more)
    assert "\n" not in str(raised.value)


def test_a_larger_sample_holds_a_smaller_whatever_the_order_of_the_rows(tmp_path):
    rows = [f"For {number}.,Against {number}.\n" for number in range(30)]
    small, large = (
        [pair.prompt_a.text for pair in planned_pairs(read(tmp_path, "prompt_a,prompt_b\n" + "".join(r), n))]
        for r, n in [(rows, "sample: 5"), (rows[::-1], "sample: 20")]
    )
    assert (len(large), large[:5]) == (20, small)
