"""The survey as a participant takes it, from the study's link to the last page."""
