"""The sites that recruit participants: their links, and whom to pay there."""
