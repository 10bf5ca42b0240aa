"""Units of text, the versions of their codebook, and the labels that judges give them."""
