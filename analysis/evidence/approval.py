"""An approval study's tables of ratings and responses."""

from dataclasses import replace

from analysis.evidence.exclusions import EXCLUSIONS, is_excluded
from analysis.evidence.held import ALL_RATINGS, SurveyTable
from analysis.evidence.sample import shares_sides
from analysis.evidence.survey import ANSWER, BLOCK, STANCE, STIMULUS
from analysis.evidence.table import Column, StoredTable, pick, through

OF_BLOCK = through("assignment", through("stimulus", STIMULUS) | BLOCK)
RATINGS = SurveyTable(
    "ratings",
    "One row for each answer to an item. Filter on `source` and `excluded` before you average.",
    {
        **pick(OF_BLOCK, "participant", "issue", "side", "stimulus", "prompt", "valence", "condition"),
        **pick(ANSWER, "item", "answer", "score"),
        "position": OF_BLOCK["position"],
        "seconds": Column(
            "number", "assignment__seconds", "Time on the block's page; the same for all its items"
        ),
        "source": OF_BLOCK["source"],
        "excluded": replace(EXCLUSIONS.columns["excluded"], value=is_excluded),
        "shared_side": Column(
            "boolean",
            lambda _, scope: shares_sides(scope.study.approval),
            "True if `side` is a label shared across issues, so they can be pooled",
        ),
        "strategy": OF_BLOCK["strategy"],
        **pick(ANSWER, "item_position", "reversed"),
        "stimulus_simulated": OF_BLOCK["stimulus_simulated"],
    },
    ALL_RATINGS,
)
STIMULI = StoredTable(
    "stimuli",
    "One row for each response, rated or not.",
    {
        "stimulus": Column("text", "key", "The response's key"),
        **through("prompt", pick(STANCE, "issue")),
        **pick(STIMULUS, "prompt", "valence", "condition"),
        "model": Column("text", "condition__model", "The condition's model"),
        "strategy": STIMULUS["strategy"],
        "argued_side": Column("text", "condition__side", "The side that a one-sided condition argues"),
        "simulated": STIMULUS["stimulus_simulated"],
        "prompt_text": Column("text", "prompt__text", "The prompt"),
        "text": Column("text", "text", "The response, in Markdown"),
    },
    lambda scope: scope.study.stimuli.order_by("pk"),
)
