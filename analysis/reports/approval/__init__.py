"""The approval report, which shows the conditions that the sides approve of most, and most equally."""
