"""Takes a study through its life, for pages, API and terminal: its progress, next step and calls."""
