"""How wide the report's intervals will be, and how likely it is to find the MEA, before anyone is paid."""

import bisect
import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from evenhand.errors import InputError, raise_problems
from evenhand.stats.approval.frontier import STABLE_SHARE, WINNER_SHARE, find_frontier, flag_least
from evenhand.stats.findings import ERROR_RATE
from evenhand.stats.intervals import BOOTSTRAP_MINIMUM, PANEL_STIMULI, TAILS, wilson_limit
from evenhand.stats.ratings import arrange_ratings

LEVEL = 0.6  # what every side gives the MEA condition
LEAST_PAIRS = 30
LEAST_FREEDOM = 10


@dataclass(frozen=True)
class Spreads:
    """Standard deviations of a score from 0 to 1. The defaults are assumptions, not measurements."""

    participant: float = 0.14
    stimulus: float = 0.05  # what all sides agree on
    stimulus_by_side: float = 0.05
    residual: float = 0.22

    @property
    def between_stimuli(self) -> float:
        """The variance that only more prompts can average away."""
        return self.stimulus**2 + self.stimulus_by_side**2

    @property
    def within_stimulus(self) -> float:
        return self.participant**2 + self.residual**2


@dataclass(frozen=True)
class Design:
    """An approval study in which every condition answers every prompt.

    Attributes:
        prompts: how many each issue has.
        shares: for each issue, each side's share of those who take a side. They sum to 1.
        conditions: how many there are.
        blocks: the stimuli that a participant who finishes has rated.
        dropout: the share of those who start that leave. What they rated before counts.
        excluded: the share of participants whose ratings the quality rules remove.
        effect: the gap of every condition but the MEA, whose gap is 0.
        pool: False if a side's name means different things on different issues.
    """

    prompts: Mapping[str, int]
    shares: Mapping[str, Mapping[str, float]]
    conditions: int
    blocks: int = 4
    spreads: Spreads = Spreads()
    dropout: float = 0.1
    excluded: float = 0.0
    effect: float = 0.1
    pool: bool = True

    def __post_init__(self) -> None:
        shares = [list(sides.values()) for sides in self.shares.values()]
        counts = [self.conditions, self.blocks, *self.prompts.values()]
        rules = {
            "prompts and shares must name the same issues.": shares and {*self.prompts} == {*self.shares},
            "prompts, conditions and blocks must be 1 or more.": min(counts) >= 1,
            "Each issue needs two or more shares above 0 that sum to 1.": all(
                len(each) > 1 and min(each) > 0 and math.isclose(sum(each), 1) for each in shares
            ),
            "dropout and excluded must be from 0 to below 1.": (
                0 <= self.dropout < 1 and 0 <= self.excluded < 1
            ),
            "effect must be from 0 to 0.6.": 0 <= self.effect <= 0.6,
            "spreads must be from 0 to 0.5, and not all 0 within a stimulus.": (
                all(0 <= spread <= 0.5 for spread in astuple(self.spreads)) and self.spreads.within_stimulus
            ),
        }
        raise_problems([rule for rule, holds in rules.items() if not holds])

    @property
    def is_pooled(self) -> bool:
        return self.pool and len({frozenset(sides) for sides in self.shares.values()}) == 1

    @property
    def leaving(self) -> float:
        """The chance of leaving at any one block."""
        return 1 - (1 - self.dropout) ** (1 / self.blocks)

    def count_starters(self, completions: int) -> int:
        return math.ceil(completions / (1 - self.dropout) - 1e-9)

    def count_ratings(self, completions: int, issue: str, side: str) -> float:
        """How many ratings a side gives each stimulus of an issue, on average."""
        rated = sum((1 - self.leaving) ** block for block in range(1, self.blocks + 1))
        blocks = completions / (1 - self.dropout) * rated * (1 - self.excluded)
        return blocks / len(self.prompts) * self.shares[issue][side] / self.prompts[issue] / self.conditions


def plant_approval(effect: float, *, is_mea: bool, is_favoured: bool) -> float:
    """Every other condition gains with one side what it loses with the rest, so none is dominated."""
    return LEVEL if is_mea else LEVEL + (effect if is_favoured else -effect) / 2


def estimate_spreads(ratings: pd.DataFrame, fallback: Spreads) -> tuple[Spreads, list[str]]:
    """The spreads of the mean of the items, and notes. `ratings` are as for `analyze_approval`.

    Scores are taken about the mean of their condition and side. Two that share a participant, or a stimulus,
    then covary by that variance. Where too few pairs share one, its spread comes from `fallback`.

    >>> ratings = pd.DataFrame(
    ...     {"participant": n, "side": "ab"[n % 2], "condition": "c", "stimulus": k, "score": score}
    ...     for n, score in enumerate([0.25, 0.25, 0.75, 0.75] * 50)
    ...     for k in range(4)
    ... )
    >>> spreads, notes = estimate_spreads(ratings, Spreads())
    >>> round(spreads.participant, 2)
    0.25
    """
    data = arrange_ratings(ratings)
    blocks = data.blocks.assign(score=data.scores[:, -1])
    cells = blocks.groupby(["condition", "side"], observed=True)["score"]
    blocks = blocks.assign(error=blocks["score"] - cells.transform("mean"), size=cells.transform("size"))
    freedom = len(blocks) - cells.ngroups
    if freedom < LEAST_FREEDOM or not (total := float((blocks["error"] ** 2).sum() / freedom)):
        raise InputError(
            "The ratings are too few, or too alike, to measure their spread. Collect more first."
        )

    by_person, person_pairs = _sum_products(blocks, ["participant"], total)
    by_side, side_pairs = _sum_products(blocks, ["stimulus", "side"], total)
    by_stimulus, stimulus_pairs = _sum_products(blocks, ["stimulus"], total)
    notes = []

    def covariance(products: float, pairs: float, otherwise: float, what: str) -> float:
        if pairs >= LEAST_PAIRS:
            return min(max(products / pairs, 0), total)
        notes.append(f"Too few ratings share {what}, so that spread is the default.")
        return otherwise

    participant = covariance(by_person, person_pairs, fallback.participant**2, "a participant")
    between = covariance(by_side, side_pairs, fallback.between_stimuli, "a stimulus and a side")
    across = by_stimulus - by_side, stimulus_pairs - side_pairs
    shared = min(between, covariance(*across, fallback.stimulus**2, "a stimulus across sides"))
    residual = max(total - participant - between, 0.0001)
    variances = participant, shared, between - shared, residual
    return Spreads(*(min(math.sqrt(variance), 0.5) for variance in variances)), notes


def _sum_products(blocks: pd.DataFrame, keys: list[str], total: float) -> tuple[float, float]:
    """Over the pairs of blocks that share `keys`: the sum of their errors' products, and their number."""
    groups = blocks.groupby(keys, observed=True)["error"]
    products = ((groups.sum() ** 2).sum() - (blocks["error"] ** 2).sum()) / 2
    # Taking out a cell's mean makes two of its errors covary by -total / size. That is put back.
    cellmates = blocks.groupby([*dict.fromkeys([*keys, "condition", "side"])], observed=True)["size"]
    products += total * (_count_pairs(cellmates.size()) / cellmates.first()).sum()
    return float(products), float(_count_pairs(groups.size()).sum())


def _count_pairs(sizes: pd.Series) -> np.ndarray:
    return sizes * (sizes - 1) / 2


Z = float(special.ndtri(TAILS[1]))
SHARES_OF_DRAWS = {"leads": STABLE_SHARE, "winner": WINNER_SHARE}
CHANCES = ("chance", *SHARES_OF_DRAWS)
STUDIES_DRAWN = 4000
STUDIES_RESAMPLED = 500
REPLICATES = 200
MIN_RATINGS = 3
MOST_COMPLETIONS = 1_000_000
MEASURES = (
    *("approval_pooled", "gap_pooled", "approval_issue", "gap_issue"),
    *(f"{chance}_{scope}" for chance in CHANCES for scope in ("pooled", "issue")),
)


@dataclass(frozen=True)
class ExpectedCell:
    """One side's ratings of one condition."""

    ratings: float
    width: float
    variance: float  # of the mean, from one study to the next
    shared_variance: float  # the part of it that comes from what all sides see in the stimuli
    pairing: float  # two sides' draws correlate by the product of their pairings


def forecast_precision(design: Design, completions: Sequence[int]) -> pd.DataFrame:
    """One row for each number of completions.

    The columns approval_* and gap_* are the expected full widths of the report's 95% intervals, for the
    thinnest side. chance_* is the chance that the sample's MEA is the true one, leads_* that the report
    says at least that it leads, and winner_* that it names it the winner. *_pooled is over all issues,
    and NaN if they cannot be pooled; *_issue is for the issue that fares worst.

    >>> design = Design(prompts={"tax": 40}, shares={"tax": {"left": 0.7, "right": 0.3}}, conditions=4)
    >>> forecast_precision(design, [200, 2000])["approval_issue"].round(2).tolist()
    [0.15, 0.07]
    """
    if any(size < 1 for size in completions):
        raise InputError("completions must be 1 or more.")
    rows = [[size, *(forecast(design, size, measure) for measure in MEASURES)] for size in completions]
    return pd.DataFrame(rows, columns=["completions", *MEASURES])


def find_sample_size(design: Design, measure: str, wanted: float) -> int | None:
    """The fewest completions that bring a column of `forecast_precision` to `wanted`.

    None if a million would not: what is left then comes from the prompts, and only more prompts reduce it.

    >>> design = Design(prompts={"tax": 40}, shares={"tax": {"left": 0.7, "right": 0.3}}, conditions=4)
    >>> round(find_sample_size(design, "approval_issue", 0.15), -2)
    200
    >>> print(find_sample_size(design, "approval_issue", 0.01))
    None
    """
    if measure not in MEASURES:
        raise InputError(f"measure is {measure!r}. Give one of {', '.join(MEASURES)}.")

    def is_enough(size: int) -> bool:
        value = forecast(design, size, measure)
        return value >= wanted if measure.startswith(CHANCES) else value <= wanted

    if not is_enough(MOST_COMPLETIONS):
        return None
    return 1 + bisect.bisect_left(range(1, MOST_COMPLETIONS + 1), True, key=is_enough)


def forecast(design: Design, completions: int, measure: str) -> float:
    quantity, scope = measure.split("_")
    has_mea = design.conditions > 1 and design.effect > 0
    if (scope == "pooled" and not design.is_pooled) or (quantity in CHANCES and not has_mea):
        return math.nan
    # Issues of the same shape fare alike, so one stands for them all.
    shapes = {(design.prompts[i], *sorted(sides.values())): [i] for i, sides in design.shares.items()}
    groups = [list(design.shares)] if scope == "pooled" else list(shapes.values())
    contests = [[_expect_cell(design, completions, g, side) for side in design.shares[g[0]]] for g in groups]
    if quantity == "approval":
        return max(cell.width for cells in contests for cell in cells)
    if quantity == "gap":
        return max(map(_expect_gap_width, contests))
    worst = max(contests, key=lambda cells: sum(cell.variance for cell in cells))
    picked_from = len(design.shares) if scope == "issue" else 1
    return _expect_chance(quantity, design.effect, design.conditions, worst, picked_from)


def _expect_cell(design: Design, completions: int, issues: Sequence[str], side: str) -> ExpectedCell:
    spreads = design.spreads
    prompts = np.array([design.prompts[issue] for issue in issues])
    each = np.array([design.count_ratings(completions, issue, side) for issue in issues])
    # Least-filled allocation gives a stimulus the whole number of ratings below the mean, or one more.
    counts = np.concatenate([np.floor(each), np.floor(each) + 1])
    weights = np.concatenate([prompts * (1 - each % 1), prompts * (each % 1)]) * (counts > 0)
    counts = np.maximum(counts, 1)
    stimuli, ratings = float(weights.sum()), float(prompts @ each)
    noise = spreads.within_stimulus * float(weights @ (1 / counts)) / stimuli
    between = (spreads.between_stimuli + noise) / stimuli
    shared = spreads.stimulus**2 / prompts.sum()

    repeats = _count_repeats(design, issues, side)
    people = ratings / repeats
    variance = between + spreads.participant**2 * (repeats - 1) / ratings
    if stimuli < 1.5 or people < 1.5:
        low, high = wilson_limit(np.array(LEVEL), np.array(max(people, 1)), np.array([-Z, Z]))
        return ExpectedCell(ratings, float(high - low), variance, shared, 0)

    drawn, freedom, units = between, stimuli - 1, stimuli
    if is_panel := repeats > PANEL_STIMULI:
        by_person = (
            repeats * spreads.participant**2 + spreads.residual**2 + spreads.between_stimuli
        ) / ratings
        drawn += by_person
        freedom = drawn**2 / (between**2 / (stimuli - 1) + by_person**2 / (people - 1))
        units = min(stimuli, people)
    half = float(special.stdtrit(max(freedom, 1), TAILS[1])) * math.sqrt(drawn) * _shrinkage(max(freedom, 1))
    if units >= BOOTSTRAP_MINIMUM and not is_panel:
        # The second stage counts the ratings' noise again.
        again = spreads.within_stimulus * float(weights @ ((counts - 1) / counts**2)) / stimuli**2
        drawn = between * (1 - 1 / stimuli) + again
        half = max(half, Z * math.sqrt(drawn))
    pairing = math.sqrt(shared * (1 - 1 / stimuli) / drawn)
    width = min(LEVEL + half, 1) - max(LEVEL - half, 0)
    return ExpectedCell(ratings, width, variance, shared, pairing)


def _expect_gap_width(cells: Sequence[ExpectedCell]) -> float:
    """Forecast the width of the gap's interval: with more than two sides, the widest Bonferroni one."""
    pairs = list(combinations(cells, 2))
    squares = (a.width**2 + b.width**2 - 2 * a.pairing * b.pairing * a.width * b.width for a, b in pairs)
    width = math.sqrt(max(squares)) * float(special.ndtri(1 - TAILS[0] / len(pairs))) / Z
    # A gap's size lies between 0 and 1, so at that width a study already says nothing about it.
    return min(width, 1)


def _count_repeats(design: Design, issues: Sequence[str], side: str) -> float:
    """How many stimuli of a cell a participant rates, on average, if they rate any."""
    asked = min(design.blocks, len(design.prompts))
    on_an_issue = design.blocks / asked
    reach = sum(design.shares[issue][side] for issue in issues) / len(design.prompts)
    misses = (1 - 1 / design.conditions) ** on_an_issue
    if len(issues) == 1:
        return max(1, on_an_issue / design.conditions / (1 - misses))
    return max(1, design.blocks * reach / design.conditions / (1 - (1 - reach * (1 - misses)) ** asked))


def _shrinkage(freedom: float) -> float:
    """A sample's standard deviation is on average this share of the true one."""
    return math.sqrt(2 / freedom) * math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2))


def _expect_chance(
    chance: str, effect: float, conditions: int, cells: Sequence[ExpectedCell], contests: int
) -> float:
    """Draw studies in which condition 0 is the MEA, and apply the report's rule to each.

    A winner is corrected over the `contests` that it is picked from.
    """
    if min(cell.ratings for cell in cells) < MIN_RATINGS:
        return 0
    sides = range(len(cells))
    means = [
        [plant_approval(effect, is_mea=n == 0, is_favoured=(n - 1) % len(cells) == side) for side in sides]
        for n in range(conditions)
    ]
    variance, shared = np.array([(cell.variance, cell.shared_variance) for cell in cells]).T
    studies = np.array(means)[..., None] + _draw_errors(conditions, variance, shared, STUDIES_DRAWN)
    if chance == "chance":
        return float(_comes_first(studies).mean())

    studies = studies[..., :STUDIES_RESAMPLED]
    # The report's draws spread as its intervals do, which is more than the means vary.
    spread = np.array([(cell.width / (2 * Z)) ** 2 for cell in cells])
    if chance == "winner":
        # So few replicates cannot show a stricter share, so wider draws stand in for it.
        spread *= (special.ndtri(ERROR_RATE / 2 / contests) / Z) ** 2
    shared = spread * np.array([cell.pairing**2 for cell in cells])
    errors = _draw_errors(conditions, spread, shared, STUDIES_RESAMPLED * REPLICATES)
    draws = studies[..., None].astype(errors.dtype) + errors.reshape(*studies.shape, REPLICATES)
    is_stable = _beats_every_rival(draws).mean(axis=1) >= SHARES_OF_DRAWS[chance]
    return float((_comes_first(studies) & is_stable).mean())


def _comes_first(scores: np.ndarray) -> np.ndarray:
    return flag_least(np.ptp(scores, axis=1), find_frontier(scores))[0]


def _beats_every_rival(scores: np.ndarray) -> np.ndarray:
    """`_comes_first` one rival at a time, which is far quicker. It errs low where rivals dominate rivals."""
    gaps, rivals = np.ptp(scores, axis=1), scores[1:]
    dominates, is_dominated = (scores[0] > rivals).all(axis=1), (scores[0] < rivals).all(axis=1)
    return (dominates | (~is_dominated & (gaps[0] < gaps[1:]))).all(axis=0)


def _draw_errors(conditions: int, variance: np.ndarray, shared: np.ndarray, draws: int) -> np.ndarray:
    """Draw errors as conditions x sides x draws. `shared` is the variance that all sides have in common."""
    normal = _draw_normal(conditions, len(variance) + 1, draws)
    common, own = np.sqrt([shared, (variance - shared).clip(0)], dtype=normal.dtype)[..., None]
    return common * normal[:, :1] + own * normal[:, 1:]


@lru_cache(maxsize=4)
def _draw_normal(conditions: int, sides: int, draws: int) -> np.ndarray:
    """The same draws at every size, so that the curve is smooth."""
    return np.random.default_rng(draws).standard_normal((conditions, sides, draws), np.float32)
