"""A manuscript's tables as LaTeX with booktabs, and a document that inputs them all."""

import re
import unicodedata

from analysis.reports.paper.manuscript import (
    LONGEST_WORD,
    Manuscript,
    Panel,
    Picture,
    Table,
    detail_lines,
    printable,
)
from analysis.reports.section import Cell

MOST_FLOATING_LINES = 48  # A longer table runs over pages, which a float cannot.
ESCAPES = str.maketrans(
    {
        **{special: f"\\{special}" for special in "#$%&_{}"},
        # After a command, these would be read as its options.
        **{special: f"{{{special}}}" for special in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\textquotedbl{}",
        "`": r"\textasciigrave{}",
        "\N{NO-BREAK SPACE}": "~",
        "\N{NARROW NO-BREAK SPACE}": r"\,",
        "\N{ZERO WIDTH SPACE}": r"\allowbreak{}",
        "\N{MINUS SIGN}": "$-$",
        "×": r"$\times$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "→": r"$\rightarrow$",
        "←": r"$\leftarrow$",
        "α": r"$\alpha$",
        "κ": r"$\kappa$",
    }
)
PREAMBLE = r"""% Compile with pdflatex. For a script other than Latin, use lualatex, and name a font below.
\documentclass{article}
\usepackage[a4paper,margin=18mm]{geometry}
\usepackage{array,booktabs,longtable} % The tables need these three.
\usepackage{graphicx,iftex}
\ifPDFTeX
  \usepackage[T1]{fontenc}
\else
  \usepackage{fontspec}
  % \setmainfont{Noto Serif}
\fi
\setlength{\LTcapwidth}{\textwidth}
\begin{document}"""


def escape(text: str) -> str:
    """Write text so that TeX prints it as it is, and can wrap a long name."""
    text = unicodedata.normalize("NFC", printable(text))
    text = re.sub(
        rf"\S{{{LONGEST_WORD + 1},}}", lambda word: "\N{ZERO WIDTH SPACE}".join(_pieces(word[0])), text
    )
    # TeX would join pairs such as -- into one sign.
    return re.sub(r"([-,'])(?=\1)", r"\1{}", text.translate(ESCAPES))


def _pieces(word: str) -> list[str]:
    return re.findall(r"[^-_/]{1,12}[-_/]*|[-_/]+", word)


def write_latex(manuscript: Manuscript) -> dict[str, bytes]:
    files = {f"{table.name}.tex": _table(table) for table in manuscript.tables}
    if manuscript.methods:
        files["methods.tex"] = ["\n\n".join(map(escape, manuscript.methods.split("\n\n")))]
    if manuscript.remarks:
        paragraphs = filter(None, [manuscript.mark and f"{manuscript.mark}.", *manuscript.remarks])
        files["caveats.tex"] = [rf"\medskip\noindent {escape(each)}\par" for each in paragraphs]
    files["paper.tex"] = _document(manuscript)
    return {name: "\n".join([*lines, ""]).encode() for name, lines in files.items()}


def _document(manuscript: Manuscript) -> list[str]:
    lines = [PREAMBLE, rf"\section*{{{escape(manuscript.title)}}}"]
    if manuscript.mark:
        lines.append(rf"\noindent\textbf{{{escape(manuscript.mark)}.}}\par")
    if manuscript.remarks:
        lines += [r"\subsection*{Findings and caveats}", r"\input{caveats}"]
    if manuscript.methods:
        lines += [r"\subsection*{Methods}", r"\input{methods}"]
    floats = [
        *(rf"\input{{{table.name}}}" for table in manuscript.tables),
        *map(_figure, manuscript.pictures),
    ]
    for number, each in enumerate(floats, start=1):
        # LaTeX holds back only so many floats.
        lines += [each, r"\clearpage"] if number % 24 == 0 else [each]
    return [*lines, r"\end{document}"]


def _figure(picture: Picture) -> str:
    return "\n".join(
        [
            r"\begin{figure}[!htbp]\centering",
            rf"\includegraphics{{{picture.name}.pdf}}",
            rf"\caption{{{escape(picture.caption)}}}\label{{{picture.name}}}",
            r"\end{figure}",
        ]
    )


def _table(table: Table) -> list[str]:
    caption = rf"\caption{{{escape(table.caption)}}}\label{{{table.name}}}"
    style = r"\footnotesize\setlength{\tabcolsep}{3pt}"
    height = sum(1.3 + max(len(detail_lines(cell)) for cell in row) for p in table.panels for row in p.rows)
    if height <= MOST_FLOATING_LINES:
        lines = [r"\begin{table}[!htbp]\centering", caption, style]
        for panel in table.panels:
            lines += [rf"\par\medskip\begin{{tabular}}{_columns(panel)}", *_head(panel), *_body(panel)]
            lines.append(r"\end{tabular}")
        return [*lines, r"\end{table}"]
    lines = [r"\clearpage\begingroup", style]
    for panel in table.panels:
        if panel is not table.panels[0]:
            lines.append(r"\addtocounter{table}{-1}")
            caption = r"\caption[]{Continued.}"
        lines += [rf"\begin{{longtable}}{_columns(panel)}", rf"{caption}\\", *_head(panel), r"\endfirsthead"]
        lines += [*_head(panel), r"\endhead", *_body(panel), r"\end{longtable}"]
    return [*lines, r"\endgroup"]


def _columns(panel: Panel) -> str:
    columns = (
        rf">{{\{'centering' if at else 'raggedright'}\arraybackslash}}"
        rf"p{{\dimexpr{width - 0.0005:.3f}\linewidth-2\tabcolsep}}"
        for at, width in enumerate(panel.widths)
    )
    return "{" + "%\n  ".join(columns) + "}"


def _head(panel: Panel) -> list[str]:
    return [r"\toprule", " & ".join(map(escape, panel.headers)) + r" \\", r"\midrule"]


def _body(panel: Panel) -> list[str]:
    end = r" \\ \addlinespace[2pt]" if any(cell.detail for row in panel.rows for cell in row) else r" \\"
    # The empty group keeps a rule from reading a name in parentheses as its option.
    return [*("{}" + " & ".join(map(_cell, row)) + end for row in panel.rows), r"\bottomrule"]


def _cell(cell: Cell) -> str:
    details = (rf"{{\scriptsize {escape(line)}}}" for line in detail_lines(cell))
    return r"\par ".join([escape(cell.text), *details])
