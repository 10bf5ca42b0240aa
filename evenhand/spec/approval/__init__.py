"""The study file of an approval study. docs/study-file.md describes each key."""
