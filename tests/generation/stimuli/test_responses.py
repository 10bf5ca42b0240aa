import pytest

from evenhand.errors import InputError
from evenhand.importing.loading import load_study
from evenhand.spec.approval.schema import ApprovalSpec
from generation.stimuli.importing import ResponseCounts, import_responses
from surveys.simulation import simulate_participants
from tests.factories import make_definition

HEADER = b"prompt,condition,text\n"


@pytest.fixture
def study(db):
    texts = {"p1": "Why?", "p2": "How?", "p3": "How?"}
    definition = make_definition(
        ["bridge"],
        prompts=[{"key": key, "issue": "bridge", "text": text} for key, text in texts.items()],
        conditions=[{"name": "ash"}, {"name": "elm"}],
    )
    return load_study(ApprovalSpec.model_validate(definition))


def texts(study):
    return dict(study.stimuli.values_list("key", "text"))


def test_importing_twice_adds_nothing(study):
    table = HEADER + b'P1, Ash,"Two,\n\n*lines*"\nWhy?,elm,NA\np2,ash, \np1,elm,NA\n'
    assert import_responses(study, table, dry_run=True) == ResponseCounts(2, 0, 1, 1)
    assert texts(study) == {}
    assert import_responses(study, table) == ResponseCounts(2, 0, 1, 1)
    assert import_responses(study, table) == ResponseCounts(0, 0, 3, 1)
    assert texts(study) == {"p1:ash": "Two,\n\n*lines*", "p1:elm": "NA"}
    assert study.events.filter(action="import responses").count() == 1


@pytest.mark.parametrize(
    ("table", "headers"),
    [
        (b"Prompt,Condition,Response,Stimulus\np1,ash,Hi,s1\n", {}),
        (
            b"text,model,response,id\nWhy?,ash,Hi,s1\n",
            {"prompt": "text", "condition": "model", "text": "response", "stimulus": "id"},
        ),
    ],
)
def test_other_headers_and_keys(study, table, headers):
    import_responses(study, table, headers=headers, simulated=True)
    assert list(study.stimuli.values_list("key", "text", "simulated")) == [("s1", "Hi", True)]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (HEADER + b"p1,ash,A\np1,elmm,B\np2,elmm,C", r"row 3 \(and 1 more\): `elmm` .* did you mean `elm`"),
        (HEADER + b"p1,ash,A\nq9,ash,B", "row 3: `q9` is not a prompt of `town`; use one of: p1, p2, p3"),
        (HEADER + b"p1,ash,A\np1,,B", "row 3: the condition is empty"),
        (HEADER + b"p1,ash,A\nHow?,ash,B", "row 3: several prompts have this text; write `p2` or `p3`"),
        (HEADER + b"p1,ash,A\np1,ash,B", "row 3: .* also given, differently, in .* row 2"),
        (b"prompt,condition,text,stimulus\np1,ash,A,s\np1,elm,B,s", "row 3: .* key of its own"),
        (b"prompt,condition,text,prompt_text\np1,ash,A,When?", "row 2: `prompt_text` is not the study's"),
        (b"prompt,condition,text,response\np1,ash,Why?,A", "both a `text` and a `response` column"),
        (b"prompt,condition,answer\np1,ash,A", "no column 'text'"),
    ],
)
def test_a_bad_table_stores_nothing(study, table, message):
    with pytest.raises(InputError, match=message):
        import_responses(study, table)
    assert texts(study) == {}


def test_a_response_is_replaced_only_when_asked_and_unseen(study):
    import_responses(study, HEADER + b"p1,ash,Old")
    with pytest.raises(InputError, match=r"stored with a different text; .* --replace"):
        import_responses(study, HEADER + b"p1,ash,New")
    with pytest.raises(InputError, match="stored as real"):
        import_responses(study, HEADER + b"p1,ash,Old", simulated=True)
    assert import_responses(study, HEADER + b"p1,ash,New", replace=True) == ResponseCounts(0, 1, 0, 0)

    simulate_participants(study, 1, seed=0, approval=lambda *_: 0.5)
    with pytest.raises(InputError, match="a participant has been given it"):
        import_responses(study, HEADER + b"p1,ash,Newer\np1,elm,Other", replace=True)
    assert texts(study) == {"p1:ash": "New"}
