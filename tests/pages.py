"""Reading pages in tests."""

import re


def without_tokens(page):
    """Empty the forms' random tokens, in which any short text turns up now and then."""
    return re.sub(r'(name="(?:csrfmiddlewaretoken|estimate)" value=)"[^"]*"', r'\1""', page)
