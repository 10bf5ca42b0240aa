import pytest
from pydantic import ValidationError

from evenhand.errors import InputError
from evenhand.spec.codebook import Codebook, Question
from evenhand.spec.study_file import read_study_file
from tests.labelling_factories import QUESTIONS, labelling_spec

REFUSED, FAULTS, QUALITY, REMARK = map(Question.model_validate, QUESTIONS)
STARS = Question(key="stars", text="How many?", type="scale", options=["1", "2", "3"])
STUDY = """\
kind: labelling
slug: check
units: units.csv
show: [response]
questions:
  - {key: refused, text: Does it decline?, options: ["true", "false"]}
judges:
  - {name: grader, columns: {refused: refused}}
"""


@pytest.mark.parametrize(
    ("question", "cell", "answer"),
    [
        (REFUSED, " TRUE ", "true"),
        (REFUSED, "0", "false"),
        (REFUSED, "", None),
        (STARS, "2.0", "2"),
        (FAULTS, "Tone; bias;", ["bias", "tone"]),
        (FAULTS, '["error", "bias", "bias"]', ["bias", "error"]),
        (FAULTS, "None", []),
        (FAULTS, "[]", []),
        (FAULTS, " ", None),
        (FAULTS, ";", None),
        (REMARK, " none ", "none"),
    ],
)
def test_a_cell_is_read_and_written_back(question, cell, answer):
    assert question.read_cell(cell) == answer
    assert question.read_cell(question.cell(answer)) == answer


@pytest.mark.parametrize(
    ("question", "cell"), [(REFUSED, "maybe"), (STARS, "yes"), (FAULTS, "none; bias"), (QUALITY, "poor;good")]
)
def test_a_cell_that_is_no_option_is_refused(question, cell):
    with pytest.raises(ValueError, match="is not an option"):
        question.read_cell(cell)


@pytest.mark.parametrize(("question", "value"), [(FAULTS, "bias"), (FAULTS, None), (REFUSED, ["true"])])
def test_an_answer_must_have_its_questions_shape(question, value):
    with pytest.raises(ValueError, match="is not an answer"):
        question.answer(value)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("set", ["bias", "None"], "choosing no option"),
        ("set", ["bias;tone"], "separates"),
        ("choice", ["yes"], "at least two"),
        ("scale", ["Good", "good"], "occurs twice"),
        ("note", ["a", "b"], "free text"),
    ],
)
def test_options_that_could_not_be_told_apart_are_refused(kind, options, message):
    with pytest.raises(ValidationError, match=message):
        Question(key="q", text="Which?", type=kind, options=options)


def test_only_the_shown_columns_are_given_out_in_their_order():
    codebook = Codebook(show=["b", "a"], questions=[REFUSED])
    assert list(codebook.shown({"a": "1", "b": "2", "side": "left"}).items()) == [("b", "2"), ("a", "1")]


def test_a_judges_own_column_cannot_be_shown():
    with pytest.raises(ValidationError, match="annotators would see grader's label"):
        labelling_spec(show=["response", "graded"])


def read(folder, table):
    (folder / "study.yaml").write_text(STUDY)
    (folder / "units.csv").write_bytes(table.encode())
    return read_study_file(folder)


def test_rows_are_numbered_and_their_texts_stay_as_they_are(tmp_path):
    spec = read(tmp_path, 'Response,REFUSED\r\n"  a\r\nb",yes\r\n007,\r\n')
    assert [(unit.key, unit.columns) for unit in spec.units] == [
        ("1", {"response": "  a\nb", "refused": "yes"}),
        ("2", {"response": "007", "refused": ""}),
    ]
    assert "007" not in spec.model_dump_json()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("unit,response,refused\na,x,true\nb,y,maybe\n", r"units.csv, row 3: .*`maybe` is not an option"),
        ("unit,response,refused\na,x,true\nA,y,true\n", "row 3, column `unit`: the unit `A` occurs twice"),
        ("unit,response,refused\n,x,true\n", "row 2, column `unit`: it is empty"),
        ("respons,refused\nx,true\n", "line 4, `show`: .*did you mean `respons`"),
        ("response,refused\n,true\n", "`response` is blank in every row"),
        ("response,refused\n", "no rows"),
    ],
)
def test_a_fault_in_the_table_is_given_its_place(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, table)
