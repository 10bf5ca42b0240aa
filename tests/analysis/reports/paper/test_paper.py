import io
import re
from dataclasses import replace
from xml.etree import ElementTree
from zipfile import ZipFile

import docx
import pandas as pd
import pytest
from django.core.management import CommandError, call_command

from analysis.evidence.approval_data import AnalysisOptions
from analysis.operations import ReportRequest
from analysis.reports.approval.report import build_report
from analysis.reports.folder import write_report
from analysis.reports.paper.drawing import lay_out
from analysis.reports.paper.files import paper_files
from analysis.reports.paper.latex import escape
from analysis.reports.paper.manuscript import gather
from analysis.reports.section import Cell, Grid, Section
from analysis.reports.writer import Report
from evenhand.errors import InputError
from evenhand.kinds import kind_of
from evenhand.ledger.operations import work_off_operations
from evenhand.studies.models import User
from tests.analysis.evidence.rows import person, rate, stored_study
from tests.analysis.reports.approval.studies import FIVE_SIDES, made_up_study, with_every_section
from tests.annotation_factories import make_judged_audit
from tests.labelling_factories import make_labelling, run_labels

ODD = r"\input{x} $5_a$ & 9% <b>Müller"
FEW = AnalysisOptions(replicates=20)
MAIN = "all-issues-approval-by-side"


def write_ratings(folder):
    """The left gives the odd condition 1 and 0.5, and the right 0.25. Left-wingers weigh 1 and 3."""
    answers = {(ODD, "left"): (5, 3), (ODD, "right"): (2, 2), ("b", "left"): (1, 2), ("b", "right"): (4, 5)}
    rows = [
        (f"{side}{n}", side, f"{condition}{prompt}", condition, prompt, given[n % 2], 1 + 2 * (n % 2))
        for (condition, side), given in answers.items()
        for prompt in "pqr"
        for n in range(4)
    ]
    columns = ["participant", "side", "stimulus", "condition", "prompt", "answer", "w"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "r.csv", index=False)
    return ["analyze", "approval", str(folder / "r.csv"), "--scale", "1-5", "--out", str(folder / "out")]


def word_cells(content):
    tables = docx.Document(io.BytesIO(content)).tables
    return [[cell.text for cell in row.cells] for table in tables for row in table.rows]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    flags = ["--paper", "--simulated", "--weight", "w", "--colour", "LEFT=yellow", "--planned", "b", ODD]
    call_command(*write_ratings(folder), *flags, "--replicates", "20")
    return {path.name: path.read_bytes() for path in (folder / "out" / "paper").iterdir()}


@pytest.mark.slow
def test_the_tables_have_the_weighted_numbers_and_names_as_typed(written):
    latex = written[f"table-{MAIN}.tex"].decode()
    name = r"\textbackslash{}input\{x\} \$5\_a\$ \& 9\% \textless{}b\textgreater{}Müller"
    assert re.search(re.escape(name) + r"[^&]* & 0\.62\\par[^&]* & 0\.25\\par", latex)  # (1 + 3 × 0.5) / 4
    assert "Weighted." in latex
    rows = [[cell.split("\n")[0] for cell in row[:3]] for row in word_cells(written["paper.docx"])]
    assert [ODD, "0.62", "0.25"] in rows
    assert any(name.startswith("table-planned-comparisons") for name in written)


@pytest.mark.slow
def test_the_methods_have_the_actual_numbers(written):
    methods = written["methods.tex"].decode()
    assert "48 ratings by 8 participants, on 6 responses (2 conditions and 3 prompts)" in methods
    assert "left (4) and right (4)" in methods and "design effect of 1.25" in methods
    assert "20 draws" in methods and "with 3 tests" in methods and "bootstrap" not in methods


def test_the_document_inputs_every_file_and_each_says_that_it_is_simulated(written):
    named = re.findall(r"\\(?:input|includegraphics)\{([\w.-]+)\}", written["paper.tex"].decode())
    assert {name if "." in name else f"{name}.tex" for name in named} == {
        name for name in written if name.endswith((".tex", ".pdf")) and name != "paper.tex"
    }
    assert all(b"Simulated data" in text for name, text in written.items() if name.endswith((".tex", ".svg")))
    header = docx.Document(io.BytesIO(written["paper.docx"])).sections[0].header
    assert header.paragraphs[0].text == "Simulated data"


def test_a_figure_is_one_column_wide_with_names_as_text(written):
    svg = ElementTree.fromstring(written[f"figure-{MAIN}.svg"])
    assert float(svg.attrib["width"].removesuffix("pt")) / 72 * 25.4 == pytest.approx(85)
    assert ODD in svg.itertext()
    assert b"/Type3" not in written[f"figure-{MAIN}.pdf"]


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("a\x00b\x1b\nc", "a b  c"),
        ("u\u0308", "ü"),
        ("a--b", "a-{}-b"),
        ("[1]*", "{[}1{]}{*}"),
        ("−1", "$-$1"),
    ],
)
def test_text_stays_text_in_latex(text, latex):
    assert escape(text) == latex


def test_a_wide_and_long_table_loses_nothing_and_gives_the_same_bytes():
    rows = [[Cell(f"row\x07{r}"), *(Cell(f"{r}.{c}", "0.10 to 0.20") for c in range(9))] for r in range(20)]
    grid = Grid("Wide", ["Name", *(f"side {c}" for c in range(9))], rows)
    report = Report("", "Title\x00", None, [Section("", {"table": grid})], pilot=True)
    files = paper_files(report)
    latex = files["paper/table-wide.tex"].decode()
    numbers = {cell.text for row in rows for cell in row[1:]}
    assert latex.count(r"\begin{longtable}") == 2 and "Pilot data" in latex
    assert numbers == set(re.findall(r"& ([\d.]+)\\par", latex))
    assert numbers < {cell.split("\n")[0] for row in word_cells(files["paper/paper.docx"]) for cell in row}
    assert files == paper_files(report)


@pytest.mark.slow
def test_five_sides_are_drawn_where_the_report_puts_them_and_every_section_is_there():
    colours = {
        ("all", side): colour for side, colour in zip(FIVE_SIDES, ["#ffffff", "#000000"], strict=False)
    }
    data = with_every_section(made_up_study(FIVE_SIDES, side_colours=colours))
    report = build_report(replace(data, sides=FIVE_SIDES), FEW)
    manuscript = gather(report)
    names = " ".join(table.name for table in manuscript.tables)
    assert all(part in names for part in ["cost-of-balance", "mean-approval", "first-condition", "arrived"])
    assert "30 answered, and we excluded 1 of those" in manuscript.methods
    axes = lay_out(manuscript.pictures[0].figure.spec, "").axes[0]
    bars, white = axes.collections[:2]
    approval = report.tables["approval"].query("issue == 'all' and item == 'fair' and side == @FIVE_SIDES[0]")
    assert sorted(white.get_offsets()[:, 0]) == pytest.approx(sorted(approval["mean"]), abs=1e-4)
    lows = sorted(ends[0][0] for ends in bars.get_segments())
    assert lows == pytest.approx(sorted(approval["ci_low"]), abs=1e-4)
    assert min(white.get_facecolor()[0]) == 1 and max(white.get_edgecolor()[0][:3]) < 0.6


def test_an_earlier_paper_is_replaced_unless_it_was_edited(tmp_path):
    write_report({"a.csv": b"1", "paper/a.tex": b"1", "paper/b.tex": b"1"}, tmp_path)
    (tmp_path / "paper/a.tex").write_bytes(b"edited")
    with pytest.raises(InputError, match="has changed"):
        write_report({"a.csv": b"2", "paper/a.tex": b"2"}, tmp_path)
    assert (tmp_path / "a.csv").read_bytes() == b"1"
    write_report({"a.csv": b"2"}, tmp_path)
    assert [path.name for path in (tmp_path / "paper").iterdir()] == ["a.tex"]


@pytest.mark.parametrize(
    ("flag", "message"),
    [("lfet=red", "did you mean `left`"), ("left=url(x)", "give a code"), ("red", "write SIDE=COLOUR")],
)
def test_a_wrong_colour_flag_is_refused(tmp_path, flag, message):
    with pytest.raises((InputError, CommandError), match=message):
        call_command(*write_ratings(tmp_path), "--colour", flag)


@pytest.mark.slow
@pytest.mark.django_db
@pytest.mark.parametrize("kind", ["audit", "labelling"])
def test_other_kinds_of_study_have_their_tables(kind):
    if kind == "audit":
        study = make_judged_audit(sample=4)
    else:
        run_labels(study := make_labelling())
    manuscript = gather(kind_of(study).report(study, ReportRequest()))
    assert manuscript.tables
    assert all(lay_out(picture.figure.spec, "").axes[0].has_data() for picture in manuscript.pictures[:2])


@pytest.mark.slow
@pytest.mark.django_db
def test_a_report_in_the_browser_gains_a_download(client):
    client.force_login(User.objects.create(username="ada", is_admin=True))
    rate(person(stored_study(), "ann"))
    url = "/studies/small/results/"
    for more in [{"paper": "paper"}, {}]:
        client.post(url, {"source": "real", **more})
        work_off_operations()
    page = client.get(url).text
    assert page.count("Read the report") == 1 and "Make files for a paper" not in page
    packed = client.get(re.search(r'href="([^"]+)">paper.zip', page)[1]).getvalue()
    assert b"by 1 participant" in ZipFile(io.BytesIO(packed)).read("paper/methods.tex")


def test_the_methods_are_in_paragraphs(written):
    latex = written["methods.tex"].decode().split("\n\n")
    word = [each.text for each in docx.Document(io.BytesIO(written["paper.docx"])).paragraphs]
    for paragraphs in (latex, word):
        for start in ("Answers ", "Approval is given", "Following Stray"):
            assert any(each.startswith(start) for each in paragraphs)
