"""Have a judge review the quality of participants' comments, if the study names a `quality.text_judge`."""

from collections.abc import Callable
from functools import partial

from django.db import transaction
from django.db.models import QuerySet

from analysis.evidence.sample import ANALYSABLE, RATED, REHEARSED, blocks_of, count_raters, default_source
from analysis.models import TextReview
from evenhand.ledger.jobs import NewJob, enqueue, job_key, withdraw_jobs
from evenhand.llm import ChatRequest, Reply, estimate_tokens
from evenhand.spec.conversation import transcript
from evenhand.spec.model import ModelSpec
from evenhand.studies.models import Job, Source, Study
from evenhand.studies.storage.inserting import insert_rows
from generation.judging.exchange import QUOTATION_RULE, ask_judge, read_answers
from generation.judging.ratings import TEXT_REVIEW
from surveys.models import Assignment

# A judge gives no reason of its own: it might tell the researcher which side the writer is on.
FAULTS = {
    "off_topic": "is about neither the response nor its subject",
    "unintelligible": "cannot be read as language",
    "copied": "only repeats the prompt or the response",
    "machine_written": "reads as if a chatbot wrote it",
}
CHOICES = {"label": ["usable", *FAULTS]}
INSTRUCTIONS = "\n".join(
    [
        "A participant in a survey read a prompt and an AI chatbot's response, and wrote a comment. Judge "
        "whether the comment is a real attempt to answer. Its opinion, tone, language, spelling and brevity "
        f"are never faults. {QUOTATION_RULE}",
        "",
        'Reply with one JSON object and nothing else. Its one key is "label", with one of these values:',
        '- "usable": a real attempt, or you are in doubt',
        *(f'- "{label}": the comment {meaning}' for label, meaning in FAULTS.items()),
    ]
)
SHOWN = {"PROMPT": "stimulus__prompt__text", "RESPONSE": "stimulus__text", "COMMENT": "feedback"}
LABEL_TOKENS = 12


@transaction.atomic
def enqueue_text_reviews(study: Study) -> None:
    if not (judge := study.approval.quality.text_judge):
        return
    new_jobs = wanted_review_jobs(study, study.approval.endpoints[judge])
    withdraw_jobs(study.jobs.filter(kind=TEXT_REVIEW), {new_job.key for new_job in new_jobs.values()})
    jobs = enqueue(study, new_jobs.values())
    insert_rows(
        TextReview,
        ["study", "key", "job", "assignment", "judge"],
        (
            (study.pk, new_job.key, jobs[new_job.key], block, judge)
            for block, new_job in new_jobs.items()
            if new_job.key in jobs
        ),
    )


def wanted_review_jobs(study: Study, judge: ModelSpec) -> dict[int, NewJob]:
    """Make the jobs that a run pays for. Simulated comments count only while a report would show them."""
    sources = {Source.REAL, Source.PILOT, default_source(study, count_raters(study))}
    return _review_jobs(blocks_of(study, *sources).exclude(REHEARSED), judge)


def new_review_jobs(study: Study, judge: ModelSpec) -> dict[int, NewJob]:
    """Make a review job for each comment, by the id of the comment's block."""
    return _review_jobs(blocks_of(study, *ANALYSABLE), judge)


def _review_jobs(blocks: QuerySet[Assignment], judge: ModelSpec) -> dict[int, NewJob]:
    asked = [TEXT_REVIEW, judge.name, judge.identity(), INSTRUCTIONS]
    return {
        block: NewJob(
            key=job_key(*asked, block, texts),
            kind=TEXT_REVIEW,
            model=judge.name,
            prompt_tokens=estimate_tokens(INSTRUCTIONS + "".join(texts)),
            completion_tokens=LABEL_TOKENS,
        )
        for block, *texts in blocks.filter(RATED).order_by("pk").values_list("pk", *SHOWN.values()).iterator()
        if texts[-1].strip()
    }


def finished_reviews(study: Study) -> QuerySet[TextReview]:
    return TextReview.objects.filter(TextReview.GIVEN, study=study).order_by("assignment", "pk")


class TextReviewHandler:
    """Screens a comment as it is sent, so that a job's key does not depend on the screening."""

    _screen: Callable[[str], str]
    _newest_job = 0

    def request(self, job: Job) -> ChatRequest:
        from analysis.evidence.privacy import PrivacyScreen  # It loads pandas.

        # A screen reads every participant's IDs, so it is made again only for comments that came later.
        if job.pk > self._newest_job:
            newest = job.study.jobs.latest("pk").pk
            self._screen = partial(PrivacyScreen(job.study).text, table="free_text")
            self._newest_job = newest
        texts = _texts(job)
        return ask_judge(job, INSTRUCTIONS, texts | {"COMMENT": self._screen(texts["COMMENT"])}, CHOICES)

    def store(self, job: Job, reply: Reply) -> None:
        TextReview.objects.filter(job=job).update(**read_answers(reply, CHOICES, _texts(job).values()))


def _texts(job: Job) -> dict[str, str]:
    prompt, *texts = Assignment.objects.values_list(*SHOWN.values()).get(text_reviews__job=job)
    return dict(zip(SHOWN, [transcript(prompt), *texts], strict=True))
