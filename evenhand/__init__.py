"""Measure whether LLMs are politically even-handed, with people as the ground truth."""

__version__ = "0.2.0"
