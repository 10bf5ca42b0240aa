"""Reports: evidence becomes a list of sections, which one writer turns into a page and CSV files."""
