"""The report of a labelling study."""
