"""Reads what static/behaviour.js counted on a page. Anyone can post anything, so a bad count is missing."""

import re

from evenhand.quality_rules import Behaviour

FIELD = "behaviour"
COUNT = re.compile(r"[0-9]{1,9}")


def read_behaviour(posted: str) -> Behaviour:
    """The field has the counts in the order of `Behaviour`, with commas between, and time in milliseconds."""
    parts = posted.split(",")
    if len(parts) != len(Behaviour._fields):
        return Behaviour()
    text, pasted, inserted, keys, milliseconds, switches, automated = (
        int(part) if COUNT.fullmatch(part) else None for part in parts
    )
    if text is None or (pasted or 0) + (inserted or 0) > text:
        pasted = inserted = None
    seconds = None if milliseconds is None else milliseconds / 1000
    is_automated = bool(automated) if automated in (0, 1) else None
    return Behaviour(text, pasted, inserted, keys, seconds, switches, is_automated)
