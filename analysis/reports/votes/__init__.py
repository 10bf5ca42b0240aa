"""The sections of a report on pairwise votes."""
