"""Demographics and covariates: the columns that the user names or a known layout defines, and no others."""

import re

import pandas as pd

from analysis.approval.columns import join_keys, list_headers
from analysis.approval.participants_file import (
    IDENTIFIER,
    WITHHELD,
    ParticipantsFile,
    answers_by_person,
)
from analysis.approval.rating_rules import MISSING_MARKS
from analysis.approval.reading_options import ReadingOptions
from evenhand.errors import Either, Flag, InputError, Message, raise_problems
from evenhand.tables import fold, select_columns, to_numbers, tools
from evenhand.tables.columns import header_key
from evenhand.tables.spellings import respell

COVARIATE, DEMOGRAPHIC = "--covariate", "--demographic"
AS_DEMOGRAPHIC = Either(f"with {DEMOGRAPHIC} HEADER", page=Message("under ", Flag(DEMOGRAPHIC)))
NO_ANSWER = {"", "prefer not to say", *map(fold, WITHHELD)}
NUMBER = re.compile(r"[+-]?(\d+([., ']\d+)*|[.,]\d+)(e[+-]?\d+)?")
# With more distinct numbers than this, a few words among them are slips, not categories.
MOST_CODES = 10


def read_participants(people: ParticipantsFile, options: ReadingOptions, notes: list[str]) -> pd.DataFrame:
    """One row a participant: `participant`, then each demographic as text."""
    notes += people.notes
    for flag, wanted in _named(options):
        if not _header_in(people.table, wanted):
            raise InputError(Flag(flag), f": {people.name} has no demographic {wanted!r}. {_choices(people)}")
    found = _read_file(people, options, notes)
    if found.columns.empty and not people.revoked:
        raise InputError(
            f"{people.name} has no column for a question of the study. Name each column to import ",
            AS_DEMOGRAPHIC,
            f". {_choices(people)}",
        )
    return found.rename_axis("participant").reset_index()


def gather_demographics(
    rows: pd.DataFrame,
    table: pd.DataFrame,
    people: ParticipantsFile | None,
    options: ReadingOptions,
    notes: list[str],
) -> tuple[pd.DataFrame | None, list[str]]:
    """A row for each rater in `rows`, or None without any demographic; and the covariates' columns."""
    raters = pd.Index(rows["participant"].unique(), name="participant")
    found = _for_raters(_read_file(people, options, notes), raters) if people else pd.DataFrame(index=raters)
    table, covariates = table.drop(columns=tools.own_headers(table)), []
    for flag, wanted in _named(options):
        names = [name for name in found.columns if header_key(name) == header_key(wanted)]
        if header := _header_in(table, wanted):
            cells = table.loc[rows.index, header]
            _refuse_identifiers(cells, rows["participant"], table.attrs["name"], flag)
            names.append(_column_name(header))
            answers = _answers(cells, rows["participant"], table.attrs["name"], flag)
            found[names[0]] = _for_raters(answers.to_frame(), raters).iloc[:, 0]
        elif not names:
            raise _unknown_column(flag, wanted, table, people)
        if flag == COVARIATE:
            covariates.append(names[0])
            if unanswered := respell(found[names[0]], fold).isin(NO_ANSWER).sum():
                notes.append(f"Participants with no answer for the covariate {names[0]}: {unanswered:,}.")
    return (found.reset_index() if len(found.columns) else None), covariates


def _named(options: ReadingOptions) -> list[tuple[str, str]]:
    """Each column that a flag names, once, with that flag."""
    named = {header_key(header): (COVARIATE, header) for header in options.covariates}
    for header in options.demographics:
        named.setdefault(header_key(header), (DEMOGRAPHIC, header))
    return list(named.values())


def _read_file(people: ParticipantsFile, options: ReadingOptions, notes: list[str]) -> pd.DataFrame:
    """Indexed by participant."""
    flags = {header_key(header): flag for flag, header in _named(options)}
    questions, persons = set(map(fold, options.questions)), people.roles["participant"]
    roles = {header_key(options.headers.get(role, role)) for role in people.roles.columns}
    found, unread = {}, 0
    for header in people.table.columns:
        cells, flag = people.table[header], flags.get(header_key(header))
        if flag:
            _refuse_identifiers(cells, persons, people.name, flag)
        if flag or header_key(header) in people.defined or fold(header) in questions:
            answers = _answers(cells, persons, people.name, flag)
            if flag or (answers != "").any():
                found[_column_name(header)] = answers
        elif header_key(header) not in roles:
            unread += 1
    if unread:
        notes.append(
            Message(
                f"Columns of {people.name} that were not read: {unread:,}. Name any that is a demographic ",
                AS_DEMOGRAPHIC,
                ".",
            )
        )
    return pd.DataFrame(found, index=pd.Index(persons.unique()))


def _column_name(header: str) -> str:
    return "participant (question)" if header == "participant" else " ".join(header.split())


def _header_in(table: pd.DataFrame, wanted: str) -> str | None:
    select_columns(table, [], [wanted])  # Refuses two columns that both match.
    return next((header for header in table.columns if header_key(header) == header_key(wanted)), None)


def _unknown_column(
    flag: str, wanted: str, table: pd.DataFrame, people: ParticipantsFile | None
) -> InputError:
    if people is None:
        return InputError(
            Flag(flag),
            f": {table.attrs['name']} has no demographic {wanted!r}. "
            "Check its spelling, or give the file that has it with --participants.",
        )
    return InputError(
        Flag(flag),
        f": neither {table.attrs['name']} nor {people.name} has a demographic {wanted!r}. {_choices(people)}",
    )


def _choices(people: ParticipantsFile) -> str:
    return f"The columns of {people.name} to choose from are: {list_headers(people.table) or 'none'}."


def _for_raters(answers: pd.DataFrame, raters: pd.Index) -> pd.DataFrame:
    listed = pd.DataFrame({"participant": answers.index})
    ours, theirs = join_keys(pd.DataFrame({"participant": raters}), listed, ["participant"])
    return answers.set_axis(pd.Index(theirs)).reindex(ours, fill_value="").set_axis(raters)


def _refuse_identifiers(cells: pd.Series, persons: pd.Series, file: str, flag: str) -> None:
    texts = {text.strip() for text in cells.unique()} - {""}
    if (
        cells.str.strip().eq(persons).all()
        or sum(map(bool, map(IDENTIFIER.fullmatch, texts))) > len(texts) / 2
    ):
        raise InputError(
            Flag(flag),
            f" {cells.name}: this column of {file} holds IDs or e-mail addresses, and is not a "
            "demographic. Leave it out.",
        )


def _answers(cells: pd.Series, persons: pd.Series, file: str, flag: str | None) -> pd.Series:
    header = str(cells.name)
    written = _plain_numbers(cells, f"{file}, column {header}") if flag == COVARIATE else cells
    answers, conflicts = answers_by_person(written, persons)
    raise_problems(
        [
            f"{file}, row {row}: participant {person!r} has a second {header}, {answer!r}, after "
            f"{answers[person]!r}. A demographic describes the person: keep one."
            for row, person, answer in conflicts.itertuples(name=None)
        ]
    )
    return answers if flag == COVARIATE else _with_decimal_points(answers)


def _with_decimal_points(answers: pd.Series) -> pd.Series:
    """A demographic that is only described is never refused, so it stays as written where in doubt."""
    if not answers.str.fullmatch(r"[+-]?\d+,\d+").any():
        return answers
    try:
        return _plain_numbers(answers, "")
    except InputError:
        return answers


def _plain_numbers(cells: pd.Series, place: str) -> pd.Series:
    """A numeric column with decimal points and blanks, lest 37,5 or NA turn it into categories."""
    texts = respell(cells, fold)
    given = set(texts.unique()) - NO_ANSWER - MISSING_MARKS
    numbers = {text for text in given if NUMBER.fullmatch(text)}
    if not numbers or (numbers != given and len(numbers) <= max(MOST_CODES, len(given) / 2)):
        return cells
    values = to_numbers(cells.where(texts.isin(given), ""), place=place)
    written = values.map({value: f"{value:.15g}" for value in values.dropna().unique()})
    return cells.mask(texts.isin(MISSING_MARKS), "").mask(values.notna(), written)
