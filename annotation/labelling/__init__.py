"""This package holds the annotator's side of a campaign: their pages, their labels and their quality."""
