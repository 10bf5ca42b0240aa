"""Write a dataset: its screened tables and the files that describe them, whole or not at all."""

import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from analysis.datasets.anonymity import SharedAnswers
from analysis.datasets.definition import definition_text, place_definition
from analysis.datasets.descriptions import Contents, WrittenTable, card_text, codebook_text, croissant_text
from analysis.datasets.drafts import read_back, write_draft
from analysis.datasets.folder import (
    CARD,
    CHECKSUMS,
    CODEBOOK,
    COPIES,
    CROISSANT,
    DatasetFolder,
)
from analysis.datasets.labelled_files import LABELLED, write_labelled
from analysis.datasets.layouts import Layout, layout_of
from analysis.datasets.publication import FORMATS, Publication, Sources, choose_sources
from analysis.datasets.replication import FILES
from analysis.evidence.privacy import PrivacyScreen
from analysis.evidence.table import Scope
from analysis.paperwork.registration import record_files
from evenhand.errors import InputError
from evenhand.spec.withheld import withhold
from evenhand.studies.models import Study
from evenhand.studies.storage.folders import checksum, checksums_text, scratch_folder, unwritable
from evenhand.studies.storage.transactions import snapshot
from evenhand.tables import write_table
from evenhand.tables.workbook import check_sheet_size

WHOLE = (
    "This dataset is not for publishing. It keeps personal details, exact demographics, any completion "
    "codes and models' addresses."
)


@dataclass(frozen=True)
class Dataset:
    tables: list[Path]
    definition: Path
    files: list[Path]  # All of them.
    notes: list[str]  # For the researcher.


def export_dataset(
    study: Study, folder: Path, format: str = "csv", publication: Publication | None = None
) -> Dataset:
    """Draft the tables, convert them, describe them, and only then move all the files into the folder."""
    publication = publication or Publication()
    sources = choose_sources(study, publication)
    layout = layout_of(study)
    simulation_notes = layout.simulation_notes(Scope(study, sources.names))
    if format not in FORMATS:
        raise InputError(f"A dataset cannot be written as {format!r}. Use one of: {', '.join(FORMATS)}.")
    was_there = folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with scratch_folder(folder, private=False) as drafts:
            written, changes = _draft_tables(study, layout, drafts, publication, sources)
            written += _draft_derived_tables(Scope(study, sources.names), layout, drafts)
            replication = layout.replication(Scope(study, sources.names), drafts)
            notes = [note for table in written if (note := _convert(table, drafts, format))]
            if replication:
                replication.write(drafts, next(t.file for t in written if t.name == replication.table))
            spec = study.spec if publication.keep_personal else withhold(study.spec)
            definition, is_due = place_definition(spec, folder)
            if is_due:
                _write(drafts / definition.name, definition_text(spec, " ".join(simulation_notes)))
            contents = Contents(
                study, publication, written, definition.name, simulation_notes, changes, replication
            )
            return _describe_and_install(contents, drafts, DatasetFolder(folder), notes)
    except OSError as error:
        raise unwritable(folder, error) from error
    finally:
        for made in [folder / COPIES] if was_there else [folder / COPIES, folder]:
            with suppress(OSError):  # Only an empty folder goes.
                made.rmdir()


def zip_dataset(study: Study, format: str, publication: Publication) -> tuple[IO[bytes], list[str]]:
    """Return the dataset as a zip file, which goes when it is closed, and the notes for the researcher."""
    with scratch_folder() as folder:
        dataset = export_dataset(study, folder, format, publication)
        file = tempfile.TemporaryFile()  # noqa: SIM115
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in dataset.files:
                archive.write(path, path.relative_to(folder))
    file.seek(0)
    return file, dataset.notes


def _draft_tables(
    study: Study, layout: Layout, drafts: Path, publication: Publication, sources: Sources
) -> tuple[list[WrittenTable], list[str]]:
    """Write each table as Parquet. Also return sentences on what was changed or left out."""
    scope, is_whole = Scope(study, sources.names), publication.keep_personal
    written = [WrittenTable(table) for table in layout.tables]
    with snapshot():
        screen = PrivacyScreen(study, keep_personal=is_whole)
        shared = None if is_whole else SharedAnswers(study, sources.names)
        for table in written:
            table.file = table.parquet = f"{table.name}.parquet"
            rows = (
                shared.table(table.name, chunk) if shared else chunk for chunk in table.declared.read(scope)
            )
            chunks = (table.tally(screen.table(table.declared, chunk)) for chunk in rows)
            write_draft(chunks, drafts / table.parquet)
    return written, [
        WHOLE if is_whole else layout.withheld,
        *sources.notes,
        *screen.notes(),
        *(shared.notes() + shared.question_notes() if shared else []),
    ]


def _draft_derived_tables(scope: Scope, layout: Layout, drafts: Path) -> Iterator[WrittenTable]:
    """These come from the other drafts, so the rows that were held for those are no longer in memory."""
    for derived in layout.derived(scope.study, drafts):
        table = WrittenTable(derived, f"{derived.name}.parquet", f"{derived.name}.parquet")
        write_draft(map(table.tally, derived.read(scope)), drafts / table.parquet)
        yield table


def _convert(table: WrittenTable, drafts: Path, format: str) -> str:
    """Write the table in the format asked for. One that the format cannot hold whole stays Parquet."""
    if format == "parquet":
        return ""
    file, copy = f"{table.name}.{format}", f"{COPIES}/{table.parquet}"
    try:
        if format == "xlsx":  # Finding out by writing a million rows would take minutes.
            check_sheet_size(table.counts["rows"] + 1, len(table.declared.columns))
    except InputError as error:
        return f"{table.file} was written, whole, in place of {file}: {error}"
    try:
        if format in LABELLED:
            write_labelled(read_back(drafts / table.parquet), table.declared, drafts / file)
        else:
            write_table(read_back(drafts / table.parquet, encoded=format == "csv"), drafts / file)
    except InputError as error:
        if isinstance(error.__cause__, OSError):
            raise error.__cause__ from None
        return f"{table.file} was written, whole, in place of {error}"
    (drafts / COPIES).mkdir(exist_ok=True)
    (drafts / table.parquet).replace(drafts / copy)
    table.file, table.parquet = file, copy
    return ""


def _describe_and_install(
    contents: Contents, drafts: Path, folder: DatasetFolder, notes: list[str]
) -> Dataset:
    """Write the codebook, card, metadata and checksums, and move all the drafts into the folder."""
    card, definition = folder.card_name(), contents.definition
    data = [table.file for table in contents.tables]
    copies = [table.parquet for table in contents.tables if table.parquet != table.file]
    scripts = FILES if contents.replication else ()
    checksums = {name: checksum(drafts / name) for name in [*data, *copies, *scripts]}
    for name, text in [
        (CODEBOOK, codebook_text(contents)),
        (card, card_text(contents)),
        (CROISSANT, croissant_text(contents, checksums)),
        *record_files(contents.study).items(),
    ]:
        checksums[name] = checksum(_write(drafts / name, text))
    names = [*checksums, CHECKSUMS]
    folder.refuse_foreign(names)
    is_drafted = (drafts / definition).exists()
    checksums[definition] = checksum((drafts if is_drafted else folder.path) / definition)
    _write(drafts / CHECKSUMS, checksums_text(checksums))
    edited = folder.install(drafts, [definition, *names] if is_drafted else names)

    notes += [f"{name} is from an earlier export. It was edited, so it was kept." for name in edited]
    if card != CARD:
        notes.append(f"{CARD} is your own, and was kept. The dataset card is {card}.")
    if definition != "study.yaml":
        notes.append(
            f"study.yaml is your own, and was kept with any codes or addresses in it. Publish {definition}, "
            "the dataset's definition, in its place."
        )
    if copies:
        notes.append(
            f"{COPIES}/ holds a copy of each table. If you remove anything by hand, remove it there too."
        )
    return Dataset(
        tables=[folder.path / name for name in data],
        definition=folder.path / definition,
        files=[folder.path / name for name in [*names, definition]],
        notes=[*contents.simulation_notes, *contents.privacy_notes, *notes],
    )


def _write(path: Path, text: str) -> Path:
    path.write_text(text, encoding="utf-8", newline="\n")
    return path
