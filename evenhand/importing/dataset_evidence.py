"""Stores the rows of an export: its participants, their answers, and the judges' results."""

from functools import partial
from typing import Any

from django.db.models import QuerySet

from analysis.evidence import survey
from analysis.evidence.approval import RATINGS
from analysis.evidence.questionnaire import ANSWERS
from analysis.evidence.sample import ANALYSABLE, side_field
from analysis.evidence.votes import PAIRWISE_BLOCKS
from analysis.models import TextReview
from analysis.text_review import CHOICES, new_review_jobs
from evenhand.batching import batches
from evenhand.errors import InputError
from evenhand.importing.dataset_files import Dataset, ExportedTable
from evenhand.importing.merging import Merged, ids_by, merge_rows
from evenhand.ledger.jobs import store_imported
from evenhand.spec.questions import PLACES
from evenhand.studies.models import Result, Source, Study
from evenhand.studies.storage.staging import staged_step
from evenhand.studies.storage.transactions import in_pieces
from evenhand.studies.tokens import new_token
from generation.judging.ratings import wanted_ratings
from generation.models import JudgeRating, Side
from surveys.models import (
    Answer,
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

AT_ONCE = 100
VOTE_OF = {
    ("left", ""): "left",
    ("right", ""): "right",
    ("tie", "both"): "both",
    ("tie", "neither"): "neither",
}
CONFLICT = "the judge has already given something else here. Import into a new --study."


class Evidence:
    """Stores an export's participants and answers.

    Each step stores one table, and needs the ids of the steps before it.

    A column that is a field of the table's own model is stored as it is declared. The steps give the rest.
    """

    def __init__(self, study: Study, dataset: Dataset, *, simulated: bool) -> None:
        self.study, self.dataset, self.simulated = study, dataset, simulated
        self.has_votes = bool(study.approval.comparisons) or dataset.has("pairwise_blocks")
        self.page_times = dataset.stored_table(survey.PAGE_TIMES, "participant", " ".join(survey.BEHAVIOUR))

    def store(self) -> dict[str, Merged]:
        return {
            "Participants": self._participants(),
            **({"Screening answers": self._screening()} if self.study.approval.screening else {}),
            "Stances": self._stances(),
            "Blocks": self._assignments(),
            "Ratings": self._ratings(),
            **({"Pairwise blocks": self._pairwise_blocks()} if self.has_votes else {}),
            "Attention checks": self._checks(),
            **({"Answers to questions": self._own_answers()} if self.dataset.has(ANSWERS.name) else {}),
            "Demographic answers": self._demographics(),
            "Page times": self._page_times(),
        }

    def _participants(self) -> Merged:
        table = self.dataset.stored_table(survey.PARTICIPANTS, newer="behaviour_recorded")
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
            self._stored(Assignment).filter(rival=None),
            "participant stimulus",
            "state feedback",
            participant=self._who(table),
            stimulus=table.look_up(table.pairs("stimulus", "issue"), stimuli, "response"),
            state=table.choices("state", Assignment.State.values),
            feedback=[comments.get(pair, "") for pair in pairs],
            stance=table.look_up(table.pairs("participant", "issue"), stances, "stance"),
        )
        rated = self._stored(Assignment).filter(state=Assignment.State.RATED, rival=None)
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
            answer=_answers(table, self.study.approval.scales),
        )

    def _pairwise_blocks(self) -> Merged:
        table = self.dataset.stored_table(PAIRWISE_BLOCKS, "participant issue left_stimulus right_stimulus")
        stances = ids_by(self._stored(Stance).exclude(side=None), "participant__pseudonym", "issue__key")
        stimuli = ids_by(self.study.stimuli.all(), "key", "prompt__issue__key")
        blocks, states = _positions(table), table.choices("state", Assignment.State.values)
        return merge_table(
            table,
            self._stored(Assignment).filter(rival__isnull=False),
            "participant position",
            "stimulus rival vote",
            participant=self._who(table),
            stimulus=table.look_up(table.pairs("left_stimulus", "issue"), stimuli, "response"),
            rival=table.look_up(table.pairs("right_stimulus", "issue"), stimuli, "response"),
            vote=table.look_up(blocks, self._votes(_by(blocks, states)), "vote"),
            state=states,
            stance=table.look_up(table.pairs("participant", "issue"), stances, "stance"),
            feedback=[""] * len(table),
        )

    def _votes(self, states: dict[tuple[str, int], str]) -> dict[tuple[str, int], str]:
        """Return the vote in each of these blocks, which is blank where the block was not answered."""
        table = self.dataset.table("votes", "participant position winner tie")
        unanswered = {block: "" for block, state in states.items() if state != Assignment.State.RATED}
        answered = {block: block for block in states if block not in unanswered}
        blocks = table.look_up(_positions(table), answered, "answered block")
        votes = table.look_up(table.pairs("winner", "tie"), VOTE_OF, "winner and tie")
        return unanswered | _by(blocks, votes)

    def _checks(self) -> Merged:
        table = self.dataset.stored_table(survey.ATTENTION_CHECKS, "participant position")
        answered = self._stored(Assignment).filter(state=Assignment.State.RATED)
        ids = ids_by(answered, "participant__pseudonym", "position")
        blocks = table.look_up(_positions(table), ids, "rated block")
        stored = CheckAnswer.objects.filter(assignment__participant__study=self.study)
        return merge_table(table, stored, "assignment key", "answer passed", assignment=blocks)

    def _own_answers(self) -> Merged:
        table = self.dataset.stored_table(ANSWERS, "participant stimulus")
        blocks = self.blocks | {(name, ""): None for name in self.people}
        return merge_table(
            table,
            self._stored(Answer),
            "participant assignment key part",
            "status answer text",
            participant=self._who(table),
            assignment=table.look_up(table.pairs("participant", "stimulus"), blocks, "rated block"),
            place=table.choices("place", PLACES),
            status=table.choices("status", Answer.Status.values),
        )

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

    def _who(self, table: ExportedTable) -> list[int]:
        return table.look_up(table.texts("participant"), self.people, "participant")

    def _block(self, table: ExportedTable) -> list[int]:
        return table.look_up(table.pairs("participant", "stimulus"), self.blocks, "rated block")


def merge_table(
    table: ExportedTable, stored: QuerySet[Any], key: str, same: str, /, **given: list[Any]
) -> Merged:
    """Store the model's own fields and those `given`. `key` and `same` name fields, as in `merge_rows`."""
    own = table.declared.own_fields
    fields = {field: table.values(name) for name, field in own.items() if field not in given} | given
    identifying = {field: fields.pop(field) for field in key.split()}
    compared = {field: fields.pop(field) for field in same.split()}
    return merge_rows(stored, identifying, compared, fields, table.place)


def _positions(table: ExportedTable) -> list[tuple[str, int]]:
    return list(zip(table.texts("participant"), table.values("position"), strict=True))


def _answers(table: ExportedTable, scales: dict[str, list[str]]) -> list[str]:
    """Read the answers, each of which must be on its item's scale."""
    table.choices("answer", {answer for scale in scales.values() for answer in scale})
    known = {(item, answer): answer for item, scale in scales.items() for answer in scale}
    return table.look_up(table.pairs("item", "answer"), known, "item and answer")


def _by(keys: list[Any], values: list[Any]) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))


def store_judge_ratings(study: Study, dataset: Dataset) -> Merged:
    spec = study.approval
    table = dataset.table("judge_ratings", "judge prompt condition side item answer missing")
    stored = {row.key: row for row in JudgeRating.objects.filter(JudgeRating.GIVEN, study=study)}
    wanted = {
        (each.judge, each.prompt.key, each.condition, getattr(each.side, side_field(spec))): (
            stored.get(each.key) or JudgeRating(study=study, origin=Result.IMPORTED, **each.fields())
        )
        for each in wanted_ratings(study, spec)
    }
    cells = list(zip(*map(table.texts, ("judge", "prompt", "condition", "side")), strict=True))
    rows = zip(
        table.look_up(cells, wanted, "judge, prompt, condition and side"),
        table.choices("item", [item.key for item in spec.items]),
        _answers(table, {item: ["", *scale] for item, scale in spec.scales.items()}),
        table.texts("missing"),
        strict=True,
    )
    added = unchanged = 0
    for at, (rating, item, answer, missing) in enumerate(rows):
        answers = rating.answers or {}
        if not answer:
            if missing != Result.PENDING and not answers:
                rating.failure = missing[:30]
        elif item not in answers:
            rating.answers, rating.failure = answers | {item: answer}, ""
            added += 1
        elif answers[item] == answer:
            unchanged += 1
        else:
            raise InputError(f"{table.place(at)}: {CONFLICT}")
    new = [rating for rating in wanted.values() if not rating.pk and (rating.answers or rating.failure)]
    in_pieces(batches(new, AT_ONCE), partial(store_imported, study), staged_step)
    # An earlier import may have had only some of a rating's items.
    in_pieces(batches(stored.values(), AT_ONCE), partial(JudgeRating.objects.bulk_update, fields=["answers"]))
    return Merged(added, unchanged)


def store_text_reviews(study: Study, dataset: Dataset) -> Merged:
    """Only those of the study's present text judge: an earlier judge's flag nothing."""
    table = dataset.table("text_reviews", "participant position judge label")
    judge = study.approval.quality.text_judge or ""
    new_jobs = new_review_jobs(study, study.approval.endpoints[judge])
    ids = ids_by(Assignment.objects.filter(participant__study=study), "participant__pseudonym", "position")
    stored = dict(TextReview.objects.filter(TextReview.GIVEN, study=study).values_list("key", "label"))
    blocks = zip(table.texts("participant"), table.values("position"), strict=True)
    rows = zip(blocks, table.texts("judge"), table.choices("label", CHOICES["label"]), strict=True)
    # A judge that was asked again under new settings has two rows, of which the last counts.
    given = {block: (at, label) for at, (block, by, label) in enumerate(rows) if by == judge}
    new, unchanged = [], 0
    for block, (at, label) in given.items():
        if ids.get(block) not in new_jobs:
            continue
        if (key := new_jobs[ids[block]].key) not in stored:
            review = {"assignment_id": ids[block], "judge": judge, "label": label}
            new.append(TextReview(study=study, key=key, origin=Result.IMPORTED, **review))
        elif stored[key] == label:
            unchanged += 1
        else:
            raise InputError(f"{table.place(at)}: {CONFLICT}")
    in_pieces(batches(new, AT_ONCE), partial(store_imported, study), staged_step)
    return Merged(len(new), unchanged)
