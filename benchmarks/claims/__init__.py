"""Simulations of every kind of claim that a report makes. Each area's module has a list of `TRIALS`."""
