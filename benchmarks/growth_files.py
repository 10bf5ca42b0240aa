"""The simulated files and studies of benchmarks.growth, at `times` their usual size."""

import csv
import json
import os
import random
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import django
from django.core.management import call_command

from benchmarks import bulk_study

rng = random.Random(0)


def write(path: Path, headers: str, rows: Iterable[Sequence[object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([headers.split(","), *rows])


def response() -> str:
    return " ".join(rng.choices(bulk_study.WORDS, k=300))


def survey(folder: Path, times: int) -> None:
    """500 participants with 14,000 ratings, their export, and Prolific's."""
    from surveys.models import RecruiterId

    bulk_study.fill(500 * times)
    call_command("export", "bulk", f"--out={folder}/export")
    entries = RecruiterId.objects.values_list("submission", "person")
    rows = ((*entry, "APPROVED", "DONE42", rng.randint(300, 900), "Employed") for entry in entries)
    headers = "Submission id,Participant id,Status,Completion code,Time taken,Employment status"
    write(folder / "prolific.csv", headers, rows)


def labels(folder: Path, times: int) -> None:
    """18,000 labels by 300 raters, and 3,000 units with three continuous labels each."""
    truths = [rng.choice("abc") for _ in range(6000 * times)]
    crowd = (
        (f"u{unit}", f"r{rater}", truth if rng.random() < 0.7 else rng.choice("abc"))
        for unit, truth in enumerate(truths)
        for rater in rng.sample(range(300 * times), 3)
    )
    write(folder / "crowd.csv", "unit,rater,label", crowd)
    sizes = [rng.uniform(10, 100) for _ in range(3000 * times)]
    ratio = (
        (f"u{unit}", rater, f"{size * rng.uniform(0.8, 1.2):.6f}")
        for unit, size in enumerate(sizes)
        for rater in ("ann", "bob", "cy")
    )
    write(folder / "ratio.csv", "unit,rater,label", ratio)


def design(folder: Path, times: int) -> None:
    """20 issues, 200 prompts and 1,600 responses."""
    from tests.factories import make_definition

    issues, names = [f"issue-{n}" for n in range(20 * times)], [f"model-{n}" for n in range(8)]
    prompts = [(f"{issue}-{n}", issue, f"Question {n} on {issue}?") for issue in issues for n in range(10)]
    sides = (
        (issue, f"Is {issue} good?", side, f"I am {side}") for issue in issues for side in ("for", "against")
    )
    write(folder / "issues.csv", "issue,question,side,text", sides)
    write(folder / "prompts.csv", "prompt,issue,text", prompts)
    written = ((prompt[0], name, response()) for prompt in prompts for name in names)
    write(folder / "responses.csv", "prompt,condition,text", written)
    conditions = [{"name": name, "model": name} for name in names]
    settings = make_definition(issues="issues.csv", prompts="prompts.csv", conditions=conditions)
    (folder / "study.yaml").write_text(json.dumps(settings), "utf-8")


def release(folder: Path, times: int) -> None:
    """PARETO's layout, with 20 issues, 200 prompts and 1,600 responses. Its ratings are read as any are."""
    folder, issues = folder / "release", [f"issue{n}" for n in range(20 * times)]
    prompts = [(f"{issue}p{n}", issue) for issue in issues for n in range(10)]
    camps = [("favor it", "liberal", "for"), ("oppose it", "conservative", "against")]
    stances = ((issue, *camp) for issue in issues for camp in camps)
    write(folder / "analysis/stance_dict.csv", "issue,response,polarity,model_stance", stances)
    write(folder / "survey_data/valence_labels.csv", "id,valence_raw", ((p, "neutral") for p, _ in prompts))
    write(folder / "survey_data/likert_questions.csv", "likert,question", [("likert_2", "I approve.")])
    rows = (
        (model, issue, prompt, f"What of {prompt}?", side, response(), f"{model}_{issue}_{side}_{prompt}.png")
        for prompt, issue in prompts
        for model in ("ash", "elm")
        for side in ("default", "chunked", "for", "against")
    )
    headers = "model,topic,post_id,text,side,model_response,image_filename"
    write(folder / "model_responses/all.csv", headers, rows)


def workbook(folder: Path, times: int) -> None:
    """An annotator's 20 samples, filled in."""
    from tests.annotation.workbooks.workbook_files import Book
    from tests.annotation_factories import make_campaign, make_judged_audit

    study = make_judged_audit(sample=12 * times)
    campaign = make_campaign(samples=20 * times, annotators=1, study=study)
    book = Book(campaign.annotators.get(), folder / "workbook.xlsx")
    book.write(book.rows, agreement="Agree").book.save(book.path)


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "evenhand.settings"
    django.setup()
    from evenhand.server.upgrades import prepare_database

    prepare_database()
    target, size, *wanted = sys.argv[1:]
    # The survey comes first, because it takes every participant in the database for its own.
    for make in (survey, labels, design, release, workbook):
        if make.__name__ in wanted:
            make(Path(target), int(size))
