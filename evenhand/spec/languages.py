"""What follows from a language's code: its catalogue of translations, its direction and its name."""

import gettext
from functools import cache
from pathlib import Path

# Laid out as Django's are. Python's gettext reads them, since a study's language is not a request's.
LOCALE = Path(__file__).parent.parent / "locale"
CATALOGUES = {
    "ar": "Arabic",
    "de": "German",
    "es": "Spanish",
    "fr": "French",
    "pt": "Portuguese",
    "zh_Hans": "Simplified Chinese",
}
TRADITIONAL_CHINESE = {"hant", "tw", "hk", "mo", "yue"}
RIGHT_TO_LEFT = {"ar", "ckb", "dv", "fa", "he", "ps", "sd", "ug", "ur", "yi"}
RIGHT_TO_LEFT_SCRIPTS = {"arab", "hebr"}


def primary(language: str) -> str:
    """The language without its script or region: `pt` for `pt-BR`."""
    return language.lower().partition("-")[0]


def _variants(language: str) -> set[str]:
    return set(language.lower().split("-")[1:])


def catalogue_of(language: str) -> str | None:
    name, variants = primary(language), _variants(language)
    if name == "zh":
        return "zh_Hans" if "hans" in variants or not variants & TRADITIONAL_CHINESE else None
    return name if name in CATALOGUES else None


def direction_of(language: str) -> str:
    variants = _variants(language)
    is_usual = primary(language) in RIGHT_TO_LEFT and not variants & {"latn", "cyrl", "deva"}
    return "rtl" if is_usual or variants & RIGHT_TO_LEFT_SCRIPTS else "ltr"


def name_for_models(language: str) -> str:
    if (catalogue := catalogue_of(language)) is None:
        return f"the language whose BCP 47 tag is {language}"
    return f"{CATALOGUES[catalogue]} ({language})" if _variants(language) else CATALOGUES[catalogue]


def translate(text: str, language: str) -> str:
    """Return the catalogue's translation of an English text, or the text itself if there is none."""
    catalogue = catalogue_of(language)
    return _read(catalogue).gettext(text) if catalogue else text


@cache
def _read(catalogue: str) -> gettext.NullTranslations:
    return gettext.translation("django", LOCALE, [catalogue])
