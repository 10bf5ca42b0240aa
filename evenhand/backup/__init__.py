"""Backups: one file that either kind of database writes and reads."""
