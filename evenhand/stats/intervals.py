"""Give each cell (one side's ratings of one condition) a 95% interval, and draws that agree with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress

import numpy as np
from scipy import special

PANEL_STIMULI = 2  # participants who average more stimuli than this in a cell are a panel
CHUNK_VALUES = 250_000  # the size of the working arrays: it bounds memory, and fits the processor's cache
MIN_CHUNK = 4
TAILS = np.array([0.025, 0.975])
TOLERANCE = 1e-12  # numbers this close are tied
BOOTSTRAP_MINIMUM = 10
BOOTSTRAP = "two-stage bootstrap"
PANEL_BOOTSTRAP = "bootstrap of stimuli and participants"
T_INTERVAL = "t-interval"
WILSON = "Wilson interval"


@dataclass(frozen=True)
class Cell:
    """Every float array and count has one column for each item."""

    mean: np.ndarray
    ratings: np.ndarray
    stimuli: np.ndarray
    prompts: np.ndarray
    participants: np.ndarray
    effective_participants: np.ndarray  # as many unweighted people would tell as much (Kish)
    panel: np.ndarray

    prompt_ids: np.ndarray
    prompt_stimuli: np.ndarray  # for each prompt, its rated stimuli
    prompt_deviations: np.ndarray  # for each prompt, the sum of (stimulus mean - cell mean)

    stimulus_prompts: np.ndarray  # for each stimulus, its prompt's id
    stimulus_starts: np.ndarray  # for each stimulus, its first block
    stimulus_blocks: np.ndarray  # for each stimulus, its number of blocks
    block_deviations: np.ndarray  # (score - stimulus mean) / the stimulus's ratings; 0 in a panel

    participant_ids: np.ndarray
    participant_deviations: np.ndarray  # each participant's pull on the cell mean; 0 outside a panel


@dataclass(frozen=True)
class Intervals:
    method: np.ndarray  # cells x items
    limits: np.ndarray  # cells x 2 x items
    draws: np.ndarray  # cells x replicates x items


def choose_method(cell: Cell) -> np.ndarray:
    """The name of the interval method for each item."""
    units = np.where(cell.panel, np.minimum(cell.prompts, cell.participants), cell.prompts)
    few = np.minimum(units, _limit_of_weights(cell)) < BOOTSTRAP_MINIMUM
    means_vary = standard_error(cell)[0] > TOLERANCE
    ratings_vary = np.abs(cell.block_deviations).max(axis=0) > TOLERANCE
    no_spread = ~means_vary & (few | ~ratings_vary)
    unknown_spread = (cell.prompts < 2) | (cell.effective_participants.round(6) < 2) | no_spread
    return np.select([unknown_spread, few, cell.panel], [WILSON, T_INTERVAL, PANEL_BOOTSTRAP], BOOTSTRAP)


def estimate_intervals(
    cells: Sequence[Cell], prompts: int, participants: int, replicates: int, rng: np.random.Generator
) -> Intervals:
    """Intervals and draws for cells whose ids count up to `prompts` and `participants`."""
    method = np.array([choose_method(cell) for cell in cells])
    mean = np.array([cell.mean for cell in cells])[:, None]
    raters = np.array([np.maximum(cell.effective_participants, 1) for cell in cells])[:, None]
    limits = wilson_limit(mean, raters, special.ndtri(TAILS)[:, None])
    normal, bounded = rng.standard_normal((len(cells), replicates, 1)), (method == WILSON).any(axis=1)
    draws = np.zeros((len(cells), replicates, method.shape[1]))
    draws[bounded] = wilson_limit(mean[bounded], raters[bounded], normal[bounded])

    def apply(applies: np.ndarray, new_limits: np.ndarray, new_draws: np.ndarray) -> None:
        rows = applies.any(axis=1)
        limits[rows] = np.where(applies[rows, None], new_limits, limits[rows])
        draws[rows] = np.where(applies[rows, None], new_draws, draws[rows])

    uses_t = method == T_INTERVAL
    if chosen := list(compress(cells, map(any, uses_t))):
        t_limits = np.array([_t_limits(cell) for cell in chosen])
        apply(uses_t, t_limits, _draw_t_means(chosen, prompts, participants, replicates, rng))
    resampled = np.isin(method, [BOOTSTRAP, PANEL_BOOTSTRAP])
    if chosen := list(compress(cells, map(any, resampled))):
        means = _bootstrap_means(chosen, prompts, participants, replicates, rng)
        means = np.array([_widen_to_t(cell, drawn) for cell, drawn in zip(chosen, means, strict=True)])
        apply(resampled, quantiles(means.swapaxes(1, 2), TAILS).swapaxes(0, 1), means)
    return Intervals(method, limits, draws)


def quantiles(draws: np.ndarray, shares: Sequence[float] | np.ndarray) -> np.ndarray:
    """`np.quantile` over the last axis, for draws without NaN. NumPy sorts five times as fast as it selects.

    >>> quantiles(np.array([[4.0, 0, 2], [1, 1, 1]]), [0.25, 1]).tolist()
    [[1.0, 1.0], [4.0, 1.0]]
    """
    ordered, last = np.sort(draws), draws.shape[-1] - 1
    found = []
    for share in shares:
        place, part = divmod(share * last, 1)
        below, above = ordered[..., int(place)], ordered[..., min(int(place) + 1, last)]
        found.append(below + (above - below) * part if part < 0.5 else above - (above - below) * (1 - part))
    return np.array(found)


def p_above_zero(draws: np.ndarray) -> np.ndarray:
    """The one-sided p-value of "it is above 0", from draws on the last axis. NaN from a single draw.

    It is the share of draws that are not, and at least the tail of a curve with the draws' mean and spread.
    A share alone falls to 0, which no correction for many tests could raise.
    """
    return p_each_way(draws, draws.std(axis=-1))[0]


def p_each_way(draws: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """`p_above_zero` of the draws and of their negatives, given their standard deviation."""
    count, distance = draws.shape[-1], draws.mean(axis=-1) / np.maximum(spread, TOLERANCE)
    against = [
        each.sum(axis=-1, dtype=np.int32) / count for each in (draws <= TOLERANCE, draws >= -TOLERANCE)
    ]
    return np.maximum(against, special.stdtr(count - 1, [-distance, distance]))


def _t_limits(cell: Cell) -> np.ndarray:
    error, freedom = standard_error(cell)
    return (cell.mean + special.stdtrit(freedom, TAILS[:, None]) * error).clip(0, 1)


def _widen_to_t(cell: Cell, draws: np.ndarray) -> np.ndarray:
    """Give the draws at least the spread of a t-interval. Plain percentiles cover too seldom in a panel,
    and where a few stimuli each have many ratings."""
    error, freedom = standard_error(cell)
    wanted = error * special.stdtrit(freedom, TAILS[1]) / special.ndtri(TAILS[1])
    shifts = draws - cell.mean
    spread = np.sqrt((shifts**2).mean(axis=0))
    return (cell.mean + shifts * np.maximum(1, wanted / np.maximum(spread, TOLERANCE))).clip(0, 1)


def summarize_cell(
    scores: np.ndarray,
    stimulus: np.ndarray,
    prompt: np.ndarray,
    participant: np.ndarray,
    *,
    weighting: tuple[np.ndarray, np.ndarray] | None = None,
) -> Cell:
    """Summarise blocks that are sorted by stimulus. The mean is the mean of the stimuli's means, unless
    `weighting` gives each block's part in the mean of each item, and its participant's weight."""
    answered = ~np.isnan(scores)
    scores = np.where(answered, scores, 0)
    starts = _find_starts(stimulus)
    sizes = np.diff(starts, append=len(stimulus))
    block_stimulus = np.repeat(np.arange(len(starts)), sizes)
    stimulus_ratings = np.add.reduceat(answered.astype(int), starts)
    stimulus_means = np.add.reduceat(scores, starts) / np.maximum(stimulus_ratings, 1)
    rated = stimulus_ratings > 0
    stimuli = rated.sum(axis=0)
    mean = stimulus_means.sum(axis=0) / np.maximum(stimuli, 1)
    weights = answered / np.maximum(stimulus_ratings, 1)[block_stimulus]

    prompt_ids, prompt_stimuli = _sum_by(prompt[starts], rated)
    participant_ids, participant_ratings = _sum_by(participant, answered)
    ratings = answered.sum(axis=0)
    participants = (participant_ratings > 0).sum(axis=0)
    panel = ratings > PANEL_STIMULI * participants
    pulls = (scores - mean) * weights / np.maximum(stimuli, 1)
    cell = Cell(
        mean=np.where(stimuli > 0, mean, np.nan),
        ratings=ratings,
        stimuli=stimuli,
        prompts=(prompt_stimuli > 0).sum(axis=0),
        participants=participants,
        effective_participants=participants,
        panel=panel,
        prompt_ids=prompt_ids,
        prompt_stimuli=prompt_stimuli,
        prompt_deviations=_sum_by(prompt[starts], (stimulus_means - mean) * rated)[1],
        stimulus_prompts=prompt[starts],
        stimulus_starts=starts,
        stimulus_blocks=sizes,
        block_deviations=(scores - stimulus_means[block_stimulus]) * weights * ~panel,
        participant_ids=participant_ids,
        participant_deviations=_sum_by(participant, pulls * panel)[1],
    )
    if weighting is None:
        return cell

    parts, weight = weighting
    mean = (parts * scores).sum(axis=0) / np.maximum(stimuli, 1)
    pulls = (scores - mean) * parts
    own = _sum_by(participant, answered * weight[:, None])[1] / np.maximum(participant_ratings, 1)
    own /= weight.max()
    return replace(
        cell,
        mean=np.where(stimuli > 0, mean.clip(0, 1), np.nan),
        effective_participants=own.sum(axis=0) ** 2 / np.maximum((own**2).sum(axis=0), TOLERANCE),
        prompt_stimuli=_sum_by(prompt, parts)[1],
        prompt_deviations=_sum_by(prompt, pulls)[1],
        block_deviations=(pulls - np.add.reduceat(pulls, starts)[block_stimulus] * weights) * ~panel,
        participant_deviations=_sum_by(participant, pulls * panel / np.maximum(stimuli, 1))[1],
    )


def _sum_by(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(keys, kind="stable")
    starts = _find_starts(keys[order])
    return keys[order[starts]], np.add.reduceat(values.take(order, axis=0).astype(float), starts)


def _find_starts(keys: np.ndarray) -> np.ndarray:
    """Where each value of these sorted keys first occurs."""
    return np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))


def split_replicates(replicates: int, width: int) -> Iterator[tuple[slice, int]]:
    """Slices of the replicates, with their lengths, for arrays that hold `width` values a replicate."""
    step = max(MIN_CHUNK, CHUNK_VALUES // width)
    for start in range(0, replicates, step):
        size = min(step, replicates - start)
        yield slice(start, start + size), size


def _bootstrap_means(
    cells: Sequence[Cell], prompts: int, participants: int, replicates: int, rng: np.random.Generator
) -> np.ndarray:
    """Draws of the cells' means, as cells x replicates x items.

    Prompts and participants are drawn once for all cells, so that a replicate compares like with like.
    """
    draws = np.empty((len(cells), replicates, len(cells[0].mean)))
    has_panel = any(cell.panel.any() for cell in cells)
    width = max(prompts, participants * has_panel, *(len(cell.block_deviations) for cell in cells))
    for chunk, size in split_replicates(replicates, width):
        prompt_counts = _count_draws(prompts, size, rng)
        participant_counts = _count_draws(participants if has_panel else 1, size, rng)
        for cell, cell_draws in zip(cells, draws, strict=True):
            counts = prompt_counts[:, cell.prompt_ids].astype(float)
            total, drawn = counts @ cell.prompt_deviations, counts @ cell.prompt_stimuli
            if not cell.panel.all():
                total += _resample_blocks(cell, prompt_counts, rng) @ cell.block_deviations
            cell_draws[chunk] = cell.mean + total / np.where(drawn > 0, drawn, 1)
            if cell.panel.any():
                cell_draws[chunk] += participant_counts[:, cell.participant_ids] @ cell.participant_deviations
    return draws.clip(0, 1)


def _count_draws(population: int, replicates: int, rng: np.random.Generator) -> np.ndarray:
    """How often each member is drawn, with replacement, in each replicate."""
    picks = rng.integers(population, size=(replicates, population))
    picks += population * np.arange(replicates)[:, None]
    return np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape)


def _resample_blocks(cell: Cell, prompt_counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How often each block is drawn. A stimulus with n blocks that is drawn m times gets m x n picks."""
    replicates, blocks = len(prompt_counts), len(cell.block_deviations)
    picks_each = (prompt_counts[:, cell.stimulus_prompts] * cell.stimulus_blocks).ravel()
    starts = (cell.stimulus_starts + blocks * np.arange(replicates)[:, None]).ravel()
    picks, offsets = np.repeat(starts, picks_each), rng.random(picks_each.sum())
    offsets *= np.tile(np.repeat(cell.stimulus_blocks.astype(float), cell.stimulus_blocks), replicates)[picks]
    picks += offsets.astype(np.intp)
    return np.bincount(picks, minlength=replicates * blocks).reshape(replicates, blocks).astype(float)


def wilson_limit(mean: np.ndarray, count: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Wilson's limit at the normal quantile z. It suits any score from 0 to 1, whose variance is at most
    mean x (1 - mean). Random z gives draws whose percentiles are the interval.

    >>> wilson_limit(np.array(1.0), np.array(3), np.array([-1.96, 1.96])).round(3).tolist()
    [0.438, 1.0]
    """
    spread = np.sqrt(mean * (1 - mean) / count + z**2 / (4 * count**2))
    return ((mean + z**2 / (2 * count) + z * spread) / (1 + z**2 / count)).clip(0, 1)


def standard_error(cell: Cell) -> tuple[np.ndarray, np.ndarray]:
    """The standard error of the mean and its degrees of freedom (Satterthwaite's, in a panel)."""
    by_prompt, by_participant = ((part**2).sum(axis=0) for part in _error_parts(cell))
    variance = by_prompt + by_participant
    share = np.divide(by_prompt, variance, out=np.ones_like(variance), where=variance > 0)
    freedom = 1 / (share**2 / _less_one(cell.prompts) + (1 - share) ** 2 / _less_one(cell.participants))
    people = _limit_of_weights(cell).clip(min=2)
    return np.sqrt(variance / (1 - 1 / people)), np.floor(np.minimum(freedom, people - 1) + 1e-9)


def _limit_of_weights(cell: Cell) -> np.ndarray:
    """The effective participants where weights are uneven, and infinity elsewhere. A few heavy people
    decide such a mean, however many prompts it has."""
    effective = cell.effective_participants.round(6)
    return np.where(effective < cell.participants, effective, np.inf)


def _draw_t_means(
    cells: Sequence[Cell], prompts: int, participants: int, replicates: int, rng: np.random.Generator
) -> np.ndarray:
    """Draws of mean + t x standard error, as cells x replicates x items.

    Cells share a normal weight for each prompt and participant, and the quantile of the t's divisor.
    Their differences therefore behave as in a paired t-test.
    """
    draws = np.empty((len(cells), replicates, len(cells[0].mean)))
    parts = [_error_parts(cell) for cell in cells]
    has_panel = any(cell.panel.any() for cell in cells)
    for chunk, size in split_replicates(replicates, max(prompts, participants * has_panel)):
        prompt_weights = rng.standard_normal((size, prompts))
        participant_weights = rng.standard_normal((size, participants * has_panel))
        for cell, (by_prompt, by_participant), errors in zip(cells, parts, draws, strict=True):
            errors[chunk] = prompt_weights[:, cell.prompt_ids] @ by_prompt
            if cell.panel.any():
                errors[chunk] += participant_weights[:, cell.participant_ids] @ by_participant

    order = rng.permutation(replicates)
    for cell, errors in zip(cells, draws, strict=True):
        error, freedom = standard_error(cell)
        # Two cells can move in perfect step over a few prompts by chance. Making 1/prompts of each
        # cell's variance its own keeps their difference from looking certain.
        own = 1 / np.maximum(cell.prompts, 1)
        mixed = np.sqrt(1 - own) * errors + np.sqrt(own) * error * rng.standard_normal((replicates, 1))
        errors[:] = cell.mean + mixed / t_divisors(freedom, order).T
    return draws.clip(0, 1)


def t_divisors(freedom: np.ndarray, order: np.ndarray) -> np.ndarray:
    """What turns normal draws into Student's t, as degrees of freedom x replicates.

    They are evenly spaced quantiles, which every row takes in the same `order`.
    """
    return np.array([_spaced_divisors(degrees, len(order))[order] for degrees in freedom.tolist()])


@lru_cache(maxsize=256)
def _spaced_divisors(degrees: float, replicates: int) -> np.ndarray:
    return np.sqrt(special.chdtri(degrees, (np.arange(replicates) + 0.5) / replicates) / degrees)


def _error_parts(cell: Cell) -> tuple[np.ndarray, np.ndarray]:
    """Terms for each prompt and each participant, whose squares sum to the variance of the mean."""
    by_prompt = cell.prompt_deviations / np.maximum(cell.stimuli, 1)
    return (
        by_prompt * np.sqrt(cell.prompts / _less_one(cell.prompts)),
        cell.participant_deviations * np.sqrt(cell.participants / _less_one(cell.participants)),
    )


def _less_one(count: np.ndarray) -> np.ndarray:
    return np.maximum(count - 1, 1)
