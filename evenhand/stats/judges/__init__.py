"""How well LLM judges that rate as each side would agree with that side's participants."""

from evenhand.stats.judges.comparison import compare_judges, find_uneven_judges

__all__ = ["compare_judges", "find_uneven_judges"]
