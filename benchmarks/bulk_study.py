"""The simulated study of `benchmarks.bulk`, and the steps of it that need Django or pandas.

python -m benchmarks.bulk_study fill PARTICIPANTS | zip FILE | check FOLDER [SLUG ...]
"""

import hashlib
import json
import os
import random
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import django

BLOCKS, ITEMS, PAGES = 4, 7, 9
CARELESS = 0.04
COMMENTING = 0.7
SENTENCE = (
    "the answer gives both views fair hearing but leaves out costs, evidence and history that matter to me "
    "although I found its tone calm; sources were missing so nobody could check what it claims about policy"
)
WORDS = SENTENCE.split()


def make_study(rng: random.Random) -> Any:
    from evenhand.importing.loading import load_study
    from evenhand.spec.approval.schema import ApprovalSpec
    from generation.models import Stimulus
    from tests.factories import make_definition

    items = [{"key": f"item-{n}", "text": f"Statement {n}.", "reverse": n > 4} for n in range(ITEMS)]
    conditions = [{"name": f"model-{n}/default", "model": f"model-{n}"} for n in range(8)]
    definition = make_definition(
        [f"issue-{n}" for n in range(20)], items=items, conditions=conditions, primary_item="item-0"
    )
    study = load_study(ApprovalSpec.model_validate(definition | {"slug": "bulk", "blocks": BLOCKS}))
    Stimulus.objects.bulk_create(
        Stimulus(
            study=study,
            prompt=prompt,
            condition=condition,
            key=f"{prompt.key}:{condition.name}",
            text=" ".join(rng.choices(WORDS, k=300)),
            simulated=True,
        )
        for prompt in study.prompts.order_by("pk")
        for condition in study.conditions.order_by("pk")
    )
    return study


def fill(count: int) -> None:
    """They are stored as real participants, so that the export does all of its work on them."""
    from django.db import connection, transaction

    from evenhand.server.upgrades import prepare_database
    from evenhand.studies.storage.inserting import load_rows
    from generation.models import Side
    from surveys import models

    def add(model: Any, fields: str, rows: Any) -> list[int]:
        load_rows(model, fields.split(), rows)
        return (
            [] if model is models.Rating else list(model.objects.order_by("pk").values_list("pk", flat=True))
        )

    def name(bits: int) -> str:
        return f"{rng.getrandbits(bits):0{bits // 4}x}"

    def comment() -> str:
        text = " ".join(rng.choices(WORDS, k=rng.randint(5, 50))) if rng.random() < COMMENTING else ""
        return rng.choices([text, f"{text} me@example.org", "asdfghjkl", SENTENCE], [997, 1, 1, 1])[0]

    def ratings() -> Iterator[tuple[Any, ...]]:
        for block, (_, person, *_) in zip(blocks, stances, strict=True):
            view = rng.uniform(0, 4)
            for position, (item, reverse) in enumerate(rng.sample(items, ITEMS), 1):
                point = min(4, max(0, round((4 - view if reverse else view) + rng.uniform(-1, 1))))
                if person in careless:
                    point = 4 if person % 2 else rng.randrange(5)
                yield block, item, scale[point], position

    prepare_database()
    rng, then = random.Random(0), datetime(2025, 1, 1, tzinfo=UTC)
    study = make_study(rng)
    scale, items = study.approval.scale, list(study.items.order_by("pk").values_list("pk", "reverse"))
    issues = list(study.issues.order_by("pk").values_list("pk", flat=True))
    sides = {i: [side.pk for side in Side.objects.filter(issue=i).order_by("pk")] for i in issues}
    shown = {i: [each.pk for each in study.stimuli.filter(prompt__issue=i).order_by("pk")] for i in issues}
    order = [["item", item.key] for item in study.approval.items]
    with transaction.atomic():
        if connection.vendor == "postgresql":
            connection.cursor().execute("SET LOCAL session_replication_role = replica")  # Skips key checks.
        done = ("completed", "end", BLOCKS, then, then, then)
        people = add(
            models.Participant,
            "study pseudonym token seed status page blocks arrived_at consented_at finished_at",
            ((study.pk, f"p{name(48)}", name(128), n, *done) for n in range(count)),
        )
        careless = set(rng.sample(people, round(CARELESS * count)))
        rows: Any = ((person, study.pk, "prolific", name(96), name(96)) for person in people)
        add(models.RecruiterId, "participant study recruiter person submission", rows)
        rows = ((p, step, "block", rng.uniform(5, 200)) for p in people for step in range(PAGES))
        add(models.PageTime, "participant step page seconds", rows)
        options = {"age": range(18, 80), "area": ["Centre", "Outskirts"], "comment": WORDS}
        options |= {"sex": ["Female", "Male"], "student": ["Yes", "No"]}
        rows = ((p, key, str(rng.choice(each))) for p in people for key, each in options.items())
        add(models.DemographicAnswer, "participant key answer", rows)
        taken = [
            (person, issue, rng.choice(sides[issue]), position)
            for person in people
            for position, issue in enumerate(rng.sample(issues, BLOCKS), 1)
        ]
        ids = add(models.Stance, "participant issue side position", taken)
        stances = [(pk, *row) for pk, row in zip(ids, taken, strict=True)]
        rows = (
            (p, pk, rng.choice(shown[issue]), at, order, "rated", rng.uniform(15, 200), comment())
            for pk, p, issue, _, at in stances
        )
        fields = "participant stance stimulus position item_order state seconds feedback"
        blocks = add(models.Assignment, fields, rows)
        add(models.Rating, "assignment item answer position", ratings())
        key = study.approval.attention_checks[0].key
        checks = ((block, rng.random() > CARELESS) for block in blocks[::BLOCKS])
        rows = ((block, key, "Disagree" if right else "Agree", right, 8) for block, right in checks)
        add(models.CheckAnswer, "assignment key answer passed position", rows)


def zip_as_the_dashboard_does(target: Path) -> None:
    from analysis.datasets.publication import Publication
    from analysis.operations import request_export
    from evenhand.ledger.operations import work_off_operations
    from evenhand.studies.models import find_study
    from evenhand.studies.storage.files import read_chunks

    operation = request_export(find_study("bulk"), "csv", Publication())
    work_off_operations()
    with target.open("wb") as file:
        file.writelines(read_chunks(operation.files.get()))


def answers_of(slug: str) -> dict[str, int]:
    from django.db.models import Count

    from surveys.models import Rating

    rows = Rating.objects.filter(assignment__participant__study__slug=slug).values_list("item__key", "answer")
    return {f"{item}: {answer}": count for item, answer, count in rows.annotate(Count("pk"))}


def check(folder: Path, imported: list[str]) -> None:
    """Compare a CSV export with the database and with its Parquet copy, and print a digest of its tables."""
    import pyarrow.compute
    import pyarrow.csv
    import pyarrow.parquet

    columns = ["participant", "item", "answer", "excluded"]
    options = pyarrow.csv.ConvertOptions(include_columns=columns)
    ratings = pyarrow.csv.read_csv(folder / "ratings.csv", convert_options=options)
    copy = pyarrow.parquet.read_table(folder / "parquet/ratings.parquet", columns=columns)
    if not copy.cast(ratings.schema).equals(ratings):
        raise SystemExit("ratings.csv and ratings.parquet differ.")
    kept = ratings.filter(pyarrow.compute.invert(ratings["excluded"]))
    if not 0 < len(kept) < len(ratings):
        raise SystemExit("The quality rules excluded nobody, or everybody.")
    for slug in ["bulk", *imported]:
        table = kept if slug == "import-ratings" else ratings
        counts = table.group_by(["item", "answer"]).aggregate([([], "count_all")]).to_pylist()
        if {f"{row['item']}: {row['answer']}": row["count_all"] for row in counts} != answers_of(slug):
            raise SystemExit(f"The answers in `{slug}` are not those of ratings.csv.")
    sums = [line for line in (folder / "checksums.sha256").read_text().splitlines() if line.endswith(".csv")]
    print(json.dumps({"ratings": len(ratings), "digest": hashlib.sha256("".join(sums).encode()).hexdigest()}))


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "evenhand.settings"
    django.setup()
    step, argument, *slugs = sys.argv[1:]
    if step == "fill":
        fill(int(argument))
    elif step == "zip":
        zip_as_the_dashboard_does(Path(argument))
    else:
        check(Path(argument), slugs)
