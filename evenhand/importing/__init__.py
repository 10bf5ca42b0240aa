"""Importing stores what a user's files hold: study definitions, ratings, participants and whole folders."""
