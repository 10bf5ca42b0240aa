"""Quality filtering of participants: the signals, and the rules that turn them into exclusions."""

from evenhand.quality_rules import QualityRules
from evenhand.stats.quality.answers import mahalanobis
from evenhand.stats.quality.screening import Screening, screen_participants

__all__ = ["QualityRules", "Screening", "mahalanobis", "screen_participants"]
