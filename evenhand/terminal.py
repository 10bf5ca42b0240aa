"""Users' and models' text must not steer the terminal that shows it."""

import re

# Every control character but the tab and the newline, and those that reorder a line.
STEERING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def for_terminal(text: str) -> str:
    """Spell out each character that could steer a terminal, in the way that JSON also reads."""
    return STEERING.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
