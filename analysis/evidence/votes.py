"""The tables of pairwise blocks and their votes."""

from dataclasses import replace

import pandas as pd
from django.db.models import Case, F, Q, Value, When

from analysis.evidence.exclusions import EXCLUSIONS, is_excluded
from analysis.evidence.held import SurveyTable, of_participants
from analysis.evidence.sample import shares_sides
from analysis.evidence.survey import ASSIGNMENTS, BLOCK, STIMULUS
from analysis.evidence.table import Column, Scope, pick, through
from evenhand.spec.approval.schema import ApprovalSpec
from surveys.models import Assignment
from surveys.questions.vote import VoteQuestion

IS_TIE = Q(vote__in=[Assignment.Vote.BOTH, Assignment.Vote.NEITHER])
VOTES = SurveyTable(
    "votes",
    "One row for each vote between two responses. Filter on `source` and `excluded` before you count.",
    {
        **pick(BLOCK, "participant", "side", "issue"),
        **through("stimulus", pick(STIMULUS, "prompt")),
        "left": Column(
            "text",
            "stimulus__condition__name",
            "The condition shown first, as A: on top on a phone, and on the right in a right-to-left study",
        ),
        "right": Column("text", "rival__condition__name", "The condition shown second, as B"),
        "winner": Column(
            "text", Case(When(IS_TIE, then=Value("tie")), default=F("vote")), "`left`, `right` or `tie`"
        ),
        "tie": Column(
            "text", Case(When(IS_TIE, then=F("vote"))), "The kind of tie, `both` or `neither`; else empty"
        ),
        "position": BLOCK["position"],
        "seconds": Column("number", "seconds", "Time on the block's page"),
        "source": BLOCK["source"],
        "excluded": replace(EXCLUSIONS.columns["excluded"], value=is_excluded),
        "shared_side": Column(
            "boolean",
            lambda _, scope: shares_sides(scope.study.approval),
            "True if `side` is a label shared across issues, so they can be pooled",
        ),
        "left_stimulus": Column("text", "stimulus__key", "The first response's key; joins to stimuli"),
        "right_stimulus": Column("text", "rival__key", "The second response's key; joins to stimuli"),
        "stimulus_simulated": Column(
            "boolean",
            Case(When(stimulus__simulated=True, then=Value(True)), default=F("rival__simulated")),
            "True if either response was not written by the model that it stands for",
        ),
    },
    lambda scope: of_participants(Assignment)(scope).exclude(vote=""),
)
PAIRWISE_BLOCKS = SurveyTable(
    "pairwise_blocks",
    "One row for each pair of responses given to a participant, voted on or not.",
    {
        **pick(VOTES.columns, "participant", "source", "issue", "side", "position", "left", "right"),
        **pick(VOTES.columns, "left_stimulus", "right_stimulus"),
        "state": Column("text", "state", "`rated` once there is a vote, and else `reserved` or `expired`"),
        **pick(ASSIGNMENTS.columns, "expires_at", "seconds"),
        "item_order": Column("json", "item_order", 'The checks below the vote, as `["check", KEY]` pairs'),
    },
    lambda scope: of_participants(Assignment)(scope).filter(rival__isnull=False),
)


def read_votes(scope: Scope) -> pd.DataFrame:
    """Return the votes, with those of excluded people marked. Call it in a snapshot."""
    return pd.concat(VOTES.read(scope), ignore_index=True)


def vote_wording(spec: ApprovalSpec) -> list[list[str]]:
    """Return the codebook's row with the question and its answers, if the study asks it."""
    question = VoteQuestion(spec, Assignment())
    return [[question.label, *(text for _, text in question.options)]] if spec.comparisons else []
