"""What an approval study's judges gave, for its report, its export and its quality review."""

import pandas as pd
from django.db.models import QuerySet

from analysis.evidence.sample import side_field
from analysis.evidence.survey import ANSWER, BLOCK, STANCE, STIMULUS
from analysis.evidence.table import Chunks, Column, ComputedTable, Scope, StoredTable, given, pick, through
from analysis.models import TextReview
from analysis.text_review import FAULTS, finished_reviews
from evenhand.studies.models import Study
from generation.judging.ratings import wanted_ratings
from generation.models import JudgeRating

TEXT_SIGNAL = "text_review"


def read_judge_ratings(study: Study) -> pd.DataFrame | None:
    return next(JUDGE_RATINGS.read(Scope(study))) if study.approval.rating_judges else None


def _judge_ratings(scope: Scope) -> Chunks:
    study, spec = scope.study, scope.study.approval
    rated_by_key = {row.key: row for row in JudgeRating.objects.filter(study=study).select_related("job")}
    stored = study.stimuli.values_list("prompt__key", "condition__name", "key", "simulated")
    stimuli = {(prompt, condition): (key, simulated) for prompt, condition, key, simulated in stored}
    field, rows = side_field(spec), []
    for rating in wanted_ratings(study, spec):
        prompt, row = rating.prompt, rated_by_key.get(rating.key)
        if (prompt.key, rating.condition) not in stimuli:
            continue
        stimulus, simulated = stimuli[prompt.key, rating.condition]
        answers = (row and row.answers) or {}
        missing = "" if answers else row.why_missing if row else "pending"
        rated = (rating.judge, prompt.issue, getattr(rating.side, field), stimulus, prompt.key)
        rows += [
            (*rated, rating.condition, item.key, answers.get(item.key), missing, simulated)
            for item in spec.items
        ]
    yield pd.DataFrame(rows, columns=[name for name, c in JUDGE_RATINGS.columns.items() if c.value is None])


def _text_reviews(scope: Scope) -> QuerySet[TextReview]:
    return finished_reviews(scope.study).filter(assignment__participant__source__in=scope.sources)


JUDGE = {"judge": Column("text", "judge", "The study's name for the judging model")}
MODEL_LABELLED = Column("boolean", lambda *_: True, "Always true: a model gave this, not a person")
JUDGE_RATINGS = ComputedTable(
    "judge_ratings",
    "One row for each judge, response, side and item: a model's guess at how that side would answer.",
    {
        **given(JUDGE | STANCE | pick(STIMULUS, "stimulus", "prompt", "condition")),
        **given(pick(ANSWER, "item", "answer")),
        "missing": Column("text", None, "Why there is no answer: `pending`, or the failure"),
        "reversed": ANSWER["reversed"],
        **given(pick(STIMULUS, "stimulus_simulated")),
        "score": ANSWER["score"],
        "model_labelled": MODEL_LABELLED,
    },
    _judge_ratings,
)
TEXT_REVIEWS = StoredTable(
    "text_reviews",
    "One row for each comment that a judge reviewed.",
    {
        **through("assignment", pick(BLOCK, "participant", "source", "position")),
        **JUDGE,
        "label": Column(
            "text", "label", "`usable`, `off_topic`, `unintelligible`, `copied` or `machine_written`"
        ),
        "model_labelled": MODEL_LABELLED,
    },
    _text_reviews,
)


def text_flags(study: Study) -> pd.DataFrame:
    """Return the comments that the study's text judge finds fault with. They flag, and never exclude."""
    judge = study.approval.quality.text_judge or ""
    faulty = finished_reviews(study).filter(judge=judge, label__in=FAULTS)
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
