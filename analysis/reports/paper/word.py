"""A manuscript's methods, tables and figure captions as a Word file."""

from io import BytesIO
from typing import Any

from docx import Document
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Mm, Pt, RGBColor

from analysis.reports.paper.manuscript import Manuscript, Panel, detail_lines, printable
from analysis.reports.section import Cell

PAGE_WIDTH, PAGE_HEIGHT, MARGIN = 210, 297, 18  # A4, in millimetres
MOST_ROWS_TOGETHER = 15


def write_word(manuscript: Manuscript) -> bytes:
    document = _blank_document()
    document.core_properties.title = printable(manuscript.title)[:255]
    document.sections[0].header.paragraphs[0].text = manuscript.mark
    document.add_heading(printable(manuscript.title), 1)
    if manuscript.remarks:
        document.add_heading("Findings and caveats", 2)
    for remark in manuscript.remarks:
        document.add_paragraph(printable(remark))
    if manuscript.methods:
        document.add_heading("Methods", 2)
        for paragraph in manuscript.methods.split("\n\n"):
            document.add_paragraph(printable(paragraph))
    for number, table in enumerate(manuscript.tables, start=1):
        caption = document.add_paragraph(printable(f"Table {number}. {table.caption}"), "Caption")
        caption.paragraph_format.keep_with_next = True
        for panel in table.panels:
            _add_table(document, panel)
            document.add_paragraph()
    if manuscript.pictures:
        document.add_heading("Figure captions", 2)
    for number, picture in enumerate(manuscript.pictures, start=1):
        document.add_paragraph(printable(f"Figure {number} ({picture.name}.svg). {picture.caption}"))
    file = BytesIO()
    document.save(file)
    return file.getvalue()


def _blank_document() -> Any:
    document: Any = Document()
    document.core_properties.author = document.core_properties.comments = ""
    page = document.sections[0]
    page.page_width, page.page_height = Mm(PAGE_WIDTH), Mm(PAGE_HEIGHT)
    page.left_margin = page.right_margin = Mm(MARGIN)
    document.styles["Normal"].font.name = "Times New Roman"
    for name in ("Heading 1", "Heading 2", "Caption"):
        document.styles[name].font.color.rgb = RGBColor(0, 0, 0)
    for name, alignment in [("Table label", WD_ALIGN_PARAGRAPH.LEFT), ("Table", WD_ALIGN_PARAGRAPH.CENTER)]:
        style = document.styles.add_style(name, document.styles["Normal"].type)
        style.base_style, style.font.size = document.styles["Normal"], Pt(9)
        layout = style.paragraph_format
        layout.alignment, layout.line_spacing = alignment, 1
        layout.space_before = layout.space_after = Pt(2)
    return document


def _add_table(document: Any, panel: Panel) -> None:
    """Add a table with rules above and below it, and under its headers."""
    table = document.add_table(0, len(panel.headers))
    table.autofit = False
    for column, share in zip(table.columns, panel.widths, strict=True):
        column.width = Mm(share * (PAGE_WIDTH - 2 * MARGIN))
    rows = [[Cell(header) for header in panel.headers], *panel.rows]
    for number, cells in enumerate(rows):
        row, is_last = table.add_row(), number == len(panel.rows)
        row._tr.get_or_add_trPr().append(OxmlElement("w:cantSplit" if number else "w:tblHeader"))
        for at, (place, cell) in enumerate(zip(row.cells, cells, strict=True)):
            paragraph = place.paragraphs[0]
            paragraph._p.style = (
                "Table" if at else "Tablelabel"
            )  # By name, each cell would search the styles.
            paragraph.paragraph_format.keep_with_next = not is_last and len(rows) <= MOST_ROWS_TOGETHER
            paragraph.add_run(printable(cell.text))
            for line in detail_lines(cell):
                paragraph.add_run(f"\n{printable(line)}").font.size = Pt(8)
            if is_last or not number:
                _rule(place, ["bottom"] if number else ["top", "bottom"])


def _rule(cell: Any, edges: list[str]) -> None:
    borders = OxmlElement("w:tcBorders")
    for edge in edges:
        borders.append(OxmlElement(f"w:{edge}", {qn("w:val"): "single", qn("w:sz"): "6"}))
    cell._tc.get_or_add_tcPr().append(borders)
