"""A message names the row that is wrong, though earlier rows hold the same values."""

import pytest

from evenhand.errors import InputError
from surveys.models import Rating
from tests.analysis.evidence.rows import SCALE, stored_study
from tests.importing.reports import run
from tests.importing.test_import_ratings import store, write

pytestmark = pytest.mark.django_db
HEADER = "participant,side,stimulus,item,answer,note\n"
GOOD = "ann,left,tax1-plain,good,Yes,centre slanted\nbob,right,tax1-plain,good,No,centre\n"


@pytest.fixture(autouse=True)
def study():
    return stored_study()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("cy,centre,tax1-plain,good,Yes,", "`centre` is not a side"),
        ("cy,left,centre,good,Yes,", "`centre` is not a response"),
        ("cy,left,tax1-plain,centre,Yes,", "`centre` is not an item"),
        ("ann,right,tax2-plain,good,Yes,", "this participant has two sides"),
    ],
)
def test_rows_that_are_left_out_do_not_shift_the_number(tmp_path, row, message):
    with pytest.raises(InputError, match=f"^r.csv, row 5: {message}"):
        store(tmp_path, f"{HEADER}{GOOD}dee,left,tax1-plain,good,,\n{row}\n")


def test_of_a_repeated_rating_the_one_that_counts_is_named(tmp_path):
    store(tmp_path, HEADER + GOOD)
    with pytest.raises(InputError, match=r"^r.csv, row 4: a different answer"):
        store(tmp_path, HEADER + GOOD + "ann,left,tax1-plain,good,No,\n")


def test_a_wide_file_has_its_cell_named(tmp_path):
    rows = "participant,side,tax1-plain_good,tax9-plain_good\nann,left,Yes,\nbob,right,No,No\n"
    with pytest.raises(InputError, match=r"^r.csv, row 3, column tax9-plain_good: "):
        store(tmp_path, rows, wide="{stimulus}_{item}")


@pytest.mark.slow
def test_what_comes_from_another_file_is_placed_there(tmp_path):
    ratings = "participant,stimulus,item,answer\nann,tax1-plain,good,Yes\nbob,tax1-plain,good,No\n"

    def attempt(side="left", age=30, comment="Fine"):
        people = write(
            tmp_path, f"participant,side,Age\nzed,left,1\nbob,right,2\nANN,{side},{age}\n", "p.csv"
        )
        texts = f"participant,stimulus,text\nzed,tax1-plain,Hm\nann,tax1-plain,Hm\nann,tax1-plain,{comment}\n"
        store(
            tmp_path,
            ratings,
            participants=people,
            demographics=["Age"],
            feedback=write(tmp_path, texts, "f.csv"),
        )

    attempt()
    for change, place in [
        ({"side": "centre"}, "p.csv, row 4: `centre` is not"),
        ({"side": "right"}, "p.csv, row 4: a different side"),
        ({"age": 31}, r"p.csv, row 4 \(Age\): a different answer"),
        ({"comment": "Poor"}, "f.csv, row 4: a different comment"),
    ]:
        with pytest.raises(InputError, match=f"^{place}"):
            attempt(**change)


def test_a_stance_on_an_issue_that_was_not_rated_has_its_row(tmp_path):
    rows = "participant,side_tax,side_guns,tax_tax1-plain_good\nann,left,left,Yes\nbob,right,{},No\n"
    options = {"wide": "{issue}_{stimulus}_{item}", "headers": {"side": "side_{issue}"}}
    store(tmp_path, rows.format("left"), **options)
    with pytest.raises(InputError, match=r"^r.csv, row 3: a different side"):
        store(tmp_path, rows.format("right"), **options)


def test_one_side_can_join_a_study_but_cannot_make_one(tmp_path):
    store(tmp_path, HEADER + GOOD)
    rows = HEADER + "cy,left,tax1-plain,good,Yes,\n"
    store(tmp_path, rows)
    assert Rating.objects.filter(assignment__stance__side__label="left").count() == 2
    with pytest.raises(InputError, match="two or more sides"):
        store(tmp_path, rows, "new", scale=SCALE)


def test_a_table_of_participants_keeps_its_row_numbers_under_where(tmp_path):
    store(tmp_path, HEADER + GOOD)
    path = write(tmp_path, "participant,wave,Age\nann,1,30\nann,2,31\n", "p.csv")
    command = ["import", "participants", path, "--study=small", "--demographic=Age", "--where"]
    run(*command, "wave=1")
    with pytest.raises(InputError, match=r"p.csv, row 3 \(Age\): a different answer"):
        run(*command, "wave=2")


def test_an_exports_demographics_keep_their_row_numbers(tmp_path):
    store(tmp_path, HEADER + GOOD)
    rows = "participant,source,question,answer\nann,real,sex,F\nann,real,age,30\n"
    rows += "bob,real,sex,M\nbob,real,age,{}\n"
    run("import", "participants", write(tmp_path, rows.format(40), "d.csv"), "--study=small")
    with pytest.raises(InputError, match=r"d.csv, row 5 \(age\): a different answer"):
        run("import", "participants", write(tmp_path, rows.format(41), "d.csv"), "--study=small")
