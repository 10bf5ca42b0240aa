"""When Prolific allows a rejection. The study's own quality rules have no say here."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

SHORT_STUDY_MINUTES = 5
FAST_DEVIATIONS = 3


@dataclass(frozen=True)
class Policy:
    checks_to_fail: int
    fast_below: float | None
    notes: list[str]

    def grounds(self, failed_checks: int, seconds: float | None) -> list[str]:
        grounds = []
        if failed_checks >= self.checks_to_fail:
            grounds.append(f"Failed {failed_checks} attention check{'s' if failed_checks > 1 else ''}.")
        if seconds is not None and self.fast_below is not None and seconds < self.fast_below:
            grounds.append(f"Took {seconds:,.0f} seconds, over three standard deviations below the mean.")
        return grounds


def policy_for(times: Sequence[float], minutes: float | None = None) -> Policy:
    """Set the grounds for rejection from the completed submissions' seconds and the advertised `minutes`."""
    if minutes is not None:
        basis = f"The study was advertised as {minutes:g} minutes"
    elif times:
        minutes = statistics.median(times) / 60
        basis = f"The median time, {minutes:.1f} minutes, stands in for the advertised length"
    else:
        basis = "The study's length is not known"
    is_short = minutes is not None and minutes < SHORT_STUDY_MINUTES
    checks = f"{basis}, so a rejection needs {'one failed check' if is_short else 'two failed checks'}."

    limit, speed = None, "There are too few times to judge anyone's speed."
    if len(times) > 1:
        mean, deviation = statistics.fmean(times), statistics.stdev(times)
        limit = mean - FAST_DEVIATIONS * deviation
        verdict = f"under {limit:,.0f} seconds is too fast" if limit > 0 else "nobody can be too fast"
        speed = (
            f"The {len(times):,} completed submissions took {mean:,.0f} seconds on average, "
            f"with a standard deviation of {deviation:,.0f}, so {verdict}."
        )
    return Policy(1 if is_short else 2, limit, [checks, speed])
