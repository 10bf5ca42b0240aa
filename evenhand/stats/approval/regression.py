"""Regress the score on condition and side, prompt charge, issue, item and covariates."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from evenhand.errors import InputError
from evenhand.stats.approval.covariates import BLOCK, read_block_covariates, read_covariates
from evenhand.stats.approval.estimates import find_missing, share_unmatched
from evenhand.stats.approval.least_squares import (
    PromptErrors,
    cluster_by_prompt,
    cluster_two_ways,
    fit_least_squares,
)
from evenhand.stats.approval.prompts import (
    CHARGED,
    NEUTRAL,
    SOMEWHAT,
    VERY,
    arrange_with_valence,
    read_valence,
    shared_sides,
)
from evenhand.stats.approval.sample import NO_ANSWER, RARE_ANSWER, quote, read_numbers
from evenhand.stats.findings import Finding, as_family
from evenhand.stats.intervals import TAILS
from evenhand.stats.ratings import as_labels, order_raters
from evenhand.stats.sides import Sides

MOST_LEVELS = 100
UNKNOWN_CHARGE = "unknown"
CHARGE_LEVELS = (NEUTRAL, SOMEWHAT, CHARGED, VERY, UNKNOWN_CHARGE)
ERRORS = ["std_error", "ci_low", "ci_high", "p_value", "note"]
BY_PROMPT = [f"prompt_{name}" for name in ERRORS]
COLUMNS = ["term", "group", "reference", "estimate", *ERRORS, *BY_PROMPT, "p_family", "clear"]
MOST_TERMS = 2000
MOST_VALUES = 300_000_000  # terms times pairs of participant and stimulus
LEAST_CLUSTERS = 5
NO_ERROR = 1e-9
FEW_CLUSTERS = f"fewer than {LEAST_CLUSTERS} stimuli or participants to cluster by"
ONE_CLUSTER = "the level or its reference rests on one stimulus or one participant"
NEGATIVE = "the two-way clustered variance is negative"
NO_SPREAD = "the clusters show no spread"
FEW_PROMPTS = f"fewer than {LEAST_CLUSTERS} prompts or participants"
ONE_PROMPT = "it or a reference level rests on one prompt or one participant"
UNKNOWN_PROMPTS = "The ratings do not say which responses answer the same prompt."
UNEQUAL_PROMPTS = (
    "The condition and the reference answered different prompts, which could explain the difference."
)


class CannotRegress(Exception):
    """The data is sound, but this regression cannot be run on it. The message says why."""


@dataclass(frozen=True)
class Factor:
    """Each rating falls in one level. A numeric factor has one term, and `values`."""

    group: str
    terms: list[str]
    reference: str
    codes: np.ndarray  # for each rating, its term; -1 in the reference level
    values: np.ndarray | None = None  # standardised, which keeps years and timestamps accurate
    centre: float = 0.0
    spread: float = 1.0


@dataclass(frozen=True)
class RegressionResult:
    """The regression of the score. The table is empty if it cannot be run, and the notes say why.

    Attributes:
        table: term, group (constant, cell, charge, issue, item or covariate), reference (the level that
            the term is compared with), estimate, and two sets of errors. std_error, ci_low, ci_high (95%),
            p_value and note (why the error is NaN, else "") are clustered by stimulus and participant, as
            in the PARETO paper, and are too small for charge and issue. The same columns after "prompt_"
            are clustered by prompt and participant. p_family corrects prompt_p_value over all the terms,
            and clear says whether the term may be called a difference.
        notes: what was dropped, imputed or left undefined, as plain sentences.
        ratings, stimuli, participants: how many of each entered.
        dropped: the terms that could not be estimated.
        claims: a "term" finding for each term but the constant.
    """

    table: pd.DataFrame
    notes: list[str]
    ratings: int = 0
    stimuli: int = 0
    participants: int = 0
    dropped: list[str] = field(default_factory=list)
    claims: list[Finding] = field(default_factory=list)


def regress_approval(
    ratings: pd.DataFrame,
    *,
    participants: pd.DataFrame | None = None,
    covariates: Sequence[str] = (),
    sides: Sides = None,
    pool: bool | None = None,
    reference: str | None = None,
    block_answers: pd.DataFrame | None = None,
) -> RegressionResult:
    """Regress the score by least squares, with clustered errors.

    The terms are the cells of condition and side, prompt charge, issue, item and the covariates.
    Each reference level is the first in sorted order; for charge it is neutral.

    Args:
        ratings: the columns of `analyze_approval`, and optionally valence, as in `approval_by_prompt`.
        participants: participant, and a column for each covariate.
        covariates: columns of `participants`. A numeric one is mean-imputed and not centred. In a
            categorical one, no answer is the reference where any is missing.
        sides, pool: as in `analyze_approval`.
        reference: the condition whose first side the other cells are compared with.
        block_answers: participant, stimulus, and a column for each covariate that belongs to a block.

    Raises:
        InputError: naming the column at fault.

    >>> ratings = pd.DataFrame(
    ...     {"participant": n, "side": "left", "condition": name, "stimulus": n % 5, "score": n % 3 / 4 + up}
    ...     for name, up in {"a": 0, "b": 0.25}.items()
    ...     for n in range(30)
    ... )
    >>> regress_approval(ratings).table[["term", "reference", "estimate"]].round(2)
                 term reference  estimate
    0        constant                0.25
    1  cell: b × left  a × left      0.25
    """
    data = arrange_with_valence(ratings)
    notes: list[str] = []
    _check_reference(reference, data.blocks)
    covariates = [covariates] if isinstance(covariates, str) else list(dict.fromkeys(covariates))
    of_blocks = [c for c in covariates if block_answers is not None and c in block_answers and c not in BLOCK]
    of_people = [name for name in covariates if name not in of_blocks]
    answers = read_covariates(participants, of_people, data.participants, notes)
    if not answers.empty:
        # People who rated alike may differ in these, and their order decides the last digits.
        traits = answers.groupby([column for _, column in answers.items()]).ngroup().to_numpy()
        data = order_raters(data, traits[data.blocks["participant"]])
        answers = answers.loc[data.participants]
    blocks, people, person = data.blocks, data.participants, data.blocks["participant"].to_numpy()
    in_blocks = read_block_covariates(block_answers, of_blocks, ratings, data)
    items = data.items[:-1] or data.items
    block, item = np.nonzero(~np.isnan(data.scores[:, : len(items)]))
    stimulus, person = blocks["stimulus"].to_numpy()[block], person[block]
    # With a single prompt, the stimuli are the units that vary.
    prompt = pd.factorize(blocks["prompt" if blocks["prompt"].nunique() > 1 else "stimulus"])[0][block]
    issue = blocks["issue"].cat
    try:
        order = shared_sides(blocks, sides, pool)
        if order is None:
            raise CannotRegress("it pools the issues, and they do not share their sides")
        factors = [
            Factor("constant", ["constant"], "", np.zeros(len(block), np.int32)),
            _cell_factor(blocks, block, reference),
            *_charge_factors(blocks, block, order, notes),
            _categorical_factor("issue", "issue", list(issue.categories), issue.codes.to_numpy()[block]),
            _categorical_factor("item", "item", items, item),
            *(_covariate_factor(str(name), column, person, notes) for name, column in answers.items()),
            *(
                _covariate_factor(str(name), column, block, notes, "Blocks")
                for name, column in in_blocks.items()
            ),
        ]
        factors = [factor for factor in factors if factor.terms]
        _check_size(factors, len(blocks))
        table, dropped = _fit(factors, data.scores[block, item], stimulus, prompt, person)
    except CannotRegress as reason:
        return RegressionResult(pd.DataFrame(columns=COLUMNS), [f"There is no regression: {reason}."])
    stimuli = int(stimulus.max()) + 1
    notes += _describe_limits(table, dropped)
    named = "prompt" in ratings and (as_labels(ratings["prompt"]) != "").any()
    claims = _test_terms(
        table.iloc[1:],
        f"{len(block):,} ratings of {stimuli:,} stimuli by {len(people):,} participants",
        knows_prompts=named or blocks["condition"].nunique() == 1,
        unmatched=_find_unmatched(blocks, table),
    )
    if any(UNKNOWN_PROMPTS in claim.obstacles for claim in claims):
        notes.append(f"No term for charge or issue is called clear. {UNKNOWN_PROMPTS}")
    if doubted := [claim.subject["term"] for claim in claims if UNEQUAL_PROMPTS in claim.obstacles]:
        notes.append(f"Not called clear: {quote(doubted, 4)}. {UNEQUAL_PROMPTS}")
    table["p_family"] = [np.nan, *(claim.p_family for claim in claims)]
    table["clear"] = [False, *(claim.clear for claim in claims)]
    return RegressionResult(table[COLUMNS], notes, len(block), stimuli, len(people), dropped, claims)


def _find_unmatched(blocks: pd.DataFrame, table: pd.DataFrame) -> dict[str, float]:
    """For each cell's term, the share of prompts that only its condition or only the reference's has."""
    missing, cells = find_missing(blocks, None), table[table["group"] == "cell"]
    if cells.empty or not missing.to_numpy().any():
        return {}
    rated = blocks[["condition", "side"]].drop_duplicates().to_numpy()
    conditions = {f"{condition} × {side}": condition for condition, side in rated}
    reference = conditions[cells["reference"].iloc[0]]
    return {f"cell: {cell}": share_unmatched(missing, name, reference) for cell, name in conditions.items()}


def _test_terms(
    table: pd.DataFrame, covers: str, *, knows_prompts: bool, unmatched: dict[str, float]
) -> list[Finding]:
    def find_obstacles(row: dict[Hashable, Any]) -> tuple[str, ...]:
        if row["group"] in ("charge", "issue") and not knows_prompts:
            return (UNKNOWN_PROMPTS,)
        # Scores run from 0 to 1, so unmatched prompts can move a difference by their share at most.
        margin = max(row["prompt_ci_low"], -row["prompt_ci_high"])
        return (UNEQUAL_PROMPTS,) if 0 < margin < unmatched.get(row["term"], 0) else ()

    candidates = [
        Finding(
            "term",
            {"term": row["term"]} | ({"reference": row["reference"]} if row["reference"] else {}),
            *(row["estimate"], row["prompt_ci_low"], row["prompt_ci_high"], row["prompt_p_value"]),
            covers=covers,
            obstacles=find_obstacles(row),
        )
        for row in table.to_dict("records")
    ]
    return as_family("the regression's terms", candidates)


def _check_reference(reference: str | None, blocks: pd.DataFrame) -> None:
    rated = sorted(blocks["condition"].unique())
    if reference is not None and reference not in rated:
        raise InputError(
            f"The reference {reference!r} is not a condition with ratings. Choose from {quote(rated)}."
        )


def _check_size(factors: list[Factor], blocks: int) -> None:
    total = sum(len(factor.terms) for factor in factors)
    most = min(MOST_TERMS, MOST_VALUES // blocks)
    if total > most:
        largest = max(factors, key=lambda factor: len(factor.terms))
        raise CannotRegress(
            f"it would have {total:,} terms, and the most for this many ratings is {most:,}. "
            f"{len(largest.terms):,} are like “{largest.terms[0]}”: group those levels, or analyse fewer"
        )


def _fit(
    factors: list[Factor], score: np.ndarray, stimulus: np.ndarray, prompt: np.ndarray, person: np.ndarray
) -> tuple[pd.DataFrame, list[str]]:
    table = pd.DataFrame(
        [(t, f.group, f.reference, f.centre, f.spread) for f in factors for t in f.terms],
        columns=["term", "group", "reference", "centre", "spread"],
    )
    # A lone cluster's residuals sum to 0 within its level, so its variation would go uncounted.
    lone = [(_spans(factor, stimulus) == 1) | (_spans(factor, person) == 1) for factor in factors]
    table["alone"] = np.concatenate([levels[1:] | levels[0] for levels in lone])
    # The constant is the mean of the reference levels, so it is no surer than they are.
    table.loc[0, "alone"] = any(levels[0] for levels in lone)
    design = _build_design(factors)
    fit = fit_least_squares(design, score)
    if len(score) <= len(fit.kept):
        raise CannotRegress(f"it needs more ratings than terms, and there are only {len(score):,}")
    dropped = list(table["term"].drop(fit.kept))
    table = table.iloc[fit.kept].reset_index(drop=True)

    # Back from standardised covariates to their own units.
    restore = np.diag(1 / table["spread"].to_numpy())
    restore[0] -= (table["centre"] / table["spread"]).to_numpy()
    estimate = restore @ fit.estimates
    few = min(stimulus.max(), person.max()) + 1 < LEAST_CLUSTERS
    variance = np.full(len(table), np.nan)
    if not few:
        both = pd.factorize(stimulus * (person.max() + 1) + person)[0]
        variance = (restore @ cluster_two_ways(design, fit, stimulus, person, both) * restore).sum(axis=1)
    flat = np.sqrt(abs(variance)) * table["spread"] < NO_ERROR
    reasons = {FEW_CLUSTERS: np.isnan(variance), ONE_CLUSTER: table["alone"], NO_SPREAD: flat}
    note = np.select([*reasons.values(), variance < 0], [*reasons, NEGATIVE], "")
    error = np.sqrt(np.where(note == "", variance, np.nan))
    low, high = estimate + special.ndtri(TAILS)[:, None] * error
    p_value = 2 * special.ndtr(-abs(estimate / error))
    table = table.assign(estimate=estimate, std_error=error, ci_low=low, ci_high=high, p_value=p_value)
    table["note"] = note
    if min(prompt.max(), person.max()) + 1 < LEAST_CLUSTERS:
        return table.assign(**dict.fromkeys(BY_PROMPT, np.nan) | {"prompt_note": FEW_PROMPTS}), dropped
    return _add_prompt_errors(table, cluster_by_prompt(design, fit, restore, prompt, person)), dropped


def _add_prompt_errors(table: pd.DataFrame, errors: PromptErrors) -> pd.DataFrame:
    estimate, error = table["estimate"].to_numpy(), np.sqrt(errors.variance)
    reasons = {ONE_PROMPT: table["alone"] | errors.alone, NO_SPREAD: error * table["spread"] < NO_ERROR}
    note = np.select(list(reasons.values()), list(reasons), "")
    error = np.where(note == "", error, np.nan)
    # Two levels' scores differ by 1 at most. A slope has no such limit.
    limit = np.where(table["reference"] == "", np.inf, np.maximum(abs(estimate), 1))
    low, high = (estimate + special.stdtrit(errors.freedom, TAILS[:, None]) * error).clip(-limit, limit)
    p_value = 2 * special.stdtr(errors.freedom, -abs(estimate / error))
    return table.assign(**dict(zip(BY_PROMPT, (error, low, high, p_value, note), strict=True)))


def _build_design(factors: list[Factor]) -> sparse.csr_array:
    shape = (len(factors[0].codes), len(factors))
    columns, values = np.empty(shape, np.int32), np.empty(shape)
    start = 0
    for position, factor in enumerate(factors):
        columns[:, position] = start + factor.codes.clip(0)
        values[:, position] = factor.codes >= 0 if factor.values is None else factor.values
        start += len(factor.terms)
    starts = np.arange(0, values.size + 1, len(factors), dtype=np.int32)
    design = sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(shape[0], start))
    design.eliminate_zeros()
    return design


def _spans(factor: Factor, cluster: np.ndarray) -> np.ndarray:
    """For the reference and then each term, whether it spans 0, 1, or 2 or more clusters."""
    level = factor.codes + 1
    example = np.full(len(factor.terms) + 1, -1)
    example[level] = cluster
    others = np.bincount(level[cluster != example[level]], minlength=len(example))
    return (example >= 0).astype(int) + (others > 0)


def _describe_limits(table: pd.DataFrame, dropped: list[str]) -> list[str]:
    notes = [
        f"No error or interval for {quote(list(rows['term']), 4)}: {reason}."
        for reason, rows in table[table["prompt_note"] != ""].groupby("prompt_note")
    ]
    if dropped:
        notes.append(
            "These terms are dropped, because they do not vary or earlier terms already account for them: "
            f"{quote(dropped, len(dropped))}. Those earlier terms include their effects."
        )
    return notes


def _categorical_factor(group: str, name: str, levels: list[str], codes: np.ndarray) -> Factor:
    """The first level that occurs is the reference."""
    present = np.bincount(codes, minlength=len(levels)) > 0
    reference, *others = (level for level, occurs in zip(levels, present, strict=True) if occurs)
    numbers = (present.cumsum() - 2).astype(np.int32)
    return Factor(group, [f"{name}: {level}" for level in others], reference, numbers[codes])


def _cell_factor(blocks: pd.DataFrame, block: np.ndarray, reference: str | None) -> Factor:
    cells = blocks.assign(later=blocks["condition"] != reference).groupby(
        ["later", "condition", "side"], observed=True
    )
    levels = [f"{condition} × {side}" for _, condition, side in cells.size().index]
    return _categorical_factor("cell", "cell", levels, cells.ngroup().to_numpy()[block])


def _charge_factors(
    blocks: pd.DataFrame, block: np.ndarray, sides: list[str], notes: list[str]
) -> list[Factor]:
    valence = blocks["valence"].cat.remove_unused_categories().cat
    charges = [read_valence(name, sides).charge or UNKNOWN_CHARGE for name in valence.categories]
    unread = [name for name, c in zip(valence.categories, charges, strict=True) if c == UNKNOWN_CHARGE]
    shown = quote([name or "(blank)" for name in unread])
    if set(charges) == {UNKNOWN_CHARGE}:
        reason = "no prompt has a valence" if unread == [""] else f"the valences ({shown}) do not give it"
        notes.append(f"Prompt charge (neutral, somewhat or very) is not in the regression: {reason}.")
        return []
    if unread:
        notes.append(f"Valences that give no charge share the level “{UNKNOWN_CHARGE}”: {shown}.")
    codes = np.array([CHARGE_LEVELS.index(charge) for charge in charges])[valence.codes]
    return [_categorical_factor("charge", "charge", list(CHARGE_LEVELS), codes[block])]


def _covariate_factor(
    name: str, answers: pd.Series, person: np.ndarray, notes: list[str], units: str = "Participants"
) -> Factor:
    """`answers` has the text of each participant or block, and `person` each rating's place in it."""
    numbers, given = read_numbers(answers), answers != ""
    if given.any() and numbers[given].notna().all():
        values = numbers.to_numpy()[person]
        centre = float(np.nanmean(values))
        if not given.all():
            notes.append(f"{units} with no {name} get its mean, {centre:.6g}: {(~given).sum():,}.")
        values = np.nan_to_num(values - centre) * (numbers.nunique() > 1)
        spread = float(values.std()) or 1.0
        return Factor(
            "covariate", [name], "", np.zeros(len(person), np.int32), values / spread, centre, spread
        )

    # As the reference, a rare answer would leave every other level without a usable error.
    levels = sorted(answers.unique(), key=lambda level: (level.startswith(RARE_ANSWER), level))
    codes = pd.Index(levels).get_indexer(pd.Index(answers))
    texts = list(answers[given & numbers.isna()].unique())
    mostly_numbers = numbers.notna().sum() > given.sum() / 2
    strays = f" It is not read as numbers because of {quote(sorted(texts), 3)}." if mostly_numbers else ""
    if len(levels) > MOST_LEVELS:
        raise CannotRegress(
            f"covariate {name!r} has {len(levels):,} different answers, and the most is {MOST_LEVELS}."
            f"{strays} Correct or group its answers, or leave it out"
        )
    if strays:
        notes.append(f"Covariate {name!r} is taken as categories.{strays}")
    if len(levels) == 1:
        reason = "everyone gave the same answer" if given.any() else "nobody who rated has an answer"
        notes.append(f"Covariate {name!r} is dropped: {reason}.")
    return _categorical_factor("covariate", name, [level or NO_ANSWER for level in levels], codes[person])
