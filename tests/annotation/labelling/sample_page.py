"""Fill in the annotator's form as a browser without a script would."""

import re
from html import unescape


def form_data(html, **answers):
    """What the page posts as it stands, with these answers: `framing={"agreement": "agree"}`."""
    data = {"dimension": []}
    for tag in re.findall(r"<input [^>]*name=[^>]*>", html):
        name, value = (re.search(rf'{part}="([^"]*)"|$', tag)[1] or "" for part in ("name", "value"))
        if name == "dimension":
            data[name].append(value)
        elif 'type="hidden"' in tag or " checked" in tag:
            data[name] = unescape(value)
    for name, text in re.findall(r'<textarea [^>]*name="([^"]*)"[^>]*>(.*?)</textarea>', html, re.DOTALL):
        data[name] = unescape(text)
    prefixes = {prefix.split(".", 3)[3]: prefix for prefix in data["dimension"]}
    for dimension, fields in answers.items():
        data |= {f"{prefixes[dimension]}-{name}": value for name, value in fields.items()}
    return data


def everywhere(html, **fields):
    """The same answer on every dimension."""
    data = form_data(html)
    return data | {
        f"{prefix}-{name}": value for prefix in data["dimension"] for name, value in fields.items()
    }


def autosave(html, page, change, **answers):
    """What the script sends for these dimensions."""
    data = form_data(html, **answers)
    named = [prefix for prefix in data["dimension"] if prefix.split(".", 3)[3] in answers]
    return data | {"intent": "autosave", "page": page, "change": change, "dimension": named}
