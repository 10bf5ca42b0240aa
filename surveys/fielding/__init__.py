"""What a researcher does with a survey: check it, open and close it, watch it and revise it."""
