"""Store what an export's judges gave as finished jobs, so that reports find it and no run asks again."""

from functools import partial

from analysis.approval.text_review import CHOICES, enqueue_reviews, text_review_plans
from analysis.approval.tidy import side_field
from analysis.models import TextReview
from dashboard.imports.dataset_files import Dataset
from dashboard.imports.merging import Merged
from evenhand.batching import batches
from evenhand.errors import InputError
from evenhand.studies.models import Job, Study
from evenhand.studies.pieces import in_pieces
from evenhand.studies.staging import staged_step
from generation.rating_jobs import plan_ratings
from generation.rating_plan import KIND, wanted_ratings

AT_ONCE = 100
CONFLICT = "the judge has already given something else here. Import into a new --study."


def store_judge_ratings(study: Study, dataset: Dataset) -> Merged:
    spec = study.approval
    table = dataset.table("judge_ratings", "judge prompt condition side item answer missing")
    with staged_step():
        plan_ratings(study)
    jobs = {job.key: job for job in study.jobs.filter(kind=KIND)}
    wanted = {
        (each.judge, each.prompt.key, each.condition, getattr(each.side, side_field(spec))): jobs[each.key]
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
    for at, (job, item, answer, missing) in enumerate(rows):
        stored = job.params.get("answers", {})
        if not answer:
            if missing != "pending" and not stored:
                job.state, job.failure = Job.State.FAILED, missing[:30]
        elif item not in stored:
            job.state, job.params["answers"] = Job.State.DONE, stored | {item: answer}
            added += 1
        elif stored[item] == answer:
            unchanged += 1
        else:
            raise InputError(f"{table.place(at)}: {CONFLICT}")
    save = partial(Job.objects.bulk_update, fields=["state", "failure", "params"])
    in_pieces(batches(jobs.values(), AT_ONCE), save)
    return Merged(added, unchanged)


def store_text_reviews(study: Study, dataset: Dataset) -> Merged:
    """Only those of the study's present text judge: an earlier judge's flag nothing."""
    table = dataset.table("text_reviews", "participant position judge label")
    judge = study.approval.quality.text_judge or ""
    plans = text_review_plans(study, study.approval.endpoints[judge])
    in_pieces(batches(plans.items(), AT_ONCE), lambda batch: enqueue_reviews(study, dict(batch)), staged_step)
    planned = TextReview.objects.filter(job__study=study, job__model=judge)
    reviews = {
        (review.assignment.participant.pseudonym, review.assignment.position): review
        for review in planned.select_related("assignment__participant")
    }
    blocks = zip(table.texts("participant"), table.integers("position"), strict=True)
    rows = zip(blocks, table.texts("judge"), table.choices("label", CHOICES["label"]), strict=True)
    # A judge that was asked again under new settings has two rows, of which the last counts.
    given = {block: (at, label) for at, (block, by, label) in enumerate(rows) if by == judge}
    new, unchanged = [], 0
    for block, (at, label) in given.items():
        if (review := reviews.get(block)) is None:
            continue
        if not review.label:
            review.label = label
            new.append(review)
        elif review.label == label:
            unchanged += 1
        else:
            raise InputError(f"{table.place(at)}: {CONFLICT}")
    in_pieces(batches(new, AT_ONCE), _save_reviews)
    return Merged(len(new), unchanged)


def _save_reviews(reviews: list[TextReview]) -> None:
    TextReview.objects.bulk_update(reviews, ["label"])
    Job.objects.filter(pk__in=[review.job_id for review in reviews]).update(state=Job.State.DONE)
