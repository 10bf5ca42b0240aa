"""Export a study of either kind, to a folder or as a zip file."""

import tempfile
import zipfile
from pathlib import Path
from typing import IO

from analysis.approval.export import export_study
from analysis.audit.export import export_audit
from analysis.publishing.publication import Publication
from analysis.publishing.writing import Dataset
from evenhand.studies.models import Study
from evenhand.studies.scratch import scratch_folder


def export_dataset(study: Study, folder: Path, format: str, publication: Publication) -> Dataset:
    export = export_audit if study.kind == Study.Kind.AUDIT else export_study
    return export(study, folder, format, publication)


def zip_dataset(study: Study, format: str, publication: Publication) -> tuple[IO[bytes], list[str]]:
    """An open temporary file, which goes when it is closed, and the notes for the researcher."""
    with scratch_folder() as folder:
        dataset = export_dataset(study, folder, format, publication)
        file = tempfile.TemporaryFile()  # noqa: SIM115
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in dataset.files:
                archive.write(path, path.relative_to(folder))
    file.seek(0)
    return file, dataset.notes
