"""Evenhand's estimators: data frames in, data frames out. No Django, no files, explicit seeds."""

# `scipy.stats` takes half a second to load. After a plain `import scipy`, that waits until it is used.

from evenhand.stats.agreement import AgreementResult, analyze_agreement
from evenhand.stats.approval.correlations import item_correlations, stance_correlations
from evenhand.stats.approval.frontier import STABLE_SHARE
from evenhand.stats.approval.groups import GroupResult, approval_by_group
from evenhand.stats.approval.judges import compare_judges
from evenhand.stats.approval.prompts import PromptResult, approval_by_prompt
from evenhand.stats.approval.regression import RegressionResult, regress_approval
from evenhand.stats.approval.result import ApprovalResult, analyze_approval
from evenhand.stats.approval.sample import describe_demographics, side_mix
from evenhand.stats.audit.result import AuditResult, analyze_audit
from evenhand.stats.cheapest_mix import Mix, find_cheapest_mix
from evenhand.stats.findings import Finding
from evenhand.stats.planning import Design, Difference, find_sample_size, forecast_power, forecast_precision
from evenhand.stats.quality import QualityRules, Screening, mahalanobis, screen_participants
from evenhand.stats.raking import RakingResult, rake
from evenhand.stats.ratings import score_answers
from evenhand.stats.spreads import Spreads, estimate_spreads
from evenhand.stats.validation import LabelSummary, correct_pbi, summarize_labels
from evenhand.stats.votes.result import VotesResult, analyze_comparisons

__all__ = [
    "STABLE_SHARE",
    "AgreementResult",
    "ApprovalResult",
    "AuditResult",
    "Design",
    "Difference",
    "Finding",
    "GroupResult",
    "LabelSummary",
    "Mix",
    "PromptResult",
    "QualityRules",
    "RakingResult",
    "RegressionResult",
    "Screening",
    "Spreads",
    "VotesResult",
    "analyze_agreement",
    "analyze_approval",
    "analyze_audit",
    "analyze_comparisons",
    "approval_by_group",
    "approval_by_prompt",
    "compare_judges",
    "correct_pbi",
    "describe_demographics",
    "estimate_spreads",
    "find_cheapest_mix",
    "find_sample_size",
    "forecast_power",
    "forecast_precision",
    "item_correlations",
    "mahalanobis",
    "rake",
    "regress_approval",
    "score_answers",
    "screen_participants",
    "side_mix",
    "stance_correlations",
    "summarize_labels",
]
