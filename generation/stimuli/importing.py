"""Reads a table of responses, and stores them for participants to rate."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evenhand.batching import batches
from evenhand.errors import Either, Flag, InputError, Message, raise_problems
from evenhand.spec.fields import shorten, suggest
from evenhand.studies.models import Run, Source, Study
from evenhand.studies.storage.staging import importing, last_step, staged_step
from evenhand.studies.storage.transactions import in_pieces
from evenhand.table_options import NO_OPTIONS, TableOptions
from evenhand.tables import fold, select_columns
from evenhand.tables.reader import open_table
from generation.models import Stimulus

REQUIRED = ["prompt", "condition"]
OPTIONAL = ["text", "response", "stimulus", "prompt_text"]

KEY_LENGTH = 500
AT_ONCE = 100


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
    """Read a table of responses, and return them with notes on the reading."""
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


@dataclass(frozen=True)
class ResponseCounts:
    added: int
    replaced: int
    unchanged: int
    blank: int
    notes: Sequence[str] = field(default=(), compare=False)

    @property
    def numbers(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "notes"}

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        counts = (
            f"Responses: {self.added:,} added, {self.replaced:,} replaced, {self.unchanged:,} already there, "
            f"{self.blank:,} skipped for blank text."
        )
        return [*self.notes, counts]


def import_responses(
    study: Study,
    source: str | Path | bytes,
    *,
    simulated: bool = False,
    dry_run: bool = False,
    replace: bool = False,
    headers: Mapping[str, str] | None = None,
    table: TableOptions = NO_OPTIONS,
) -> ResponseCounts:
    responses, notes = read_responses(source, headers, table)
    counts = store_responses(study, responses, simulated=simulated, dry_run=dry_run, replace=replace)
    return ResponseCounts(**counts.numbers, notes=notes)


def store_responses(
    study: Study,
    responses: Sequence[Response],
    *,
    simulated: bool = False,
    dry_run: bool = False,
    replace: bool = False,
) -> ResponseCounts:
    """Store all the responses or none. Storing the same ones again adds nothing."""
    # A worker that could not see the new responses would store its own in their place, and fail.
    is_running = Run.objects.filter(study=study, state=Run.State.ACTIVE).exists()
    with importing(study.slug, dry_run=dry_run, at_once=is_running and not dry_run):
        added, replaced, counts = _compare(study, responses, simulated=simulated, replace=replace)
        if (added or replaced) and not dry_run:
            in_pieces(batches(added, AT_ONCE), Stimulus.objects.bulk_create, staged_step)
            last_step(lambda: _replace(study, replaced))
            last_step(lambda: study.log("import responses", simulated=simulated, **counts.numbers))
    return counts


def _replace(study: Study, replaced: list[Stimulus]) -> None:
    if not replaced:
        return
    if _given_out(study) & {stimulus.pk for stimulus in replaced}:
        raise InputError(
            "During the import, a participant was given a response that it would replace, so nothing was "
            "stored. Import again to see which."
        )
    study.participants.filter(source=Source.PREVIEW).delete()
    Stimulus.objects.bulk_update(replaced, ["key", "text", "simulated", "created_at"], batch_size=AT_ONCE)


def _given_out(study: Study) -> set[int]:
    counted = [source for source in Source if source != Source.PREVIEW]
    given = study.stimuli.filter(assignments__participant__source__in=counted)
    rivals = study.stimuli.filter(rival_assignments__participant__source__in=counted)
    return {pk for shown in (given, rivals) for pk in shown.values_list("pk", flat=True).distinct()}


def _compare(
    study: Study, responses: Sequence[Response], *, simulated: bool, replace: bool
) -> tuple[list[Stimulus], list[Stimulus], ResponseCounts]:
    """Return the responses to add, and those to replace."""
    written = [response for response in responses if response.text]
    stored = {(s.prompt_id, s.condition_id): s for s in study.stimuli.all()}
    assigned = _given_out(study)
    cells_by_key = {fold(stimulus.key): cell for cell, stimulus in stored.items()}
    seen: dict[tuple[int, int], Response] = {}
    added, replaced, problems = [], [], list[str]()

    for response, stimulus in _match(study, written, problems):
        cell = (stimulus.prompt_id, stimulus.condition_id)
        first, old = seen.setdefault(cell, response), stored.get(cell)
        stimulus.simulated = simulated
        if old:
            stimulus.pk, stimulus.key = old.pk, response.stimulus or old.key
        which = f"{response.place}: the `{stimulus.condition.name}` response to `{stimulus.prompt.key}`"

        if first is not response:
            if (first.text, first.stimulus) != (response.text, response.stimulus):
                problems.append(f"{which} is also given, differently, in {first.place}; keep one")
        elif cells_by_key.setdefault(fold(stimulus.key), cell) != cell or len(stimulus.key) > KEY_LENGTH:
            problems.append(f"{which} needs a short `stimulus` key of its own, not `{shorten(stimulus.key)}`")
        elif old is None:
            added.append(stimulus)
        elif difference := _difference(old, stimulus):
            if old.pk in assigned:
                problems.append(
                    f"{which} is stored {difference}, and a participant has been given it; "
                    "remove this row, or import it under a new condition"
                )
            elif not replace:
                problems.append(
                    Message(
                        f"{which} is stored {difference}; remove this row, or ",
                        Either("add ", page="tick "),
                        Flag("--replace"),
                    )
                )
            replaced.append(stimulus)
    raise_problems(problems)

    unchanged = len(written) - len(added) - len(replaced)
    counts = ResponseCounts(len(added), len(replaced), unchanged, blank=len(responses) - len(written))
    return added, replaced, counts


def _match(
    study: Study, responses: list[Response], problems: list[str]
) -> Iterator[tuple[Response, Stimulus]]:
    """Make an unsaved stimulus of each response. Those that fit no prompt or condition go to `problems`."""
    prompts = {fold(prompt.key): prompt for prompt in study.prompts.order_by("pk")}
    conditions = {fold(condition.name): condition for condition in study.conditions.order_by("pk")}
    prompts_by_text = defaultdict(list)
    for known in prompts.values():
        prompts_by_text[fold(known.text)].append(known)
    # One wrong name on 200 rows is one problem.
    unknown: dict[tuple[str, str], list[str]] = defaultdict(list)

    for response in responses:
        name = fold(response.prompt)
        matches = [prompts[name]] if name in prompts else prompts_by_text.get(name, [])
        condition = conditions.get(fold(response.condition))
        if not matches:
            unknown["prompt", response.prompt].append(response.place)
        elif condition is None:
            unknown["condition", response.condition].append(response.place)
        elif len(matches) > 1:
            keys = " or ".join(f"`{match.key}`" for match in matches)
            problems.append(f"{response.place}: several prompts have this text; write {keys} in its place")
        elif response.prompt_text and fold(response.prompt_text) != fold(matches[0].text):
            problems.append(
                f"{response.place}: `prompt_text` is not the study's text of `{matches[0].key}`; "
                "check that the response answers the study's text, then correct or clear this cell"
            )
        else:
            key = response.stimulus or f"{matches[0].key}:{condition.name}"
            yield (
                response,
                Stimulus(study=study, prompt=matches[0], condition=condition, key=key, text=response.text),
            )

    names = {"prompt": [p.key for p in prompts.values()], "condition": [c.name for c in conditions.values()]}
    for (role, value), places in unknown.items():
        more = f" (and {len(places) - 1:,} more)" if len(places) > 1 else ""
        fault = f"`{shorten(value)}` is not a {role} of `{study.slug}`" if value else f"the {role} is empty"
        problems.append(f"{places[0]}{more}: {fault}; {suggest(value, names[role])}")


def _difference(old: Stimulus, new: Stimulus) -> str:
    if old.text != new.text:
        return "with a different text"
    if old.simulated != new.simulated:
        return "as simulated" if old.simulated else "as real"
    return f"under the key `{old.key}`" if old.key != new.key else ""
