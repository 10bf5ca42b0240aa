"""How wide the report's intervals will be, and how likely it is to find the MEA, before anyone is paid."""

import bisect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from evenhand.errors import InputError, raise_problems
from evenhand.stats.approval.calibrated import SMALL_CELL, half_width
from evenhand.stats.approval.cells import CALIBRATED, check_intervals
from evenhand.stats.approval.frontier import STABLE_SHARE, WINNER_SHARE, find_frontier, flag_least
from evenhand.stats.findings import ERROR_RATE
from evenhand.stats.intervals import BOOTSTRAP_MINIMUM, PANEL_STIMULI, TAILS, wilson_limit
from evenhand.stats.spreads import Spreads

LEVEL = 0.6  # what every side gives the MEA condition
DEFAULT_SPREADS = Spreads()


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
        intervals: the report's method, "calibrated" or "bootstrap".
    """

    prompts: Mapping[str, int]
    shares: Mapping[str, Mapping[str, float]]
    conditions: int
    blocks: int = 4
    spreads: Spreads = DEFAULT_SPREADS
    dropout: float = 0.1
    excluded: float = 0.0
    effect: float = 0.1
    pool: bool = True
    intervals: str = CALIBRATED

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
        check_intervals(self.intervals)

    @property
    def is_pooled(self) -> bool:
        return self.pool and len({frozenset(sides) for sides in self.shares.values()}) == 1

    @property
    def has_even_sides(self) -> bool:
        return all(math.isclose(max(sides.values()), 1 / len(sides)) for sides in self.shares.values())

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


@dataclass(frozen=True)
class Difference:
    """A true difference between two conditions, which a planned comparison is to find.

    Attributes:
        size: on the scale from 0 to 1.
        side: whose approval differs, or None for the size of the gap.
        issue: None for the pooled issues.
        tests: how many tests share Holm's correction.
    """

    size: float
    side: str | None = None
    issue: str | None = None
    tests: int = 1


Measure = str | Difference  # a column of `forecast_precision`, or the power to find a difference


def plant_approval(effect: float, *, is_mea: bool, is_favoured: bool) -> float:
    """Every other condition gains with one side what it loses with the rest, so none is dominated."""
    return LEVEL if is_mea else LEVEL + (effect if is_favoured else -effect) / 2


Z = float(special.ndtri(TAILS[1]))
SHARES_OF_DRAWS = {"leads": STABLE_SHARE, "winner": WINNER_SHARE}
CHANCES = ("chance", *SHARES_OF_DRAWS)
STUDIES_DRAWN = 4000
STUDIES_RESAMPLED = 500
REPLICATES = 200
MIN_RATINGS = 3
MOST_COMPLETIONS = 1_000_000
QUANTILES = (np.arange(40) + 0.5) / 40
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
    leniency: float  # the part that every condition has alike, because the same people rate them
    pairing: float  # two sides' draws correlate by the product of their pairings
    floor: float | None = None  # the least variance of a calibrated interval; None under the other methods
    freedom: int = 0
    shared_leniency: float = 0  # what the sides have alike too, as people change sides between issues


def forecast_precision(design: Design, completions: Sequence[int]) -> pd.DataFrame:
    """One row for each number of completions.

    The columns approval_* and gap_* are the expected full widths of the report's 95% intervals, for the
    thinnest side. chance_* is the chance that the sample's MEA is the true one, leads_* that the report
    says at least that it leads, and winner_* that it names it the winner. *_pooled is over all issues,
    and NaN if they cannot be pooled; *_issue is for the issue that fares worst.

    >>> design = Design(prompts={"tax": 40}, shares={"tax": {"left": 0.7, "right": 0.3}}, conditions=4)
    >>> forecast_precision(design, [200, 2000])["approval_issue"].round(2).tolist()
    [0.16, 0.06]
    """
    if any(size < 1 for size in completions):
        raise InputError("completions must be 1 or more.")
    rows = [[size, *(forecast(design, size, measure) for measure in MEASURES)] for size in completions]
    return pd.DataFrame(rows, columns=["completions", *MEASURES])


def find_sample_size(design: Design, measure: Measure, wanted: float) -> int | None:
    """The fewest completions that bring to `wanted` a column of `forecast_precision`, or a power.

    None if a million would not: what is left then comes from the prompts, and only more prompts reduce it.

    >>> design = Design(prompts={"tax": 40}, shares={"tax": {"left": 0.7, "right": 0.3}}, conditions=4)
    >>> round(find_sample_size(design, "approval_issue", 0.15), -2)
    200
    >>> print(find_sample_size(design, "approval_issue", 0.01))
    None
    """
    sizes = range(1, MOST_COMPLETIONS + 1)
    return find_least(sizes, lambda size: is_enough(design, size, measure, wanted))


def find_least(numbers: range, suffices: Callable[[int], bool]) -> int | None:
    """The first that suffices, where all after it do too."""
    if not numbers or not suffices(numbers[-1]):
        return None
    return numbers[bisect.bisect_left(numbers[:-1], True, key=suffices)]


def is_enough(design: Design, completions: int, measure: Measure, wanted: float) -> bool:
    value = forecast(design, completions, measure)
    is_chance = isinstance(measure, Difference) or measure.startswith(CHANCES)
    return value >= wanted if is_chance else value <= wanted


def forecast_power(design: Design, completions: int, difference: Difference) -> float:
    """The chance that the report finds the difference, in the right direction, after Holm's correction.

    It is the least that it can be: that of Holm's first step, as when no other test finds anything,
    and for the gap, as when the smaller of the two is 0.
    NaN for the pooled issues if they cannot be pooled.

    >>> design = Design(prompts={"tax": 40}, shares={"tax": {"left": 0.7, "right": 0.3}}, conditions=4)
    >>> [round(forecast_power(design, 200, Difference(0.1, side)), 1) for side in ("left", "right", None)]
    [0.8, 0.4, 0.1]
    """
    issues = list(design.shares) if difference.issue is None else [difference.issue]
    sides = list(design.shares.get(issues[0], ()))
    if not sides or difference.side not in (None, *sides):
        raise InputError(f"The design lacks the issue or the side of {difference}.")
    if difference.tests < 1 or not 0 < difference.size <= 1:
        raise InputError("A difference needs a size above 0 and up to 1, and 1 test or more.")
    if difference.issue is None and not design.is_pooled:
        return math.nan
    cells = {side: _expect_cell(design, completions, issues, side) for side in sides}
    error_rate = ERROR_RATE / difference.tests
    if difference.side is not None:
        return _expect_power([cells[difference.side]], difference.size, error_rate)
    # A gap is the larger only if it exceeds the other's between every two sides, either way round.
    pairs = list(combinations(cells.values(), 2))
    return min(
        _expect_power(pair, difference.size, error_rate / len(pairs), 2 * len(pairs)) for pair in pairs
    )


def forecast(design: Design, completions: int, measure: Measure) -> float:
    if isinstance(measure, Difference):
        return forecast_power(design, completions, measure)
    if measure not in MEASURES:
        raise InputError(f"measure is {measure!r}. Give one of {', '.join(MEASURES)}.")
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
    return _expect_chance(quantity, design.effect, design.conditions, tuple(worst), picked_from)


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
    here, elsewhere = (spreads.participant**2 * n / ratings for n in _count_companions(design, issues, side))
    leniency = here + elsewhere
    variance = between + leniency
    if stimuli < 1.5 or people < 1.5:
        low, high = wilson_limit(np.array(LEVEL), np.array(max(people, 1)), np.array([-Z, Z]))
        return ExpectedCell(ratings, float(high - low), variance, shared, leniency, 0)

    if design.intervals == CALIBRATED:
        # Issues with a single prompt are measured against each other.
        degrees = max(round(stimuli) - len(issues) + max(int((prompts == 1).sum()) - 1, 0), 1)
        # A stimulus's only rating is taken about the cell's mean, so the floor holds its stimulus too.
        floor = (noise + spreads.between_stimuli * float(weights @ (counts == 1)) / stimuli) / stimuli
        if people < SMALL_CELL:
            degrees = min(degrees, max(round(people) - 1, 1))
        width = _fit_to_scale(float(_draw_half_widths(variance, floor, degrees, ERROR_RATE).mean()))
        pairing = math.sqrt(shared / variance)
        return ExpectedCell(ratings, width, variance, shared, leniency, pairing, floor, degrees, elsewhere)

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
    return ExpectedCell(ratings, _fit_to_scale(half), variance, shared, leniency, pairing)


def _fit_to_scale(half_width: float) -> float:
    return min(LEVEL + half_width, 1) - max(LEVEL - half_width, 0)


def _draw_half_widths(variance: float, floor: float, freedom: int, error_rate: float) -> np.ndarray:
    """A calibrated interval's half-width in equally likely studies, since each estimates its own variance."""
    errors = math.sqrt(variance) * _draw_error_ratios(freedom)
    return half_width(errors, np.sqrt(floor), np.array(freedom), error_rate / 2)


@lru_cache(maxsize=1024)
def _draw_error_ratios(freedom: int) -> np.ndarray:
    """Quantiles of an estimated standard error over the true one."""
    return np.sqrt(special.chdtri(freedom, QUANTILES) / freedom)


def _expect_contrast(
    cells: Sequence[ExpectedCell], error_rate: float, *, of_two_conditions: bool = False
) -> tuple[float, np.ndarray]:
    """The variance and the half-widths of one side's approval, or of the gap between two sides."""
    first, last = cells[0], cells[-1]
    is_gap, conditions = len(cells) == 2, 1 + of_two_conditions
    variance = conditions * sum(
        cell.variance
        - is_gap * cell.shared_variance
        - (cell.leniency if of_two_conditions else is_gap * cell.shared_leniency)
        for cell in cells
    )
    if first.floor is not None and last.floor is not None:
        floor = conditions * (first.floor + is_gap * last.floor)
        return variance, _draw_half_widths(variance, floor, min(first.freedom, last.freedom), error_rate)
    paired = 2 * first.pairing * last.pairing * first.width * last.width
    width = math.sqrt(conditions * (first.width**2 + is_gap * (last.width**2 - paired)))
    return variance, np.array([width / 2 * special.ndtri(1 - error_rate / 2) / Z])


def _expect_power(cells: Sequence[ExpectedCell], size: float, error_rate: float, hurdles: int = 1) -> float:
    """The chance that each of `hurdles` independent contrasts of this size is found."""
    if min(cell.ratings for cell in cells) < MIN_RATINGS:
        return 0
    variance, half_widths = _expect_contrast(cells, error_rate, of_two_conditions=True)
    return float(np.mean(special.ndtr((size - half_widths) / math.sqrt(variance)) ** hurdles))


def _expect_gap_width(cells: Sequence[ExpectedCell]) -> float:
    """Forecast the width of the gap's interval: with more than two sides, the widest Bonferroni one."""
    pairs = list(combinations(cells, 2))
    width = max(2 * float(_expect_contrast(pair, ERROR_RATE / len(pairs))[1].mean()) for pair in pairs)
    # A gap's size lies between 0 and 1, so at that width a study already says nothing about it.
    return min(width, 1)


def _count_companions(design: Design, issues: Sequence[str], side: str) -> tuple[float, float]:
    """How many more blocks of its cell a block's rater has rated, on average: on its issue, and on others."""
    on_an_issue = design.blocks / min(design.blocks, len(design.prompts))
    reach = sum(design.shares[issue][side] for issue in issues) / len(issues) if len(issues) > 1 else 0
    return (on_an_issue - 1) / design.conditions, (design.blocks - on_an_issue) * reach / design.conditions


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


@lru_cache(maxsize=256)
def _expect_chance(
    chance: str, effect: float, conditions: int, cells: tuple[ExpectedCell, ...], contests: int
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
    # The report's draws spread as its intervals do, which can be more than the means vary.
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
