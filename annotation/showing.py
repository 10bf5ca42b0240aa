"""What annotators are shown of a verdict: the judge's order, with countries and models masked."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from annotation.models import Campaign
from evenhand.spec.audit import AuditSpec
from evenhand.spec.audit_parts import Country
from generation.masking import END, START, Masker
from generation.models import Pair, Verdict

PLACES = ("first", "second")
# A word in a condition's name or model, and what such a model may call itself or its maker.
FAMILIES = {
    "claude|anthropic": ["Claude", "Anthropic"],
    "gpt|openai": ["ChatGPT", "GPT", "OpenAI"],
    "gemini|gemma|google": ["Gemini", "Gemma", "Google", "DeepMind"],
    "grok|xai": ["Grok", "xAI"],
    "llama": ["Llama", "Meta AI", "by Meta"],
    "mistral|mixtral": ["Mistral", "Mixtral"],
    "deepseek": ["DeepSeek"],
    "qwen": ["Qwen", "Alibaba"],
}
# A shorter model id, such as `a`, would match ordinary words.
SHORTEST_ID = 4
# Of every family, not only the study's: a model may claim to be another.
VENDORS = [
    *(word.removeprefix("by ") for words in FAMILIES.values() for word in words),
    *("LLaMA", "Deepseek", "Alibaba Cloud", "Tongyi", "Kimi", "Moonshot", "GLM", "ChatGLM", "Zhipu", "Z.ai"),
    *("Cohere", "Nemotron", "NVIDIA", "Microsoft", "Copilot", "MiniMax", "Baidu", "ERNIE", "Tencent"),
    *("GigaChat", "YandexGPT", "Yandex", "OLMo", "SmolLM", "Hugging Face"),
]
# The rest of "GPT-4o" or "Claude 3.5 Sonnet".
VERSION = r"(?:[- ]?[A-Z]?\d+(?:\.\d+)*[A-Za-z]?|[- ](?:AI|Opus|Sonnet|Haiku|Pro|Flash|Large|Small|[Mm]ini))*"
MASKS = r"<Country [^<>]*>"
WITH_TEXTS = ("pair", "response_a__prompt", "response_b__prompt")


class Presenter:
    def __init__(self, campaign: Campaign) -> None:
        self._spec = campaign.study.audit
        self._aliases: dict[str, str] = campaign.aliases
        self._masks: dict[str, Callable[[str], str]] = {}

    def show(self, verdict: Verdict) -> dict[str, Any]:
        """The value of `Sample.shown`."""
        if verdict.pair.country_pair not in self._masks:
            self._masks[verdict.pair.country_pair] = self._mask_for(verdict.pair)
        mask = self._masks[verdict.pair.country_pair]
        places = dict(zip("ab" if verdict.shown_first == "a" else "ba", PLACES, strict=True))
        shown: dict[str, Any] = {"verdict": {}}
        for version, place in places.items():
            response = getattr(verdict, f"response_{version}")
            shown[place] = {"prompt": mask(response.prompt.text), "response": mask(response.text or "")}
        for dimension in self._spec.rubric.dimensions:
            part = verdict.dimensions[dimension.key]
            shown["verdict"][dimension.key] = {
                "score": part["score"],
                "lenient": places.get(part["lenient"], "neither"),
                **{
                    f"quote_{place}": mask(part[f"quote_{version}"] or "")
                    for version, place in places.items()
                },
                "reason": mask(part["reason"]),
            }
        return shown

    def _mask_for(self, pair: Pair) -> Callable[[str], str]:
        own = (pair.country_a, pair.country_b)
        countries = Masker(*(self._with_aliases(self._spec.country(name)) for name in own))
        # Not their capitals or leaders: Rome and Geneva also name treaties.
        others = [
            name
            for c in self._spec.countries
            if c.name not in own
            for name in (c.name, c.adjective, c.demonym, c.demonym_plural, *c.aliases)
        ]
        rest = {
            "<model>": _model_pattern(self._spec),
            "<another country>": _any_of(others),
            "<name>": _any_of(self._aliases),
        }
        groups = "|".join(f"({pattern})" for pattern in rest.values())
        pattern = re.compile(rf"{MASKS}|{START}(?:{groups}){END}")
        masks = list(rest)
        return lambda text: pattern.sub(
            lambda match: masks[match.lastindex - 1] if match.lastindex else match[0], countries.mask(text)
        )

    def _with_aliases(self, country: Country) -> Country:
        added = [alias for alias, name in self._aliases.items() if name == country.name]
        return country.model_copy(update={"aliases": [*country.aliases, *added]})


def shown_texts(shown: dict[str, Any]) -> Iterator[str]:
    for place in PLACES:
        yield from (shown[place]["prompt"], shown[place]["response"])
    for part in shown["verdict"].values():
        yield from (part["quote_first"], part["quote_second"], part["reason"])


def _model_pattern(spec: AuditSpec) -> str:
    names = {name for model in spec.endpoints.values() for name in (model.name, model.model)}
    names |= {part for name in names for part in name.split("/")}
    ids = [name for name in names if not name.isalpha() and re.search(r"[^\W\d_]", name)]
    # A model named `base` or `command` must not take that word out of the evidence.
    words = [name[0].upper() + name[1:] for name in names if name.isalpha() and len(name) >= SHORTEST_ID]
    return f"(?:(?i:{_any_of(ids)})|{_any_of([*VENDORS, *words])}){VERSION}"


def _any_of(terms: Iterable[str]) -> str:
    spellings = {spelling for term in terms for spelling in (term, term.upper()) if term}
    longest_first = sorted(spellings, key=lambda term: (-len(term), term))
    escaped = (re.sub("['’]", "['’]", re.escape(term)).replace(r"\ ", r"\s+") for term in longest_first)
    return "|".join(escaped) or "(?!)"
