"""The study file of an audit, and the pairs of prompts that follow from it."""
