"""Compare two models, or two conditions, of stored studies."""
