"""A study's stored rows as DataFrames. Each table of evidence, and each of its columns, is declared here."""
