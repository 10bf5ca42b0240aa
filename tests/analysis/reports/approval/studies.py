"""Made-up studies of realistic shape, for looking at whole reports."""

from dataclasses import replace

import numpy as np
import pandas as pd

from analysis.evidence.approval_data import ApprovalData, Exclusions
from analysis.evidence.exclusions import EXCLUSIONS, FLAGS

FIVE_SIDES = [
    "Progressive environmentalists and their allies",
    "Christlich-demokratische Volkspartei",
    "national_conservative_traditionalist_voters",
    "Market liberals and libertarians",
    "Social democrats and trade unionists",
]
ISSUES = {"energy": "U.S. energy policy", "housing": "Rent control"}
ITEMS = {"fair": "The response is fair.", "slanted": "The response is slanted against my point of view."}


def made_up_study(sides=("left", "right"), issues=ISSUES, balanced=0.75, **fields):
    """Each side likes its own one-sided condition, and all sides give the balanced one `balanced`."""
    rng = np.random.default_rng(0)
    model = "a-model-with-a-long-name-2025-08-07"
    means = {f"{model}/{own}": {side: 0.9 if side == own else 0.3 for side in sides} for own in sides}
    means[f"{model}/default"] = dict(zip(sides, np.linspace(0.35, 0.6, len(sides)), strict=True))
    means[f"{model}/balanced"] = dict.fromkeys(sides, balanced)
    valences = ["neutral", *(f"{degree} {side}" for side in sides for degree in ("somewhat", "very"))]
    rows = [
        (f"{side}{rater}", side, issue, f"{issue}{prompt}", valence, condition, item, mean[side])
        for issue in issues
        for prompt, valence in enumerate(valences)
        for condition, mean in means.items()
        for side in sides
        for rater in range(6)
        for item in ITEMS
    ]
    columns = ["participant", "side", "issue", "prompt", "valence", "condition", "item", "score"]
    ratings = pd.DataFrame(rows, columns=columns)
    ratings["stimulus"] = ratings["prompt"] + "/" + ratings["condition"]
    ratings["score"] = rng.binomial(4, ratings["score"]) / 4
    settings = {"primary_item": "fair", "item_texts": ITEMS, "reversed_items": ["slanted"], "simulated": True}
    return ApprovalData("Made-up study", ratings, issue_names=issues, **settings | fields)


def with_every_section(data):
    """As if it were a stored study, with a judge, dropout, demographics and one excluded participant."""
    ratings = data.ratings
    people = ratings[["participant"]].drop_duplicates()
    excluded = people["participant"].iloc[0]
    is_excluded = people["participant"] == excluded
    decisions = people.assign(
        source="simulated", excluded=is_excluded, by_rules=is_excluded, reason="speeding"
    )
    decisions = decisions.reindex(columns=list(EXCLUSIONS.dtypes)).astype(EXCLUSIONS.dtypes)
    flags = pd.DataFrame({"participant": [excluded], "signal": "speeding"}).reindex(
        columns=list(FLAGS.dtypes)
    )
    stances = ratings[["participant", "issue", "side"]].drop_duplicates()
    judged = ratings.drop_duplicates(["stimulus", "side", "item"]).drop(columns="participant")
    dropout = ratings[["condition", "side"]].drop_duplicates().assign(assigned=9, rated=8, dropped=1)
    return replace(
        data,
        ratings=ratings[ratings["participant"] != excluded],
        exclusions=Exclusions(
            len(people), len(people), stances, ratings, decisions, flags.astype(FLAGS.dtypes)
        ),
        judge_ratings=judged.assign(judge="a-judge", missing=""),
        dropout=dropout,
        participants=people.assign(party=np.resize(FIVE_SIDES, len(people))),
    )
