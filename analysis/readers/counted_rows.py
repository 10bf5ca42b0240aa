"""Decides who gave each row of a file of ratings and which rows count, and checks those that do."""

from collections.abc import Hashable, Iterable, Sequence

import pandas as pd

from analysis.readers.columns import find_column, spell_as_rated
from analysis.readers.identifiers import SCIENTIFIC, is_template, is_unusable, refuse_rounded_ids, settle_case
from analysis.readers.options import ReadingOptions
from evenhand.errors import AmbiguityError, Flag, InputError, Message, Reading, raise_problems, with_flag
from evenhand.stats.sides import sort_sides
from evenhand.tables import fold, fold_series, tools
from evenhand.tables.reader import open_table
from evenhand.tables.values import respell, unify_spellings

MISSING_MARKS = {"na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-", "."}

# A recruiter's ID comes before the row's own, since it joins other files and shows who answered twice.
PERSON_HEADERS = ("participant", "PROLIFIC_PID")
ATTEMPT_HEADERS = ("ResponseId", "_recordId")


def identify_people(
    table: pd.DataFrame, options: ReadingOptions, notes: list[str], *, row_is_person: bool = False
) -> tuple[pd.DataFrame, pd.Series | None]:
    """Return the rows that count and their participants, which are None if no column gives them."""
    tool, file = tools.tool_of(table), table.attrs["name"]
    given, own = _find_ids(table, options)
    if given is None:
        is_named = "participant" in options.headers
        if is_named or options.participants or not (row_is_person or (options.wide and tool.clock)):
            return table, None
        notes.append(f"{file} has no column of IDs, so each row is one participant.")
        return table, _name_rows(table)
    refuse_rounded_ids(given, "participant", file)
    if own is None and not row_is_person:
        return table, given
    has_attempt_ids = own is not None and bool(tool.attempt_ids)
    if own is None or (is_unusable(own) | own.str.fullmatch(SCIENTIFIC)).any():
        own = _name_rows(table)
    if (unusable := is_unusable(given)).any():
        notes.append(
            f"Rows with no usable ID (such as {given[unusable].iloc[0]!r} in row {unusable.idxmax()}), each "
            f"counted as a separate participant: {unusable.sum():,}."
        )
    people = settle_case(given.mask(unusable, own), "participant", options.look_alikes, file)
    if tool.clock and not options.keep_attempts:
        later = own != people.map(_first_attempts(table, people, own))
        if not options.first_attempts:
            _ask_about_attempts(people, later, file, is_export=has_attempt_ids)
        why = Message("as a person's later attempt (", Flag("--keep-attempts"), " keeps them)")
        table = leave_out(table, later, why, notes)
    return table, people[table.index]


def _find_ids(table: pd.DataFrame, options: ReadingOptions) -> tuple[pd.Series | None, pd.Series | None]:
    """Return the column that names each row's person, and the one that names their attempt."""
    tool = tools.tool_of(table)
    own = _first_filled(table, [*tool.attempt_ids, *(ATTEMPT_HEADERS if options.wide else ())])
    if "participant" in options.headers:
        return find_column(table, options.headers["participant"]), own
    given = _first_filled(table, [*PERSON_HEADERS, *tool.ids])
    return (own if given is None else given), own


def find_revoked(whole: pd.DataFrame, counted: pd.Index, options: ReadingOptions) -> list[str]:
    """Return the folded IDs of those who revoked consent and have no `counted` row in a file's `whole` table.

    Prolific revokes one submission, so a person with another that counts is not among them.
    """
    table, _ = open_table(whole, options, every_row=True)
    # An ignored column can show a revocation too.
    reasons = tools.find_reasons(whole.loc[table.index.difference(counted)])
    if (revoked := reasons.index[reasons == tools.REVOKED]).empty:
        return []
    given, own = _find_ids(table, options)
    if given is None:
        return []
    people = fold_series(given.mask(is_unusable(given), "" if own is None else own))
    return sorted(set(people.loc[revoked]) - set(people.loc[counted]) - {""})


def _ask_about_attempts(people: pd.Series, later: pd.Series, file: str, *, is_export: bool) -> None:
    """Ask before dropping later attempts, unless the file is surely an export and few people have any."""
    again, everyone = people[later].nunique(), people.nunique()
    if again > (max(1, everyone / 2) if is_export else 0):
        raise AmbiguityError(
            f"{file}: {again:,} of {everyone:,} participants have further rows, such as row "
            f"{later.idxmax()}, which look like later attempts at a survey.",
            [
                Reading("If every row counts", [("--keep-attempts", None)]),
                Reading("If only each person's first attempt counts", [("--first-attempts", None)]),
            ],
        )


def _first_filled(table: pd.DataFrame, headers: Iterable[str]) -> pd.Series | None:
    columns = (find_column(table, header) for header in headers)
    return next((cells for cells in columns if cells is not None and (cells != "").any()), None)


def _name_rows(table: pd.DataFrame) -> pd.Series:
    """Make an ID for each row, with a digest so that row 2 of two files is not taken for one person."""
    digests = pd.util.hash_pandas_object(table, index=False)
    return pd.Series([f"row-{row:07}-{digest:x}" for row, digest in digests.items()], table.index, "str")


def _first_attempts(table: pd.DataFrame, people: pd.Series, attempts: pd.Series) -> pd.Series:
    """Each person's first finished attempt: by the tool's clock, or else by the file's order."""
    order = pd.DataFrame({"unfinished": tools.find_reasons(table) != "", "time": 0})
    repeated = people.duplicated(keep=False)
    for header in tools.find_headers(table, tools.tool_of(table).clock)[:1]:
        # Google Forms ends a time with its zone, which is the same in every row.
        written = table.loc[repeated, header].str.replace(r" (?![AP]M)[A-Z]{2,5}[-+\d:]*$", "", regex=True)
        times = pd.to_datetime(written, errors="coerce", format="mixed", utc=True)
        if times.notna().all():
            order["time"] = times
    ranked = order.sort_values(["unfinished", "time"]).index
    return attempts[ranked].groupby(people[ranked]).first()


def match_values(wanted: Iterable[str], found: Iterable[str], flag: str, what: str, file: str) -> list[str]:
    """Return the file's own spelling of each value given with a flag."""
    spellings = {fold(value): value for value in found if value}
    remedy = f"Choose from: {', '.join(sorted(spellings.values()))}."
    if not spellings:
        remedy = Message(f"It has no {what} column: name one ", with_flag("--column", f"{what}=HEADER"), ".")
    raise_problems(
        [
            Message(Flag(flag), f": {file} has no {what} {value!r}. ", remedy)
            for value in wanted
            if fold(value) not in spellings
        ]
    )
    return list(dict.fromkeys(spellings[fold(value)] for value in wanted))


def choose_sides(sides: pd.Series, wanted: Sequence[str] | None, file: str, *, least: int = 2) -> list[str]:
    """Return the sides in order, spelled as `wanted` spells them."""
    found = sides[sides != ""].drop_duplicates()
    if wanted:
        chosen = match_values(wanted, found, "--sides", "side", file)
        if len(chosen) < least:
            raise InputError(Flag("--sides"), f" needs two or more of: {', '.join(sorted(found))}.")
        spellings = {fold(side): side for side in wanted}
        return [spellings[fold(side)] for side in chosen]
    raise_problems(
        [
            Message(
                f"{file}, row {row}: the side {side!r} looks like a missing value. "
                "Empty those cells, or name the real sides with ",
                Flag("--sides"),
                ".",
            )
            for row, side in found.items()
            if fold(side) in MISSING_MARKS
        ]
    )
    raise_problems(
        [
            Message(
                f"{file}, row {row}: the side {side!r} looks like a typo for {meant!r}. Correct it, or name "
                "the real sides with ",
                Flag("--sides"),
                ".",
            )
            for row, side, meant in find_slips(found)
        ]
    )
    if len(found) < least:
        raise InputError(
            f"{file}: the analysis compares two or more sides, but the rows with an answer have "
            f"{f'only {found.iloc[0]!r}' if len(found) else 'none'}. "
            "Check the side column (",
            Flag("--column"),
            " side=HEADER).",
        )
    return sort_sides(found)


def find_slips(found: pd.Series) -> list[tuple[Hashable, str, str]]:
    """The row, the value and its likely meaning, where two differ only in the punctuation round them."""
    spellings = {fold(value): value for value in found if value}
    return [
        (row, value, spellings[bare])
        for row, value in found.items()
        if (bare := fold(value).strip(".,;:!?'\" ")) != fold(value) and bare in spellings
    ]


def leave_out(rows: pd.DataFrame, unwanted: pd.Series, why: str, notes: list[str]) -> pd.DataFrame:
    if not unwanted.any():
        return rows
    notes.append(Message("Rows left out ", why, f": {unwanted.sum():,}."))
    return rows[~unwanted]


def check_design(rows: pd.DataFrame, file: str) -> None:
    """Refuse a blank role, a likely slip, and a stimulus with two conditions, prompts or issues."""
    raise_problems(
        [
            f"{file}, row {row}: the {role} is blank. Fill it in, or delete the row."
            for role in ("participant", "stimulus", "issue", "condition", "prompt", "item")
            if role in rows
            for row in rows.index[rows[role] == ""]
        ]
    )
    design = rows.filter(["stimulus", "issue", "condition", "prompt", "valence"]).drop_duplicates()
    problems = [
        f"{file}, row {row}: the {role} {value!r} looks like a typo for {meant!r}. Correct it, or rename one."
        for role in ("issue", "condition", "item", "valence")
        if role in rows
        for row, value, meant in find_slips(rows[role].drop_duplicates())
    ]
    for role in ("condition", "issue", "prompt"):
        if role in rows:
            problems += _stimulus_conflicts(design, role, file)
    raise_problems(problems)


def check_identifiers(rows: pd.DataFrame, repeats: pd.Series, file: str) -> None:
    """Refuse an ID that may stand for several people, whose ratings would be dropped as repeats."""
    for role in ("participant", "stimulus", "prompt"):
        if role in rows:
            refuse_rounded_ids(rows[role], role, file)
    people = rows["participant"].drop_duplicates()
    shared = is_template(people) | (is_unusable(people) & people.isin(rows.loc[repeats, "participant"]))
    raise_problems(
        [
            Message(
                f"{file}, row {row}: the participant {person!r} is not a usable ID, and may stand for "
                "several people. Give each their own, or name another column ",
                with_flag("--column", "participant=HEADER"),
                ".",
            )
            for row, person in people[shared].items()
        ]
    )


def _stimulus_conflicts(rows: pd.DataFrame, role: str, file: str) -> list[str]:
    pairs = rows[["stimulus", role]].drop_duplicates()
    later = pairs.duplicated("stimulus")
    if not later.any():
        return []
    first = {stimulus: (row, value) for row, stimulus, value in pairs[~later].itertuples(name=None)}
    return [
        f"{file}, row {row}: stimulus {stimulus!r} has the {role} {value!r}, but {first[stimulus][1]!r} "
        f"in row {first[stimulus][0]}. A stimulus is one response: correct the {role}, "
        "or give each response its own identifier."
        for row, stimulus, value in pairs[later].itertuples(name=None)
    ]


def settle_two_sides(
    rows: pd.DataFrame, options: ReadingOptions, notes: list[str], file: str
) -> pd.DataFrame:
    """Keep or drop the ratings of people with two sides on one issue, as --two-sides says, or ask."""
    key = [role for role in ("participant", "issue") if role in rows]
    stances = rows[[*key, "side"]].drop_duplicates()
    torn = stances[stances.duplicated(key)]
    if torn.empty:
        return rows
    if options.two_sides == "drop":
        theirs = pd.MultiIndex.from_frame(rows[key]).isin(pd.MultiIndex.from_frame(torn[key]))
        rows = leave_out(rows, pd.Series(theirs, rows.index), "for having two sides on one issue", notes)
        if rows.empty:
            raise InputError(f"{file}: every participant has two sides. Check the columns of side and issue.")
        return rows
    counted = f"Participants with two sides on one issue: {torn['participant'].nunique():,}."
    if options.two_sides == "keep":
        notes.append(f"{counted} Each rating counts for the side in its row.")
        return rows
    name_issue = Message(" If there are several, name them ", with_flag("--column", "issue=HEADER"), ".")
    hint = "" if "issue" in rows else name_issue
    keep = Reading("To count each rating for the side in its row", [("--two-sides", "keep")])
    raise AmbiguityError(
        Message(f"{file}, row {torn.index[0]}: this participant has two sides on one issue. {counted}", hint),
        # A study holds one side for each person and issue.
        [Reading("To leave out their ratings on that issue", [("--two-sides", "drop")])]
        + [keep] * (not options.for_study),
    )


def counted_stances(stances: pd.DataFrame, rows: pd.DataFrame, sides: list[str]) -> pd.DataFrame | None:
    """The raters' stances on the chosen sides, rated or not, spelled as in the ratings."""
    if "issue" not in rows:
        return None
    issues = {fold(issue): issue for issue in rows["issue"].unique()}
    spelled = pd.DataFrame(
        {
            "participant": spell_as_rated(stances, rows, "participant"),
            "issue": respell(unify_spellings(stances["issue"]), lambda issue: issues.get(fold(issue), issue)),
            "side": respell(stances["side"], fold).map({fold(side): side for side in sides}),
        }
    ).dropna()
    spelled = spelled[spelled["issue"] != ""]
    return spelled.drop_duplicates(["participant", "issue"], keep="last")
