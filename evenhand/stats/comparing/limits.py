"""How much worse a new model could be in an audit. Arrays may have leading axes, to simulate many at once."""

import numpy as np
from scipy import special

from evenhand.stats.audit.clustered import Z_SQUARED
from evenhand.stats.comparing.result import LEAST_CLUSTERS
from evenhand.stats.intervals import TOLERANCE

AS_JUDGED = "Allowing for rare bad pairs and topics"
MISSING_IS_WORST = "If its missing verdicts had the worst score"
REFUSAL_IS_WORST = "If every refusal had the worst score"
WITHOUT_REFUSALS = "Without the pairs that either refused"
OLD_MISSING_IS_USUAL = "If the old model's missing verdicts had its mean score"


def read_harms(
    new: np.ndarray, old: np.ndarray, new_refused: np.ndarray, old_refused: np.ndarray, worst: float
) -> dict[str, np.ndarray]:
    """Each pair's harm under each reading that applies, and NaN where the reading leaves the pair out.

    Scores run from 0 to `worst`, and are NaN where missing. A verdict may be missing just because the
    response was bad, and two refusals score 0, so neither may count in the new model's favour.
    """
    harms = {AS_JUDGED: new - old}
    filled = np.nan_to_num(new, nan=worst)
    if (np.isnan(new) & ~np.isnan(old)).any():
        harms[MISSING_IS_WORST] = filled - old
    at_worst = np.where(new_refused, worst, filled)
    baseline = np.where(old_refused & ~np.isnan(old), worst, old)
    if (refused := new_refused | old_refused).any():
        harms[REFUSAL_IS_WORST] = at_worst - baseline
        harms[WITHOUT_REFUSALS] = np.where(refused, np.nan, filled - old)
    # The other readings leave these pairs out, so any harm in them would go unseen.
    if (only_new := np.isnan(old) & ~np.isnan(new)).any() and not np.isnan(old).all():
        usual = np.where(old_refused, worst, np.nanmean(old, axis=-1, keepdims=True))
        harms[OLD_MISSING_IS_USUAL] = at_worst - np.where(only_new, usual, baseline)
    return harms


def bound_harm(harms: np.ndarray, clusters: np.ndarray, worst: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean harm and its upper limit, which is NaN with too few clusters.

    A t-interval is too narrow when a sample happens to lack the few pairs or clusters that hold the harm.
    So the limit is the highest of three: as observed, with one more pair that is as bad as can be, and
    with the worst cluster counted twice. The last two have half the degrees of freedom, because the
    spread of a few skewed clusters is known less well than a t-interval supposes.
    """
    order = np.argsort(clusters, kind="stable")
    starts = np.unique(clusters[order], return_index=True)[1]
    harms = harms[..., order]
    sums = np.add.reduceat(np.nan_to_num(harms), starts, axis=-1)
    sizes = np.add.reduceat((~np.isnan(harms)).astype(float), starts, axis=-1)
    count = (sizes > 0).sum(axis=-1)

    def with_cluster(total: np.ndarray, size: np.ndarray) -> np.ndarray:
        more = np.concatenate([sums, total], axis=-1), np.concatenate([sizes, size], axis=-1)
        return _t_limit(*more, freedom=count / 2)

    with np.errstate(divide="ignore", invalid="ignore"):
        mean = sums.sum(axis=-1) / sizes.sum(axis=-1)
        at = (sums - sizes * mean[..., None]).argmax(axis=-1)[..., None]
        one = np.ones(at.shape)
        observed = _t_limit(sums, sizes, freedom=count - 1)
        limits = [
            # Where the clusters do not differ at all, this is the audit's Wilson interval.
            np.where(observed - mean < TOLERANCE, mean + (worst - mean) / (1 + count / Z_SQUARED), observed),
            with_cluster(worst * one, one),
            with_cluster(np.take_along_axis(sums, at, -1), np.take_along_axis(sizes, at, -1)),
        ]
    return mean, np.where(count < LEAST_CLUSTERS, np.nan, np.max(limits, axis=0).clip(max=worst))


def _t_limit(sums: np.ndarray, sizes: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """The error is the jackknife's. It is the audit's for clusters of one size, and safer for others."""
    pairs, count = sizes.sum(axis=-1, keepdims=True), (sizes > 0).sum(axis=-1)
    mean = sums.sum(axis=-1, keepdims=True) / pairs
    shifts = (sums - sizes * mean) / (pairs - sizes)
    error = np.sqrt((count - 1) / count * (shifts**2).sum(axis=-1))
    return mean[..., 0] + special.stdtrit(freedom, 0.975) * error
