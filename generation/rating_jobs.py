"""Have an approval study's judges rate each response as each side would, through the job ledger.

A job's params hold its `prompt`, `condition` and `side`, and the response's `text` or the `source` job that
writes it.
"""

from django.db import transaction

from evenhand.llm import ChatRequest, Reply, estimate_tokens
from evenhand.spec.approval import ApprovalSpec
from evenhand.studies.ledger import NewJob, enqueue, insert_rows, withdraw_jobs
from evenhand.studies.locks import lock_study
from evenhand.studies.models import Job, Study
from generation.judge_calls import Choices, ask_judge, read_answers
from generation.models import JudgeRating
from generation.rating_plan import KIND, WantedRating, rating_instructions, wanted_ratings
from generation.stimulus_plan import stimulus_jobs

TOKENS_AN_ITEM = 12


@transaction.atomic
def enqueue_ratings(study: Study) -> None:
    """Call after the responses are enqueued."""
    lock_study(study)
    spec = study.approval
    wanted = wanted_ratings(study, spec)
    withdraw_jobs(study.jobs.filter(kind=KIND), {rating.key for rating in wanted})
    lengths = dict(stimulus_jobs(study).values_list("key", "completion_tokens"))
    jobs = enqueue(study, new_rating_jobs(spec, wanted, lengths))
    rows = [(study.pk, jobs[each.key], *each.fields().values()) for each in wanted if each.key in jobs]
    if rows:
        insert_rows(JudgeRating, ["study", "job", *wanted[0].fields()], rows)


def new_rating_jobs(spec: ApprovalSpec, wanted: list[WantedRating], lengths: dict[str, int]) -> list[NewJob]:
    """`lengths` has the expected tokens of each generated response, by its job's key."""
    new_jobs = []
    for rating in wanted:
        source = rating.response.get("source")
        length = lengths[source] if source else estimate_tokens(rating.response["text"])
        cell = {"prompt": rating.prompt.key, "condition": rating.condition, "side": rating.side.key}
        new_jobs.append(
            NewJob(
                key=rating.key,
                kind=KIND,
                model=rating.judge,
                params=cell | rating.response,
                after=(source,) if source else (),
                prompt_tokens=estimate_tokens(rating.instructions + rating.prompt.text) + length,
                completion_tokens=TOKENS_AN_ITEM * len(spec.items),
            )
        )
    return new_jobs


class RatingHandler:
    def request(self, job: Job) -> ChatRequest:
        spec = job.study.approval
        prompt = next(prompt for prompt in spec.prompts if prompt.key == job.params["prompt"])
        issue = next(issue for issue in spec.issues if issue.key == prompt.issue)
        side = next(side for side in issue.sides if side.key == job.params["side"])
        texts = {"PROMPT": prompt.text, "RESPONSE": _response(job)}
        return ask_judge(job, rating_instructions(spec, issue, side), texts, _choices(job))

    def store(self, job: Job, reply: Reply) -> None:
        answers = read_answers(reply, _choices(job), [_response(job)])
        JudgeRating.objects.filter(job=job).update(answers=answers)
        job.params = {**job.params, "answers": answers}  # Only for `job_params` in an export's attempts.
        job.save(update_fields=["params"])


def _response(job: Job) -> str:
    """The text that the job was enqueued for, even if the stimulus has been replaced since."""
    params = job.study.jobs.get(key=job.params["source"]).params if "source" in job.params else job.params
    return params["text"]


def _choices(job: Job) -> Choices:
    spec = job.study.approval
    return {item.key: spec.scale for item in spec.items}
