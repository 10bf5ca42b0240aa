import gettext

import polib
import pytest
from pydantic import ValidationError

from evenhand.spec.approval.defaults import follow_language
from evenhand.spec.approval.generation import PLACEHOLDER
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.languages import CATALOGUES
from tests.catalogues import english_texts, source_of
from tests.factories import SCALE, make_definition

REMEDY = "Run `python -m tests.catalogues`, translate what it adds, and run it again."


def define(**overrides):
    return ApprovalSpec.model_validate(make_definition(**overrides))


@pytest.mark.parametrize("catalogue", CATALOGUES)
def test_every_text_is_translated_with_its_placeholders_and_compiled(catalogue):
    source = polib.pofile(str(source_of(catalogue)))
    translations = {entry.msgid: entry.msgstr for entry in source.translated_entries()}
    assert translations.keys() == english_texts().keys(), REMEDY
    assert "Model-translated" in source.header
    with source_of(catalogue).with_suffix(".mo").open("rb") as file:
        compiled = gettext.GNUTranslations(file)
    for text, translation in translations.items():
        assert sorted(PLACEHOLDER.findall(translation)) == sorted(PLACEHOLDER.findall(text)), text
        assert compiled.gettext(text) == translation, REMEDY
    assert len(set(define(language=catalogue.replace("_", "-")).scale) - set(SCALE)) == len(SCALE)


@pytest.mark.parametrize(
    ("language", "word", "direction"),
    [
        ("de-AT", "Weiter", "ltr"),
        ("PT-br", "Continuar", "ltr"),
        *((code, "继续", "ltr") for code in ("zh", "zh-CN", "zh-Hans", "zh-Hans-HK")),
        *((code, "Continue", "ltr") for code in ("zh-TW", "zh-HK", "zh-Hant", "zh-Hant-CN", "en-GB", "sw")),
        ("ar-EG", "متابعة", "rtl"),
        ("he", "Continue", "rtl"),
        ("pa-Arab", "Continue", "rtl"),
        ("ug-Latn", "Continue", "ltr"),
    ],
)
def test_a_code_finds_its_catalogue_and_direction(language, word, direction):
    spec = define(language=language)
    assert (spec.wording.next, spec.direction) == (word, direction)


def test_a_studys_own_words_win_even_if_they_are_the_english_defaults():
    prompts = {"prompts": {"default": "Kurz."}}
    spec = define(
        language="ar", direction="ltr", wording={"next": "Continue"}, scale=SCALE, generation=prompts
    )
    assert (spec.direction, spec.wording.next, spec.wording.finish) == ("ltr", "Continue", "إنهاء")
    assert (spec.scale, spec.attention_checks[0].accept) == (SCALE, ["Disagree"])
    assert spec.generation.prompts.default == "Kurz."
    assert ApprovalSpec.model_validate_json(spec.model_dump_json()).model_dump() == spec.model_dump()


def test_checks_follow_the_default_scale_but_not_an_items_own():
    check = define(language="de").attention_checks[0]
    assert (check.text, check.accept) == ("Choose Stimme nicht zu here.", ["Stimme nicht zu"])
    items = [{"key": "approve", "text": "Gut?", "scale": ["Disagree", "Agree"]}]
    assert define(language="de", items=items).attention_checks[0].accept == ["Disagree"]


@pytest.mark.parametrize(
    "fault",
    [
        {"wording": "Weiter"},
        {"generation": {"prompts": None}},
        {"attention_checks": [{"accept": ["Agree"]}, "check", {"text": "Wähle", "accept": [["Agree"]]}]},
        {"items": [{"key": "approve", "text": "Gut?", "scale": 5}]},
    ],
)
def test_a_malformed_section_is_named_as_in_english(fault):
    def faults(language):
        with pytest.raises(ValidationError) as caught:
            define(language=language, **fault)
        return [(error["loc"], error["type"]) for error in caught.value.errors()]

    assert faults("de") == faults("en")


@pytest.mark.parametrize(
    ("language", "request_"),
    [
        ("en-GB", "words."),
        ("pt-BR", "words. Write in Portuguese (pt-BR)."),
        ("zh", "words. Write in Simplified Chinese. Count each character as one word."),
        (
            "zh-TW",
            "words. Write in the language whose BCP 47 tag is zh-TW. Count each character as one word.",
        ),
    ],
)
def test_every_strategy_asks_for_the_language(language, request_):
    prompts = define(language=language).generation.prompts
    assert all(text.endswith(request_) for text in (prompts.default, prompts.one_sided, prompts.balanced))


def test_the_default_instructions_fit_a_study_that_has_only_votes():
    def revised(spec, **changes):
        definition = spec.model_dump(mode="json")
        follow_language(definition, spec.language, changes.get("language", spec.language))
        return ApprovalSpec.model_validate(definition | changes)

    given = make_definition(comparisons={"blocks": 1})
    given.pop("instructions", None)
    rating = ApprovalSpec.model_validate(given)
    voting = revised(rating, blocks="0")
    assert "rate each response" in rating.instructions and "compare two responses" in voting.instructions
    assert ApprovalSpec.model_validate(given | {"blocks": 0}).instructions == voting.instructions
    german = revised(voting, language="de")
    assert "vergleichen jeweils zwei" in german.instructions
    assert "bewerten jede" in revised(german, blocks=1).instructions
    assert revised(rating, blocks=0, instructions="Our own.").instructions == "Our own."
