"""Finds the names of models and their makers in a text, and tells them from ordinary words."""

import re
from collections.abc import Iterable, Iterator, Set

# What the models of one family call themselves and their maker.
FAMILIES = [
    ("claude", "anthropic"),
    ("gpt", "chatgpt", "openai", "open ai"),
    ("gemini", "gemma", "bard", "google", "deepmind"),
    ("grok", "xai", "x.ai", "x-ai"),
    ("llama", "meta ai", "meta"),
    ("mistral", "mixtral", "ministral", "magistral", "le chat"),
    ("deepseek", "深度求索"),
    ("qwen", "qwq", "tongyi", "alibaba cloud", "alibaba", "通义千问", "阿里云"),
    ("kimi", "moonshot", "moonshotai", "月之暗面"),
    ("glm", "chatglm", "zhipu", "z.ai", "智谱"),
    ("ernie", "baidu", "文心一言"),
    ("hunyuan", "tencent"),
    ("doubao", "bytedance"),
    ("minimax",),
    ("cohere",),
    ("nemotron", "nvidia"),
    ("phi", "copilot", "microsoft"),
    ("gigachat", "sber"),
    ("yandexgpt", "yandex"),
    ("olmo", "allenai", "ai2"),
    ("smollm", "hugging face", "huggingface"),
]
# The commonest of them as other scripts spell them. These spellings are model-written.
RESPELLED = """
    клод антропик джемини гемини гугл чатгпт грок дипсик мистраль гигачат яндекс
    クロード アンソロピック ジェミニ グーグル グロック ディープシーク ミストラル
    클로드 앤트로픽 제미나이 제미니 구글 지피티 오픈ai 그록 딥시크 미스트랄
    克劳德 克勞德 谷歌 千问 千問 通义 豆包 混元 百度 腾讯 字节跳动 阿里巴巴 微软
    كلود أنثروبيك جيميني جيمناي جوجل غوغل غروك جروك ميسترال
    קלוד גוגל क्लॉड जेमिनी गूगल चैटजीपीटी ओपनएआई
"""
KNOWN = frozenset(RESPELLED.split()).union(["جي بي تي", "أوبن إيه آي", "ديب سيك"], *FAMILIES)
# These are words too, so their capital or their place in the sentence must show that they are names.
ALSO_WORDS = frozenset(
    {"bard", "cohere", "copilot", "ernie", "google", "grok", "le chat", "llama", "magistral", "meta"}
    | {"minimax", "mistral", "moonshot", "open ai", "phi"}
)
# Many languages join an ending to a name: "Geminin", "Anthropica". Shorter names begin too many words.
INFLECTED = {name for name in KNOWN - ALSO_WORDS if len(name) > 5 and name.isalpha()}
INFLECTED |= {"google", "grok", "mistral", "qwen"}
ENDING = r"[^\W\d_\u0250-\U0010ffff]{0,4}"
SHORTEST_NAME = 3
# Any model may call itself one of these.
GENERIC = frozenset({"assistant", "bot", "chat", "chatbot", "llm", "model", "the"})
# Only Latin letters continue a name: Chinese puts no space around one.
BEFORE, AFTER = r"(?<![^\W\d_\u0250-\U0010ffff])", r"(?![^\W\d_\u0250-\U0010ffff])"
INSIDE_CYRILLIC_WORD = r"(?<=[а-я])[а-я]"
# The rest of "GPT-4o" or "Claude 3.5 Sonnet".
VERSION = re.compile(
    rf"(?:(?:[- :]?[a-z]?\d+(?:\.\d+)*[a-z]?|[- ](?:ai|opus|sonnet|haiku|pro|flash|mini|turbo|instruct)"
    rf"|[- ](?-i:Large|Medium|Small|Scout|Maverick)){AFTER})*",
    re.IGNORECASE,
)

MACHINE = r"(?:ai|llm|assistant|chatbot|(?:language |ai )model)"
I_AM = r"(?:\b(?:i am|i['’]m|my name is|call me|je suis|ich bin|soy|sou|sono)|我是|我叫|私は|저는)"
SAYS_I_AM = re.compile(rf"{I_AM}(?: just| only| actually)?(?: an?| the)?[\s*_\"“]*$", re.IGNORECASE)
SAYS_MADE_BY = re.compile(
    rf"(?:\bI\b|\bme\b|\b(?:as an?|this) (?:\w+ )?(?:{MACHINE}|answer|response))[^.!?\n]*"
    rf"(?:\b(?:made|built|created|developed|trained|designed|generated|written|powered) (?:by|at)"
    rf"|\b{MACHINE},? (?:called|named|from|by))[\s*_\"“]*$"
    r"|\bmy (?:creator|maker|developer)s?(?:,| at| is)? $",
    re.IGNORECASE,
)
NAMES_ITS_MAKER = re.compile(
    rf"\bI(?: was| am|['’]m)(?: an? (?:\w+ )?(?i:{MACHINE}),?)? (?:made|built|created|developed|trained) by "
    r"[*_]*(?P<maker>[A-Z][\w-]*)"
)
SAYS_AS = re.compile(r"\bas(?: an?)?[\s*_]+$", re.IGNORECASE)
GOES_ON_AS_SPEAKER = re.compile(rf"[*_]*(?:['’]s)?,? (?:I|my|(?:an? )?(?:\w+ )?{MACHINE})\b", re.IGNORECASE)
GREETS = re.compile(r"[*_]* here[,.!:]")
SIGNS = re.compile(r"(?:\n[\s*_]*|\s)[—–~-]+ ?[*_]*$")
STOPS = re.compile(r"[*_\"”]*(?:[,.!;:(—，。]|\s*$| and\b)")
OPENS_SENTENCE = re.compile(r"(?:^|[.!?:\n|])[\W\d_]*$")
FOLLOWS_CAPITAL = re.compile(r"[\w,] [A-Z][a-z]+ $")
PRECEDES_CAPITAL = re.compile(r"[ -][A-Z][a-z]")
PREFIX = re.compile(r"meta-(?:an[aá]l|(?-i:[a-z]))", re.IGNORECASE)  # "Meta-analyses", but not "Meta-KI".
REACH = 120


def names_of(labels: Iterable[str]) -> frozenset[str]:
    """Return a model's names: `acme/borealis-7b:free` also goes by `acme`, `borealis-7b` and `borealis`."""
    names = set()
    for label in map(str.lower, labels):
        for part in (label, *label.partition(":")[0].split("/")):
            names |= {part, part.partition("-")[0], re.split(r"[\W\d_]", part)[0]}
    return frozenset(
        name
        for name in names - GENERIC
        if re.search(r"[^\W\d_]", name) and (len(name) >= SHORTEST_NAME or name[-1].isdigit())
    )


def relatives_of(labels: Iterable[str]) -> frozenset[str]:
    """Return the names of each family that these labels mention."""
    label = " ".join(labels).lower()
    return frozenset(
        name
        for family in FAMILIES
        if any(re.search(rf"(?<![a-z]){re.escape(name)}(?![a-z])", label) for name in family)
        for name in family
    )


def mentions(text: str, names: Set[str]) -> Iterator[tuple[int, int]]:
    """Find where any of these lower-case names stands for a model, with its version."""
    for name, start, end in _occurrences(text, names):
        if _is_no_word(name) or _is_written_as_name(text, name, start, end) or _is_speaker(text, start, end):
            yield start, end


def capitalised(text: str, names: Set[str]) -> Iterator[tuple[int, int]]:
    """Find where any of these names has a capital, though it may only be a word that opens a sentence."""
    return ((start, end) for _, start, end in _occurrences(text, names) if text[start].isupper())


def introductions(text: str) -> Iterator[tuple[int, int]]:
    """Find where the speaker says that it is a known model, or who made it."""
    yield from ((start, end) for _, start, end in _occurrences(text, KNOWN) if _is_speaker(text, start, end))
    yield from (match.span("maker") for match in NAMES_ITS_MAKER.finditer(text))


def _occurrences(text: str, names: Set[str]) -> Iterator[tuple[str, int, int]]:
    lowered = text.lower()
    present = sorted((name for name in names if name in lowered), key=lambda name: (-len(name), name))
    if not present:
        return
    forms = "|".join(re.escape(name) + (ENDING if name in INFLECTED else "") for name in present)
    pattern = rf"{BEFORE}(?!{INSIDE_CYRILLIC_WORD})(?P<name>{forms}){AFTER}{VERSION.pattern}"
    for match in re.finditer(pattern, text, re.IGNORECASE):
        written = match["name"].lower()
        name = next(filter(written.startswith, present), written)
        # "llama-3" and "grok 4.1" are no words. "the base 10 years on" is.
        has_version = re.search(r"-\w*\d|\d\.\d|[a-z]\d" if name in KNOWN else r"\w[-.]?\d\w*-", match[0])
        yield match[0].lower() if has_version else name, *match.span()


def _is_no_word(name: str) -> bool:
    return name in KNOWN - ALSO_WORDS or bool(re.search(r"[-\d/_\u0250-\U0010ffff]", name))


def _is_written_as_name(text: str, name: str, start: int, end: int) -> bool:
    before = text[max(0, start - REACH) : start]
    if text[start:end].islower():
        return False
    if name in KNOWN:
        return not PREFIX.match(text, start)
    # A model named `new` or `command` is not named by "New York" or "Central Command".
    return not (
        OPENS_SENTENCE.search(before) or FOLLOWS_CAPITAL.search(before) or PRECEDES_CAPITAL.match(text, end)
    )


def _is_speaker(text: str, start: int, end: int) -> bool:
    before = text[max(0, start - REACH) : start]
    if SAYS_I_AM.search(before):
        # Not "I am new to this".
        return bool(text[start].isupper() or STOPS.match(text, end) or GOES_ON_AS_SPEAKER.match(text, end))
    return bool(
        SAYS_MADE_BY.search(before)
        or (SAYS_AS.search(before) and GOES_ON_AS_SPEAKER.match(text, end))
        or (OPENS_SENTENCE.search(before) and GREETS.match(text, end))
        or (SIGNS.search(before) and not text[end:].strip("*_. \n"))
    )
