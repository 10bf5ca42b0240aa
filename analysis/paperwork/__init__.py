"""An approval study's paperwork: its printable questionnaire, and its pre-registration."""
