"""A file of participants: Prolific's demographic export, PARETO's, or any table with their identifiers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from analysis.approval.columns import find_key, find_roles, has_columns, open_joined
from analysis.approval.rating_rules import leave_out
from analysis.approval.reading_options import ReadingOptions
from analysis.identifiers import refuse_rounded_ids
from evenhand.errors import InputError
from evenhand.studies.user_tables import keep_responses, kept_reasons, open_table
from evenhand.tables import fold, fold_series, select_columns, tools
from evenhand.tables.columns import header_key
from evenhand.tables.spellings import respell, tidy_cells, unify_spellings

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


def open_file(path: Path, options: ReadingOptions, *, joined: bool = True) -> ParticipantsFile:
    """The flags that choose rows, columns and a sheet are not meant for a `joined` file."""
    headers = options.headers
    keys = [headers.get("participant", "participant"), *KEY_HEADERS]
    expect = [*keys, headers.get("side", "side"), "Submission id", "Age"]
    table, notes = (open_joined if joined else open_table)(path, options, expect=expect, every_row=True)
    if table.empty:
        raise InputError(f"{path.name} has no rows under its header. It needs one row a participant.")
    key = find_key(table, "participant", keys)
    persons, reasons = tidy_cells(select_columns(table, [key])[key]), tools.find_reasons(table)
    refuse_rounded_ids(persons, "participant", path.name)
    barred = _find_barred(persons, reasons, options, recruits=tools.tool_of(table).recruits)
    revoked = barred.loc[barred["reason"] == tools.REVOKED, "participant"]
    reasons = reasons.mask(fold_series(persons).isin(revoked), tools.REVOKED)
    table = keep_responses(table, reasons, options, notes)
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


def _find_barred(
    persons: pd.Series, reasons: pd.Series, options: ReadingOptions, *, recruits: bool
) -> pd.DataFrame:
    """Prolific revokes one submission, so a person who then took part again and was accepted still counts."""
    folded, revoked = fold_series(persons), reasons == tools.REVOKED
    barred = revoked
    if recruits:
        kept = folded.isin(folded[reasons.isin(kept_reasons(options))])
        barred = (revoked | ~kept) & ~folded.isin(folded[reasons == ""])
    found = pd.DataFrame({"participant": folded, "reason": reasons, "revoked": revoked})
    found = found[barred & (persons != "")].sort_values("revoked", kind="stable")
    return found.drop_duplicates("participant", keep="last")


def leave_out_barred(rows: pd.DataFrame, people: ParticipantsFile, notes: list[str]) -> pd.DataFrame:
    """The ratings without those of people who revoked consent, or whose work the recruiter did not accept."""
    if "participant" not in rows:
        return rows
    for reason, barred in people.barred.groupby("reason"):
        theirs = fold_series(rows["participant"]).isin(barred["participant"])
        rows = leave_out(rows, theirs, f"as {reason} in {people.name}", notes)
    if rows.empty:
        raise InputError(f"No rating is left that counts. {notes[-1]}")
    return rows


def _layout_demographics(table: pd.DataFrame) -> Sequence[str]:
    if has_columns(table, PROLIFIC_MARKS):
        return PROLIFIC_DEMOGRAPHICS
    return PARETO_DEMOGRAPHICS if has_columns(table, PARETO_MARKS) else ()


def _spread_questions(table: pd.DataFrame, key: str) -> pd.DataFrame:
    """Our own demographics.csv has a row for each answer. Each stays in its row, under its question."""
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


def answers_by_person(cells: pd.Series, persons: pd.Series) -> tuple[pd.Series, pd.DataFrame]:
    """Each person's answer, and the rows (participant, answer) that contradict an earlier one."""
    withheld = {fold(mark): mark for mark in WITHHELD}
    cells = respell(unify_spellings(tidy_cells(cells)), lambda text: withheld.get(fold(text), text))
    given = pd.DataFrame({"participant": persons, "answer": cells})[cells != ""].drop_duplicates()
    later = given.duplicated("participant")
    answers = given[~later].set_index("participant")["answer"].reindex(persons.unique(), fill_value="")
    return answers, given[later]
