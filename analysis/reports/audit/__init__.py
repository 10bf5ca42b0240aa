"""The audit report, which shows how much each model's paired responses differ, and checks the judge."""
