"""Which of a judge's verdicts its campaigns speak for, and which nobody checked."""

import pandas as pd

from analysis.formatting import count, listing

# A sample is stratified by the first two, so each of their groups needs labels of its own. It is drawn at
# random from the others, and so speaks for any of their groups that existed at the time.
STRATIFIED = {"model": "model", "pair_category": "pair category"}
RANDOM = {"country_pair": "country pair", "template": "scenario", "task": "task"}
PLURALS = {"pair category": "pair categories"}


def covered_verdicts(
    verdicts: pd.DataFrame, labels: pd.DataFrame, frame: frozenset[tuple[str, str]] | None
) -> pd.Series:
    """Whether each verdict could have been drawn, and is of a model and a category that have labels."""
    covered = pd.Series(True, verdicts.index)
    if frame is not None:
        keys = zip(verdicts["pair"], verdicts["model"], strict=True)
        covered = pd.Series([key in frame for key in keys], verdicts.index, dtype=bool)
    for column in (column for column in STRATIFIED if column in labels):
        covered &= verdicts[column].isin(labels[column])
    return covered


def name_unchecked(verdicts: pd.DataFrame, covered: pd.Series) -> str:
    """The verdicts that are not covered, as a phrase such as "the model birch". Empty if there are none."""
    parts, rest = [], verdicts[~covered]
    for column, noun in (STRATIFIED | RANDOM).items():
        whole = ~rest[column].isin(verdicts.loc[covered, column])
        if names := sorted(set(rest.loc[whole, column])):
            parts.append(f"the {noun if len(names) == 1 else PLURALS.get(noun, noun + 's')} {listing(names)}")
        rest = rest[~whole]
    if len(rest):
        parts.append(f"{count(len(rest), 'verdict')} that came after the sample was drawn")
    return ", or on ".join(parts)
