"""The synthetic studies of the survey's benchmarks. Import it with Django set up on a new database."""

import csv
import io
import math
import os
import random
import time
from collections import defaultdict
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from django.db.models import Sum
from django.test import Client
from django.utils import timezone

from analysis.operations import request_report
from benchmarks.survey_crowd import FEEDBACK
from benchmarks.survey_sites import SLUG
from evenhand.importing.loading import load_study
from evenhand.ledger.runs import start_run
from evenhand.spec import starter
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.study_file import read_study_file
from evenhand.studies.accounts.sign_in import administrator
from evenhand.studies.models import HiddenRows, Job, Operation, Study
from evenhand.studies.storage.erasure import delete_study
from evenhand.studies.storage.files import store_file
from generation.models import Stimulus
from surveys.allocation import recount_cells
from surveys.models import Assignment, Cell, PageTime, Participant, Rating, RecruiterId, Stance
from surveys.quotas import recount_quotas

BLOCKS, ITEMS = 4, 7
DROPOUT = 0.3
TEXT = "There are several perspectives on this question. " * 30
FILLER = "filler-"


def _starter(**changes: object) -> ApprovalSpec:
    spec = read_study_file(Path(starter.__file__).parent / "starters/approval/study.yaml")
    return ApprovalSpec.model_validate(spec.model_dump(exclude_unset=True) | changes)


def prepare(stored: int) -> None:
    """The starter's 200 prompts with 1,600 responses of 1,300 characters, in the shape of the oTree peer."""
    call_command("migrate", verbosity=0)
    study = load_study(_starter(attention_checks=[], demographics=[]))
    conditions = list(study.conditions.all())
    Stimulus.objects.bulk_create(
        Stimulus(study=study, prompt=prompt, condition=condition, key=key, text=f"{key}. {TEXT}"[:1300])
        for prompt in study.prompts.order_by("issue", "pk")
        for condition in conditions
        for key in [f"Response {prompt.pk}-{condition.pk}"]
    )
    study.state, study.frozen_at = Study.State.OPEN, timezone.now()
    study.save()
    if stored:
        _add_participants(study, stored)
        _add_evidence(study)


def _add_participants(study: Study, count: int) -> None:
    rng, now = random.Random(0), timezone.now()

    def participant(number: int) -> Participant:
        arrived = now - timedelta(days=14) * (1 - number / count) ** 0.5
        times = dict.fromkeys(["arrived_at", "consented_at", "page_started_at"], arrived)
        given = {"study": study, "pseudonym": f"{FILLER}{number}", **times}
        if rng.random() < DROPOUT:
            return Participant(status="started", page="block", **given)
        return Participant(
            status="completed", page="end", finished_at=arrived + timedelta(minutes=10), **given
        )

    Participant.objects.bulk_create(map(participant, range(count)), batch_size=2_000)


def _add_evidence(study: Study) -> None:
    """In SQL, because millions of model instances would take minutes. Ids start at 1 in a new database."""
    issues, scale = study.issues.count(), study.approval.scale
    per_issue = study.stimuli.count() // issues
    steps = " UNION ".join(f"SELECT {step} AS n" for step in range(BLOCKS + 4))
    answers = " ".join(f"WHEN {point} THEN '{answer}'" for point, answer in enumerate(scale))
    statements = [
        f"""INSERT INTO surveys_pagetime (participant_id, step, page, seconds)
        SELECT p.id, n, 'block', 30 + p.id % 90 FROM surveys_participant p, ({steps}) s ORDER BY 1, 2""",
        f"""INSERT INTO surveys_stance (participant_id, issue_id, side_id, position, option_order)
        SELECT id, issue, 2 * issue - CASE WHEN seed % 100 < 12 + 3 * issue THEN 1 ELSE 0 END, n + 1, '[]'
        FROM (SELECT p.id, p.seed, n, 1 + (p.id + n) % {issues} AS issue
        FROM surveys_participant p, ({steps}) s WHERE n < {BLOCKS}) drawn ORDER BY id, n""",
        f"""INSERT INTO surveys_assignment
        (participant_id, stance_id, stimulus_id, position, item_order, state, seconds, feedback)
        SELECT p.id, s.id, (issue_id - 1) * {per_issue} + 1 + p.seed / 100 % {per_issue}, position, '[]',
        'rated', 60 + p.seed % 60, ''
        FROM surveys_stance s JOIN surveys_participant p ON p.id = participant_id
        ORDER BY s.id""",
        f"""INSERT INTO surveys_rating (assignment_id, item_id, answer)
        SELECT a.id, i.id, CASE (a.id * 7919 + i.id * a.stimulus_id) % 1009 % {len(scale)} {answers} END
        FROM surveys_assignment a CROSS JOIN generation_item i""",
    ]
    if connection.vendor == "postgresql":
        # Skips the checks of foreign keys, and then does what autovacuum would have done by now.
        statements = ["SET session_replication_role = replica", *statements, "RESET ALL", "VACUUM ANALYZE"]
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
    with transaction.atomic():
        recount_cells(study)
    recount_quotas(study)


def is_all_stored(finished: int, submits: int) -> bool:
    people = Participant.objects.exclude(pseudonym__startswith=FILLER).exclude(arrived_at=None)
    blocks = Assignment.objects.filter(participant__in=people, state="rated", feedback=FEEDBACK)
    places = Assignment.objects.filter(participant__places_freed=False).count()
    return (
        people.filter(status="completed").count() == finished
        and PageTime.objects.filter(participant__in=people).count() == submits
        and blocks.count() == finished * BLOCKS
        and Rating.objects.filter(assignment__in=blocks).count() == finished * BLOCKS * ITEMS
        and Cell.objects.aggregate(places=Sum("filled"))["places"] == places
    )


def count_rows() -> int:
    return Participant.objects.count()


def answers_by_person() -> dict[str, list[dict[str, str]]]:
    """By recruiter's ID, what is stored of each saved page, under the names and values of its fields."""
    given: dict[tuple[int, str], dict[str, str]] = defaultdict(dict)
    for who in Participant.objects.exclude(consented_at=None).values_list("pk", flat=True):
        given[who, "consent"]["consent"] = "yes"
    stances = Stance.objects.values_list("participant", "position", "option_order", "side__key")
    for who, position, order, side in stances:
        given[who, "stances"][f"q{position}"] = str(order.index(side))
    blocks = Assignment.objects.filter(position=1, state="rated")
    for who, feedback in blocks.values_list("participant", "feedback"):
        given[who, "block"]["feedback"] = feedback
    ratings = Rating.objects.filter(assignment__in=blocks)
    for who, position, answer in ratings.values_list("assignment__participant", "position", "answer"):
        given[who, "block"][f"q{position}"] = answer
    pages = defaultdict(list)
    for who, page in PageTime.objects.order_by("step").values_list("participant", "page"):
        pages[who].append(given[who, page])
    return {person: pages[who] for person, who in RecruiterId.objects.values_list("person", "participant")}


def sign_in() -> dict[str, str]:
    client = Client()
    client.force_login(administrator())
    return {settings.SESSION_COOKIE_NAME: client.session.session_key or ""}


def start_generating(base_url: str, models: int, concurrency: int) -> None:
    """A second study, whose responses the server's own worker writes."""
    names = [f"model-{number}" for number in range(models)]
    endpoint = {"base_url": base_url, "concurrency": concurrency, "input_price": 0, "output_price": 0}
    spec = _starter(
        slug="generating",
        models=[{"name": name, "model": name, **endpoint} for name in names],
        conditions=[{"name": name, "model": name} for name in names],
    )
    start_run(load_study(spec))


def start_report() -> None:
    request_report(Study.objects.get(slug=SLUG))


def report_state() -> tuple[str, str]:
    return Operation.objects.values_list("state", "message").get(kind="report")


def count_jobs() -> dict[str, int]:
    return {state: Job.objects.filter(state=state).count() for state in Job.State.values}


def scale() -> str:
    return ",".join(Study.objects.get(slug=SLUG).approval.scale)


def write_ratings(path: Path, at_least: int) -> int:
    """Random answers to the open study's responses. Returns how many."""
    study, rng = Study.objects.get(slug=SLUG), random.Random(0)
    spec, people = study.approval, math.ceil(at_least / (BLOCKS * ITEMS))
    stimuli = defaultdict(list)
    columns = "prompt__issue__key", "key", "prompt__key", "condition__name"
    for key, *names in study.stimuli.values_list(*columns):
        stimuli[key].append(names)
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["participant", "issue", "side", "stimulus", "prompt", "condition", "item", "answer"])
        for person in range(people):
            for issue in rng.sample(spec.issues, BLOCKS):
                block = (
                    f"person-{person}",
                    issue.key,
                    rng.choice(issue.sides).label,
                    *rng.choice(stimuli[issue.key]),
                )
                table.writerows((*block, item.key, rng.choice(spec.scale)) for item in spec.items)
    return people * BLOCKS * ITEMS


def run(*arguments: str) -> None:
    call_command(*arguments, stdout=io.StringIO())


def delete(slug: str) -> None:
    delete_study(Study.objects.get(slug=slug))
    while HiddenRows.objects.exists():
        time.sleep(1)


def store_large_file(megabytes: int) -> None:
    store_file(Study.objects.get(slug=SLUG), "dataset.zip", io.BytesIO(os.urandom(megabytes * 10**6)))


def count_imported() -> int:
    """Hidden ones too."""
    return Rating._base_manager.filter(assignment__participant__arrived_at=None).count()
