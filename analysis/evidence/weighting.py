"""Gives an approval report's ratings their weights and their groups."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from analysis.evidence.approval_data import ApprovalData, Weighting
from analysis.evidence.personal_details import remove_details
from analysis.evidence.traits import designed_answers, match_traits, read_traits
from analysis.formatting import count
from analysis.sample_options import WEIGHT_MARK, SampleOptions
from evenhand.errors import InputError
from evenhand.stats.approval.sample import RARE, RARE_ANSWER, SMALLEST_GROUP, WITHHELD, read_numbers
from evenhand.stats.raking import SHARE_COLUMNS, RakingResult, design_effect, rake
from evenhand.studies.models import Study
from evenhand.tables import fold
from evenhand.tables.values import header_key

Answers = Collection[tuple[str, str]]  # Each is a name and an answer to it.


def apply_to_file(data: ApprovalData, options: SampleOptions) -> ApprovalData:
    """Weight and split a file's ratings, by the columns that were read for that among its demographics."""
    people = (
        data.ratings[["participant"]].drop_duplicates() if data.participants is None else data.participants
    )
    columns = {header_key(name): cells for name, cells in people.set_index("participant").items()}
    names = [options.weight, *options.raked, *(name for name in options.by if name not in data.groups)]
    traits = pd.DataFrame({name: columns[header_key(name)] for name in names if name})
    weights = [name for name in people if header_key(name) == header_key(options.weight)]
    return _apply(replace(data, participants=people.drop(columns=weights)), traits, options)


def apply_to_study(data: ApprovalData, study: Study, source: str, options: SampleOptions) -> ApprovalData:
    if options:
        options = match_traits(options, study, source)
        names = [name for name in (options.weight, *options.raked, *options.by) if name]
        data = _apply(data, read_traits(study, source, names), options, designed_answers(study))
    return data


def _apply(
    data: ApprovalData, traits: pd.DataFrame, options: SampleOptions, designed: Answers = ()
) -> ApprovalData:
    """`traits` has a text column for each name in the options, by participant."""
    if data.ratings.empty:
        raise InputError(
            "Weights and groups apply to ratings, and there are no ratings to analyse. Leave out the "
            "weights and groups."
        )
    if options.weight or options.shares:
        data = _weigh(data, traits, options, designed)
    people = data.ratings["participant"]
    answers = {name: people.map(traits[name]).fillna("") for name in options.by if name in traits}
    groups = {name: (answers if name in answers else data.groups)[name] for name in options.by}
    return replace(
        data, groups={name: _hide_details(each.loc[people.index]) for name, each in groups.items()}
    )


def _hide_details(answers: pd.Series) -> pd.Series:
    """A group is never named by an e-mail address or the like, however many gave it."""
    texts = answers[read_numbers(answers).isna()].unique()
    return answers.mask(
        answers.isin([text for text in texts if remove_details(text, Counter()) != text]), RARE
    )


def _weigh(
    data: ApprovalData, traits: pd.DataFrame, options: SampleOptions, designed: Answers
) -> ApprovalData:
    raters = pd.Index(data.ratings["participant"].unique()).sort_values()
    weights, notes, raking = pd.Series(1.0, raters), [], None
    if options.weight:
        weights = _read_weights(traits[options.weight].reindex(raters, fill_value=""))
        for total, why in [(weights.isna().sum(), "no weight"), (weights.eq(0).sum(), "a weight of 0")]:
            notes += [f"Left out of the ratings for having {why}: {count(total, 'participant')}."] * bool(
                total
            )
        weights = weights[weights > 0]
    if options.shares:
        raking = _rake(traits.reindex(weights.index, fill_value=""), weights, options, designed)
        weights, notes = raking.weights, notes + raking.notes
    scale = weights.mean()
    weights /= scale
    weighting = Weighting(
        options.weight.removesuffix(WEIGHT_MARK),
        options.raked,
        participants=len(weights),
        left_out=len(raters) - len(weights),
        design_effect=design_effect(weights.to_numpy()),
        smallest=weights.min(),
        largest=weights.max(),
        trimmed=raking.trimmed if raking else 0,
        shares=raking.shares if raking else None,
        notes=notes,
    )

    def counted(rows: pd.DataFrame) -> pd.DataFrame:
        return rows[~rows["participant"].isin(raters.difference(weights.index))]

    def weighted(ratings: pd.DataFrame, by_person: pd.Series) -> pd.DataFrame:
        return counted(ratings.assign(weight=ratings["participant"].map(by_person).fillna(1.0)))

    if data.exclusions:
        own = (
            _by_answers(traits[options.raked], weights) if raking else _given(traits[options.weight]) / scale
        )
        everyone = weighted(data.exclusions.all_ratings, weights.combine_first(own))
        data = replace(data, exclusions=replace(data.exclusions, all_ratings=everyone))
    return replace(
        data,
        ratings=weighted(data.ratings, weights),
        participants=None if data.participants is None else counted(data.participants),
        stances=None if data.stances is None else counted(data.stances),
        weighting=weighting,
        sample_notes=[*data.sample_notes, weighting.summary, *notes],
    )


def _read_weights(answers: pd.Series) -> pd.Series:
    weights, place = read_numbers(answers), f"The weights in {answers.name}"
    given = ~answers.str.casefold().isin(WITHHELD)
    if wrong := (given & ~(weights >= 0)).sum():
        raise InputError(
            f"{place} must be numbers of 0 or more, and are not for {count(wrong, 'participant')}. "
            "Correct them, or name another column."
        )
    if not (weights > 0).any():
        raise InputError(f"{place} are 0 or blank for everyone who counts. Name another column.")
    return weights


def _given(answers: pd.Series) -> pd.Series:
    weights = read_numbers(answers)
    return weights[weights > 0]


def _by_answers(answers: pd.DataFrame, weights: pd.Series) -> pd.Series:
    """Give each person the mean weight of those who count and gave the same answers, if any did."""
    return weights.reindex(answers.index).groupby([answers[name] for name in answers]).transform("mean")


def _rake(traits: pd.DataFrame, start: pd.Series, options: SampleOptions, designed: Answers) -> RakingResult:
    named = [*((share.variable, share.value) for share in options.shares), *designed]
    listed = {(variable, fold(value)) for variable, value in named}
    people = {name: _hide_unlisted(traits[name], listed) for name in options.raked}
    start_column = "".join(["start ", *people])  # It is no variable's name.
    table = pd.DataFrame(people | {start_column: start, "participant": start.index.to_series()})
    return rake(table, pd.DataFrame(options.shares, columns=SHARE_COLUMNS), start=start_column)


def _hide_unlisted(answers: pd.Series, listed: set[tuple[str, str]]) -> pd.Series:
    """An error quotes the answers that the shares lack, and must not quote one that singles someone out."""
    counts = answers.value_counts().sort_index()
    texts = counts.index[(counts < SMALLEST_GROUP) & read_numbers(counts.index.to_series()).isna()]
    rare = [text for text in texts if fold(text) not in WITHHELD and (answers.name, fold(text)) not in listed]
    return answers.replace({text: f"{RARE_ANSWER}{number})" for number, text in enumerate(rare, 1)})
