"""Reads a file of participants, and only those demographics that the user names or a known layout defines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from analysis.readers.columns import find_key, find_roles, has_columns, join_keys, list_headers, open_joined
from analysis.readers.counted_rows import MISSING_MARKS, leave_out
from analysis.readers.identifiers import refuse_rounded_ids
from analysis.readers.options import ReadingOptions
from analysis.readers.weights import ask_about_weights, mark_weights, plain_weights
from analysis.sample_options import BY, RAKE, WEIGHT
from evenhand.errors import Either, Flag, InputError, Message, raise_problems
from evenhand.tables import fold, fold_series, select_columns, to_numbers, tools
from evenhand.tables.reader import keep_responses, kept_reasons, open_table
from evenhand.tables.values import header_key, respell, tidy_cells, unify_spellings

KEY_HEADERS = (
    "participant",
    "Participant id",
    "respondent_id",
    "PROLIFIC_PID",
    "ResponseId",
    "_recordId",
    "WorkerId",
    "id",
)
PROLIFIC_MARKS = ("Submission id", "Participant id")
PROLIFIC_DEMOGRAPHICS = (
    *("Age", "Sex", "Ethnicity simplified", "Country of birth", "Country of residence", "Nationality"),
    *("Language", "Student status", "Employment status"),
)
PARETO_MARKS = ("respondent_id", "Ethnicity simplified")
PARETO_DEMOGRAPHICS = (*PROLIFIC_DEMOGRAPHICS, "Political spectrum (us)")
# A Prolific or Connect ID, an MTurk worker, a Qualtrics response, an e-mail address.
IDENTIFIER = re.compile(r"[0-9a-fA-F]{24,32}|A(?=.*\d)[0-9A-Z]{11,20}|R_\w{15}|\S+@\S+\.\w+")
WITHHELD = ("DATA_EXPIRED", "CONSENT_REVOKED")
STATUS_RANKS = {"approved": 3, "partially approved": 2, "awaiting review": 1}

COVARIATE, DEMOGRAPHIC = "--covariate", "--demographic"
AS_DEMOGRAPHIC = Either(f"with {DEMOGRAPHIC} HEADER", page=Message("under ", Flag(DEMOGRAPHIC)))
NO_ANSWER = {"", "prefer not to say", *map(fold, WITHHELD)}
NUMBER = re.compile(r"[+-]?(\d+([., ']\d+)*|[.,]\d+)(e[+-]?\d+)?")
# With more distinct numbers than this, a few words among them are slips, not categories.
MOST_CODES = 10


@dataclass(frozen=True)
class ParticipantsFile:
    name: str
    table: pd.DataFrame  # the rows that count, under the file's headers
    roles: pd.DataFrame  # the same rows: participant, and maybe issue and side
    notes: list[str]
    defined: set[str]  # as header keys: the demographics of its layout, if that is a known one
    barred: pd.DataFrame  # participant (folded) and reason, for each person whose ratings must not count

    @property
    def revoked(self) -> list[str]:
        """The folded IDs of those who revoked consent."""
        return self.barred.loc[self.barred["reason"] == tools.REVOKED, "participant"].tolist()


def open_participants(path: Path, options: ReadingOptions, *, joined: bool = True) -> ParticipantsFile:
    """Open a file of participants, and find whose ratings must not count.

    The flags that choose rows, columns and a sheet are not meant for a `joined` file.
    """
    headers = options.headers
    keys = [headers.get("participant", "participant"), *KEY_HEADERS]
    expect = [*keys, headers.get("side", "side"), "Submission id", "Age"]
    table, notes = (open_joined if joined else open_table)(path, options, expect=expect, every_row=True)
    if table.empty:
        raise InputError(f"{path.name} has no rows under its header. It needs one row for each participant.")
    key = find_key(table, "participant", keys)
    persons, reasons = tidy_cells(select_columns(table, [key])[key]), tools.find_reasons(table)
    refuse_rounded_ids(persons, "participant", path.name)
    barred = find_barred(persons, reasons, options, recruits=tools.tool_of(table).recruits)
    revoked = barred.loc[barred["reason"] == tools.REVOKED, "participant"]
    reasons = reasons.mask(fold_series(persons).isin(revoked), tools.REVOKED)
    if joined or revoked.empty or reasons.isin(kept_reasons(options)).any():
        table = keep_responses(table, reasons, options, notes)
    else:  # No row counts, but the file still says who revoked consent.
        notes.append(f"Rows of {path.name} left out, as none of them counts: {len(table):,}.")
        table = table.iloc[:0]
    if is_ours := has_columns(table, ["question", "answer", "source"]):
        table = _spread_questions(table, key)
    roles = find_roles(table, {**headers, "participant": key})
    if is_ours:  # A question may be called `issue` or `side`.
        roles = roles.filter(list({"participant", *headers}))
        if "side" in roles:  # It stands in one of a person's rows, which then comes first.
            roles = roles.sort_values("side", key=lambda sides: sides == "", kind="stable")
            given = roles["side"].mask(roles["side"] == "")
            roles["side"] = given.groupby(roles["participant"]).ffill().fillna("")
    roles = roles[roles["participant"] != ""].filter(["participant", "issue", "side"])
    if has_columns(table, PROLIFIC_MARKS):
        chosen = _choose_submissions(table.loc[roles.index], roles["participant"])
        if further := len(roles) - len(chosen):
            notes.append(f"Further submissions by the same people, left out of {path.name}: {further:,}.")
        roles = roles.loc[chosen]
    if "side" in roles:
        roles["side"] = respell(roles["side"], lambda side: "" if side.upper() in WITHHELD else side)
    others = [header for header in table.columns if header_key(header) != header_key(key)]
    defined = set(map(header_key, others if is_ours else _layout_demographics(table)))
    records = tools.own_headers(table)
    others = [header for header in others if header not in records]
    return ParticipantsFile(path.name, table.loc[roles.index, others], roles, notes, defined, barred)


def find_barred(
    persons: pd.Series, reasons: pd.Series, options: ReadingOptions, *, recruits: bool
) -> pd.DataFrame:
    """Find the people whose ratings must not count.

    Prolific revokes one submission, so a person who then took part again and was accepted still counts.
    """
    folded, revoked = fold_series(persons), reasons == tools.REVOKED
    barred = revoked
    if recruits:
        kept = folded.isin(folded[reasons.isin(kept_reasons(options))])
        barred = (revoked | ~kept) & ~folded.isin(folded[reasons == ""])
    found = pd.DataFrame({"participant": folded, "reason": reasons, "revoked": revoked})
    found = found[barred & (persons != "")].sort_values("revoked", kind="stable")
    return found.drop_duplicates("participant", keep="last")


def leave_out_barred(rows: pd.DataFrame, barred: pd.DataFrame, file: str, notes: list[str]) -> pd.DataFrame:
    """The ratings without those of people who revoked consent, or whose work the recruiter did not accept."""
    if "participant" not in rows:
        return rows
    for reason, people in barred.groupby("reason"):
        theirs = fold_series(rows["participant"]).isin(people["participant"])
        rows = leave_out(rows, theirs, f"as {reason} in {file}", notes)
    if rows.empty:
        raise InputError(f"No rating is left that counts. {notes[-1]}")
    return rows


def _layout_demographics(table: pd.DataFrame) -> Sequence[str]:
    if has_columns(table, PROLIFIC_MARKS):
        return PROLIFIC_DEMOGRAPHICS
    return PARETO_DEMOGRAPHICS if has_columns(table, PARETO_MARKS) else ()


def _spread_questions(table: pd.DataFrame, key: str) -> pd.DataFrame:
    """Give each question of an export's demographics.csv a column. Each answer stays in its row."""
    answers = select_columns(table, [key, "question", "answer"]).apply(tidy_cells)
    questions = answers["question"].replace({key: f"{key} (question)"})
    columns = {
        question: answers["answer"].where(questions == question, "") for question in questions.unique()
    }
    spread = pd.DataFrame({key: answers[key], **columns})
    spread.attrs = dict(table.attrs)
    return spread


def _choose_submissions(table: pd.DataFrame, participants: pd.Series) -> pd.Index:
    """Each person's accepted submission; among equals the one that withholds least, then the last."""
    status = select_columns(table, [], ["Status"]).get("Status", pd.Series("", index=table.index))
    ranks = pd.DataFrame(
        {
            "person": fold_series(participants),
            "status": fold_series(status).map(STATUS_RANKS).fillna(0),
            "given": -table.isin(WITHHELD).sum(axis="columns"),
        }
    )
    best = ranks.sort_values(["status", "given"], kind="stable").drop_duplicates("person", keep="last")
    return best.index.sort_values()


def _answers_by_person(cells: pd.Series, persons: pd.Series) -> tuple[pd.Series, pd.DataFrame]:
    """Each person's answer, and the rows (participant, answer) that contradict an earlier one."""
    withheld = {fold(mark): mark for mark in WITHHELD}
    cells = respell(unify_spellings(tidy_cells(cells)), lambda text: withheld.get(fold(text), text))
    given = pd.DataFrame({"participant": persons, "answer": cells})[cells != ""].drop_duplicates()
    later = given.duplicated("participant")
    answers = given[~later].set_index("participant")["answer"].reindex(persons.unique(), fill_value="")
    return answers, given[later]


def read_participants(people: ParticipantsFile, options: ReadingOptions, notes: list[str]) -> pd.DataFrame:
    """One row a participant: `participant`, then each demographic as text."""
    notes += people.notes
    for flag, wanted in _named(options):
        if not _header_in(people.table, wanted):
            raise InputError(Flag(flag), f": {people.name} has no demographic {wanted!r}. {_choices(people)}")
    _ask_unless_named(people.table, people.name, options)
    found = mark_weights(_read_file(people, options, notes), options.weight)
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
    _ask_unless_named(table, table.attrs["name"], options)
    if people:
        _ask_unless_named(people.table, people.name, options, joined=True)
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


def changing_groups(rows: pd.DataFrame, table: pd.DataFrame, names: Sequence[str]) -> dict[str, pd.Series]:
    """Each rating's answer, in those of the named columns that change within a person, as a wave does."""
    found = {}
    for name in names:
        if header := _header_in(table, name):
            cells = table.loc[rows.index, header]
            if len(_answers_by_person(cells, rows["participant"])[1]):
                found[name] = _with_decimal_points(unify_spellings(tidy_cells(cells))).reset_index(drop=True)
    return found


def _ask_unless_named(
    table: pd.DataFrame, file: str, options: ReadingOptions, *, joined: bool = False
) -> None:
    if not options.weight:
        named = [*(header for _, header in _named(options)), *options.headers.values(), *options.questions]
        ask_about_weights(table, file, named, joined=joined)


def _named(options: ReadingOptions) -> list[tuple[str, str]]:
    """Each column that a flag names, once, with that flag."""
    named = {header_key(header): (COVARIATE, header) for header in options.covariates}
    others = {WEIGHT: [options.weight] if options.weight else [], RAKE: options.raked, BY: options.by}
    for flag, headers in (others | {DEMOGRAPHIC: options.demographics}).items():
        for header in headers:
            named.setdefault(header_key(header), (flag, header))
    return list(named.values())


def _read_file(people: ParticipantsFile, options: ReadingOptions, notes: list[str]) -> pd.DataFrame:
    """Read the file's demographics, indexed by participant."""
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
    read = {COVARIATE: _plain_numbers, WEIGHT: plain_weights}.get(flag or "")
    written = read(cells, f"{file}, column {header}") if read else cells
    noun = "weight" if flag == WEIGHT else "demographic"
    answers, conflicts = _answers_by_person(written, persons)
    raise_problems(
        [
            f"{file}, row {row}: participant {person!r} has a second {header}, {answer!r}, after "
            f"{answers[person]!r}. A {noun} describes the person: keep one."
            for row, person, answer in conflicts.itertuples(name=None)
        ]
    )
    return answers if read else _with_decimal_points(answers)


def _with_decimal_points(answers: pd.Series) -> pd.Series:
    """Turn decimal commas into points, but leave a column as it is written where that is in doubt."""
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
