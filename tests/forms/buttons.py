"""Names every button that sends a form, so that the walk can find it and none can be left out."""

import re
from collections import Counter

from django.conf import settings

TEMPLATES = settings.TEMPLATES[0]["DIRS"][0]
# A tag may hold template syntax, with `>` inside it.
TAG = re.compile(r"<(/?form|button|input)\b((?:\{%.*?%\}|[^>])*)>", re.DOTALL)
MARK = re.compile(r'data-walk="([^"]+)"')


def marked(template, source):
    """Adds `data-walk="folder/template:value"`. Buttons without a fixed value are numbered."""
    seen, only_reads = Counter(), False

    def mark(match):
        nonlocal only_reads
        tag, attributes = match.groups()
        if tag.endswith("form"):
            only_reads = 'method="get"' in attributes
        submits = 'type="button"' not in attributes if tag == "button" else 'type="submit"' in attributes
        if only_reads or not submits:
            return match[0]
        value = re.search(r'value="([\w-]+)"', attributes)
        seen[name := value[1] if value else ""] += 1
        label = name if name and seen[name] == 1 else f"{name}{seen[name]}"
        return f'<{tag} data-walk="{template.removesuffix(".html")}:{label}"{attributes}>'

    return TAG.sub(mark, source)


def all_buttons():
    sources = {path.relative_to(TEMPLATES).as_posix(): path for path in TEMPLATES.rglob("*.html")}
    return {
        button
        for name, path in sources.items()
        for button in MARK.findall(marked(name, path.read_text("utf-8")))
    }
