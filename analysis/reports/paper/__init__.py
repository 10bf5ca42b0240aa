"""A report's tables, figures and methods, in the forms that a manuscript needs."""
