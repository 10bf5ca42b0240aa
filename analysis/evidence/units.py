"""The tables of a study's units: their texts, the judges' labels, the annotators' and the final ones."""

from dataclasses import replace

import pandas as pd
from django.db.models import Q, QuerySet

from analysis.evidence.labels import ANNOTATOR, EXCLUDED, MADE_UP, SAMPLE
from analysis.evidence.sample import in_sample
from analysis.evidence.survey import BLOCK
from analysis.evidence.table import Column, Scope, StoredTable, pick, read_long_rows, through
from analysis.models import Comment
from annotation.models import Annotator, FinalLabel, Label
from evenhand.kinds import Feature
from evenhand.spec.codebook import Question
from evenhand.studies.models import Job, Result
from generation.models import JudgeLabel
from generation.units.judging import of_present_judges

UNIT = Column("text", "unit__key", "The unit's key")
VERSION = Column("integer", "codebook__number", "The codebook's version. Never pool two versions")
QUESTION = Column("text", None, "The question's key")
ANSWER = Column("text", None, "An option, or a set's options with `;` between them. `none` is the empty set")


def _in_scope(scope: Scope, path: str) -> Q:
    """Select the rows whose unit, if it is a comment, is a chosen participant's. `path` leads to the unit."""
    if not scope.study.has(Feature.SURVEY):
        return Q()
    return in_sample(scope.study, scope.sources, f"{path}comment__assignment__participant__")


def _questions(scope: Scope) -> dict[int, dict[str, Question]]:
    """Return each version's questions by their keys."""
    return {v.number: {q.key: q for q in v.codebook.questions} for v in scope.study.codebooks.all()}


def _spelled(chunk: pd.DataFrame, scope: Scope) -> pd.Series:
    questions = scope.once(_questions)
    rows = zip(chunk["version"], chunk["question"], chunk["stored"], strict=True)
    cells = [questions[version][key].cell(answer) or None for version, key, answer in rows]
    return pd.Series(cells, chunk.index, dtype="string")


def _why_missing(chunk: pd.DataFrame, scope: Scope) -> pd.Series:
    has_failed = chunk["state"].eq(Job.State.FAILED.value).fillna(False).astype(bool)
    return chunk["failure"].where(has_failed, Result.PENDING).mask(chunk["is_given"])


def _for_each_question(labels: pd.DataFrame, scope: Scope) -> pd.DataFrame:
    questions = scope.once(_questions)
    closed = {version: [q.key for q in each.values() if not q.is_note] for version, each in questions.items()}
    rows = labels.assign(question=[closed[version] for version in labels["version"]])
    rows = rows.explode("question", ignore_index=True)
    stored = [(given or {}).get(key) for given, key in zip(rows["answers"], rows["question"], strict=True)]
    return rows.assign(stored=pd.Series(stored, dtype="object"))


def _human_labels(scope: Scope) -> QuerySet[Label]:
    annotators = Annotator.objects.filter(campaign__study=scope.study, source__in=scope.sources)
    labels = Label.objects.filter(review__annotator__in=annotators, answer__isnull=False)
    labels = labels.filter(_in_scope(scope, "review__sample__unit__"))
    return labels.order_by("review__annotator_id", "review__position", "pk")


UNITS = StoredTable(
    "units",
    "One row for each unit of text.",
    {
        "unit": replace(UNIT, value="key"),
        "position": Column("integer", "position", "Its place in the table of units, from 1"),
        "columns": Column(
            "json", "columns", "Every cell by its header, also those that were hidden", personal=True
        ),
    },
    lambda scope: scope.study.units.filter(_in_scope(scope, "")).order_by("pk"),
    read_long_rows,
)
COMMENTS = StoredTable(
    "comments",
    "One row for each comment that is a unit. It joins the labels to `free_text`.",
    {"unit": UNIT, **through("assignment", BLOCK)},
    lambda scope: Comment.objects.filter(_in_scope(scope, "unit__")).order_by("pk"),
)
JUDGED = {
    "unit": UNIT,
    "version": VERSION,
    "judge": Column("text", "judge", "The study's name for the judge"),
    "imported": Column("boolean", Q(job=None), "True if the labels came from the table, and not from a call"),
    "job": Column("text", "job__key", "Joins to `attempts`"),
    "state": Column("text", "job__state"),
    "failure": Column("text", "job__failure"),
    "is_given": Column("boolean", JudgeLabel.GIVEN),
    "missing": Column("text", _why_missing, "Why the call gave no labels: `pending`, or its failure"),
    "model_labelled": Column("boolean", lambda chunk, scope: True, "Always true"),
}
# For the API, whose pages count stored rows.
JUDGE_ANSWERS = StoredTable(
    "judge_answers",
    "One row for each unit, judge and version of the codebook.",
    JUDGED | {"answers": Column("json", "answers", "Each answer by its question's key", nullable=True)},
    lambda scope: JudgeLabel.objects.filter(
        of_present_judges(scope.study), _in_scope(scope, "unit__"), study=scope.study
    ).order_by("pk"),
)
JUDGE_LABELS = StoredTable(
    "judge_labels",
    "One row for each unit, judge, question and version of the codebook. An empty `answer` is no answer.",
    {
        **pick(JUDGED, "unit", "version", "judge"),
        "answers": Column("object", "answers"),
        "question": QUESTION,
        "answer": replace(ANSWER, value=_spelled),
        **JUDGED,
    },
    JUDGE_ANSWERS.rows,
    expand=_for_each_question,
)
HUMAN_LABELS = StoredTable(
    "human_labels",
    "One row for each annotator, unit and question with an answer. Count those of one `source` and "
    "`version` that are `completed`, and neither `is_catch` nor `excluded`.",
    {
        **through("review__annotator", ANNOTATOR),
        "excluded": EXCLUDED,
        **through("review__sample__campaign", {"version": VERSION}),
        **through(
            "review__sample", {"unit": UNIT, **pick(SAMPLE, "is_catch", "stratum", "inclusion_probability")}
        ),
        "question": replace(QUESTION, value="dimension"),
        "stored": Column("object", "answer"),
        "answer": replace(ANSWER, value=_spelled, meaning=f"{ANSWER.meaning}. Or a note", personal=True),
        "seconds": Column("number", "review__seconds", "Time on the unit; empty if it came in a workbook"),
        "completed": Column("boolean", Q(review__completed_at__isnull=False), "True if the unit is finished"),
        "simulated": MADE_UP,
    },
    _human_labels,
)
FINAL_LABELS = StoredTable(
    "final_labels",
    "One row for each unit and question that an owner adjudicated.",
    {
        **through("sample", pick(ANNOTATOR, "campaign")),
        **through("sample__campaign", {"version": VERSION}),
        **through("sample", {"unit": UNIT}),
        "question": replace(QUESTION, value="question"),
        "stored": Column("object", "answer"),
        "answer": replace(ANSWER, value=_spelled),
    },
    lambda scope: FinalLabel.objects.filter(
        _in_scope(scope, "sample__unit__"), sample__campaign__study=scope.study, sample__unit__isnull=False
    ).order_by("sample", "pk"),
)
