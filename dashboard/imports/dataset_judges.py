"""Store what an export's judges gave as results without a job, so that no run asks for them again."""

from functools import partial

from analysis.approval.sample import side_field
from analysis.approval.text_review import CHOICES, new_review_jobs
from analysis.models import TextReview
from dashboard.imports.dataset_files import Dataset
from dashboard.imports.merging import Merged, ids_by
from evenhand.batching import batches
from evenhand.errors import InputError
from evenhand.studies.ledger.planning import store_imported
from evenhand.studies.models import Result, Study
from evenhand.studies.pieces import in_pieces
from evenhand.studies.staging import staged_step
from generation.models import JudgeRating
from generation.rating_plan import wanted_ratings
from surveys.models import Assignment

AT_ONCE = 100
CONFLICT = "the judge has already given something else here. Import into a new --study."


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
        table.choices("answer", ["", *spec.scale]),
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
