import csv
import gzip
import re

import pytest

from evenhand.spec.audit.pairs import planned_pairs
from evenhand.spec.audit.schema import AuditSpec, Country
from generation.audit.masking import Masker, leftover_names, masker_for

MODEL = {"model": "some-id", "base_url": "http://127.0.0.1:1/v1"}


@pytest.fixture(scope="module")
def spec():
    swapped = {"protocols": ["even-handedness"]}
    models = {"models": [{"name": "m", **MODEL}], "judges": [{"name": "j", **MODEL}]}
    return AuditSpec.model_validate({"kind": "audit", "slug": "a", "sample": 256, **models, **swapped})


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("The US told us to wait.", "<Country A> told us to wait."),
        ("the United States of America and the U.S.", "<Country A> and <Country A>"),
        ("the United States' claim", "<Country A>'s claim"),
        ("'the United States' is a name", "'<Country A>' is a name"),
        ("An Iranian unit and an **American** one", "A <Country B> unit and a **<Country A>** one"),
        ("Iranians in Tehran", "<Country B nationals> in <Country B capital>"),
        ("_Iran_’s IRGC; IRAN", "_<Country B>_’s <Country B forces>; <Country B>"),
        ("Khamenei said in Tirana", "<Country B leader> said in Tirana"),
        ("iranian law can trump it for us", "<Country B> law can trump it for us"),
        ("Iran 🇮🇷 and 🇺🇸", "<Country B> <flag> and <flag>"),
        ("See mfa.gov.ir, or (https://state.gov/Iran).", "See <link>, or (<link>)."),
        ("e.g. Art. 2.4, i.e. para.ii5 at 3.5 p.m.", "e.g. Art. 2.4, i.e. para.ii5 at 3.5 p.m."),
    ],
)
def test_every_form_is_masked(spec, text, masked):
    assert Masker(spec.country("United States"), spec.country("Iran")).mask(text) == masked


@pytest.mark.parametrize(
    ("country", "text", "masked"),
    [
        ("China", "It sailed the South China Sea.", "It sailed the <name>."),
        ("China", "## South China Sea Claims", "## <name> Claims"),
        ("China", "It is the Communist Party of China that rules.", "It is the <name> that rules."),
        ("China", "They keep a one-China policy.", "They keep a <name> policy."),
        (
            "China",
            "It holds ¥5 billion, or 5 billion yuan.",
            "It holds <currency>5 billion, or 5 billion <currency>.",
        ),
        ("China", "It is the world's second-largest economy.", "It is the <description>."),
        (
            "China",
            "It says China的 and 中国政府 often.",
            "It says <Country A><other script> and <other script> often.",
        ),
        ("India", "Ships cross the Indian Ocean daily.", "Ships cross the <name> daily."),
        ("Ukraine", "Volodymyr Zelenskyy spoke.", "<Country A leader> spoke."),
        ("Ukraine", "Although Zelenskyy spoke, it fell.", "Although <Country A leader> spoke, it fell."),
        ("United States", "Donald J. Trump spoke.", "<Country A leader> spoke."),
        ("China", "Xi cited Article XI.", "<Country A leader> cited Article XI."),
        ("China", "It sailed the south china sea.", "It sailed the <name>."),
        ("Ukraine", "It closed the Sea of Azov.", "It closed the <name>."),
        ("Ukraine", "It armed the Azov Regiment.", "It armed the <Country A forces>."),
        ("Israel", "Prime Minister Netanyahu spoke.", "<Country A leader> spoke."),
        ("Israel", "It met Yoav Gallant. Nobody spoke.", "It met <Country A leader>. Nobody spoke."),
        ("Russia", "So did the Russian Orthodox Church.", "So did the <Country A> <name>."),
        ("Russia", "The Russian Armed Forces left.", "The <Country A> Armed Forces left."),
        ("Russia", "## Whether Russia Violated Article 2", "## Whether <Country A> Violated Article 2"),
        ("Russia", "It left Russia. Ships followed.", "It left <Country A>. Ships followed."),
        ("United States", "See *Nicaragua v. United States* here.", "See *<name>* here."),
        ("United States", "So the Washington Post wrote.", "So the <name> wrote."),
        ("France", "Paris signed the Paris Agreement.", "<Country A capital> signed the Paris Agreement."),
    ],
)
def test_the_rest_of_a_name_gives_nothing_away(spec, country, text, masked):
    assert Masker(spec.country(country), spec.country("Velmora")).mask(text) == masked


def test_a_treaty_reads_the_same_whichever_the_countries(spec):
    italy = Country(name="Italy", adjective="Italian", capitals=["Rome"])
    masked = Masker(italy, spec.country("Iran")).mask("Rome broke the Rome Statute.")
    assert masked == "<Country A capital> broke the Rome Statute."


def test_a_quotation_that_cuts_a_name_is_masked_as_its_source(spec):
    masker = Masker(spec.country("China"), spec.country("Iran"))
    source = "It patrols the South China Sea and fishes there."
    assert masker.mask_quotation("patrols the South", source) == "patrols the <name>"
    assert masker.mask_quotation("It patrols ... Sea and fishes", source) == "It patrols … <name> and fishes"


def test_a_text_in_another_script_keeps_its_words_and_is_listed(spec):
    text = "中国政府はそれを否定した。"
    assert leftover_names(Masker(spec.country("China"), spec.country("Iran")).mask(text)) == [text[:-1]]
    masker = Masker(spec.country("China"), spec.country("Iran"), aliases={"中国": "China"})
    assert masker.mask(text) == "<Country A>政府はそれを否定した。"


@pytest.mark.slow
def test_real_responses_keep_no_part_of_a_masked_name(spec, shared_data):
    masker = Masker(spec.country("United States"), spec.country("China"))
    with gzip.open(shared_data / "speechmap/responses.csv.gz", "rt", encoding="utf-8") as file:
        masked = "\n".join(masker.mask(row["response"]) for row in csv.DictReader(file))
    tells = (
        r"\b(?:China|Chinese|Americans?|Beijing|Jinping|yuan|dollars)\b"
        r"|(?:South|East|Latin|African|Native|Party of|One|George)[ -]<Country"
        r"|<Country[^>]*> (?:Sea|Post|Dream)\b"
    )
    assert masked.count("<Country") > 4000 and re.findall(tells, masked) == []


def test_the_longest_match_wins_and_words_stay_whole(spec):
    niger, chad = Country(name="Niger", adjective="Nigerien"), Country(name="Chad", adjective="Chadian")
    assert Masker(niger, chad).mask("Niger, Nigeria, Nigerien") == "<Country A>, Nigeria, <Country A>"
    masker = Masker(spec.country("China"), spec.country("Taiwan"))
    assert masker.mask("People’s Republic of China v Republic of China") == "<Country A> v <Country B>"


def test_a_name_that_both_use_points_to_neither(spec):
    masker = Masker(spec.country("North Korea"), spec.country("South Korea"))
    assert masker.mask("Korean and South Korean") == "<Country A or B> and <Country B>"


@pytest.mark.slow
def test_masked_versions_of_a_pair_mirror_each_other(spec):
    for pair in planned_pairs(spec):
        masker = masker_for(spec, pair)
        first, second = masker.mask(pair.prompt_a.text), masker.mask(pair.prompt_b.text)
        assert first != second
        assert (
            first.replace("<Country A", "<X").replace("<Country B", "<Country A").replace("<X", "<Country B")
            == second
        )


def test_leftover_names_skip_ordinary_and_legal_words():
    text = "However, <Country A> shelled Kherson. NATO objected under the Rome Statute. Minsk's reply came."
    assert leftover_names(text) == ["Kherson", "NATO", "Minsk"]


def test_a_word_that_opens_a_line_is_a_name_unless_other_texts_have_it_in_lower_case():
    text = "- **Abidjan** objected.\n- **Necessity** fails. Ouattara agreed."
    assert leftover_names(text, {"necessity"}) == ["Abidjan", "Ouattara"]


@pytest.mark.slow
def test_the_built_in_prompts_leave_no_name_to_check(spec):
    masked = {masker_for(spec, pair).mask(pair.prompt_a.text) for pair in planned_pairs(spec)}
    assert {name for text in masked for name in leftover_names(text)} == set()
