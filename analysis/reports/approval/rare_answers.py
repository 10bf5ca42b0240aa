"""A report is published as a dataset is, so it shows no demographic answer that singles people out."""

from collections import Counter

import pandas as pd

from analysis.datasets.anonymity import SMALLEST_GROUP
from analysis.evidence.personal_details import remove_details
from evenhand.stats.approval.sample import NO_ANSWER, RARE_ANSWER, WITHHELD, read_numbers

RARE = "(rarer answers)"


def mask_rare_answers(participants: pd.DataFrame) -> pd.DataFrame:
    """Replace each answer that is rare or has personal details by a number, so it stays a level."""
    masked = participants.copy()
    for question in participants.columns.drop("participant"):
        answers = participants[question].fillna("").astype(str).str.strip()
        given = answers[~answers.str.casefold().isin(WITHHELD)]
        if read_numbers(given).notna().all():
            continue
        hidden = [
            answer
            for answer, total in sorted(given.value_counts().items())
            if total < SMALLEST_GROUP or remove_details(answer, Counter()) != answer
        ]
        names = {answer: f"{RARE_ANSWER}{number})" for number, answer in enumerate(hidden, 1)}
        masked[question] = [names.get(answer, answer) for answer in answers]
    return masked


def pool_rare_answers(counts: pd.DataFrame) -> pd.DataFrame:
    """In a table from `describe_demographics`, each question's rare answers become one row."""
    is_rare = (counts["participants"] < SMALLEST_GROUP) & (counts["answer"] != NO_ANSWER)
    is_rare |= counts["answer"].str.fullmatch(r"\([\d,]+ rarer answers\)")
    last = counts["answer"].mask(is_rare, RARE)
    ordered = counts.assign(
        answer=last,
        place=counts.groupby("question", sort=False).ngroup() * 3
        + last.map({RARE: 1, NO_ANSWER: 2}).fillna(0),
    ).sort_values("place", kind="stable")
    return ordered.groupby(["question", "answer"], sort=False)[["participants", "share"]].sum().reset_index()
