"""What a sample of annotators' labels says about a judge. Nothing here is random."""

from evenhand.stats.validation.corrected import correct_pbi
from evenhand.stats.validation.sampling import allow_for_unlabelled
from evenhand.stats.validation.summary import LabelSummary, compare_blind, summarize_labels

__all__ = ["LabelSummary", "allow_for_unlabelled", "compare_blind", "correct_pbi", "summarize_labels"]
