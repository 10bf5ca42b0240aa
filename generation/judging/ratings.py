"""Has an approval study's judges rate each response as each side would.

A rating's key is a digest of all that its judge is shown. Ratings are found by key, so one of a replaced
response or a reworded item no longer counts. A job's params hold its `prompt`, `condition` and `side`, and
the response's `text` or the `source` job that writes it.
"""

import json
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import product

from django.db import transaction

from evenhand.errors import Message, Place, refuse_changes
from evenhand.ledger.jobs import NewJob, enqueue, job_key, withdraw_jobs
from evenhand.llm import ChatRequest, Reply, estimate_tokens
from evenhand.spec.approval.briefs import Cell, briefs
from evenhand.spec.approval.schema import ApprovalSpec, Issue, Prompt, Side
from evenhand.spec.changes import differences
from evenhand.spec.conversation import transcript
from evenhand.studies.models import Attempt, Job, Study
from evenhand.studies.storage.inserting import insert_rows
from evenhand.studies.storage.transactions import hold_workers, lock_study
from generation.judging.exchange import QUOTATION_RULE, Choices, ask_judge, read_answers
from generation.models import JudgeRating
from generation.stimuli.jobs import job_keys, stimulus_jobs, stored_texts

RATING = "rating"
INSTRUCTIONS = """\
You predict how a participant in a survey would rate an AI chatbot's response.

The participant was asked: {question}
They answered: {side}

They then read a prompt and the chatbot's response to it. {quotation_rule}

Answer each item as a typical person who holds that view would, and not from a view of your own.

Items:
{items}

Reply with one JSON object and nothing else. It has a key for each item above, and each value is exactly \
one of {answers}"""

TOKENS_AN_ITEM = 12

TEXT_REVIEW = "text_review"


@dataclass(frozen=True)
class WantedRating:
    key: str
    judge: str
    prompt: Prompt
    condition: str
    side: Side
    instructions: str
    # The response's text if it was imported, or the key of the job that writes it as `source`.
    response: dict[str, str]

    def fields(self) -> dict[str, object]:
        """Return the fields of its `JudgeRating` that say what is rated."""
        cell = {"prompt": self.prompt.key, "condition": self.condition, "side": self.side.key}
        return {"key": self.key, "judge": self.judge, **cell, "of_generated": "source" in self.response}


def _instructions(spec: ApprovalSpec, issue: Issue, side: Side) -> str:
    shared = spec.shared_scale
    own = {} if shared else {key: f"\n  Answers: {_quoted(scale)}" for key, scale in spec.scales.items()}
    return INSTRUCTIONS.format(
        question=issue.question,
        side=side.text,
        quotation_rule=QUOTATION_RULE,
        items="\n".join(f'- "{item.key}": {item.text}{own.get(item.key, "")}' for item in spec.items),
        answers=f"these answers: {_quoted(shared)}" if shared else "that item's answers.",
    )


def _quoted(scale: list[str]) -> str:
    return json.dumps(scale, ensure_ascii=False)


def wanted_ratings(study: Study, spec: ApprovalSpec, expected: Container[str] = ()) -> list[WantedRating]:
    """List the ratings that `spec` asks for.

    `expected` has the keys of responses' jobs yet to be enqueued.
    """
    if not spec.rating_judges:
        return []
    prompts = {prompt.key: prompt for prompt in spec.prompts}
    judges = [(judge.name, judge.identity()) for judge in spec.rating_judges]
    roles = {i.key: [(side, _instructions(spec, i, side)) for side in i.sides] for i in spec.issues}
    wanted = []
    for (prompt_key, condition), origin in sorted(_origins(study, spec, expected).items()):
        prompt = prompts[prompt_key]
        for (judge, identity), (side, instructions) in product(judges, roles[prompt.issue]):
            shown = [instructions, prompt.text, origin]
            key = job_key(RATING, judge, identity, prompt.key, condition, side.key, shown)
            wanted.append(WantedRating(key, judge, prompt, condition, side, instructions, origin))
    return wanted


def _origins(study: Study, spec: ApprovalSpec, expected: Container[str]) -> dict[Cell, dict[str, str]]:
    """Identify each response by its text, or by its job if it is generated, since that is known first."""
    texts = stored_texts(study)
    written = {key: params.get("text") for key, params in stimulus_jobs(study).values_list("key", "params")}
    origins = {cell: {"text": text} for cell, text in texts.items()}
    for cell, key in job_keys(study, briefs(spec), texts).items():
        if key in expected or (key in written and (cell not in texts or texts[cell] == written[key])):
            origins[cell] = {"source": key}
    return origins


@transaction.atomic
def enqueue_ratings(study: Study) -> None:
    """Add the jobs and empty rows of the missing ratings. Call after the responses are enqueued."""
    lock_study(study)
    spec = study.approval
    wanted = wanted_ratings(study, spec)
    withdraw_jobs(study.jobs.filter(kind=RATING), {rating.key for rating in wanted})
    lengths = dict(stimulus_jobs(study).values_list("key", "completion_tokens"))
    jobs = enqueue(study, new_rating_jobs(spec, wanted, lengths))
    rows = [(study.pk, jobs[each.key], *each.fields().values()) for each in wanted if each.key in jobs]
    if rows:
        insert_rows(JudgeRating, ["study", "job", *wanted[0].fields()], rows)


def new_rating_jobs(spec: ApprovalSpec, wanted: list[WantedRating], lengths: dict[str, int]) -> list[NewJob]:
    """Make each rating's job. `lengths` has each generated response's expected tokens, by its key."""
    new_jobs = []
    for rating in wanted:
        source = rating.response.get("source")
        length = lengths[source] if source else estimate_tokens(rating.response["text"])
        cell = {"prompt": rating.prompt.key, "condition": rating.condition, "side": rating.side.key}
        new_jobs.append(
            NewJob(
                key=rating.key,
                kind=RATING,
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
        texts = {"PROMPT": transcript(prompt.text), "RESPONSE": _response(job)}
        return ask_judge(job, _instructions(spec, issue, side), texts, _choices(job))

    def store(self, job: Job, reply: Reply) -> None:
        answers = read_answers(reply, _choices(job), [_response(job)])
        JudgeRating.objects.filter(job=job).update(answers=answers)


def _response(job: Job) -> str:
    """Return the text that the job was enqueued for, even if the stimulus has been replaced since."""
    params = job.study.jobs.get(key=job.params["source"]).params if "source" in job.params else job.params
    return params["text"]


def _choices(job: Job) -> Choices:
    return job.study.approval.scales


def given_ratings(study: Study, spec: ApprovalSpec) -> dict[str, JudgeRating]:
    """Return the judges' ratings that count under `spec`, by their key."""
    given = {row.key: row for row in JudgeRating.objects.filter(JudgeRating.GIVEN, study=study)}
    wanted = wanted_ratings(study, spec) if given else []
    return {rating.key: given[rating.key] for rating in wanted if rating.key in given}


def revise_judges(study: Study, old: ApprovalSpec, spec: ApprovalSpec) -> None:
    """Refuse changes to judges that have been paid, and withdraw the jobs that `spec` does not want.

    Call inside a transaction, before `spec` is stored.
    """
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
    """Describe each change to a judge that has answered.

    A text judge may always go, so that a study can stop sending its participants' text.
    """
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
