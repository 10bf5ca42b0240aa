"""This package holds what all calls to a judge share, and the ratings of an approval study's judges."""
