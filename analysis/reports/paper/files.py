"""The files of a report's folder for a paper."""

from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from analysis.reports.folder import PAPER
from analysis.reports.paper.drawing import draw
from analysis.reports.paper.latex import write_latex
from analysis.reports.paper.manuscript import gather
from analysis.reports.paper.word import write_word
from analysis.reports.writer import Report


def paper_files(report: Report) -> dict[str, bytes]:
    """Return the files by their paths in the report's folder."""
    manuscript = gather(report)
    with ZipFile(BytesIO(write_word(manuscript))) as word:
        files = {"paper.docx": zip_files({name: word.read(name) for name in word.namelist()})}
    files |= write_latex(manuscript)
    for picture in manuscript.pictures:
        drawn = draw(picture.figure, manuscript.mark)
        files |= {f"{picture.name}.{format}": content for format, content in drawn.items()}
    return {f"{PAPER}/{name}": content for name, content in files.items()}


def zip_files(files: dict[str, bytes]) -> bytes:
    """Leave out the time, so that the same data give the same bytes."""
    with ZipFile(packed := BytesIO(), "w") as archive:
        for name, content in files.items():
            entry = ZipInfo(name)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content, ZIP_DEFLATED)
    return packed.getvalue()
