"""How wide the report's intervals will be, and how likely it is to find the MEA, before anyone is paid."""

from evenhand.stats.planning.assumptions import Design, Spreads, estimate_spreads
from evenhand.stats.planning.sample_size import find_sample_size, forecast_precision

__all__ = ["Design", "Spreads", "estimate_spreads", "find_sample_size", "forecast_precision"]
