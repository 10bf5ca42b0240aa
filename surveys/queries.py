"""The statements that nearly every page runs. They are SQL, because the ORM takes longer to build one
than the database takes to run it, and that was most of a submit's time."""

import json
from datetime import datetime
from functools import partial
from typing import NamedTuple

from django.db import connection

from evenhand.quality_rules import Behaviour
from evenhand.studies.models import Study, visible_sql
from evenhand.studies.storage import rows
from surveys.models import Assignment, Participant, RecruiterId

select = partial(rows.select, prepare=True)
change = partial(rows.change, prepare=True)

PARTICIPANT = rows.Columns(Participant, "who")
RECRUITER_ID = rows.Columns(RecruiterId, "entry")
ASSIGNMENT = rows.Columns(Assignment, "a")
# The definition is long, and is read only when this process has not parsed it yet.
STUDY = rows.Columns(Study, "study", left_out="definition")
# Well within the number of parameters that one statement may have. The next allocation takes the rest.
MOST_OVERDUE = 10_000
AT_STEP = "FROM surveys_participant WHERE id = %s AND step = %s"


class OvertakenError(Exception):
    """Another request saved the participant's page, or erased them, after this one read their step."""


class Place(NamedTuple):
    stimulus_id: int
    prompt_id: int
    condition_id: int
    key: str
    filled: int
    is_late: bool  # Stored after the opening, so it may be held for review.


class SideTaken(NamedTuple):
    stance_id: int
    issue_id: int
    side_id: int
    position: int | None


def find_study(slug: str) -> Study | None:
    visible = visible_sql("studies_study", "study.id")
    found = select(f"SELECT {STUDY.sql} FROM studies_study study WHERE study.slug = %s AND {visible}", slug)
    return STUDY.read(found[0]) if found else None


def find_participant(slug: str, token: str) -> Participant | None:
    """Load the participant who has this token, with their study."""
    # PostgreSQL would take longer to plan a join than to read both rows.
    sql = f"""SELECT {PARTICIPANT.sql}, {STUDY.sql} FROM surveys_participant who, studies_study study
        WHERE who.token = %s AND study.slug = %s"""
    for row in select(sql, token, slug):
        participant, study = PARTICIPANT.read(row), STUDY.read(row, start=len(PARTICIPANT.fields))
        if participant.study_id == study.pk:
            participant.study = study
            return participant
    return None


def recruiter_id(participant_id: int) -> RecruiterId | None:
    sql = f"""SELECT {RECRUITER_ID.sql} FROM surveys_recruiterid entry
        WHERE entry.participant_id = %s AND {_published("surveys_recruiterid", "entry.id")}"""
    found = select(sql, participant_id)
    return RECRUITER_ID.read(found[0]) if found else None


def take_step(participant_id: int, step: int, seconds: float, counts: Behaviour) -> bool:
    """Claim the page by storing its time. Of two simultaneous posts, only one finds the step unchanged."""
    # Not an UPDATE: PostgreSQL checks the foreign keys again when a transaction changes a row twice.
    lock = "FOR NO KEY UPDATE" if connection.features.has_select_for_update else ""
    sql = f"""INSERT INTO surveys_pagetime (participant_id, step, page, seconds, {", ".join(counts._fields)})
        SELECT id, step, page, %s{", %s" * len(counts)} {AT_STEP} {lock}"""
    return change(sql, seconds, *counts, participant_id, step)


def check_step(participant: Participant) -> None:
    if not select(f"SELECT 1 {AT_STEP}", participant.pk, participant.step):
        raise OvertakenError


def current_block(participant: Participant) -> tuple[Assignment, str, str]:
    """Load their last assignment, with the texts of its prompt and its response."""
    # Subqueries, because PostgreSQL would take longer to plan a join than to read the rows.
    sql = f"""SELECT {ASSIGNMENT.sql},
        (SELECT text FROM generation_prompt
            WHERE id = (SELECT prompt_id FROM generation_stimulus WHERE id = a.stimulus_id)),
        (SELECT text FROM generation_stimulus WHERE id = a.stimulus_id)
        FROM surveys_assignment a
        WHERE a.participant_id = %s AND (SELECT step FROM surveys_participant WHERE id = %s) = %s
        ORDER BY a.position DESC LIMIT 1"""
    for *row, prompt, response in select(sql, participant.pk, participant.pk, participant.step):
        assignment = ASSIGNMENT.read(row)
        assignment.participant = participant
        return assignment, prompt, response
    raise OvertakenError


def stances_taken(participant_id: int) -> list[tuple[int | None, bool]]:
    """List the side of each of their stances, and whether it was over its quota."""
    return select("SELECT side_id, over_quota FROM surveys_stance WHERE participant_id = %s", participant_id)


def side_ids(study_id: int, issues: list[str]) -> list[tuple[str, int, str, int]]:
    """List the sides of these issues, each as its issue's key and id, and its own key and id."""
    sql = f"""SELECT i."key", i.id, s."key", s.id FROM generation_issue i
        JOIN generation_side s ON s.issue_id = i.id
        WHERE i.study_id = %s AND i."key" IN ({", ".join(["%s"] * len(issues))})"""
    return select(sql, study_id, *issues)


def store_stances(participant_id: int, stances: list[tuple[int, int | None, bool, int, list[str]]]) -> None:
    """Insert stances, each as its issue's and side's ids, `over_quota`, its position and the order shown."""
    columns = "participant_id, issue_id, side_id, over_quota, position, option_order"
    marks = ", ".join(["(%s, %s, %s, %s, %s, %s)"] * len(stances))
    sql = f"INSERT INTO surveys_stance ({columns}) VALUES {marks}"
    change(sql, *(value for *row, order in stances for value in (participant_id, *row, json.dumps(order))))


def store_ratings(study_id: int, ratings: list[tuple[int, str, str, int]]) -> None:
    """Insert ratings, each as its assignment's id, its item's key, the answer and its place on the page."""
    row = '(%s, (SELECT id FROM generation_item WHERE "key" = %s AND study_id = %s), %s, %s)'
    sql = f"""INSERT INTO surveys_rating (assignment_id, item_id, answer, position)
        VALUES {", ".join([row] * len(ratings))}"""
    change(sql, *(value for block, key, *rest in ratings for value in (block, key, study_id, *rest)))


def rate_reserved(assignment_id: int, seconds: float, feedback: str, pasted: bool) -> bool:
    sql = """UPDATE surveys_assignment SET state = 'rated', expires_at = NULL,
        seconds = %s, feedback = %s, pasted = %s WHERE id = %s AND state = 'reserved'"""
    return change(sql, seconds, feedback, pasted, assignment_id)


def blocks_seen(participant_id: int) -> list[tuple[int, int]]:
    """List the ids of the stance and the stimulus of each block that they were given."""
    sql = "SELECT stance_id, stimulus_id FROM surveys_assignment WHERE participant_id = %s"
    return select(sql, participant_id)


def checks_passed(participant_id: int) -> list[bool]:
    sql = """SELECT c.passed FROM surveys_checkanswer c
        JOIN surveys_assignment a ON a.id = c.assignment_id WHERE a.participant_id = %s"""
    return [passed for (passed,) in select(sql, participant_id)]


def blocks_read(participant_id: int) -> list[tuple[float | None, str, str, str | None]]:
    """List the seconds that each answered block took, with its prompt, its response and any rival."""
    sql = """SELECT a.seconds, p.text, s.text, rival.text FROM surveys_assignment a
        JOIN generation_stimulus s ON s.id = a.stimulus_id JOIN generation_prompt p ON p.id = s.prompt_id
        LEFT JOIN generation_stimulus rival ON rival.id = a.rival_id
        WHERE a.participant_id = %s AND a.state = 'rated'"""
    return select(sql, participant_id)


def mark_places_freed(participant_id: int) -> bool:
    """Return False if they were marked before."""
    sql = "UPDATE surveys_participant SET places_freed = TRUE WHERE id = %s AND NOT places_freed"
    return change(sql, participant_id)


def free_rated_places(participant_id: int, source: str) -> None:
    """Take one from the cell of each block that they rated."""
    blocks = "surveys_assignment a JOIN surveys_stance s ON s.id = a.stance_id"
    rated = "a.participant_id = %s AND a.state = 'rated' AND a.rival_id IS NULL"
    if connection.features.has_select_for_update:
        # In order, so that two people finishing at once cannot wait for each other's locks.
        sql = f"""SELECT id FROM generation_side WHERE id IN (SELECT s.side_id FROM {blocks} WHERE {rated})
            ORDER BY id FOR NO KEY UPDATE"""
        select(sql, participant_id)
    cell = """SELECT id FROM surveys_cell
        WHERE side_id = s.side_id AND source = %s AND stimulus_id = a.stimulus_id"""
    sql = f"""UPDATE surveys_cell SET filled = filled - 1
        WHERE id IN (SELECT ({cell}) FROM {blocks} WHERE {rated})"""
    change(sql, source, participant_id)


def sides_to_rate(participant_id: int) -> list[SideTaken]:
    sql = """SELECT id, issue_id, side_id, position FROM surveys_stance
        WHERE participant_id = %s AND side_id IS NOT NULL AND NOT over_quota"""
    return [SideTaken(*row) for row in select(sql, participant_id)]


def lock_side(side_id: int | None) -> None:
    """Allow one allocation at a time for a side, or two arrivals would see the same least-filled cell."""
    if connection.features.has_select_for_update:  # SQLite has one writer anyway.
        select("SELECT id FROM generation_side WHERE id = %s FOR NO KEY UPDATE", side_id)


def lock_overdue(side: SideTaken, source: str, now: datetime) -> list[tuple[int, int | None]]:
    """Lock overdue reservations, and list their ids and their cells' stimuli. One that is being rated stays.

    A pairwise block is in no cell.
    """
    # Subqueries in place of joins, so that the only way in is the small index of reservations.
    sql = f"""SELECT a.id, CASE WHEN a.rival_id IS NULL THEN a.stimulus_id END FROM surveys_assignment a
        WHERE a.expires_at <= %s AND a.stimulus_id IN (SELECT s.id FROM generation_stimulus s
            JOIN generation_prompt p ON p.id = s.prompt_id WHERE p.issue_id = %s)
        AND (SELECT side_id FROM surveys_stance WHERE id = a.stance_id) = %s
        AND (SELECT source FROM surveys_participant WHERE id = a.participant_id) = %s
        AND {_published("surveys_assignment", "a.id")} LIMIT {MOST_OVERDUE}"""
    if connection.features.has_select_for_update:
        sql += " FOR UPDATE OF a SKIP LOCKED"
    return select(sql, connection.ops.adapt_datetimefield_value(now), side.issue_id, side.side_id, source)


def places(side: SideTaken, source: str, opened_at: datetime | None) -> list[Place]:
    """List every stimulus on the issue, with how far this side has filled it."""
    sql = f"""SELECT s.id, s.prompt_id, s.condition_id, s."key", COALESCE(c.filled, 0), s.created_at > %s
        FROM generation_prompt p JOIN generation_stimulus s ON s.prompt_id = p.id
        LEFT JOIN surveys_cell c ON c.side_id = %s AND c.source = %s AND c.stimulus_id = s.id
        WHERE p.issue_id = %s AND {_published("generation_stimulus", "s.id")}"""
    opening = connection.ops.adapt_datetimefield_value(opened_at)
    return [Place(*row) for row in select(sql, opening, side.side_id, source, side.issue_id)]


def take_place(side_id: int | None, source: str, stimulus_id: int) -> None:
    sql = """INSERT INTO surveys_cell (side_id, source, stimulus_id, filled) VALUES (%s, %s, %s, 1)
        ON CONFLICT (side_id, source, stimulus_id) DO UPDATE SET filled = surveys_cell.filled + 1"""
    change(sql, side_id, source, stimulus_id)


def add_to_cells(changes: list[tuple[int, str, int, int]]) -> None:
    """Add to thousands of cells, each given as its side's id, its source, its stimulus's id and a number."""
    add = """INSERT INTO surveys_cell (side_id, source, stimulus_id, filled) VALUES (%s, %s, %s, 0)
        ON CONFLICT (side_id, source, stimulus_id) DO NOTHING"""
    fill = """UPDATE surveys_cell SET filled = filled + %s
        WHERE side_id = %s AND source = %s AND stimulus_id = %s"""
    with connection.cursor() as cursor:
        cursor.executemany(add, [cell[:3] for cell in changes])
        cursor.executemany(fill, [(cell[3], *cell[:3]) for cell in changes])


def _published(table: str, id_column: str) -> str:
    """Return the condition that `PublishedRows` adds."""
    return visible_sql(table, id_column) if connection.vendor == "sqlite" else "TRUE"
