"""The forms in which a researcher creates a study and edits its design."""
