"""The table that is ready for analysis, with a row for each rated block.

It is made from the export's other tables after they were screened, and reads no answer from the database.
So it cannot show what they hide.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from analysis.datasets.drafts import read_back
from analysis.datasets.labelled_files import Variable, legal_name
from analysis.evidence.approval import RATINGS, STIMULI
from analysis.evidence.table import Column, ComputedTable, given, per_value, pick
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.questions import OTHER_TEXT, QuestionSpec, Screener, answer_name
from evenhand.stats.approval.sample import WITHHELD
from surveys.questions.types import TICKED, TYPES, UNTICKED

NAME = "rated_blocks"
ABOUT = (
    "One row for each rated block, with its items and the participant's answers side by side. It repeats "
    "the other tables, less their free text. A blank or suppressed answer is missing. Filter on `source` and "
    "`excluded` before you average."
)
BLOCK = ["participant", "stimulus"]
OF_RATINGS = [
    *("participant", "source", "excluded", "issue", "side", "stimulus", "prompt", "valence", "condition"),
    *("strategy", "position", "seconds", "stimulus_simulated"),
]
FACTORS = ["issue", "side", "condition", "strategy", "valence", "model"]
ANSWER_TABLES = ["screening_answers", "demographics", "answers"]
NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d{1,2})?")  # 007 is a name.
BAND = re.compile(r"(-?[\d.]+(?:e[-+]\d+)?) to under -?[\d.]+(?:e[-+]\d+)?")
MOST_LEVELS = 200
CELLS_AT_ONCE = 200_000

# An answer's table, question and part.
Asked = tuple[str, str, str]
Numbers = Mapping[str, int]


def rated_blocks(spec: ApprovalSpec, drafts: Path) -> ComputedTable:
    """Declare this study's table. Its rows are read from the drafts when they are asked for."""
    columns = given(pick(RATINGS.columns, *OF_RATINGS) | pick(STIMULI.columns, "model"))
    columns["seconds"] = Column("number", None, "Time on the block's page")
    for name, levels in _factor_levels(drafts).items():
        columns[name] = Variable("text", None, columns[name].meaning.replace("`", ""), levels=levels)
    columns["score"] = Column("number", None, "The mean of the block's item scores, 0 to 1")
    stems = {}
    for number, item in enumerate(spec.items, 1):
        stem = stems[item.key] = legal_name(item.key, f"item{number}", columns, ("_code", "_score"))
        scale, turned = spec.scales[item.key], ", reversed" * item.reverse
        columns[f"{stem}_code"] = Variable("integer", None, f"{item.key}: {item.text}", levels=scale)
        columns[f"{stem}_score"] = Variable("number", None, f"{item.key}: approval from 0 to 1{turned}")
    names = {}
    for number, (asked, variable) in enumerate(_answer_variables(spec, drafts).items(), 1):
        names[asked] = legal_name(answer_name(*asked[1:]), f"q{number}", columns)
        columns[names[asked]] = variable
    return ComputedTable(NAME, ABOUT, columns, lambda _: _rows(spec, drafts, columns, stems, names))


def _factor_levels(drafts: Path) -> dict[str, list[str]]:
    found: dict[str, set[str]] = {name: set() for name in FACTORS}
    for table, names in [("stances", ["side"]), ("stimuli", [name for name in FACTORS if name != "side"])]:
        for chunk in read_back(drafts / f"{table}.parquet", names):
            for name in names:
                found[name].update(chunk[name].dropna().unique())
    return {name: sorted(levels - {""}) for name, levels in found.items()}


def _read_answers(drafts: Path, table: str) -> Iterator[pd.DataFrame]:
    """Yield the answers given, as participant, stimulus, question, part and answer."""
    if (path := drafts / f"{table}.parquet").exists():
        for chunk in read_back(path):
            rows = chunk.reindex(columns=[*BLOCK, "question", "part", "answer"]).astype("string").fillna("")
            yield rows[rows["answer"] != ""]


def _answer_variables(spec: ApprovalSpec, drafts: Path) -> dict[Asked, Variable]:
    """Declare a variable for each closed question of the study, and for each imported demographic."""
    seen: dict[Asked, set[str]] = defaultdict(set)
    for table in ANSWER_TABLES:
        for chunk in _read_answers(drafts, table):
            for question, part, answer in chunk[["question", "part", "answer"]].drop_duplicates().to_numpy():
                seen[table, question, part].add(answer)
    variables = {}
    for screener in spec.screening:
        asked = ("screening_answers", screener.key, "")
        variables[asked] = _variable(screener.key, screener, seen.pop(asked, set()))
    for table, questions in [("demographics", spec.demographics), ("answers", spec.questions)]:
        for each in questions:
            seen.pop((table, answer_name(each.key, OTHER_TEXT), ""), None)
            for part in each.parts:
                name = answer_name(each.key, part)
                asked = (table, each.key, part) if table == "answers" else (table, name, "")
                answers = seen.pop(asked, set())
                if not each.choices:  # A refusal in the study's own words leaves a number a number.
                    answers.discard(spec.wording.prefer_not_to_say)
                if not TYPES[each.type].is_free_text:
                    variables[asked] = _variable(name, each, answers)
    return variables | {each: _variable(answer_name(*each[1:]), None, seen[each]) for each in sorted(seen)}


def _variable(name: str, question: QuestionSpec | Screener | None, answers: set[str]) -> Variable:
    """The published answers decide the type, since a number may have been put in bands."""
    variable = Variable("text", None, f"{name}: {question.text}" if question else name)
    options = question.options if question else []
    if isinstance(question, QuestionSpec):
        if question.type == "multiple" and answers <= {TICKED, UNTICKED}:
            return replace(variable, kind="boolean", nullable=True)
        options = question.choices
    stated = {answer for answer in answers if answer.casefold() not in WITHHELD}
    if not options and (stated or question) and all(map(NUMBER.fullmatch, stated)):
        is_whole = all(answer.lstrip("-").isdigit() for answer in stated)
        return replace(variable, kind="integer" if is_whole else "number")
    others = sorted(answers.difference(options), key=_in_order)
    return replace(variable, levels=[*options, *others] if len(others) <= MOST_LEVELS else [])


def _in_order(answer: str) -> tuple[float, str]:
    band = BAND.fullmatch(answer)
    return float(band[1]) if band and NUMBER.fullmatch(band[1]) else float("inf"), answer


class _Queue:
    """A table whose rows are in order of participant, handed out a few participants at a time."""

    def __init__(self, chunks: Iterator[pd.DataFrame], people: Numbers, stimuli: Numbers) -> None:
        def numbered(chunk: pd.DataFrame) -> pd.DataFrame:
            """Add the participant's `place`, and a number for the `block`. Text is slow to match."""
            place = per_value(chunk["participant"], people.get).astype(int)
            shown = per_value(chunk["stimulus"], stimuli.get).astype(int)
            return chunk.assign(place=place, block=place * len(stimuli) + shown)

        self._chunks = map(numbered, chunks)
        self._waiting = next(self._chunks)

    def take(self, end: int) -> pd.DataFrame:
        """Remove and return the rows of the participants before place `end`."""
        parts = [self._waiting]
        while not (parts[-1]["place"] >= end).any() and (chunk := next(self._chunks, None)) is not None:
            parts.append(chunk)
        rows = pd.concat(parts, ignore_index=True)
        due = rows["place"].searchsorted(end)
        self._waiting = rows.iloc[due:]
        return rows.iloc[:due]


def _rows(
    spec: ApprovalSpec,
    drafts: Path,
    columns: Mapping[str, Column],
    stems: Mapping[str, str],
    names: Mapping[Asked, str],
) -> Iterator[pd.DataFrame]:
    people = pd.concat(read_back(drafts / "participants.parquet", ["participant"]))["participant"]
    stimuli = pd.concat(read_back(drafts / "stimuli.parquet", ["stimulus", "model"]))
    numbers = [{name: at for at, name in enumerate(each)} for each in (people, ["", *stimuli["stimulus"]])]
    ratings = _Queue(
        read_back(drafts / "ratings.parquet", [*OF_RATINGS, "item", "answer", "score"]), *numbers
    )
    answers = {table: _Queue(_read_answers(drafts, table), *numbers) for table in {each[0] for each in names}}
    step = max(CELLS_AT_ONCE // (len(columns) * max(spec.blocks, 1)), 1)
    for end in range(step, len(people) + step + 1, step):
        rated = ratings.take(end)
        blocks = rated.drop_duplicates("block").merge(stimuli, how="left", on="stimulus")
        cells = _item_cells(rated, pd.Index(blocks["block"]), spec, stems)
        for table, queue in answers.items():
            for (question, part), rows in queue.take(end).groupby(["question", "part"]):
                if name := names.get((table, question, part)):
                    cells[name] = _answer_cells(rows, blocks, columns[name])
        yield blocks[[*OF_RATINGS, "model"]].join(pd.DataFrame(cells)).reindex(columns=list(columns))


def _item_cells(
    rated: pd.DataFrame, blocks: pd.Index, spec: ApprovalSpec, stems: Mapping[str, str]
) -> dict[str, pd.Series]:
    rated = rated.set_axis(blocks.get_indexer(rated["block"]))
    cells = {"score": rated["score"].groupby(level=0).mean()}
    for item, rows in rated[["item", "answer", "score"]].groupby("item"):
        codes = {answer: code for code, answer in enumerate(spec.scales[item], 1)}
        cells[f"{stems[item]}_code"] = pd.Series(per_value(rows["answer"], codes.get), rows.index, float)
        cells[f"{stems[item]}_score"] = rows["score"]
    return cells


def _answer_cells(rows: pd.DataFrame, blocks: pd.DataFrame, column: Column) -> pd.Series:
    """An answer that was given outside the blocks goes in each of its participant's rows."""
    key = "block" if rows["stimulus"].ne("").any() else "place"
    own = rows[[key, "answer"]].drop_duplicates(key).set_index(key)["answer"]
    answers = own.reindex(blocks[key]).set_axis(blocks.index)
    if column.kind == "boolean":
        return answers.map({TICKED: True, UNTICKED: False}).astype("boolean")
    if column.kind == "text":
        return answers
    return answers.where(answers.str.fullmatch(NUMBER.pattern).fillna(False)).astype("float64")
