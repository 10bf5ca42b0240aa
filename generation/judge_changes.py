"""Keep the jobs of an approval study's judges in step with its definition."""

from collections.abc import Iterator

from evenhand.errors import Message, Place, refuse_changes
from evenhand.spec.approval import ApprovalSpec
from evenhand.spec.changes import differences
from evenhand.studies.ledger import withdraw_jobs
from evenhand.studies.locks import hold_workers
from evenhand.studies.models import Attempt, Study
from generation.models import JudgeRating
from generation.rating_plan import KIND as RATING
from generation.rating_plan import wanted_ratings

TEXT_REVIEW = "text_review"


def given_ratings(study: Study, spec: ApprovalSpec) -> dict[str, JudgeRating]:
    """The judges' ratings that count under `spec`, by their key."""
    given = {row.key: row for row in JudgeRating.objects.filter(JudgeRating.GIVEN, study=study)}
    wanted = wanted_ratings(study, spec) if given else []
    return {rating.key: given[rating.key] for rating in wanted if rating.key in given}


def revise_judges(study: Study, old: ApprovalSpec, spec: ApprovalSpec) -> None:
    """Call inside a transaction, before `spec` is stored."""
    if not study.jobs.filter(kind__in=[RATING, TEXT_REVIEW]).exists():
        return
    hold_workers(study)  # So that no result lands between the check and the withdrawal.
    if changes := list(_changes_to_paid_judges(study, old, spec)):
        heading = (
            f"`{study.slug}` has results from these judges, so they are frozen. "
            "Undo these changes, and add any other judge under a new `name`:"
        )
        refuse_changes(heading, dict.fromkeys(changes))
    withdraw_jobs(study.jobs.filter(kind=RATING), {rating.key for rating in wanted_ratings(study, spec)})
    if _text_judge(old) != _text_judge(spec):
        withdraw_jobs(study.jobs.filter(kind=TEXT_REVIEW), wanted=())


def _changes_to_paid_judges(study: Study, before: ApprovalSpec, spec: ApprovalSpec) -> Iterator[str]:
    """A text judge may always go, so that a study can stop sending its participants' text."""
    old, new = before.endpoints, spec.endpoints
    raters = {judge.name for judge in spec.rating_judges}
    results = Attempt.objects.filter(job__study=study, job__kind__in=[RATING, TEXT_REVIEW], failure="")
    for name, kind in sorted(results.values_list("job__model", "job__kind").distinct()):
        if name in old and kind == RATING and name not in raters:
            yield Message(Place.of("judges", name), ": no longer rates" if name in new else ": removed")
        elif name in old and name in new:
            yield from differences(old[name].identity(), new[name].identity(), Place.of("judges", name))


def _text_judge(spec: ApprovalSpec) -> object:
    name = spec.quality.text_judge
    return name and (name, spec.endpoints[name].identity())
