"""Pools the annotators' answers from several campaigns into one weighted sample."""

import pandas as pd

from evenhand.stats.validation.sampling import allow_for_unlabelled

COLUMNS = ["sample", "annotator", "stratum", "inclusion_probability", "answer"]


def pool_checks(answers: pd.DataFrame, final: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
    """One row for each unit and annotator, from the answers to one question. `sample` is the unit.

    `answers` has campaign, unit, annotator and answer. `final` has campaign, unit and the adjudicated answer,
    which replaces the annotators'. `frame` has a row for each unit that a campaign could draw: campaign,
    unit, stratum, drawn and inclusion_probability.

    A unit's weight is the number of campaigns that checked it, divided by the number that were expected to.
    That holds even if two campaigns share a seed.
    """
    if answers.empty:
        return pd.DataFrame(columns=COLUMNS)
    frame = frame.assign(sample=frame["unit"], stratum=frame["campaign"].astype(str) + " " + frame["stratum"])
    checked = frame.merge(answers[["campaign", "unit"]].drop_duplicates())
    allowed = (allow_for_unlabelled(own, frame[frame["drawn"]]) for _, own in checked.groupby("campaign"))
    chances = pd.concat(allowed).groupby("stratum")["inclusion_probability"].first()
    offered = frame[frame["unit"].isin(checked["unit"])]
    chance = offered["stratum"].map(chances).astype(float)
    # Where a campaign drew nothing from a stratum, its units still had their chance.
    finished = checked.groupby("campaign").size() / frame.groupby("campaign")["drawn"].sum()
    chance = chance.fillna(offered["inclusion_probability"] * offered["campaign"].map(finished).fillna(0))
    units = checked.groupby("unit")["stratum"]
    rows = answers.sort_values("campaign", kind="stable").drop_duplicates(["unit", "annotator"], keep="last")
    decided = dict(final.sort_values("campaign", kind="stable")[["unit", "answer"]].to_numpy().tolist())
    return rows.assign(
        sample=rows["unit"],
        stratum=rows["unit"].map(units.first()),
        inclusion_probability=rows["unit"].map(chance.groupby(offered["unit"]).sum() / units.size()),
        answer=[decided.get(unit, own) for unit, own in zip(rows["unit"], rows["answer"], strict=True)],
    )[COLUMNS].reset_index(drop=True)
