"""The units on which a judge and the people differ."""

import pandas as pd

from analysis.reports.labelling.evidence import LabelEvidence
from evenhand.spec.codebook import Question

COLUMNS = ["unit", "question", "judge", "judge_answer", "human_answers", "share_with_judge"]


def find_disputes(evidence: LabelEvidence) -> pd.DataFrame:
    """Return the answers of a judge that at most half of the people share, with the plainest cases first."""
    rows = []
    for question in evidence.labelled.codebook.closed:
        for answers in evidence.answers[question.key]:
            for unit, given in answers.checks.groupby("sample")["answer"].agg(list).items():
                if (judged := answers.judged.get(unit)) is not None and given.count(judged) <= len(given) / 2:
                    people = " | ".join(dict.fromkeys(_written(question, each) for each in given))
                    same = given.count(judged) / len(given)
                    rows.append((unit, question.key, answers.judge, _written(question, judged), people, same))
    return pd.DataFrame(rows, columns=COLUMNS).sort_values(
        "share_with_judge", kind="stable", ignore_index=True
    )


def _written(question: Question, answer: str | tuple[str, ...]) -> str:
    return question.cell(list(answer) if isinstance(answer, tuple) else answer)
