"""Fill in a workbook as an annotator would."""

import io

import openpyxl
from django.core.management import call_command

from annotation.workbooks.writing import workbook_bytes


class Book:
    def __init__(self, annotator, path):
        self.study, self.path = annotator.campaign.study, path
        self.book = openpyxl.load_workbook(io.BytesIO(workbook_bytes(annotator)))
        self.sheet = self.book["Labels"]
        self.columns = {cell.value: cell.column for cell in self.sheet[1]}
        self.rows = [row for row in range(2, self.sheet.max_row + 1) if self.cell(row, "Row id").value]

    def cell(self, row, header):
        return self.sheet.cell(row, self.columns[header])

    def write(self, rows, **answers):
        for row in rows:
            for header, value in answers.items():
                self.cell(row, header.replace("_", " ").capitalize()).value = value
        return self

    def send(self, *options, study=None):
        self.book.save(self.path)
        return import_labels(self.path, study or self.study, *options)


def import_labels(path, study, *options):
    output = io.StringIO()
    call_command("import", "labels", str(path), "--study", study.slug, *options, stdout=output)
    return output.getvalue()
