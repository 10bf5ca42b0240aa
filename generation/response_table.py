"""Read a table of responses."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from evenhand.errors import Flag, InputError
from evenhand.spec.fields import suggest
from evenhand.studies.user_tables import open_table
from evenhand.table_options import NO_OPTIONS, TableOptions
from evenhand.tables import select_columns

REQUIRED = ["prompt", "condition"]
OPTIONAL = ["text", "response", "stimulus", "prompt_text"]


@dataclass(frozen=True)
class Response:
    """A response as its source gives it. `prompt` is a key or the prompt's text."""

    place: str
    prompt: str
    condition: str
    text: str
    stimulus: str = ""
    prompt_text: str = ""


def read_responses(
    source: str | Path | bytes, headers: Mapping[str, str] | None = None, options: TableOptions = NO_OPTIONS
) -> tuple[list[Response], list[str]]:
    """The responses, and notes on the reading."""
    headers = dict(headers or {})
    for role in headers:
        if role not in REQUIRED + OPTIONAL:
            raise InputError(
                Flag("--column"), f": `{role}` is not a role; {suggest(role, REQUIRED + OPTIONAL)}"
            )
    table, (_, *notes) = open_table(source, options, expect=[*REQUIRED, *OPTIONAL, *headers.values()])
    name = table.attrs["name"]

    synonyms = [role for role in ("text", "response") if role in headers]
    synonyms = synonyms or list(select_columns(table, [], ["text", "response"]).columns)
    if len(synonyms) > 1:
        raise InputError(
            f"{name} has both a `text` and a `response` column. Say which holds the responses, as in ",
            Flag("--column"),
            " text=response.",
        )
    text = synonyms[0] if synonyms else "text"
    frame = select_columns(table, [*REQUIRED, text], ["stimulus", "prompt_text"], headers=headers)
    if frame.empty:
        raise InputError(f"{name} has no rows under its header; add one for each response.")
    records = frame.rename(columns={text: "text"}).to_dict("records")
    return [
        Response(f"{name}, row {number}", **{role: cell.strip() for role, cell in cells.items()})
        for number, cells in zip(frame.index, records, strict=True)
    ], notes
