"""This app stores what models are asked and what they answer, for approval studies and for audits."""
