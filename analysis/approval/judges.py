"""What an approval study's judges gave, for its report, its export and its quality review."""

from collections.abc import Sequence

import pandas as pd

from analysis.approval.judges_section import judge_section
from analysis.approval.text_review import FAULTS, finished_reviews
from analysis.approval.tidy import Chunks, side_field
from analysis.frames import DTYPES, Columns, read_chunks
from evenhand.stats import score_answers
from evenhand.studies.models import Job, Study
from generation.rating_plan import KIND, wanted_ratings

__all__ = ["judge_ratings", "judge_section", "read_judge_ratings", "text_flags", "text_reviews"]

TEXT_COLUMNS = ["judge", "issue", "side", "stimulus", "prompt", "condition", "item", "answer", "missing"]
RATING_TYPES = dict.fromkeys(TEXT_COLUMNS, DTYPES["text"]) | {"reversed": bool, "stimulus_simulated": bool}
TEXT_SIGNAL = "text_review"


def read_judge_ratings(study: Study) -> pd.DataFrame | None:
    return next(judge_ratings(study)) if study.approval.rating_judges else None


def judge_ratings(study: Study) -> Chunks:
    """One row for each judge, stored response, side and item. `missing` says why one has no answer."""
    spec = study.approval
    jobs = {job.key: job for job in study.jobs.filter(kind=KIND).only("key", "state", "failure", "params")}
    stored = study.stimuli.values_list("prompt__key", "condition__name", "key", "simulated")
    stimuli = {(prompt, condition): (key, simulated) for prompt, condition, key, simulated in stored}
    field, rows = side_field(spec), []
    for rating in wanted_ratings(study, spec):
        prompt, job = rating.prompt, jobs.get(rating.key)
        if (prompt.key, rating.condition) not in stimuli:
            continue
        stimulus, simulated = stimuli[prompt.key, rating.condition]
        answers = job.params.get("answers", {}) if job else {}
        missing = job.failure if job and job.state == Job.State.FAILED else "" if answers else "pending"
        rated = (rating.judge, prompt.issue, getattr(rating.side, field), stimulus, prompt.key)
        rows += [
            (*rated, rating.condition, item.key, answers.get(item.key), missing, item.reverse, simulated)
            for item in spec.items
        ]
    table = pd.DataFrame(rows, columns=list(RATING_TYPES)).astype(RATING_TYPES)
    given = table.dropna(subset="answer")
    scores = score_answers(given["answer"], spec.scale, given["reversed"]).astype("float64")
    yield table.assign(score=scores.reindex(table.index), model_labelled=True)


def text_reviews(study: Study, sources: Sequence[str]) -> Chunks:
    columns: Columns = {
        "participant": ("assignment__participant__pseudonym", "text"),
        "source": ("assignment__participant__source", "text"),
        "position": ("assignment__position", "integer"),
        "judge": ("job__model", "text"),
        "label": ("label", "text"),
    }
    reviews = finished_reviews(study).filter(assignment__participant__source__in=sources)
    return (chunk.assign(model_labelled=True) for chunk in read_chunks(reviews, columns))


def text_flags(study: Study) -> pd.DataFrame:
    """The comments that the study's text judge finds fault with. They flag, and never exclude."""
    judge = study.approval.quality.text_judge or ""
    faulty = finished_reviews(study).filter(job__model=judge, label__in=FAULTS)
    rows = (faulty if judge else faulty.none()).values_list(
        "assignment__participant__pseudonym", "assignment__position", "label"
    )
    return pd.DataFrame(
        [
            (participant, block, TEXT_SIGNAL, f"Model-labelled by {judge}: the comment {FAULTS[label]}.")
            for participant, block, label in rows
        ],
        columns=["participant", "block", "signal", "reason"],
    ).astype({"block": "Int64"})
