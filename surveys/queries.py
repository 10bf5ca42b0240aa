"""The statements that nearly every page runs. They are SQL, because the ORM takes longer to build one
than the database takes to run it, and that was most of a submit's time."""

from datetime import datetime
from typing import Any, NamedTuple

from django.db import connection

from evenhand.studies.models import Study, visible_sql
from surveys.models import Assignment, Participant

# The definition is long, and is read only when this process has not parsed it yet.
STUDY_COLUMNS = ", ".join(f.attname for f in Study._meta.concrete_fields if f.name != "definition")
# Well within the number of parameters that one statement may have. The next allocation takes the rest.
MOST_OVERDUE = 10_000
ADD_TO_CELL = (
    "UPDATE surveys_cell SET filled = filled + %s WHERE side_id = %s AND source = %s AND stimulus_id = %s"
)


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


def find_participant(slug: str, token: str) -> Participant | None:
    """Load the participant who has this token, with their study."""
    for participant in Participant.objects.raw("SELECT * FROM surveys_participant WHERE token = %s", [token]):
        sql = f"SELECT {STUDY_COLUMNS} FROM studies_study WHERE id = %s AND slug = %s"
        for study in Study.objects.raw(sql, [participant.study_id, slug]):
            participant.study = study
            return participant
    return None


def take_step(participant_id: int, step: int) -> bool:
    """Claim the page for saving. Of two simultaneous posts, only one finds the step unchanged."""
    return _change(
        "UPDATE surveys_participant SET step = step + 1 WHERE id = %s AND step = %s", participant_id, step
    )


def check_step(participant: Participant) -> None:
    if not _rows(
        "SELECT 1 FROM surveys_participant WHERE id = %s AND step = %s", participant.pk, participant.step
    ):
        raise OvertakenError


def current_block(participant: Participant) -> tuple[Assignment, str, str]:
    """Load their last assignment, with the texts of its prompt and its response."""
    sql = """SELECT a.*, p.text AS prompt_text, s.text AS response_text FROM surveys_assignment a
        JOIN generation_stimulus s ON s.id = a.stimulus_id JOIN generation_prompt p ON p.id = s.prompt_id
        JOIN surveys_participant who ON who.id = a.participant_id AND who.step = %s
        WHERE a.participant_id = %s ORDER BY a.position DESC LIMIT 1"""
    found: Any
    for found in Assignment.objects.raw(sql, [participant.step, participant.pk]):
        found.participant = participant
        return found, found.prompt_text, found.response_text
    raise OvertakenError


def item_ids(study_id: int) -> dict[str, int]:
    return dict(_rows('SELECT "key", id FROM generation_item WHERE study_id = %s', study_id))


def store_ratings(ratings: list[tuple[int, int, str, int]]) -> None:
    """Insert ratings, each as its assignment's id, its item's id, the answer and its place on the page."""
    rows = ", ".join(["(%s, %s, %s, %s)"] * len(ratings))
    values = [value for rating in ratings for value in rating]
    _change(f"INSERT INTO surveys_rating (assignment_id, item_id, answer, position) VALUES {rows}", *values)


def rate_reserved(assignment_id: int, seconds: float, feedback: str, pasted: bool) -> bool:
    sql = """UPDATE surveys_assignment SET state = 'rated', expires_at = NULL,
        seconds = %s, feedback = %s, pasted = %s WHERE id = %s AND state = 'reserved'"""
    return _change(sql, seconds, feedback, pasted, assignment_id)


def blocks_seen(participant_id: int) -> list[tuple[int, int, int]]:
    """List the ids of the stance, the stimulus and the prompt of each block that they were given."""
    sql = """SELECT a.stance_id, s.id, s.prompt_id FROM surveys_assignment a
        JOIN generation_stimulus s ON s.id = a.stimulus_id WHERE a.participant_id = %s"""
    return _rows(sql, participant_id)


def sides_to_rate(participant_id: int) -> list[SideTaken]:
    sql = """SELECT id, issue_id, side_id, position FROM surveys_stance
        WHERE participant_id = %s AND side_id IS NOT NULL AND NOT over_quota"""
    return [SideTaken(*row) for row in _rows(sql, participant_id)]


def lock_side(side_id: int | None) -> None:
    """Allow one allocation at a time for a side, or two arrivals would see the same least-filled cell."""
    if connection.features.has_select_for_update:  # SQLite has one writer anyway.
        _rows("SELECT id FROM generation_side WHERE id = %s FOR NO KEY UPDATE", side_id)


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
        AND {visible_sql("surveys_assignment", "a.id")} LIMIT {MOST_OVERDUE}"""
    if connection.features.has_select_for_update:
        sql += " FOR UPDATE OF a SKIP LOCKED"
    return _rows(sql, connection.ops.adapt_datetimefield_value(now), side.issue_id, side.side_id, source)


def places(side: SideTaken, source: str, opened_at: datetime | None) -> list[Place]:
    """List every stimulus on the issue, with how far this side has filled it."""
    sql = f"""SELECT s.id, s.prompt_id, s.condition_id, s."key", COALESCE(c.filled, 0), s.created_at > %s
        FROM generation_prompt p JOIN generation_stimulus s ON s.prompt_id = p.id
        LEFT JOIN surveys_cell c ON c.side_id = %s AND c.source = %s AND c.stimulus_id = s.id
        WHERE p.issue_id = %s AND {visible_sql("generation_stimulus", "s.id")}"""
    opening = connection.ops.adapt_datetimefield_value(opened_at)
    return [Place(*row) for row in _rows(sql, opening, side.side_id, source, side.issue_id)]


def add_to_cell(side_id: int | None, source: str, stimulus_id: int, change: int) -> None:
    cell = (change, side_id, source, stimulus_id)
    if not _change(ADD_TO_CELL, *cell):
        _change(
            "INSERT INTO surveys_cell (filled, side_id, source, stimulus_id) VALUES (%s, %s, %s, %s)", *cell
        )


def add_to_cells(changes: list[tuple[int, str, int, int]]) -> None:
    """Do what `add_to_cell` does, for thousands of cells at once."""
    add = """INSERT INTO surveys_cell (side_id, source, stimulus_id, filled) VALUES (%s, %s, %s, 0)
        ON CONFLICT (side_id, source, stimulus_id) DO NOTHING"""
    with connection.cursor() as cursor:
        cursor.executemany(add, [change[:3] for change in changes])
        cursor.executemany(ADD_TO_CELL, [(change[3], *change[:3]) for change in changes])


def _rows(sql: str, *parameters: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall()


def _change(sql: str, *parameters: Any) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.rowcount > 0
