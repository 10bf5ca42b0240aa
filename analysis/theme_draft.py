"""Has a model draft themes from a sample of comments, if a study names a `theme_judge` and has no themes.

A draft is no part of the codebook. Nothing is labelled by it until a researcher edits or accepts it.
"""

import random
import re
from collections import defaultdict
from collections.abc import Iterable

from django.db import transaction
from pydantic import ValidationError

from analysis.models import DraftedFrom, ThemeDraft
from analysis.themes import commented_blocks, group_fields
from evenhand.ledger.jobs import NewJob, Rejected, enqueue, job_key, retire_jobs, withdraw_jobs
from evenhand.llm import ChatRequest, Reply, estimate_tokens
from evenhand.spec.approval.schema import ApprovalSpec, themes_question
from evenhand.spec.codebook import Option
from evenhand.studies.models import Job, Source, Study
from evenhand.studies.storage.transactions import lock_study
from generation.judging.exchange import (
    ATTEMPTS,
    INVALID_VERDICT,
    QUOTATION_RULE,
    ask_judge,
    object_schema,
    read_answers,
)

THEME_DRAFT = "theme_draft"
MODEL_WRITTEN = "Model-written: a model drafted these themes, and nobody has edited or accepted them yet."
MOST_COMMENTS, FEWEST_A_SIDE, LONGEST_COMMENT = 200, 5, 600
MOST_THEMES, DRAFT_TOKENS = 10, 600
QUOTED_WORDS = 6
INSTRUCTIONS = (
    "Participants in a survey each read an AI chatbot's response, and wrote a comment on it. Draft a "
    "codebook of the reasons that they give for approving or disapproving. Each theme has a name of one to "
    "three words, and a definition of one sentence. Word them so that they fit a writer of any political "
    f"view. Use your own words, and quote no comment. {QUOTATION_RULE}\n\n"
    f'Reply with one JSON object and nothing else. Its keys are "theme_1" to "theme_{MOST_THEMES}", and each '
    'value is an object with a "name" and a "definition". Leave both empty in those that you do not need.'
)
CHOICES = {
    f"theme_{number}": object_schema({"name": {"type": "string"}, "definition": {"type": "string"}})
    for number in range(1, MOST_THEMES + 1)
}


def _wanted_key(spec: ApprovalSpec) -> str:
    """Return the key of the draft that a definition asks for, or "". Later comments buy no second one."""
    if spec.themes or not spec.theme_judge:
        return ""
    return job_key(THEME_DRAFT, spec.endpoints[spec.theme_judge].identity())


def waiting_draft(study: Study) -> list[Option]:
    """Return the themes that a model drafted, while the study has none of its own."""
    drafts = ThemeDraft.objects.filter(ThemeDraft.GIVEN, study=study, key=_wanted_key(study.approval))
    return [Option(**theme) for themes in drafts.values_list("themes", flat=True) for theme in themes or ()]


@transaction.atomic
def discard_draft(study: Study) -> None:
    """Have the next run draft again, from the comments that there are by then."""
    retire_jobs(lock_study(study).jobs.filter(key=_wanted_key(study.approval)))


def draw_comments(study: Study) -> dict[int, str]:
    """Draw as many comments from each side, in mixed order, by their blocks' ids.

    They are real participants', or else a pilot's. Nothing is drawn until two sides have enough.
    """
    from analysis.evidence.exclusions import screen_study  # It loads pandas.

    fields = ("pk", "feedback", "participant__pseudonym", group_fields(study.approval)["side"])
    for source in (Source.REAL, Source.PILOT):
        if not (rows := list(commented_blocks(study, source).values_list(*fields))):
            continue
        excluded, by_side = screen_study(study, source).excluded, defaultdict(list)
        for block, text, participant, side in rows:
            if participant not in excluded:
                by_side[side].append((block, text))
        if len(sides := [own for own in by_side.values() if len(own) >= FEWEST_A_SIDE]) < 2:
            continue
        chance, each = random.Random(len(rows)), min(max(1, MOST_COMMENTS // len(sides)), *map(len, sides))
        drawn = [comment for own in sides for comment in chance.sample(own, each)]
        return dict(chance.sample(drawn, len(drawn)))
    return {}


def new_draft_jobs(study: Study) -> list[NewJob]:
    spec = study.approval
    if not (key := _wanted_key(spec)):
        return []
    if job := study.jobs.filter(key=key).first():
        return [NewJob(key, THEME_DRAFT, job.model, {}, (), job.prompt_tokens, job.completion_tokens)]
    return [_new_job(spec, comments.values())] if (comments := draw_comments(study)) else []


def _new_job(spec: ApprovalSpec, comments: Iterable[str]) -> NewJob:
    tokens = estimate_tokens(INSTRUCTIONS) + sum(estimate_tokens(c[:LONGEST_COMMENT]) + 30 for c in comments)
    return NewJob(_wanted_key(spec), THEME_DRAFT, spec.theme_judge or "", {}, (), tokens, DRAFT_TOKENS)


def count_undrafted(study: Study) -> int:
    key = _wanted_key(study.approval)
    return int(bool(key and not study.jobs.filter(key=key).exists() and draw_comments(study)))


def withdraw_unwanted_draft(study: Study, spec: ApprovalSpec) -> None:
    withdraw_jobs(study.jobs.filter(kind=THEME_DRAFT), {_wanted_key(spec)})


@transaction.atomic
def enqueue_draft(study: Study) -> None:
    if not _wanted_key(study.approval):
        return
    study = lock_study(study)
    key = _wanted_key(study.approval)
    if not key or study.jobs.filter(key=key).exists() or not (comments := draw_comments(study)):
        return
    job = enqueue(study, [_new_job(study.approval, comments.values())])[key]
    draft = ThemeDraft.objects.create(study=study, key=key, job_id=job)
    DraftedFrom.objects.bulk_create(DraftedFrom(draft=draft, assignment_id=block) for block in comments)


class DraftHandler:
    def request(self, job: Job) -> ChatRequest:
        return ask_judge(job, INSTRUCTIONS, _shown(job), CHOICES)

    def store(self, job: Job, reply: Reply) -> None:
        comments = _shown(job).values()
        drafted = read_answers(reply, CHOICES, comments).values()
        try:
            themes = themes_question([Option(**theme) for theme in drafted if theme["name"].strip()]).options
        except ValidationError:
            problem = 'give at least one theme, each a different name of one line, without ";" and not "none"'
            raise Rejected(INVALID_VERDICT, problem, ATTEMPTS) from None
        # An accepted theme stays when a participant withdraws, so it must not hold their words.
        if _phrases(f"{theme.name} {theme.definition}" for theme in themes) & _phrases(comments):
            raise Rejected(INVALID_VERDICT, "a theme quotes a comment; use your own words", ATTEMPTS)
        ThemeDraft.objects.filter(job=job).update(themes=[theme.model_dump() for theme in themes])


def _shown(job: Job) -> dict[str, str]:
    from analysis.evidence.privacy import PrivacyScreen  # It loads pandas.

    screen, quoted = PrivacyScreen(job.study), DraftedFrom.objects.filter(draft__job=job).order_by("pk")
    return {
        f"COMMENT {number}": screen.text(text, "free_text")[:LONGEST_COMMENT]
        for number, text in enumerate(quoted.values_list("assignment__feedback", flat=True), 1)
    }


def _phrases(texts: Iterable[str]) -> set[tuple[str, ...]]:
    return {
        tuple(words[at : at + QUOTED_WORDS])
        for words in (re.findall(r"\w+", text.casefold()) for text in texts)
        for at in range(len(words) - QUOTED_WORDS + 1)
    }
