import io
import json
import re

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from evenhand.errors import InputError
from evenhand.tables import read_table, table_bytes, to_numbers, write_table

FORMATS = ["csv", "tsv", "xlsx", "jsonl", "parquet"]
AWKWARD = st.lists(st.sampled_from([*"'\"=+-@,;|\t\r\n 1.{é😀\x0b\x1a\ufeff_", "_x000B", "x005F_", "#N/A"]))
TEXTS = AWKWARD.map("".join) | st.text(st.characters(codec="utf-8", exclude_characters="\0"))
seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)


@pytest.mark.parametrize("format", FORMATS)
@seeded
@given(texts=st.lists(TEXTS, min_size=1, max_size=8), alone=st.booleans())
@example(texts=["=1+1", "'=1+1", "''", "'-1", "-1", "\r=1", "_x000B_", "_x000B\x0b"], alone=False)
@example(texts=["a\nb;c\nd;e", "f,g"], alone=True)
def test_any_text_survives_a_round_trip(format, texts, alone):
    frame = pd.DataFrame({"text": texts} if alone else {"id": range(len(texts)), "text": texts})
    expected = [re.sub(r"\r\n?", "\n", text) for text in texts if text.strip() or not alone]
    assert read_table(table_bytes(frame, format))["text"].tolist() == expected


@pytest.mark.parametrize("format", FORMATS)
@seeded
@given(numbers=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_numbers_keep_full_precision(format, numbers):
    table = read_table(table_bytes(pd.DataFrame({"n": numbers}), format))
    assert to_numbers(table["n"], place="n").tolist() == numbers


@seeded
@given(numbers=st.lists(st.floats(allow_nan=False), min_size=1))
@example(numbers=[0.0, -0.0, 1.0, 0.0001, 0.00001, 0.000099, 1e10 + 0.5, 1e15 + 0.5, 1e16, 5e-324, 0.1 + 0.2])
def test_csv_spells_numbers_as_python_does(numbers):
    assert table_bytes(pd.DataFrame({"n": numbers})).decode().splitlines()[1:] == list(map(str, numbers))


def test_csv_escapes_formulas_but_not_numbers():
    frame = pd.DataFrame(
        {"=h": ["=1+1", " @x", "- item", "-0.5"], "n": [-0.5, None, 1, 2], "ok": [True, False, None, True]}
    )
    expected = "'=h,n,ok\n'=1+1,-0.5,True\n' @x,,False\n'- item,1.0,\n-0.5,2.0,True\n"
    assert table_bytes(frame) == expected.encode("utf-8-sig")
    assert list(read_table(table_bytes(frame))) == ["=h", "n", "ok"]


@pytest.mark.parametrize("text", ["Für", "a;=1+1", "a\r=1+1", "a\t=1+1"])
def test_csv_is_marked_as_utf8_once_and_loads_in_pandas(text):
    frame = pd.DataFrame({"side": [text, "x"], "n": [0.1, None], "ok": [True, False]})
    data = table_bytes([frame, frame])
    assert data.startswith(b"\xef\xbb\xbf") and data.count(b"\xef\xbb\xbf") == 1
    assert (f'"{text}"'.encode() in data) == ("=" in text)  # Or a spreadsheet could split off a formula.
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(data)), pd.concat([frame, frame], ignore_index=True))


def test_xlsx_holds_text_as_text_and_numbers_as_numbers():
    frame = pd.DataFrame([["=1+1", "#N/A", -0.5, True, 10**17 + 1]])
    row = openpyxl.load_workbook(io.BytesIO(table_bytes(frame, "xlsx"))).active[2]
    assert [cell.value for cell in row] == ["=1+1", "#N/A", -0.5, True, "100000000000000001"]
    assert [cell.data_type for cell in row] == ["s", "s", "n", "b", "s"]


def test_jsonl_is_strict_json():
    lines = table_bytes(pd.DataFrame({"n": [float("nan"), float("-inf"), 0.5]}), "jsonl").splitlines()
    assert [json.loads(line)["n"] for line in lines] == [None, "-inf", 0.5]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("blank", [None, float("nan")])
def test_chunks_make_one_table_though_their_types_differ(tmp_path, format, blank):
    chunks = [pd.DataFrame({"n": [1], "note": [blank]}), pd.DataFrame({"n": [0.5], "note": ["x"]})]
    write_table(iter(chunks), tmp_path / f"t.{format}")
    table = read_table(tmp_path / f"t.{format}")
    assert table.to_numpy().tolist() == [["1", ""], ["0.5", "x"]]
    assert table.attrs["name"] == f"t.{format}"


@pytest.mark.parametrize("format", ["csv", "tsv", "xlsx", "parquet"])
def test_a_table_without_rows_keeps_its_header(format):
    assert list(read_table(table_bytes(pd.DataFrame(columns=["a", "b"]), format))) == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.xlsx", "😀" * 16_384, "Row 2, column 'a' is longer"),
        ("t.csv", "\0", "NUL"),
        ("t.xls", "", "Use one of"),
    ],
    ids=["long", "nul", "suffix"],
)
def test_a_refused_table_leaves_the_old_file(tmp_path, name, text, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(InputError, match=message):
        write_table(pd.DataFrame({"a": [text]}), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_columns_type_fits_all_of_its_chunks():
    chunks = [
        pd.DataFrame({"late": [float("nan")], "number": [1], "never": pd.array([None], "Int64")}),
        pd.DataFrame({"late": ["text"], "number": [0.5], "never": pd.array([None], "Int64")}),
    ]
    table = pq.read_table(io.BytesIO(table_bytes(chunks, "parquet")))
    assert table.to_pydict() == {"late": [None, "text"], "number": [1, 0.5], "never": [None, None]}
    assert str(table.schema.field("never").type) == "int64"
