import pytest

from evenhand.errors import InputError
from evenhand.tables import read_table, select_columns


@pytest.fixture
def table():
    return read_table(b"Rater,Item-Position,a b,A_B\n\np1,2,3,4\n", name="t.csv")


def test_columns_are_named_by_role(table):
    chosen = select_columns(
        table, ["participant"], ["item_position", "issue"], headers={"participant": "rater"}
    )
    assert chosen.to_dict("index") == {3: {"participant": "p1", "item_position": "2"}}
    assert chosen.attrs["name"] == "t.csv"


def test_a_missing_column_lists_the_headers(table):
    with pytest.raises(InputError, match=r"t.csv has no column 'side'.*Rater, Item-Position"):
        select_columns(table, ["side"])


def test_an_optional_column_that_was_named_must_exist(table):
    with pytest.raises(InputError, match="no column 'topic'"):
        select_columns(table, [], ["issue"], headers={"issue": "topic"})


def test_rival_columns_are_refused_unless_one_is_named_exactly(table):
    with pytest.raises(InputError, match="'a b' and 'A_B' both match"):
        select_columns(table, ["ab"])
    assert select_columns(table, ["ab"], headers={"ab": "A_B"})["ab"].tolist() == ["4"]


def test_a_repeated_header_matters_only_if_it_is_used():
    table = read_table(b"id,Fair?,Fair?\n1,5,3\n", name="t.csv")
    assert select_columns(table, ["id"])["id"].tolist() == ["1"]
    assert select_columns(table, ["answer"], headers={"answer": "Fair? (2)"})["answer"].tolist() == ["3"]
    for roles in [(["fair?"], []), ([], ["fair?"])]:
        with pytest.raises(InputError, match=r"repeats the header.*'Fair\? \(1\)' or 'Fair\? \(2\)'"):
            select_columns(table, *roles)


def test_numbering_a_repeat_hides_no_other_column():
    assert read_table(b"a,a (1),a\nx,y,z\n").loc[2].to_dict() == {"a (2)": "x", "a (1)": "y", "a (3)": "z"}
