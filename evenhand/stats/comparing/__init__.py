"""Compare a new model or condition with an old one, and decide whether it passes a gate."""
