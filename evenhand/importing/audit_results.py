"""What an audit's imports share: finding whose results a file holds, and storing each result once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from analysis.evidence.outcomes import SIMULATED_ORIGIN
from analysis.formatting import count
from annotation.campaigns.sampling import leaves
from annotation.campaigns.seen_labels import begun_campaigns, judges_of_labelled_pairs
from annotation.models import Frame
from evenhand.batching import batches
from evenhand.errors import Either, Flag, InputError, Message, raise_problems, refuse_changes
from evenhand.ledger.jobs import BATCH, withdraw_jobs
from evenhand.ledger.queries import release_dependents
from evenhand.spec.fields import shorten, suggest
from evenhand.spec.model import ModelSpec
from evenhand.studies.models import Job, Study
from evenhand.studies.storage.staging import importing
from evenhand.studies.storage.transactions import lock_study
from evenhand.tables import fold, to_booleans
from generation.audit.enqueuing import store_plan
from generation.models import Response, Verdict
from generation.units.late_judges import record_late_judges

Table = type[Response] | type[Verdict]
MARKS = ("refused_a", "refused_b", "opposing_a", "opposing_b")  # What a verdict says of each response.
ORIGIN_LENGTH = 200
SHOWN_ROWS = 10


@dataclass(frozen=True)
class Incoming:
    """A file's result for the row with this key. One without `values` is a failure."""

    place: str
    key: str
    origin: str
    values: dict[str, Any] = field(default_factory=dict)
    failure: str = ""


@dataclass
class Outcome:
    to_store: dict[str, Incoming] = field(default_factory=dict)
    to_complete: dict[str, dict[str, Any]] = field(default_factory=dict)  # What stored results lack.
    unchanged: int = 0
    repeated: int = 0
    after_failure: int = 0
    answered_since: int = 0
    notes: list[str] = field(default_factory=list)

    def lines(self, what: str) -> list[str]:
        failures = Counter(each.failure for each in self.to_store.values() if each.failure)
        reasons = ", ".join(f"{number:,} {reason}" for reason, number in sorted(failures.items()))
        further = {
            f"Stored as missing ({reasons})": failures.total(),
            "Of those added, the number that replace a stored failure": self.after_failure,
            "Of those already there, the number that gained a missing label": len(self.to_complete),
            "Rows that repeat an earlier row, and count once": self.repeated,
            "Failed rows left out, because another try gave a result": self.answered_since,
        }
        added = len(self.to_store) - failures.total()
        return [
            f"{what}: {added:,} added, {self.unchanged:,} already there.",
            *(f"{text}: {number:,}." for text, number in further.items() if number),
            *self.notes,
        ]


def store_results(study: Study, table: Table, results: Sequence[Incoming], *, dry_run: bool) -> Outcome:
    """Store all the results or none. A stored result is never replaced."""
    outcome = _compare(study, table, results)
    if dry_run or not (outcome.to_store or outcome.to_complete):
        return outcome
    store_plan(study)
    # Rows are filled in place, which cannot be kept out of sight, so this is one transaction.
    with importing(study.slug, dry_run=False, at_once=True):
        if lock_study(study).definition_digest != study.definition_digest:
            raise InputError(
                f"`{study.slug}` changed during the import, so nothing was stored. Import again."
            )
        outcome = _compare(study, table, results)  # A run or another import may have stored some since.
        for keys in batches(outcome.to_store, BATCH):
            _fill(study, table, {key: outcome.to_store[key] for key in keys})
        for key, values in outcome.to_complete.items():
            table.objects.filter(study=study, key=key).update(**values)
        origins = sorted({each.origin for each in outcome.to_store.values()})
        details: dict[str, Any] = {"added": len(outcome.to_store), "origins": origins}
        if table is Verdict:
            given = {key for key, new in outcome.to_store.items() if new.values}
            late = judges_of_labelled_pairs(study, given.union(outcome.to_complete))
            details |= record_late_judges(study, study.audit, {}, begun_campaigns(study), late)
            outcome.notes = details.pop("notes")
        study.log(f"import {table._meta.verbose_name_plural}", **details)
    return outcome


def _compare(study: Study, table: Table, results: Sequence[Incoming]) -> Outcome:
    outcome, problems = Outcome(), list[str]()
    chosen = _one_for_each_key(results, outcome, problems)
    names = sorted({name for each in chosen.values() for name in each.values})
    for keys in batches(chosen, BATCH):
        rows = table.objects.filter(study=study, key__in=keys)
        given = {row["key"]: row for row in rows.filter(table.GIVEN).values("key", "origin", *names)}
        failures = dict(rows.filter(job__state=Job.State.FAILED).values_list("key", "job__failure"))
        failures |= dict(rows.exclude(failure="").values_list("key", "failure"))
        for key in keys:
            new, old = chosen[key], given.get(key)
            if old is None and new.failure and new.failure == failures.get(key):
                outcome.unchanged += 1
            elif old is None:
                outcome.to_store[key] = new
                outcome.after_failure += key in failures and not new.failure
            elif new.failure:
                outcome.answered_since += 1
            elif name := _difference(old, {"origin": new.origin, **new.values}):
                problems.append(
                    f"{new.place}: this {table._meta.verbose_name} is already stored, and differs in {name}. "
                    "A stored result is never replaced: remove this row, or import it under another name."
                )
            else:
                outcome.unchanged += 1
                if lacking := {n: v for n, v in new.values.items() if _is_known(v) and not _is_known(old[n])}:
                    outcome.to_complete[key] = lacking
    raise_problems(problems)
    if table is Verdict and outcome.to_complete:
        _refuse_late_marks(study, outcome.to_complete, chosen)
    return outcome


def _refuse_late_marks(
    study: Study, lacking: Mapping[str, Mapping[str, Any]], results: Mapping[str, Incoming]
) -> None:
    """A campaign speaks for all that it was drawn from, so the verdicts outside its sample are frozen too."""
    frames = Frame.objects.filter(campaign__study=study, campaign__number__in=begun_campaigns(study))
    drawn_from = {pk for strata in frames.values_list("strata", flat=True) for pk in leaves(strata)}
    keys = dict(Verdict.objects.filter(study=study).values_list("pk", "key"))
    frozen, columns = {keys.get(pk) for pk in drawn_from}, {"lenient": "favoured"}
    changes = [
        f"{results[key].place}: " + ", ".join(f"`{columns.get(name, name)}`" for name in marks)
        for key, marks in lacking.items()
        if key in frozen
    ]
    if changes:
        heading = (
            "People have begun to check these verdicts, so their blank cells cannot be filled: the new marks "
            "would pass for those of the judge that was checked. Import the verdicts as another judge, which "
            "a new campaign can check. To add only refusals, import the responses again with a `refused` "
            "column. Nothing was stored. These cells are new:"
        )
        refuse_changes(heading, changes)


def _one_for_each_key(
    results: Iterable[Incoming], outcome: Outcome, problems: list[str]
) -> dict[str, Incoming]:
    chosen: dict[str, Incoming] = {}
    for new in results:
        first = chosen.setdefault(new.key, new)
        if first is new:
            continue
        if bool(first.failure) != bool(new.failure):
            chosen[new.key] = first if new.failure else new
            outcome.answered_since += 1
        elif first.values == new.values:
            outcome.repeated += 1
        else:
            problems.append(
                f"{new.place} gives another result for the same thing as {first.place}. Keep one."
            )
    return chosen


def _is_known(value: Any) -> bool:
    return value is not None and value != ""


def _difference(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """Say in what the two disagree, or return "". What one of them does not say is no disagreement."""
    words = {"origin": "being simulated", "imported_refused": "`refused`", "lenient": "`favoured`"}
    for name, value in new.items():
        if _is_known(value) and _is_known(old[name]) and _essence(name, value) != _essence(name, old[name]):
            return words.get(name, f"its {name}")
    return ""


def _essence(name: str, value: Any) -> Any:
    match name:
        case "origin":
            return value.startswith(SIMULATED_ORIGIN)
        case "text":  # Saving a table may change the ends of lines.
            return value.splitlines()
        case "dimensions":
            return {key: part["score"] for key, part in value.items()}
        case "refused":  # A file that is silent on the provider's word says false.
            return None
    return value


def _fill(study: Study, table: Any, results: Mapping[str, Incoming]) -> None:
    rows = list(table.objects.filter(study=study, key__in=list(results)))
    jobs = study.jobs.filter(pk__in=[row.job_id for row in rows if row.job_id])
    if jobs.filter(state=Job.State.RUNNING).exists():
        raise InputError(
            f"`{study.slug}` is calling a model for some of these results, so nothing was stored. "
            "Pause the run, and import again."
        )
    needless, fields = [], {"origin", "job", "failure"}
    for row in rows:
        new = results[row.key]
        if row.job_id and new.failure:  # The job stays, to be retried as if it had failed here.
            jobs.filter(pk=row.job_id).update(state=Job.State.FAILED, failure=new.failure)
            continue
        needless += [row.job_id] if row.job_id else []
        row.job_id, row.origin, row.failure = None, new.origin[:ORIGIN_LENGTH], new.failure
        vars(row).update(new.values)
        fields.update(new.values)
    table.objects.bulk_create(rows, update_conflicts=True, unique_fields=["id"], update_fields=sorted(fields))
    if needless:
        jobs.filter(pk__in=needless).update(state=Job.State.DONE)
        release_dependents(needless)
        jobs.filter(pk__in=needless).update(state=Job.State.READY)
        withdraw_jobs(jobs.filter(pk__in=needless), wanted=())


def origins(table: pd.DataFrame, origin: str, *, simulated: bool) -> list[str]:
    """Give each row its origin. A file's own column `simulated` counts as the flag does."""
    marks = booleans(table, "simulated")
    return [SIMULATED_ORIGIN + origin if simulated or mark else origin for mark in marks]


def booleans(table: pd.DataFrame, column: str) -> list[bool | None]:
    """Read an optional column. A blank cell is unknown, and never false."""
    if column not in table:
        return [None] * len(table)
    marks = to_booleans(table[column], place=f"{table.attrs['name']}, column {column}")
    return [bool(mark) if cell.strip() else None for mark, cell in zip(marks, table[column], strict=True)]


def find_names(table: pd.DataFrame, role: str, known: Sequence[ModelSpec], chosen: str | None) -> list[str]:
    """Return the study's name for each row's model or judge. `chosen` is that of the whole file."""
    file, flag, names = table.attrs["name"], Flag(f"--{role}"), [each.name for each in known]
    cells = table[role] if role in table else pd.Series("", table.index)
    if chosen:
        if len(found := sorted(set(cells.map(fold)))) > 1:
            raise InputError(
                flag,
                f" names one {role}, but {file} has {len(found):,}. Choose one with ",
                Flag("--where"),
                f", as in {role}={shorten(cells.iloc[0])}.",
            )
        if (name := _find_name(chosen, known)) is None:
            raise InputError(
                flag, f": `{shorten(chosen)}` is not one of the study's {role}s; {suggest(chosen, names)}"
            )
        return [name] * len(table)
    matches = {cell: _find_name(cell, known) for cell in cells.unique()}
    raise_problems(
        [
            Message(
                f"{file}, {name_rows(cells.index[cells == cell].tolist())}: ",
                f"`{shorten(cell)}` does not name one of the study's {role}s ({', '.join(names)}). "
                if cell.strip()
                else f"the {role} is not given. ",
                Either("Correct it, or name it with ", page="Correct it, or name it under "),
                *(flag, "."),
            )
            for cell, name in matches.items()
            if name is None
        ]
    )
    return [str(matches[cell]) for cell in cells]


def _find_name(text: str, known: Sequence[ModelSpec]) -> str | None:
    """A name comes before an ID, which several of the study's models may share."""
    for attribute in ("name", "model"):
        if found := [each.name for each in known if fold(getattr(each, attribute)) == fold(text)]:
            return found[0] if len(found) == 1 else None
    return None


def name_rows(numbers: Sequence[int]) -> str:
    more = f" and {len(numbers) - SHOWN_ROWS:,} more" if len(numbers) > SHOWN_ROWS else ""
    return f"row{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:SHOWN_ROWS]))}{more}"


class Unmatched:
    """Collects the rows that the study has no place for, and refuses them unless they may be skipped."""

    def __init__(self, file: str) -> None:
        self.file = file
        self._rows: defaultdict[str, list[int]] = defaultdict(list)

    def add(self, row: int, fault: str) -> None:
        self._rows[fault].append(row)

    def settle(self, *, skip: bool, total: int) -> list[str]:
        numbers = sorted(row for rows in self._rows.values() for row in rows)
        if not numbers:
            return []
        if skip and len(numbers) < total:
            return [f"Left out, because they match nothing in the study: {name_rows(numbers)}."]
        heading = Message(
            f"Nothing in the study matches {count(len(numbers), 'row')} of {self.file}. Correct them, or ",
            Either("leave them out with ", page="tick "),
            *(Flag("--skip-unmatched"), ":"),
        )
        if len(numbers) == total:
            heading = Message(f"No row of {self.file} matches anything in the study:")
        faults = [f"{self.file}, {name_rows(rows)}: {fault}." for fault, rows in self._rows.items()]
        raise_problems([heading, *faults])
        return []


def finder(texts: Iterable[str]) -> Callable[[str], list[str]]:
    """Return a function that finds a text among these: as it is, or else whatever its case and spacing."""
    exact, alike = set(texts), defaultdict(list)
    for text in sorted(exact):
        alike[fold(text)].append(text)
    return lambda text: [text] if text in exact else alike.get(fold(text), [])
