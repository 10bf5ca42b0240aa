"""The labelling report."""

from analysis.evidence.labelled import read_labelled
from analysis.operations import ReportRequest
from analysis.reports.section import Cell, Grid, Section
from analysis.reports.writer import Report
from evenhand.errors import InputError
from evenhand.studies.models import Study


def report_study(study: Study, request: ReportRequest) -> Report:
    labelled = read_labelled(study)
    if labelled.judged.empty and labelled.answers.empty:
        raise InputError(f"`{study.slug}` has no labels yet. Run its judges, or draw a campaign.")
    counts = labelled.judged.explode("answer").groupby(["judge", "question", "answer"]).size()
    rows = [[Cell(str(cell)) for cell in row] for row in counts.reset_index().to_numpy()]
    table = Grid("The judges' own labels, unchecked", ["Judge", "Question", "Label", "Units"], rows)
    return Report("labelling/page.html", study.title, labelled, [Section("table.html", {"table": table})])
