"""Readers turn a user's files of ratings or labels into checked DataFrames. They never touch the database."""
