"""Name the row of a file that a message is about."""

from collections.abc import Hashable

import pandas as pd

from analysis.approval.columns import join_keys
from analysis.approval.data import ApprovalData
from analysis.approval.participants_file import ParticipantsFile
from evenhand.tables.columns import header_key


class Places:
    """A side or a demographic may come from the participants' file, and is then placed there."""

    def __init__(self, data: ApprovalData) -> None:
        assert data.origins
        self.origins, self.raters = data.origins, data.ratings["participant"]

    def rating(self, row: Hashable) -> str:
        return f"{self.origins.file}, row {row}"

    def side(self, rows: pd.DataFrame, at: int) -> str:
        """For the nth of these ratings or stances, whose index is their row in the file."""
        people = self.origins.people
        if not (people and self.origins.side_is_joined):
            return self.rating(rows.index[at])
        keys = [key for key in ("participant", "issue") if key in rows and key in people.roles]
        return f"{people.name}, row {_rows_of(people, rows[keys].iloc[[at]])[0]}"

    def demographic(self, participant: str, header: str) -> str:
        people = self.origins.people
        if people and header_key(header) in map(header_key, people.table.columns):
            return place_of_answer(people, participant, header)
        return f"{self.rating(self.origins.rows[(self.raters == participant).argmax()])} ({header})"


def place_of_answer(people: ParticipantsFile, participant: str, header: str) -> str:
    rows = _rows_of(people, pd.DataFrame({"participant": [participant]}))
    cells = people.table.loc[rows, people.table.columns.map(header_key) == header_key(header)]
    return f"{people.name}, row {rows[(cells != '').any(axis='columns').argmax()]} ({header})"


def _rows_of(people: ParticipantsFile, person: pd.DataFrame) -> pd.Index:
    ours, theirs = join_keys(person, people.roles, list(person.columns))
    return theirs.index[theirs == ours.iloc[0]]
