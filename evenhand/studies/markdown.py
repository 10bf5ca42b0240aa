"""Markdown as safe HTML. Raw HTML stays visible as text, and nothing is fetched."""

import html
import re
from functools import lru_cache

import nh3
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

TEXT_TAGS = {"p", "br", "em", "strong", "s", "code", "pre", "blockquote", "ul", "ol", "li", "hr"}
TABLE_TAGS = {"table", "thead", "tbody", "tr", "th", "td"}
# CommonMark wants a space beside bold text that begins or ends with punctuation, and Chinese has none.
# An invisible character between the punctuation and the stars lets them pair.
HAN, PUNCTUATION, JOINER = "[\u3040-\u9fff]", "[，。：；！？、（）《》【】「」“”:)(]", "\u2060"
UNSPACED_BOLD = re.compile(rf"(?<={PUNCTUATION})(?=\*\*{HAN})|(?<={HAN}\*\*)(?={PUNCTUATION})")


def _parser(*, breaks: bool) -> MarkdownIt:
    # "reference" would swallow lines such as "[1]: source".
    parser = MarkdownIt("commonmark", {"html": False, "breaks": breaks})
    return parser.enable(["table", "strikethrough"]).disable(["image", "reference"])


_chat = _parser(breaks=True)
_document = _parser(breaks=False)


def _render(parser: MarkdownIt, text: str, heading: str, tags: set[str]) -> SafeString:
    tokens = parser.parse(UNSPACED_BOLD.sub(JOINER, text))
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = heading  # The page owns the outline.
    markup = parser.renderer.render(tokens, parser.options, {}).replace(JOINER, "")
    attributes = {"a": {"href"}, "ol": {"start"}}
    return mark_safe(nh3.clean(markup, tags={heading, *tags, *TEXT_TAGS, *TABLE_TAGS}, attributes=attributes))


def render_response_once(text: str) -> SafeString:
    """Render a model's text.

    A link keeps only its words: its address can name the model or lead a rater away.
    """
    return _render(_chat, text, "h3", set())


render_response = lru_cache(maxsize=4096)(render_response_once)


@lru_cache(maxsize=256)
def render_document(text: str) -> SafeString:
    """Render a researcher's text, such as the consent form."""
    return _render(_document, text, "h2", {"a"})


def plain_words(text: str) -> str:
    """Return a researcher's text without its Markdown marks, and not yet escaped."""
    return html.unescape(nh3.clean(render_document(text), tags=set()))
