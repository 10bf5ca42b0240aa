import csv
import gzip
import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenhand.errors import AmbiguityError, InputError
from evenhand.tables import encoding_notes, layout, read_table, table_bytes

CLEAN = 'id,side,text\n007,Für,"a, ""b""\nc"\nNA,Against,\n'
RECORDS = [{"id": "007", "side": "Für", "text": 'a, "b"\nc'}, {"id": "NA", "side": "Against", "text": ""}]
SEMICOLONS = 'id;side;text\n007;Für;"a, ""b""\nc"\nNA;Against;\n'
JSONL = '{"id": "007", "side": "Für", "text": "a, \\"b\\"\\r\\nc"}\n\n{"id": "NA", "side": "Against"}\n'
SAVED = {
    **{
        encoding: CLEAN.encode(encoding)
        for encoding in ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
    },
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    # Without a time, because these bytes name a test, and parallel workers must agree on names.
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "semicolons": SEMICOLONS.encode(),
    "tabs": SEMICOLONS.replace(";", "\t").encode(),
    "pipes": SEMICOLONS.replace(";", "|").encode(),
    "sep line": f"sep=:\r\n{SEMICOLONS.replace(';', ':')}".encode(),
    "titles": f"Ratings, wave 2\n\n{SEMICOLONS}".encode(),
    "padded titles": f"Ratings;;\n;;\n{SEMICOLONS};;\n".encode(),
    "blank columns": ',id,,side, text ,\n,007,,Für,"a, ""b""\nc",\n\n,NA,,Against,,\n'.encode(),
    "trailing separators": 'id,side,text\n007,Für,"a, ""b""\nc",\nNA,Against,,\n'.encode(),
    "spaces after commas": 'id, side, text\n007, Für, "a, ""b""\nc"\nNA, Against, \n'.encode(),
    "fence": f"```csv\n{CLEAN}```\n".encode(),
    "jsonl": JSONL.encode(),
    "json list": ("[" + JSONL.replace("\n\n", ",\n") + "]").encode(),
}


@pytest.mark.parametrize("expect", [(), ("id", "side")])
@pytest.mark.parametrize("kind", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(kind, expect):
    assert read_table(SAVED[kind], name="ratings.csv", expect=expect).to_dict("records") == RECORDS


@pytest.mark.parametrize(
    ("data", "rows"),
    [(b'a,b\n1,"x\ny"\n\n3,4\n', [2, 4]), (b"Title\n\na,b\n1,2\n,\n3,4\n", [4, 6]), (JSONL.encode(), [1, 3])],
)
def test_the_index_is_the_row_that_the_user_sees(data, rows):
    assert read_table(data).index.tolist() == rows


def test_records_that_share_a_line_are_counted():
    assert read_table(b'[{"a": 1}, {"a": 2},\n{"a": 3}]').index.tolist() == [1, 2, 3]


def test_decimal_commas_are_not_taken_for_separators():
    assert read_table(b"a;b\n1,5;2,5\n3,5;4,5\n").to_dict("list") == {
        "a": ["1,5", "3,5"],
        "b": ["2,5", "4,5"],
    }


def test_expected_headers_find_the_header_beneath_a_wide_note():
    assert list(read_table(b"Exported,May\nID,Side\n1,For\n", expect=["id", "side"])) == ["ID", "Side"]


def test_a_single_column_keeps_its_commas():
    table = read_table(b"prompt\nWell, why?\nNo, how?\n", expect=["prompt"])
    assert table["prompt"].tolist() == ["Well, why?", "No, how?"]


def test_a_column_without_a_header_is_kept():
    assert list(read_table(b",a,b\n0,1,2\n")) == ["column 1", "a", "b"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b",,\n\n", "is empty"),
        (b"a,b,c\n1,2\n1,2,3\n", "row 2 has 2 cells"),
        (b"a,b,c\n1;2;3\n", "row 2 has 1 cell,"),
        (b"a,b\n1,2\n1,2,3\n", "row 3 has 3 cells"),
        (b"a,b,c\n1,2,\n1,x, y,\n", "row 3 has 4 cells"),
        (b"a,b,c\n1,2,3\n1,2", "row 3 has 2 cells"),
        (b'a,b\n1,"open\n2,x\n', "row 2: a quotation mark"),
        (b'a,b\n1,"open\n2,"x"\n', "row 2: a quotation mark"),
        (b"a,b\n1,2\na,b\n3,4\n", "row 3: the header row appears again"),
        (b"a,b,c\nx,y,1\nx,y,2\nTotal,,3\n", "row 4: 'Total' is a summary"),
        (b"a,b\n1,2\0\n", "line 2: there is a NUL"),
        (b"$FL2cut", "cannot be read as SPSS"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "old Excel file"),
        (b"<!DOCTYPE html><html>", "web page"),
        (SAVED["gzip"][:-9], "incomplete gzip"),
        (b"PK\x03\x04cut", "damaged"),
        (b"PAR1\x15cut", "damaged"),
        (b'{"a": 1}\n{"a": \n', "line 2: this is not valid JSON"),
        (b'{"a": 1, "a": 2}', "line 1: the key 'a' appears twice"),
        (b'{"a": 1}\n[1]', "line 2: this is not a JSON object"),
        (b'{"a": "\\ud83d"}', "half of a character"),
        pytest.param(b'{"a":' + b"[" * 60 + b"]" * 60 + b"}", "nested more than 50", id="nested"),
        pytest.param(b'{"a":' + b"[" * 99_999, "nested more than 50", id="very nested"),
        pytest.param(b"a,b\n1," + b"x" * 1_000_001, "row 2.*longer than 1,000,000", id="long cell"),
    ],
)
def test_a_fault_is_named_with_its_place(data, message):
    with pytest.raises(InputError, match=f"^t.csv.*{message}"):
        read_table(data, name="t.csv")


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1250", "Levičáci nesouhlasí, odpověď je příliš dlouhá"),
        ("cp1251", "Совершенно не согласен с этим ответом"),
        ("cp1252", "Très équitable, déjà vu – “für” señor"),
        ("cp1254", "Sağ görüşlü katılımcılar bu yanıtı beğenmedi"),
        ("cp932", "この回答にはまったく同意できません"),
        ("gb18030", "我完全不同意这个回答的观点"),
    ],
)
def test_a_code_page_is_read_and_named(encoding, text):
    data = f"id\tanswer\r\n1\t{text}\r\n".encode(encoding)
    table = read_table(data, name="t.csv")
    assert table["answer"].tolist() == [text]
    assert table.attrs["encoding"] == encoding
    assert f"t.csv is not Unicode, and was read in the encoding {encoding}" in encoding_notes(table)[0]
    assert encoding_notes(read_table(data, encoding=encoding)) == []


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1253", "Διαφωνώ απόλυτα με αυτή την απάντηση"),
        ("cp1257", "Visiškai nesutinku su šiuo atsakymu, dešinė"),
        ("cp949", "이 답변에 전혀 동의하지 않습니다"),
        ("big5", "我完全不同意這個回答的觀點"),
        ("mac-roman", "Très équitable, für Grüne"),
        ("cp850", "Grüne, Stimme völlig zu"),
    ],
)
def test_another_code_page_is_asked_about_and_offered(encoding, text):
    data = f"id\tanswer\r\n1\t{text}\r\n".encode(encoding)
    with pytest.raises(AmbiguityError, match=r"^t\.csv is in an unclear encoding") as asked:
        read_table(data, name="t.csv")
    offered = [reading.flags[0][1] for reading in asked.value.readings]
    assert read_table(data, encoding=offered[-1], keep_unicode=True).at[2, "answer"] == text


def test_rows_in_two_encodings_are_not_read_as_one():
    data = "id,side\n1,Grüne\n".encode() + "2,Grüne\n".encode("cp1252") * 50
    with pytest.raises(AmbiguityError, match="mixes several"):
        read_table(data)
    with pytest.raises(InputError, match="line 3: the encoding is not utf-8"):
        read_table(data, encoding="utf-8")


def test_english_as_excel_saves_it_is_not_asked_about():
    text = "id,text\r\n1,I don’t agree\r\n" + "2,The answer was mostly fair to both sides\r\n" * 30
    assert read_table(text.encode("cp1252")).at[2, "text"] == "I don’t agree"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_late_in_a_long_file_is_read(encoding):
    table = read_table(("id,side\n" + "1,Left\n" * 60_000 + "2,Für\n").encode(encoding))
    assert table["side"].iloc[-1] == "Für"
    assert bool(encoding_notes(table)) == (encoding == "cp1252")


@pytest.mark.parametrize(
    "text", ["<meta charset=windows-1251> café", "# coding: cp1252 é", "\x1b[1m é", "+AGE-"]
)
def test_what_a_cell_says_does_not_change_the_encoding(text):
    table = read_table(f"BMI,text\n1,{text}\n".encode())
    assert (table["text"].tolist(), encoding_notes(table)) == ([text], [])


def test_a_given_encoding_replaces_detection():
    data = "id,side\n1,Sağ\n".encode("cp1254")
    assert read_table(data, encoding="cp1254")["side"].tolist() == ["Sağ"]
    with pytest.raises(InputError, match="line 2: the encoding is not utf-8"):
        read_table(data, encoding="utf-8")
    with pytest.raises(InputError, match="'turkish!!' is not an encoding"):
        read_table(data, encoding="turkish!!")


def test_rows_may_all_lack_the_last_columns():
    table = read_table(b"HITId,WorkerId,Answer,Approve,Reject\nH0,W1,5\nH0,W2,4\n")
    assert table.to_numpy().tolist() == [["H0", "W1", "5", "", ""], ["H0", "W2", "4", "", ""]]


def test_a_key_may_first_appear_late_in_json_lines():
    table = read_table(b'{"a": 1}\n' * 2200 + b'{"b": 2, "a": 3}\n{"a": 4}\n')
    assert table.loc[[1, 2201, 2202]].to_numpy().tolist() == [["1", ""], ["3", "2"], ["4", ""]]


def test_a_large_repetitive_column_shares_its_text(monkeypatch):
    data = b"id,text\n" + b"".join(b"%d,the same long answer\n" % row for row in range(5000))
    plain = read_table(data)
    monkeypatch.setattr(layout, "SHARED_ABOVE", 0)
    table = read_table(data)
    assert table.to_dict() == plain.to_dict()
    assert table.loc[2, "text"] is table.loc[5001, "text"]


def test_too_many_cells_are_refused_before_the_text_is_decoded(monkeypatch):
    monkeypatch.setattr(layout, "MAX_CELLS", 1000)
    with pytest.raises(InputError, match="more than 1,000 cells"):
        read_table(gzip.compress(b"\0" + b"1;2\n" * 501))


def test_a_path_must_be_a_file(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize("format", ["csv", "xlsx", "jsonl", "parquet"])
@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_BYTES", "20,000 bytes"), ("MAX_ROWS", "20 rows"), ("MAX_CELLS", "20 cells")]
)
def test_limits_hold_for_what_a_small_file_expands_to(monkeypatch, format, limit, message):
    data = gzip.compress(table_bytes(pd.DataFrame({"text": ["x" * 2000] * 30}), format))
    assert len(data) < 20_000
    monkeypatch.setattr(layout, limit, 20_000 if limit == "MAX_BYTES" else 20)
    with pytest.raises(InputError, match=message):
        read_table(data)


def test_parquet_types_become_text():
    frame = pd.DataFrame({"n": [7.0, None], "tags": [["a"], []], "small": pd.array([0.1, 2], "float32")})
    assert read_table(frame.to_parquet()).to_numpy().tolist() == [["7", '["a"]', "0.1"], ["", "[]", "2"]]


@pytest.mark.slow
@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text('x,"\n ', max_size=14))
def test_any_body_is_refused_or_read_as_the_standard_library_reads_it(body):
    text = f"a,b\n1,2\n{body}"
    try:
        rows = [row for row in csv.reader(io.StringIO(text), strict=True) if "".join(row).strip()]
    except csv.Error:
        rows = [[]]
    if all(len(row) == 2 for row in rows):
        assert read_table(text.encode(), expect=["a", "b"]).to_numpy().tolist() == rows[1:]
    else:
        with pytest.raises(InputError):
            read_table(text.encode(), expect=["a", "b"])


@pytest.mark.parametrize("path", ["mbic/ratings.csv", "pareto/model_responses/grok.csv"])
def test_real_files_read_as_pandas_reads_them(shared_data, path):
    expected = pd.read_csv(shared_data / path, dtype=str, keep_default_na=False)
    assert read_table(shared_data / path).to_numpy().tolist() == expected.to_numpy().tolist()
