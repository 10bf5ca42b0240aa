"""This package writes, imports, checks and replaces the responses that an approval study shows."""
