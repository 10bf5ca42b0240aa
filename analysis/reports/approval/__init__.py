"""The approval report: which conditions the sides approve of most, and most equally."""
