"""What we know of each survey tool's export: its header rows, its statuses, its IDs and its own columns."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from evenhand.errors import raise_problems
from evenhand.tables.values import BOOLEANS, fold_series, header_key

REVOKED, REJECTED, UNFINISHED = "withdrawn (consent revoked)", "rejected", "unfinished"
TRUE, FALSE = ("|".join(re.escape(word) for word in BOOLEANS if BOOLEANS[word] == b) for b in (True, False))
IMPORT_ID = re.compile(r"\s*\{\s*[\"'“‘]ImportId[\"'”’]\s*:", re.IGNORECASE)
LEGACY_NAME = re.compile(r"v\d+", re.IGNORECASE)


@dataclass(frozen=True)
class Tool:
    """Headers are written as `header_key` gives them, in regular expressions."""

    name: str
    marks: str  # `least` such headers identify the tool. They are among its own columns.
    least: int
    own: str = ""  # Its other columns that hold no answers.
    # For each status column, the values that give each reason to leave a row out. "" counts the row.
    statuses: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    ids: Sequence[str] = ()  # Headers that name the person, the best first.
    attempt_ids: Sequence[str] = ()  # Headers that name one sitting of a survey.
    clock: str = ""  # Only for surveys, where a row is a sitting: the column that puts those in order.
    unanswered: str = ""  # Its code for a question that was seen and skipped.
    recruits: bool = False  # Its statuses also decide whose ratings count in another file.
    asks_in_headers: bool = False  # A header is a question's text, which repeats if the question does.
    tidy: Callable[[pd.DataFrame], pd.DataFrame] = lambda table: table

    def fits(self, keys: Iterable[str]) -> bool:
        return len({key for key in keys if re.fullmatch(self.marks, key)}) >= self.least


def _drop_qualtrics_rows(table: pd.DataFrame) -> pd.DataFrame:
    top = table.head(2).to_numpy().tolist()
    extra = next((at for at, row in enumerate(top, start=1) if _holds_import_ids(row)), 0)
    # Labels come in any language, but unlike dates and durations they have no digits.
    timed = r"(start|end|recorded)date|progress|duration\(inseconds\)"
    labels = table.head(1)[find_headers(table, timed)].to_numpy().ravel()
    labelled = len(set(labels)) > 1 and all(cell.strip() and not re.search(r"\d", cell) for cell in labels)
    if top and LEGACY_NAME.fullmatch(table.columns[0]) and QUALTRICS.fits(map(_key, top[0])):
        # A legacy export calls its own columns V1, V2 and so on, and names them in the row beneath.
        names = {old: new.strip() for old, new in zip(table.columns, top[0], strict=True)}
        own = [old for old in names if LEGACY_NAME.fullmatch(old) and _is_own(QUALTRICS, names[old])]
        table = table.rename(columns={old: names[old] for old in own if names[old] not in names})
        labelled = True
    return table.iloc[extra or int(labelled) :]


def _holds_import_ids(row: list[str]) -> bool:
    cells = [cell for cell in row if cell.strip()]
    return sum(1 for cell in cells if IMPORT_ID.match(cell)) > max(1, len(cells) / 2)


def _join_header_rows(table: pd.DataFrame) -> pd.DataFrame:
    """A question heads only the first of its columns, and the second row names its parts."""
    if table.empty or table[find_headers(table, "respondentid|collectorid")].iloc[0].str.strip().any():
        return table
    names: list[str] = []
    question = ""
    for header, part in zip(table.columns, table.iloc[0].str.strip(), strict=True):
        question = question if re.fullmatch(r"column \d+", header) else header
        name = header if part in ("", "Response", "Open-Ended Response") else f"{question} - {part}"
        names.append(f"{name} (column {len(names) + 1})" if name in names else name)
    return table.iloc[1:].set_axis(names, axis="columns")


QUALTRICS = Tool(
    "Qualtrics",
    r"(start|end|recorded)date|re(sponse|cord)id|responseset|ipaddress|duration\(inseconds\)"
    "|distributionchannel|userlanguage|progress|finished",
    3,
    own="status|duration|name|emailaddress|recipient(email|(first|last)name)|external(data)?reference"
    r"|location(latitude|longitude|accuracy)|qrecaptchascore|.*((first|last)\.?click|page\.?submit|click\.?count)",
    statuses={
        "distributionchannel": {"previews": "preview", "tests": "test", "": ".*"},
        # A code is a sum of 1 (preview), 2 (test), 4 (imported), 8 (spam), 16 (offline) and 32 (EX).
        "status": {
            "previews": r".*preview.*|\d*[13579]",
            "tests": ".*test.*|2|6|10|14|18|34",
            "spam": ".*spam.*|8|12|24|28|40",
            # Other languages keep the letters IP in the normal status, as in IP-Adresse.
            "": r"|\d+|normal|imported|offline|ex|.*\bip\b.*",
        },
        "finished": {UNFINISHED: FALSE, "": TRUE},
    },
    attempt_ids=("ResponseId", "_recordId"),
    clock="(start|recorded)date",
    unanswered="-99",
    tidy=_drop_qualtrics_rows,
)
DISPLAY_ORDER = re.compile(r"_DO(_.*)?$|^DO-(Q|BL|BR)-", re.IGNORECASE)  # Of Qualtrics. Needs the separators.
TOOLS = (
    Tool(
        "SurveyMonkey",
        "respondentid|collectorid",
        2,
        own=r"(start|end)date|(ip|email)address|(first|last)name|customdata\d*",
        attempt_ids=("Respondent ID",),
        clock="startdate",
        asks_in_headers=True,
        tidy=_join_header_rows,
    ),
    Tool(
        "LimeSurvey",
        "submitdate|datesubmitted|lastpage|startlanguage|seed",
        2,
        own=r"(response)?id|token|accesscode|startdate|date(stamp|started|lastaction)|ipaddr(ess)?|ref(errer)?url"
        r"|(interview|total)time|(group|question)time(\d+|:.*)",
        statuses={"submitdate|datesubmitted": {UNFINISHED: "|n|na", "": ".*"}},
        ids=("token", "Access code"),
        attempt_ids=("id", "Response ID"),
        clock="submitdate|datesubmitted",
    ),
    QUALTRICS,
    Tool(
        "Prolific",
        "submissionid|participantid",
        2,
        own="status|(customstudytncsaccepted|started|completed|reviewed|archived)at|timetaken|completioncode"
        "|totalapprovals",
        statuses={
            "status": {
                REJECTED: "rejected",
                UNFINISHED: "returned|(timed|screened).out|active|reserved",
                "": "|(partially.)?approved|awaiting.review|unknown",
            }
        },
        ids=("Participant id",),
        recruits=True,
    ),
    Tool(
        "MTurk",
        "hitid|assignmentid|workerid|assignmentstatus",
        2,
        own="hittypeid|title|description|keywords|reward|maxassignments|requester(annotation|feedback)|expiration"
        "|(creation|accept|submit|(auto)?approval|rejection)time|.*inseconds|numberofsimilarhits|.*approvalrate"
        "|approve|reject",
        statuses={"assignmentstatus": {REJECTED: "rejected", "": "|approved|submitted"}},
        ids=("WorkerId",),
        recruits=True,
    ),
    Tool("Polis", "groupid|n(comments|votes|agree|disagree)", 3, own="xid"),
    Tool(
        "jsPsych",
        "trialtype|trialindex|timeelapsed|internalnodeid|responses?",
        2,
        own="rt|pluginversion|questionorder",
        ids=("subject", "subject_id"),
    ),
    Tool(
        "Google Forms",
        "timestamp|zeitstempel|horodateur|marcatemporal|tijdstempel|carimbodedata/hora",
        1,
        own="emailaddress|username",
        ids=("Email Address", "Username"),
        clock="timestamp",
        asks_in_headers=True,
    ),
)
PLAIN = Tool("", "", 1)


def _key(header: str) -> str:
    """The header's key, without the number that a repeated one is given. No tool's own header is long."""
    return header_key(re.sub(r" \(\d+\)$", "", header))[:200]


def _is_own(tool: Tool, header: str) -> bool:
    in_order = tool is QUALTRICS and DISPLAY_ORDER.search(header)
    return bool(re.fullmatch(f"{tool.marks}|{tool.own}", _key(header)) or in_order)


def find_headers(table: pd.DataFrame, pattern: str) -> list[str]:
    return [header for header in table.columns if re.fullmatch(pattern, _key(header))]


def tool_of(table: pd.DataFrame) -> Tool:
    """Return the tool that the reader found, so that leaving out a column changes nothing."""
    return next((tool for tool in TOOLS if tool.name == table.attrs.get("tool")), PLAIN)


def own_headers(table: pd.DataFrame) -> list[str]:
    """The tool's records, display orders and timings. In any other table, such names mean nothing."""
    return [header for header in table.columns if _is_own(tool_of(table), header)]


def find_names_row(top: Sequence[Sequence[str]]) -> int | None:
    """The first of an export's header rows, since a later one may look more like a header."""
    for at, row in enumerate(top[:10]):
        if QUALTRICS.fits(_key(cell) for cell in row if len(cell) < 40):
            legacy = at > 0 and top[at - 1] and LEGACY_NAME.fullmatch(top[at - 1][0].strip())
            return at - 1 if legacy else at
    return None


def drop_extra_headers(table: pd.DataFrame) -> pd.DataFrame:
    """The table with one row of headers, and with its tool's name in `attrs["tool"]`."""
    keys = list(map(_key, table.columns))
    tool = next((tool for tool in TOOLS if tool.fits(keys)), PLAIN)
    # A trimmed or legacy export of Qualtrics shows itself only by its extra rows.
    if not tool.name and len(QUALTRICS.tidy(table)) < len(table):
        tool = QUALTRICS
    table = tool.tidy(table)
    if tool.name:
        table.attrs["tool"] = tool.name
    return table


def find_reasons(table: pd.DataFrame) -> pd.Series:
    """Why each row is no response, or "" if it is one."""
    tool, reasons = tool_of(table), pd.Series("", index=table.index)
    for column, patterns in tool.statuses.items():
        for header in find_headers(table, column)[:1]:
            cells = fold_series(table[header]).str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
            known = {
                cell: next((why for why, pattern in patterns.items() if re.fullmatch(pattern, cell)), None)
                for cell in cells.unique()
            }
            found = cells.map(known)
            raise_problems(
                [
                    f"{table.attrs['name']}, row {row}: cannot tell whether the {header} {cell!r} marks a "
                    "real response. Export with numeric values or in English. If the file is not from "
                    f"{tool.name}, rename the column."
                    for row, cell in table.loc[found.isna(), header].drop_duplicates().items()
                ]
            )
            reasons = reasons.mask(reasons == "", found)
    # Prolific writes this over a person's answers, and it survives a merge with any other table.
    for _, cells in table.items():
        if marks := [text for text in cells.unique().tolist() if text.strip().lower() == "consent_revoked"]:
            reasons = reasons.mask(cells.isin(marks), REVOKED)
    return reasons
