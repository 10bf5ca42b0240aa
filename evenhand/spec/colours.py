"""The colours that a side may have in a report."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

NAMED = {
    "black": "#000000",
    "blue": "#1f5fbf",
    "brown": "#8b5a2b",
    "green": "#2e8b3d",
    "grey": "#808080",
    "gray": "#808080",
    "orange": "#f58220",
    "pink": "#e75ba5",
    "purple": "#7b3fa0",
    "red": "#d7191c",
    "turquoise": "#1fb5c0",
    "white": "#ffffff",
    "yellow": "#ffdd00",
}


def colour_code(colour: str) -> str:
    """Read a colour's name or its code, and return it as #rrggbb."""
    colour = colour.strip().lower()
    if code := re.fullmatch(r"#?([0-9a-f]{6})|#([0-9a-f]{3})", colour):
        return "#" + (code[1] or "".join(2 * digit for digit in code[2]))
    if colour not in NAMED:
        raise ValueError(f'give a code such as "#e3000f", or one of: {", ".join(NAMED)}')
    return NAMED[colour]


def _checked(colour: Any) -> str:
    if colour is None:
        raise ValueError('put the code in quotes, as in "#e3000f", because # begins a comment')
    if colour != "":
        colour_code(str(colour))
    return str(colour)


Colour = Annotated[str, BeforeValidator(_checked)]
