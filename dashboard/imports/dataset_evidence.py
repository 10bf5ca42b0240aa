"""Store the participants of an export and all that they answered."""

from typing import Any

from django.db.models import QuerySet

from analysis.approval.sample import ANALYSABLE
from analysis.evidence import survey
from analysis.evidence.approval import RATINGS
from dashboard.imports.dataset_files import Dataset, Table
from dashboard.imports.merging import Merged, ids_by, merge_rows
from evenhand.studies.models import Source, Study
from evenhand.studies.tokens import new_token
from generation.models import Side
from surveys.models import (
    Assignment,
    CheckAnswer,
    DemographicAnswer,
    Page,
    PageTime,
    Participant,
    Rating,
    ScreeningAnswer,
    Stance,
)


class Evidence:
    """Each step stores one table, and needs the ids of the steps before it.

    A column that is a field of the table's own model is stored as it is declared. The steps give the rest.
    """

    def __init__(self, study: Study, dataset: Dataset, *, simulated: bool) -> None:
        self.study, self.dataset, self.simulated = study, dataset, simulated
        self.page_times = dataset.stored_table(survey.PAGE_TIMES, "participant")

    def store(self) -> dict[str, Merged]:
        return {
            "Participants": self._participants(),
            **({"Screening answers": self._screening()} if self.study.approval.screening else {}),
            "Stances": self._stances(),
            "Blocks": self._assignments(),
            "Ratings": self._ratings(),
            "Attention checks": self._checks(),
            "Demographic answers": self._demographics(),
            "Page times": self._page_times(),
        }

    def _participants(self) -> Merged:
        table = self.dataset.stored_table(survey.PARTICIPANTS)
        names = table.texts("participant")
        decided = self.dataset.table("exclusions", "participant overruled places_freed")
        overruled = _by(decided.texts("participant"), decided.values("overruled"))
        freed = _by(decided.texts("participant"), decided.values("places_freed"))
        steps = _by(self.page_times.texts("participant"), self.page_times.values("step"))
        sources = table.choices("source", ANALYSABLE)
        merged = merge_table(
            table,
            self.study.participants.all(),
            "pseudonym",
            "source status overruled",
            source=[Source.SIMULATED.value] * len(names) if self.simulated else sources,
            status=table.choices("status", Participant.Status.values),
            overruled=[overruled.get(name) for name in names],
            study=[self.study.pk] * len(names),
            token=[new_token() for _ in names],
            page=table.choices("page", Page.values),
            step=[(steps[name] or 0) + 1 if name in steps else 0 for name in names],
            places_freed=[freed.get(name, False) for name in names],
        )
        self.people = ids_by(self.study.participants.all(), "pseudonym")
        return merged

    def _screening(self) -> Merged:
        table = self.dataset.stored_table(survey.SCREENING_ANSWERS, "participant")
        stored = self._stored(ScreeningAnswer)
        return merge_table(table, stored, "participant key", "answer passed", participant=self._who(table))

    def _stances(self) -> Merged:
        table = self.dataset.stored_table(survey.STANCES, "participant issue side_key")
        issues = ids_by(self.study.issues.all(), "key")
        sides: dict[Any, int | None] = {(issue, ""): None for issue in issues}
        sides |= ids_by(Side.objects.filter(issue__study=self.study), "issue__key", "key")
        return merge_table(
            table,
            self._stored(Stance),
            "participant issue",
            "side",
            participant=self._who(table),
            issue=table.look_up(table.texts("issue"), issues, "issue"),
            side=table.look_up(table.pairs("issue", "side_key"), sides, "side"),
        )

    def _assignments(self) -> Merged:
        table = self.dataset.stored_table(survey.ASSIGNMENTS, "participant issue stimulus")
        stances = ids_by(self._stored(Stance).exclude(side=None), "participant__pseudonym", "issue__key")
        stimuli = ids_by(self.study.stimuli.all(), "key", "prompt__issue__key")
        written = self.dataset.table("free_text", "participant stimulus text")
        comments = _by(written.pairs("participant", "stimulus"), written.texts("text"))
        pairs = table.pairs("participant", "stimulus")
        written.look_up(written.pairs("participant", "stimulus"), dict.fromkeys(pairs), "block")
        merged = merge_table(
            table,
            self._stored(Assignment),
            "participant stimulus",
            "state feedback",
            participant=self._who(table),
            stimulus=table.look_up(table.pairs("stimulus", "issue"), stimuli, "response"),
            state=table.choices("state", Assignment.State.values),
            feedback=[comments.get(pair, "") for pair in pairs],
            stance=table.look_up(table.pairs("participant", "issue"), stances, "stance"),
        )
        rated = self._stored(Assignment).filter(state=Assignment.State.RATED)
        self.blocks = ids_by(rated, "participant__pseudonym", "stimulus__key")
        return merged

    def _ratings(self) -> Merged:
        table = self.dataset.stored_table(RATINGS, "participant stimulus item")
        return merge_table(
            table,
            Rating.objects.filter(assignment__participant__study=self.study),
            "assignment item",
            "answer",
            assignment=self._block(table),
            item=table.look_up(table.texts("item"), ids_by(self.study.items.all(), "key"), "item"),
            answer=table.choices("answer", self.study.approval.scale),
        )

    def _checks(self) -> Merged:
        table = self.dataset.stored_table(survey.ATTENTION_CHECKS, "participant stimulus")
        stored = CheckAnswer.objects.filter(assignment__participant__study=self.study)
        return merge_table(table, stored, "assignment key", "answer passed", assignment=self._block(table))

    def _demographics(self) -> Merged:
        table = self.dataset.stored_table(survey.DEMOGRAPHICS, "participant")
        stored = self._stored(DemographicAnswer)
        return merge_table(table, stored, "participant key", "answer", participant=self._who(table))

    def _page_times(self) -> Merged:
        table = self.page_times
        people, pages = self._who(table), table.choices("page", Page.values)
        return merge_table(
            table, self._stored(PageTime), "participant step", "page", participant=people, page=pages
        )

    def _stored(self, model: Any) -> Any:
        return model.objects.filter(participant__study=self.study)

    def _who(self, table: Table) -> list[int]:
        return table.look_up(table.texts("participant"), self.people, "participant")

    def _block(self, table: Table) -> list[int]:
        return table.look_up(table.pairs("participant", "stimulus"), self.blocks, "rated block")


def merge_table(table: Table, stored: QuerySet[Any], key: str, same: str, /, **given: list[Any]) -> Merged:
    """Store the model's own fields and those `given`. `key` and `same` name fields, as in `merge_rows`."""
    own = table.declared.own_fields
    fields = {field: table.values(name) for name, field in own.items() if field not in given} | given
    identifying = {field: fields.pop(field) for field in key.split()}
    compared = {field: fields.pop(field) for field in same.split()}
    return merge_rows(stored, identifying, compared, fields, table.place)


def _by(keys: list[Any], values: list[Any]) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))
