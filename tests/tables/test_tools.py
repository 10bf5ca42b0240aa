import io

import openpyxl
import pytest

from evenhand.errors import InputError
from evenhand.table_options import TableOptions
from evenhand.tables import read_table
from evenhand.tables.reader import open_table

NAMES = ["StartDate", "EndDate", "Status", "Finished", "ResponseId", "Q1"]
LABELS = ["Anfangsdatum", "Enddatum", "Antworttyp", "Beendet", "Antwort-ID", "Fair?"]
IMPORT_IDS = [f'{{"ImportId":"{name}"}}' for name in NAMES]


def response(number, status="0", finished="1"):
    return ["2025-03-01 10:00:00", "2025-03-01 10:05:00", status, finished, f"R_{number}", "Agree"]


def delimited(rows, separator=",", before=""):
    quoted = [separator.join('"' + cell.replace('"', '""') + '"' for cell in row) for row in rows]
    return "".join(f"{before}{line}\r\n" for line in quoted)


def workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("extra", [[], [LABELS], [IMPORT_IDS], [LABELS, IMPORT_IDS]])
@pytest.mark.parametrize(
    "save",
    [
        lambda rows: delimited(rows).encode(),
        lambda rows: delimited(rows, "\t", before="\ufeff").encode("utf-16-le"),
        workbook,
    ],
)
def test_extra_header_rows_are_dropped_and_responses_are_not(extra, save):
    table = read_table(save([NAMES, *extra, response(1), response(2)]), expect=["Fair?", "Beendet"])
    assert list(table.columns) == NAMES
    assert table.to_numpy().tolist() == [response(1), response(2)]
    assert table.index[0] == 2 + len(extra)


def test_a_legacy_export_gets_its_names_from_the_second_row():
    text = "V1,V7,V8,V9,V10,Q1\nResponseID,Status,StartDate,EndDate,Finished,Fair?\nR_1,0,3/1/15,3/1/15,1,4\n"
    table = read_table(text.encode())
    assert list(table.columns) == ["ResponseID", "Status", "StartDate", "EndDate", "Finished", "Q1"]
    assert table["Q1"].tolist() == ["4"]


def test_a_byte_order_mark_inside_a_quoted_cell_is_text():
    assert read_table('a,b\n\ufeff1,"x\n\ufeffy"\n'.encode()).to_numpy().tolist() == [["1", "x\n\ufeffy"]]


@pytest.mark.parametrize(
    "statuses",
    [
        ["0", "16", "1", "17", "2", "12"],
        ["IP Address", "Offline", *["Survey Preview"] * 2, "survey test", "Spam"],
    ],
)
def test_what_is_no_response_is_left_out_and_counted(statuses):
    rows = [response(at, status) for at, status in enumerate(statuses)] + [response(9, finished="False")]
    saved = delimited([NAMES, LABELS, *rows]).encode()
    kept, notes = open_table(saved)
    assert kept["ResponseId"].tolist() == ["R_0", "R_1"]
    counts = ["previews: 2", "spam: 1", "tests: 1", "unfinished: 1"]
    assert notes[1:] == [f"Rows of The table left out as {count}." for count in counts]
    assert open_table(saved, TableOptions(keep_unfinished=True))[0]["ResponseId"].tolist() == [
        "R_0",
        "R_1",
        "R_9",
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (response(1, status="Umfragevorschau"), "row 2: cannot tell whether the Status"),
        (response(1, finished="perhaps"), "row 2: cannot tell whether the Finished 'perhaps'"),
        (response(1, status="1"), "no response that counts"),
    ],
)
def test_unclear_or_empty_exports_are_refused(row, message):
    with pytest.raises(InputError, match=message):
        open_table(delimited([NAMES, row]).encode())


@pytest.mark.parametrize(
    ("file", "shape", "finished"),
    [
        ("modern_choicetext_projoint.csv", (518, 218), 483),
        ("modern_numeric_german_qualtRics.csv", (1, 20), 1),
        ("utf16_raven.tsv", (31, 62), 30),
    ],
)
def test_real_exports(shared_data, file, shape, finished):
    table = read_table(shared_data / "qualtrics" / file)
    assert table.shape == shape
    assert table.iloc[:, 0].str.match(r"20\d\d-").all()
    assert len(open_table(shared_data / "qualtrics" / file)[0]) == finished


MTURK = b"HITId,WorkerId,AssignmentStatus,n,a=b\nH,1,Approved,1.0,x\nH,2,Rejected,2,x\nH,3,Submitted,3,y\n"


@pytest.mark.parametrize(
    ("options", "workers"),
    [
        ({}, "13"),
        ({"keep_unfinished": True}, "13"),
        ({"ignore": ["assignment status", "HITId"]}, "13"),
        ({"keep_rejected": True}, "123"),
        ({"where": ["N=1"]}, "1"),
        ({"where": ["n=1", "n=3"]}, "13"),
        ({"where": ["n=1", "n=3", "a=b=Y"]}, "3"),
    ],
)
def test_flags_choose_rows(options, workers):
    assert "".join(open_table(MTURK, TableOptions(**options))[0]["WorkerId"]) == workers


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": ["n"]}, "write HEADER=VALUE"),
        ({"where": ["m=1"]}, "no column 'm'"),
        ({"where": ["n=4"]}, "no row has that value. The column holds: '1.0', '2', '3'"),
        ({"where": ["n=1", "a=b=y"]}, "meets every --where"),
        ({"where": ["n=2"]}, "To count the rejected rows: --keep-rejected"),
        ({"ignore": ["m"]}, "no column 'm'"),
    ],
)
def test_flags_that_fit_nothing_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        open_table(MTURK, TableOptions(**options))


def test_a_repeated_header_is_ignored_whole_or_by_position():
    saved = b"id,Q,Q\n1,a,b\n"
    assert list(open_table(saved, TableOptions(ignore=["q"]))[0]) == ["id"]
    assert open_table(saved, TableOptions(ignore=["Q (1)"]))[0].to_dict("list") == {"id": ["1"], "Q": ["b"]}
