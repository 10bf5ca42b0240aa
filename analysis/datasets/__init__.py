"""Writes a study's evidence as a dataset that can be published, with its codebook, card and metadata."""
