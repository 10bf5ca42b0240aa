"""Join the regression's covariates to those who rated, or to their blocks."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from evenhand.errors import InputError
from evenhand.stats.approval.sample import read_answers, require_columns
from evenhand.stats.ratings import Ratings, as_labels

BLOCK = ["participant", "stimulus"]


def read_covariates(
    participants: pd.DataFrame | None, covariates: Sequence[str], names: pd.Index, notes: list[str]
) -> pd.DataFrame:
    """The answers as text, with a row for each of `names`."""
    if not covariates:
        return pd.DataFrame()
    if participants is None:
        raise InputError(f"Covariate {covariates[0]!r} needs the participants' table. Give it as well.")
    answers = read_answers(participants, covariates)
    unknown = names.difference(answers.index)
    if len(unknown) == len(names):
        raise InputError(
            "Column 'participant': nobody who rated is in the participants' table, so the covariates "
            "cannot be joined. Use the same ids in both."
        )
    if len(unknown):
        notes.append(f"Participants with no row of covariates count as giving no answer: {len(unknown):,}.")
    return answers.reindex(names, fill_value="")


def read_block_covariates(
    block_answers: pd.DataFrame | None, covariates: Sequence[str], ratings: pd.DataFrame, data: Ratings
) -> pd.DataFrame:
    """The answers as text, with a row for each block of `data`, which was arranged from `ratings`."""
    if block_answers is None or not covariates:
        return pd.DataFrame()
    require_columns(block_answers, "block answers", BLOCK)
    given = pd.MultiIndex.from_arrays([as_labels(block_answers[column]).astype(str) for column in BLOCK])
    if given.has_duplicates:
        raise InputError("The block answers repeat a participant and stimulus. Keep one row for each.")
    counted = ratings[
        pd.to_numeric(ratings["score"], errors="coerce").notna() & (as_labels(ratings["side"]) != "")
    ]
    if "weight" in counted:
        counted = counted[pd.to_numeric(counted["weight"]).astype(float) > 0]
    labels = pd.DataFrame(
        {c: as_labels(counted[c]) for c in ("issue", "condition", "stimulus") if c in counted}
    )
    # The blocks number their stimuli in this order.
    stimuli = labels.drop_duplicates().sort_values(list(labels))["stimulus"].to_numpy(str)
    rated = [data.participants[data.blocks["participant"]], stimuli[data.blocks["stimulus"]]]
    answers = read_answers(block_answers.assign(participant=np.arange(len(given))), covariates)
    return answers.set_axis(given).reindex(pd.MultiIndex.from_arrays(rated), fill_value="")
