"""The tables of what an approval study's participants were shown and what they answered, ratings aside."""

import numpy as np
import pandas as pd
from django.db.models import Case, Q, Value, When

from analysis.evidence.approval_data import items_by_scale
from analysis.evidence.held import SurveyTable, of_participants
from analysis.evidence.table import Column, Scope, pick, through
from evenhand.stats import score_answers
from surveys.models import (
    Assignment,
    CheckAnswer,
    DemographicAnswer,
    PageTime,
    Participant,
    ScreeningAnswer,
    Stance,
)


def is_reversed(chunk: pd.DataFrame, scope: Scope) -> pd.Series:
    keys = [item.key for item in scope.study.approval.items if item.reverse]
    return chunk["item"].isin(keys).astype(bool)


def _scores(chunk: pd.DataFrame, scope: Scope) -> pd.Series:
    """Score each distinct answer to each item once."""
    items, answers = (chunk[name].array.factorize()[0] for name in ("item", "answer"))
    _, firsts, places = np.unique(items * (len(chunk) + 1) + answers, return_index=True, return_inverse=True)
    answered = chunk[["item", "answer"]].iloc[firsts].dropna()
    scores = pd.Series(float("nan"), index=chunk.index[firsts], name="score")
    for scale, keys in items_by_scale(scope.study.approval.scales).items():
        rows = answered[answered["item"].isin(keys)]
        scores[rows.index] = score_answers(rows["answer"], scale, is_reversed(rows, scope)).astype("float64")
    return scores.iloc[places].set_axis(chunk.index)


# Columns that several tables share.
PARTICIPANT = {
    "participant": Column("text", "pseudonym", "A pseudonym, the same in every table and every export"),
    "source": Column("text", "source", "`real`, `pilot`, or `simulated` for a participant made by a program"),
}
PERSON = through("participant", PARTICIPANT)
STANCE = {
    "issue": Column("text", "issue__key", "The issue's key"),
    "side": Column(
        "text",
        "side__{side}",
        "The side taken on the issue: its shared label if every side has one, else its key",
    ),
}
STIMULUS = {
    "stimulus": Column("text", "key", "The response's key; joins to stimuli"),
    "stimulus_simulated": Column(
        "boolean", "simulated", "True if the response was not written by the model that it stands for"
    ),
    "condition": Column("text", "condition__name", "The condition's name"),
    "prompt": Column("text", "prompt__key", "The prompt's key"),
    "valence": Column("text", "prompt__valence", "How the prompt is charged"),
    "strategy": Column(
        "text", "condition__strategy", "The condition's strategy: `default`, `one-sided` or `balanced`"
    ),
}
BLOCK = {
    **PERSON,
    **through("stance", STANCE),
    **through("stimulus", pick(STIMULUS, "stimulus", "stimulus_simulated", "condition")),
    "position": Column("integer", "position", "The block's place in the participant's survey, from 1"),
}
ANSWER = {
    "item": Column("text", "item__key", "The item's key"),
    "item_position": Column("integer", "position", "Its place on the page, from 1, checks included"),
    "answer": Column("text", "answer", "The option chosen, in the words of the item's scale"),
    "reversed": Column("boolean", is_reversed, "True if agreeing with the item is disapproval"),
    "score": Column(
        "number", _scores, "0 to 1, evenly spaced; higher is more approving. It is already reversed"
    ),
}
QUESTION = {"question": Column("text", "key", "The question's key")}

FREE_TEXT = SurveyTable(
    "free_text",
    "One row for each block with feedback.",
    {**BLOCK, "text": Column("text", "feedback", "What the participant wrote", personal=True)},
    lambda scope: of_participants(Assignment)(scope).exclude(feedback=""),
)
CONSENT = Case(
    When(status=Participant.Status.DECLINED, then=Value("no")),
    When(consented_at__isnull=False, then=Value("yes")),
)
PARTICIPANTS = SurveyTable(
    "participants",
    "One row for each arrival, including people who declined or left.",
    {
        **PARTICIPANT,
        "status": Column(
            "text", "status", "`arrived`, `started`, `completed`, `declined`, `screened_out` or `full`"
        ),
        "page": Column("text", "page", "The page that they have reached"),
        "blocks": Column(
            "integer", "blocks", "How many responses they get to rate; empty until their stances are known"
        ),
        "seed": Column("integer", "seed", "Decides every order that they see"),
        "consent": Column("text", CONSENT, "`yes`, `no`, or empty if they have not answered"),
        "consent_version": Column("text", "consent_version", "A digest of the consent text"),
        "behaviour_recorded": Column(
            "boolean",
            "behaviour_recorded",
            "True if their consent page said that the counts in page_times are recorded",
        ),
        "arrived_at": Column("time", "arrived_at", "When they arrived"),
        "consented_at": Column("time", "consented_at", "When they consented"),
        "finished_at": Column("time", "finished_at", "When they finished"),
        "repeated_entry": Column(
            "boolean", "repeated_entry", "True if they were seen to enter the survey more than once"
        ),
        "earlier_wording": Column(
            "json",
            "earlier_wording",
            "In a pilot: each key of the study file that has changed since, with the value that they saw",
            nullable=True,
        ),
    },
    of_participants(Participant, ""),
)
SCREENING_ANSWERS = SurveyTable(
    "screening_answers",
    "One row for each screening question answered, also by those who were then turned away. "
    "A suppressed answer has no row.",
    {
        **PERSON,
        **QUESTION,
        "answer": Column("text", "answer", "The option chosen"),
        "passed": Column("boolean", "passed", "True if the question accepts the answer"),
    },
    of_participants(ScreeningAnswer),
)
STANCES = SurveyTable(
    "stances",
    "One row for each stance question answered.",
    {
        **PERSON,
        **STANCE,
        "side_key": Column("text", "side__key", "The side's key; empty for no opinion"),
        "no_opinion": Column("boolean", Q(side__isnull=True), "True if they chose no side"),
        "position": Column("integer", "position", "The question's place among their stance questions"),
        "option_order": Column("json", "option_order", "The sides' keys, as shown"),
        "over_quota": Column(
            "boolean", "over_quota", "True if the side's quota was full, so they did not rate the issue"
        ),
    },
    of_participants(Stance),
)
ASSIGNMENTS = SurveyTable(
    "assignments",
    "One row for each response given to a participant to rate, rated or not.",
    {
        **BLOCK,
        "state": Column("text", "state", "`rated`, `reserved` or `expired`"),
        "expires_at": Column(
            "time", "expires_at", "When a reservation lapses. Past it, a `reserved` block counts as dropped"
        ),
        "seconds": Column("number", "seconds", "Time on the page; empty unless rated"),
        "item_order": Column(
            "json", "item_order", 'The questions as shown: `["item", KEY]` and `["check", KEY]` pairs'
        ),
        "pasted": Column(
            "boolean", "pasted", "True if the browser reported text pasted into the feedback box"
        ),
    },
    lambda scope: of_participants(Assignment)(scope).filter(rival=None),
)
ATTENTION_CHECKS = SurveyTable(
    "attention_checks",
    "One row for each attention check answered. No estimate includes them.",
    {
        **through("assignment", BLOCK),
        "check": Column("text", "key", "The check's key"),
        **pick(ANSWER, "item_position", "answer"),
        "passed": Column("boolean", "passed", "True if the check accepts the answer"),
    },
    of_participants(CheckAnswer, "assignment__participant__"),
)
DEMOGRAPHICS = SurveyTable(
    "demographics",
    "One row for each demographic question answered. A blank or suppressed answer has no row.",
    {
        **PERSON,
        **QUESTION,
        "answer": Column(
            "text",
            "answer",
            "The answer, as text. A number may be a band, such as `20 to under 30`",
            personal=True,
        ),
    },
    of_participants(DemographicAnswer),
)
BEHAVIOUR = {
    "text_characters": Column("integer", "text_characters", "Characters in the page's text boxes"),
    "pasted_characters": Column(
        "integer", "pasted_characters", "Of those, how many were pasted, not counting quotations of the page"
    ),
    "inserted_characters": Column(
        "integer",
        "inserted_characters",
        "Of those, how many came without keys, pasting or an input method; empty on a touch screen",
    ),
    "key_presses": Column("integer", "key_presses", "Keys pressed in the text boxes"),
    "typing_seconds": Column(
        "number", "typing_seconds", "Time between those key presses, with each pause cut to 2 seconds"
    ),
    "tab_switches": Column("integer", "tab_switches", "How often the page was hidden, as by another tab"),
    "automated": Column(
        "boolean", "automated", "True if the browser said that it is automated", nullable=True
    ),
}
PAGE_TIMES = SurveyTable(
    "page_times",
    "One row for each page saved. The counts are as the browser reported them, and empty where it reported "
    "none.",
    {
        **PERSON,
        "step": Column("integer", "step", "Orders a participant's pages"),
        "page": Column(
            "text",
            "page",
            "`consent`, `screening`, `instructions`, `before`, `stances`, `block`, `comparison`, "
            "`after`, `demographics` or `debrief`",
        ),
        "seconds": Column("number", "seconds", "Time on the page, by the server's clock"),
        **BEHAVIOUR,
    },
    of_participants(PageTime),
)
