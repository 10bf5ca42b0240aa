"""Pairwise votes: Davidson’s strengths for each side, and the frontier of their win rates."""
