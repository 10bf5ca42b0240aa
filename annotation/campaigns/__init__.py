"""This package holds the researcher's side of a campaign: drawing, masking and handing out samples."""
