"""Keep recruiter IDs, tokens, keys, codes, addresses and personal details out of a study's tables."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd

from analysis.evidence.personal_details import (
    SIGNS,
    KnownSecrets,
    ModelAddresses,
    marker,
    remove_details,
    screen_text,
)
from analysis.evidence.sample import blocks_of, in_sample
from analysis.evidence.table import EvidenceTable
from analysis.theme_draft import THEME_DRAFT
from annotation.models import Annotator, Label, Review
from evenhand.kinds import Feature
from evenhand.llm.providers import default_key_variable
from evenhand.spec.withheld import code_pattern, stand_ins
from evenhand.studies.models import Study
from evenhand.studies.tokens import digest
from generation.judging.ratings import TEXT_REVIEW
from generation.units.judging import LABEL
from surveys.models import Answer, RecruiterId

CALL_COLUMNS = ("job_params", "message", "request", "raw_reply")
CODE = "completion code"
# Short texts, such as options, come again and again. So many of them are remembered if they hold nothing.
SHORT, REMEMBERED = 40, 20_000
ESCAPE = re.compile(r"(\\u\w{4}|\\.)|[^\\]+")


class PrivacyScreen:
    """Screens a study's tables and texts, and counts what it finds.

    Stored secrets are always removed. What only looks personal is counted, and removed unless kept.
    """

    def __init__(self, study: Study, *, keep_personal: bool = False) -> None:
        self.keep_personal = keep_personal
        self.removed: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.kept: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._harmless: set[str] = set()
        secrets = set(_stored_secrets(study))
        # An imported file may have named its participants by their recruiter's IDs.
        self.aliases = {
            name: f"p{digest(token)[:12]}"
            for name, token in study.participants.values_list("pseudonym", "token").iterator()
            if name in secrets or remove_details(name, Counter()) != name
        }
        self._secrets = KnownSecrets([*secrets, *self.aliases])
        self._addresses = ModelAddresses(study.spec)
        codes = stand_ins(study.spec)
        self._codes = re.compile("|".join(map(code_pattern, sorted(codes, key=len, reverse=True))) or "^(?!)")
        self._spans_words = bool(self._secrets.spaced) or any(code.split() != [code] for code in codes)
        self._plain_words: set[str] = set()

    def table(self, table: EvidenceTable, chunk: pd.DataFrame) -> pd.DataFrame:
        name, chunk = table.name, chunk.copy(deep=False)
        if self.aliases and "participant" in chunk:
            chunk["participant"] = _mapped(chunk["participant"], lambda own: self.aliases.get(own, own))
        for column, each in table.columns.items():
            if each.personal:
                screen = self._quotation if each.kind == "json" else self.text
                chunk[column] = _mapped(chunk[column], partial(screen, table=name))
        if name == "participants" and not self.keep_personal:
            chunk["earlier_wording"] = _mapped(chunk["earlier_wording"], self._earlier_wording)
        if name == "attempts":
            if not self.keep_personal:
                self._remove_addresses(chunk)
            quotes = chunk["kind"].isin([TEXT_REVIEW, LABEL, THEME_DRAFT])
            for column in CALL_COLUMNS:
                chunk.loc[quotes, column] = _mapped(chunk.loc[quotes, column], self._quotation)
                chunk[column] = _mapped(chunk[column], lambda t: self._secrets.remove(t, self.removed[name]))
        return chunk

    def text(self, text: str, table: str) -> str:
        if not self.keep_personal:
            return text if text in self._harmless or self._is_plain(text) else self._screened(text, table)
        text = self._secrets.remove(text, self.removed[table])
        remove_details(text, self.kept[table])
        return text

    def _is_plain(self, text: str) -> bool:
        """Whether no word of the text could be part of anything to remove. Each word is examined once."""
        if self._spans_words:
            return False
        if self._plain_words.issuperset(words := text.split()):
            return True
        new = " ".join(set(words) - self._plain_words)
        if SIGNS.search(new) or self._codes.search(new) or self._secrets.present(new.lower()):
            return False
        if len(self._plain_words) < KnownSecrets.REMEMBERED_WORDS:
            self._plain_words.update(words)
        return True

    def _screened(self, text: str, table: str) -> str:
        screened = screen_text(self._without_codes(text, table), self._secrets, self.removed[table])
        if screened == text and len(text) <= SHORT and len(self._harmless) < REMEMBERED:
            self._harmless.add(text)
        return screened

    def _without_codes(self, text: str, table: str) -> str:
        text, codes = self._codes.subn(marker(CODE), text)
        self.removed[table][CODE] += codes
        return text

    def _earlier_wording(self, cell: str) -> str:
        """A pilot's debriefing may have held the code. JSON's escapes would hide where one begins."""
        return ESCAPE.sub(lambda part: part[1] or self._without_codes(part[0], "participants"), cell)

    def _remove_addresses(self, calls: pd.DataFrame) -> None:
        in_error = partial(self._addresses.remove_from_error, found=self.removed["attempts"])
        in_reply = partial(self._addresses.remove_from_reply, found=self.removed["attempts"])
        answered = calls["status"].eq(200).fillna(False).astype(bool)
        calls["message"] = _mapped(calls["message"], in_error)
        for rows, remove in [(answered, in_reply), (~answered, in_error)]:
            calls.loc[rows, "raw_reply"] = _mapped(calls.loc[rows, "raw_reply"], remove)

    def _quotation(self, value: Any, table: str = "attempts") -> Any:
        """JSON is opened first, at any depth, because its escapes would hide where a detail begins."""
        if isinstance(value, dict):
            return {key: self._quotation(part, table) for key, part in value.items()}
        if isinstance(value, list):
            return [self._quotation(part, table) for part in value]
        if not isinstance(value, str):
            return value
        try:
            inner = json.loads(value) if value.lstrip()[:1] in ("{", "[", '"') else None
        except (ValueError, RecursionError):
            inner = None
        if inner is None:
            lines = value.split("\n")
            return "\n".join(self._quotation(lines, table)) if lines[1:] else self.text(value, table)
        screened = self._quotation(inner, table)
        return value if screened == inner else json.dumps(screened, ensure_ascii=False)

    def notes(self) -> list[str]:
        notes = [
            f"{outcome} in {table}: {_counted(found)}."
            for outcome, tables in [("Replaced by a marker", self.removed), ("Kept as typed", self.kept)]
            for table, counts in tables.items()
            if (found := +counts)
        ] or ["No e-mail address, phone number or ID was found in the free text."]
        if self.aliases:
            notes.append(
                f"Participants named by an ID, and given a pseudonym instead: {len(self.aliases):,}."
            )
        return notes


def preview_screening(study: Study, sources: Sequence[str]) -> list[str]:
    """Say what an export would replace in comments and justifications, without making one."""
    screen = PrivacyScreen(study)
    annotators = Annotator.objects.filter(campaign__study=study, source__in=sources)
    for table, rows, field in [
        ("free_text", blocks_of(study, *sources), "feedback"),
        ("answers", Answer.objects.filter(in_sample(study, sources)).exclude(text=""), "text"),
        ("labels", Label.objects.filter(review__annotator__in=annotators), "justification"),
    ]:
        for text in rows.values_list(field, flat=True).iterator():
            screen.text(text, table)
    # A survey's units are its comments, which have been counted.
    for columns in (
        () if study.has(Feature.SURVEY) else study.units.values_list("columns", flat=True).iterator()
    ):
        for text in columns.values():
            screen.text(text, "units")
    return screen.notes()


def _stored_secrets(study: Study) -> Iterator[str]:
    for ids in RecruiterId.objects.filter(study=study).values_list("person", "submission").iterator():
        yield from ids
    # A kept parameter that people share, such as a region, names nobody.
    kept = RecruiterId.objects.filter(study=study, kept__isnull=False).values_list("kept", flat=True)
    holders = Counter(value for values in kept.iterator() for value in set((values or {}).values()))
    yield from (value for value, people in holders.items() if people == 1)
    yield from study.participants.values_list("token", flat=True).iterator()
    yield from Annotator.objects.filter(campaign__study=study).values_list("token", flat=True)
    yield from Review.objects.filter(annotator__campaign__study=study).values_list("token", flat=True)
    for model in [*study.spec.models, *study.spec.judges]:
        yield os.environ.get(model.api_key_env or default_key_variable(model.base_url) or "", "").strip()


def _mapped(cells: pd.Series, change: Any) -> pd.Series:
    return cells.map(change, na_action="ignore").astype(cells.dtype)


def _counted(found: Counter[str]) -> str:
    return ", ".join(
        f"{count:,} {kind}{'' if count == 1 else 'es' if kind.endswith('s') else 's'}"
        for kind, count in sorted(found.items())
    )
