"""How far a study has come and what to do next, for the dashboard, the API and the terminal alike."""
