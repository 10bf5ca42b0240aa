"""The study file of an approval study. docs/reference/study-files.md describes each key."""
