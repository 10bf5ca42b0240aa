import pandas as pd

from analysis.reports.section import Cell, Grid, Section
from analysis.reports.writer import Report
from tests.analysis.reports.drawing import drawn

ROWS = pd.DataFrame({"name": ["01"]})
SHOWN = Section("table.html", {"table": Grid("Names", ["Name"], [[Cell("a")]])})


def test_a_section_with_nothing_to_show_is_left_out_but_its_table_is_written():
    empty = Section("audit/validation.html", parts=[Section("table.html", tables={"names": ROWS[:0]})])
    assert drawn([SHOWN, empty]) == drawn([SHOWN]) != drawn([SHOWN, Section(empty.template, parts=[SHOWN])])
    files = Report("page.html", "Study", None, [SHOWN, empty]).files()
    assert files["names.csv"].decode("utf-8-sig").strip().strip('"') == "name"


def test_tables_say_how_their_data_were_made():
    sections = [
        Section("table.html", tables={"people": ROWS}),
        Section("table.html", tables={"judged": ROWS}, model_labelled=True),
    ]
    tables = Report("page.html", "Study", None, sections, simulated=True).tables
    assert tables["people"].to_dict("records") == [{"name": "01", "simulated": True}]
    assert tables["judged"].to_dict("records") == [{"name": "01", "model_labelled": True, "simulated": True}]


def test_a_cells_text_detail_and_link_stay_text():
    cell = Cell("<b>{}", "<i>", '"><u>')
    written = '<a href="&quot;&gt;&lt;u&gt;">&lt;b&gt;{}</a> <small>&lt;i&gt;</small>'
    assert Grid("", [], [[cell, cell]]).shown_html.count(written) == 2
