"""Reads a file of ratings. `read_ratings` lists the steps."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd
from django.utils.text import get_text_list

from analysis.evidence.approval_data import ALL, ApprovalData, Origins, mark_title
from analysis.readers import known_layouts, text_files, wide_ratings
from analysis.readers.columns import WORD_ROLES, join_roles, list_headers
from analysis.readers.counted_rows import (
    check_design,
    check_identifiers,
    choose_sides,
    counted_stances,
    find_revoked,
    leave_out,
    match_values,
    settle_two_sides,
)
from analysis.readers.identifiers import join_columns, settle_case
from analysis.readers.long_ratings import find_long_roles
from analysis.readers.options import OPTIONAL_ROLES, REQUIRED_ROLES, ROLES, ReadingOptions
from analysis.readers.participants import (
    ParticipantsFile,
    changing_groups,
    gather_demographics,
    leave_out_barred,
    open_participants,
)
from analysis.readers.scored_rows import (
    exported_scores,
    list_items,
    recover_item_scales,
    score_rows,
    settle_scoring,
)
from analysis.readers.scoring import leave_out_missing
from evenhand.errors import AmbiguityError, Either, Flag, InputError, Message, raise_problems, with_flag
from evenhand.stats.sides import are_stances
from evenhand.tables import fold, read_table, select_columns, tools
from evenhand.tables.reader import open_table
from evenhand.tables.values import respell, tidy_cells, unify_spellings


def read_ratings(path: Path, options: ReadingOptions) -> ApprovalData:
    """Read a file of ratings, and the files that are joined to it, into scored ratings that count."""
    file = _RatingsFile(path, options)
    try:
        file.arrange_rows()
        file.join_other_files()
        file.settle_names()
        file.score_answers()
        file.keep_counted()
        return file.describe()
    except InputError as error:
        if isinstance(error, AmbiguityError) or not (file.export and file.export.other_sources):
            raise
        # One person's real rows can displace thousands of simulated ones, and be too few to analyse.
        raise InputError(error.message, "\n", file.export.other_sources) from None


class _RatingsFile:
    """A file on its way through `read_ratings`.

    `table` has the file's own columns and `rows` a column for each role. Both are indexed by the place in
    the file, so that any step can name a row. `notes` gathers a sentence on all that is left out.
    """

    def __init__(self, path: Path, options: ReadingOptions) -> None:
        self.name, self.options = path.name, options
        expect = [
            *ROLES,
            *options.headers.values(),
            *options.stimulus_headers,
            *known_layouts.PARETO_HEADERS.values(),
        ]
        whole = read_table(
            path,
            expect=expect,
            sheet=options.sheet,
            encoding=options.encoding,
            keep_unicode=options.keep_unicode,
        )
        self.table, self.notes = open_table(whole, options)
        self.revoked: list[str] = []
        if options.for_study:
            is_pareto = not options.wide and known_layouts.is_pareto(self.table)
            headers = {**(known_layouts.PARETO_HEADERS if is_pareto else {}), **options.headers}
            self.revoked = find_revoked(whole, self.table.index, replace(options, headers=headers))
        del whole  # It shares the table's columns, which `read_export` frees one by one.
        self.export: known_layouts.Export | None = None
        self.people: ParticipantsFile | None = None
        self.stances: pd.DataFrame | None = None
        if self.table.empty:
            raise InputError(f"{self.name} has no rows under its header. It needs one row for each rating.")
        if known_layouts.is_export(self.table):
            self.export = known_layouts.read_export(self.table, self.name, options.source)
            self.table = self.export.table
            self.notes += self.export.notes
        elif options.source:
            raise InputError(
                Flag("--source"),
                f": {self.name} is not an Evenhand export. ",
                Either("Leave the flag out.", page="Leave that field as it was."),
            )

    def arrange_rows(self) -> None:
        """Make one row a rating, whatever the layout."""
        table, options = self.table, self.options
        self.headers = dict(options.headers)
        self.is_pareto = not self.export and not options.wide and known_layouts.is_pareto(table)
        if self.is_pareto:
            table = table.assign(condition=known_layouts.name_pareto_conditions(table))
            self.headers = known_layouts.PARETO_HEADERS | self.headers
        elif self.export:
            # A study stores the answers, and scores them itself.
            self.headers.setdefault("answer", "answer" if options.for_study else "score")
        if options.stimulus_headers:
            parts = select_columns(table, options.stimulus_headers).apply(tidy_cells)
            table = table.drop(columns=tools.find_headers(table, "stimulus")).assign(
                stimulus=join_columns(parts)
            )
        if options.wide:
            self.rows, self.table, self.stances = wide_ratings.lengthen(table, options, self.notes)
        else:
            self.rows, self.table = find_long_roles(table, self.headers, options, self.notes)

    def join_other_files(self) -> None:
        """Add what the stimuli, the prompts and the participants give. No role may be missing after that."""
        options, notes = self.options, self.notes
        rows = text_files.join_designs(self.rows, self.headers, options, notes)
        self.side_is_joined = "side" not in rows
        if options.participants:
            people = open_participants(options.participants, replace(options, headers=self.headers))
            notes += people.notes
            self.revoked += people.revoked
            rows = leave_out_barred(rows, people.barred, people.name, notes)
            if self.side_is_joined and {"issue", "side"} <= set(people.roles):
                self.stances = people.roles
            rows, join_notes = join_roles(rows, people.roles, people.name, "participant", ["side"])
            notes += join_notes
            self.people = people
        if options.feedback:
            self.feedback, revoked = text_files.open_feedback(options.feedback, self.headers, options, notes)
            self.revoked += revoked["participant"].tolist()
            rows = leave_out_barred(rows, revoked, options.feedback.name, notes)
        self.rows = _check_roles(rows, self.table, self.headers, options, self.name)

    def settle_names(self) -> None:
        """Among the rows that have an answer, give each ID and each side one spelling."""
        options, file = self.options, self.name
        if self.is_pareto:
            options = self.options = _with_pareto_defaults(options, self.rows)
        self.rows = leave_out(self.rows, self.rows["answer"] == "", "for having no answer", self.notes)
        rows = leave_out_missing(self.rows, options, self.notes, file)
        if not self.export:  # Its study has settled its IDs.
            ids = [role for role in ("participant", "stimulus", "prompt") if role in rows]
            rows = rows.assign(
                **{role: settle_case(rows[role], role, options.look_alikes, file) for role in ids}
            )
        self.sides = choose_sides(rows["side"], options.sides, file, least=1 if options.for_study else 2)
        spellings = {fold(side): side for side in self.sides}
        self.rows = rows.assign(side=respell(rows["side"], lambda side: spellings.get(fold(side), side)))

    def score_answers(self) -> None:
        rows, options = self.rows, self.options
        exported = fold(self.headers["answer"]) if self.export else ""
        if exported == "answer" and not options.reverse:
            options = replace(
                options, reverse=known_layouts.reversed_items(self.table.loc[rows.index], self.name)
            )
        self.rows, self.scale, self.reversed_items = (
            exported_scores(rows, self.table, options, self.name)
            if exported == "score"
            else score_rows(rows, options, self.notes, self.name)
        )

    def keep_counted(self) -> None:
        """Leave out other sides and repeats, and ask about whatever can still be read in two ways."""
        options, notes, file = self.options, self.notes, self.name
        self.rows = leave_out(self.rows, self.rows["side"] == "", "for having no side", notes)
        self.rows = leave_out(
            self.rows, ~self.rows["side"].isin(self.sides), "for a side that was not chosen", notes
        )
        check_design(self.rows, file)
        self.rows = settle_two_sides(_without_repeats(self.rows, notes, file), options, notes, file)
        self.asks_about_scoring = not self.export and not options.for_study
        if self.asks_about_scoring:
            settle_scoring(self.rows, self.scale, self.reversed_items, options, notes, file)

    def describe(self) -> ApprovalData:
        """Gather the ratings, their demographics and their texts, as a report or an import needs them."""
        rows, sides, export, options, notes = self.rows, self.sides, self.export, self.options, self.notes
        file, headers = self.name, self.headers
        if "condition" not in rows:
            rows = rows.assign(condition=rows["stimulus"])
            notes.append("There is no condition column, so each stimulus is its own condition.")
        simulated = options.simulated or bool(export and export.simulated)
        made_up = known_layouts.count_simulated_stimuli(self.table, rows, file)
        if made_up:
            notes.append(
                f"Simulated responses, {made_up:,} of the {rows['stimulus'].nunique():,} rated: "
                "they were not written by the models that they stand for."
            )
        groups = changing_groups(rows, self.table, options.by)
        personal = replace(options, by=[name for name in options.by if name not in groups])
        participants, covariates = gather_demographics(rows, self.table, self.people, personal, notes)

        return ApprovalData(
            title=mark_title(file, simulated=simulated, stimulus_simulated=made_up > 0),
            ratings=rows.reset_index(drop=True),
            sides=sides_by_issue(rows, sides),
            pool=may_pool(rows, sides, options, export.shared_sides if export else None, notes),
            primary_item=_primary_item(rows, options.primary, file),
            strategies=export.strategies if export else None,
            simulated=simulated,
            stimulus_simulated=made_up > 0,
            sample_notes=notes,
            origins=Origins(file, rows.index, self.people, self.side_is_joined, self.revoked),
            scale=self.scale,
            item_scales={} if self.scale else recover_item_scales(rows, self.reversed_items),
            reversed_items=self.reversed_items,
            scoring_confirmed=self.asks_about_scoring,
            participants=participants,
            covariates=covariates,
            groups=groups,
            stances=None if self.stances is None else counted_stances(self.stances, rows, sides),
            stimuli=text_files.read_stimuli(options.stimuli, rows, headers, options)
            if options.stimuli
            else None,
            feedback=text_files.read_feedback(self.feedback, rows, headers, notes)
            if options.feedback
            else None,
        )


def _check_roles(
    rows: pd.DataFrame, table: pd.DataFrame, headers: Mapping[str, str], options: ReadingOptions, file: str
) -> pd.DataFrame:
    missing: list[str] = [
        Message(
            f"{file} has no column {headers.get(role, role)!r} for the {role}. Name it ",
            with_flag("--column", f"{role}=HEADER"),
            ".",
        )
        for role in ROLES
        if role not in rows and (role in REQUIRED_ROLES or role in options.headers)
    ]
    if missing:
        if tools.tool_of(table).clock and "answer" not in rows:
            missing.append(
                Message(
                    "If a row holds several ratings, give a pattern: ",
                    Flag("--wide"),
                    ' "{issue}_{condition}_{item}".',
                )
            )
        raise_problems([*missing, f"Its headers are: {list_headers(table)}."])
    unused = [role for role in OPTIONAL_ROLES if role in rows and (rows[role] == "").all()]
    rows = rows.drop(columns=unused)
    return rows.assign(**{role: unify_spellings(rows[role]) for role in WORD_ROLES if role in rows})


def _with_pareto_defaults(options: ReadingOptions, rows: pd.DataFrame) -> ReadingOptions:
    items = {fold(item) for item in list_items(rows)}
    if not options.primary and known_layouts.PARETO_PRIMARY_ITEM in items:
        options = replace(options, primary=known_layouts.PARETO_PRIMARY_ITEM)
    # The release's other answer column, user_score, is already reversed.
    if fold(options.headers.get("answer", "user_answer")) != known_layouts.PARETO_HEADERS["answer"]:
        return options
    reverse = [*options.reverse, *(items & {known_layouts.PARETO_REVERSED_ITEM})]
    return replace(options, scale=options.scale or known_layouts.PARETO_SCALE, reverse=reverse)


def _without_repeats(rows: pd.DataFrame, notes: list[str], file: str) -> pd.DataFrame:
    key = [role for role in ("participant", "stimulus", "item") if role in rows]
    why = f"as repeats of the same {get_text_list(list(key), 'and')} (the last counts)"
    repeats = rows.duplicated(key, keep="last")
    check_identifiers(rows, repeats, file)
    return leave_out(rows, repeats, why, notes)


def sides_by_issue(rows: pd.DataFrame, sides: list[str]) -> list[str] | dict[str, list[str]]:
    """One list if some issue has every side; otherwise the issues have labels of their own."""
    if "issue" not in rows:
        return sides
    used = {issue: set(found) for issue, found in rows.groupby("issue")["side"].unique().items()}
    if set(sides) in used.values():
        return sides
    return {str(issue): [side for side in sides if side in found] for issue, found in used.items()}


def may_pool(
    rows: pd.DataFrame, sides: list[str], options: ReadingOptions, shared: bool | None, notes: list[str]
) -> bool:
    if options.pool or shared or "issue" not in rows or rows["issue"].nunique() == 1:
        return True
    if are_stances(sides):
        notes.append(
            Message(
                f"Issues were not pooled, because the sides ({', '.join(sides)}) answer each issue's own "
                "question: the same label can mean opposite camps on two issues. ",
                Either(
                    "If each label names one camp throughout, give --pool.",
                    page="The study's own labels decide that.",
                ),
            )
        )
        return False
    return shared is None


def _primary_item(rows: pd.DataFrame, primary: str | None, file: str) -> str:
    if primary is None or fold(primary) == ALL:
        return ALL
    return match_values([primary], list_items(rows), "--primary", "item", file)[0]
