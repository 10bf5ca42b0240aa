import re
from collections import Counter

import pytest

from analysis.evidence.personal_details import EMAIL, ID, PHONE, PROFILE, KnownSecrets, marker, remove_details

DETAILS = {
    EMAIL: [
        *("ann.o'neil+x@mail.example.co.uk", "JOSÉ@EXAMPLE.ORG", "ann (at) example (dot) org"),
        *("ann[AT]example.org", "ann＠example.org", "ann@s.example.edu", "ann.example @ example.org"),
        *(
            "ann.example@ gmail.com",
            "example@gmail. com",
            "example@gmail,com",
            "example@gmail",
            "example@qq。com",
        ),
        *("example at gmail dot com", "example at gmail.com", "example arroba gmail punto com"),
        *("example85 at yahoo.com", "example at yahoo dot com", "EXAMPLE AT GMAIL DOT COM"),
    ],
    PHONE: [
        *("+44 20 7946 0958", "+1 (202) 555-0143", "+12025550143", "+34 612 345 678", "(202) 555-0143"),
        *("202-555-0143", "1-202-555-0143", "202.555.0143", "07700 900123", "07700900123", "030/23125123"),
        *("01.99.00.12.34", "0044 20 7946 0958", "+44 (0)20 7946 0958"),
        *("612 345 678", "612 34 56 78", "91 234 56 78", "912-345-678", "612345678", "55 1234 5678"),
        *("(11) 91234-5678", "11 9 1234-5678", "11912345678", "138 0013 8000", "13800138000", "98765 43210"),
        *("٠٥٠١٢٣٤٥٦٧", "+٩٦٦ ٥٠ ١٢٣ ٤٥٦٧", "１３８００１３８０００"),
        *("+49 171/1234567", "030 / 123 456 78", "0171 - 1234567", "(11) 91234-5000"),
        *("5511912345678", "966501234567", "55 12345678", "55 12 34 56 78", "320 4567890", "300-1234567"),
        *("1123456789", "9 8765 4321", "099 123 456", "11-912345678", "11 9 12345678", "91234-5678"),
        *(
            "（010）62345678",
            "010－62345678",
            "0571—87654321",
            "02 512 34 56",
            "02/512.34.56",
            "081 22 33 44",
        ),
        *("6 77 12 34 56", "84 123 4567", "202/555-0143", "202 - 555 - 0143"),
        *("86-138-0013-8001", "+ 49 171 1234567", "+ 33 6 12 34 56 78"),
    ],
    PROFILE: [
        *("youtube.com/@example", "https://www.reddit.com/user/example", "bsky.app/profile/example.org"),
        *("https://wa.me/5215512345678", "https://api.whatsapp.com/send?phone=5511912345678", "t.me/example"),
        *(
            "https://www.linkedin.com/in/ann-example-4b2a1b123/",
            "Facebook.com/example",
            "tiktok.com/@example",
        ),
    ],
    ID: [
        *("5f3a9c1b2d4e6f7081920a3b", "A2XK9QZ1LM7P4B", "R_1a2B3c4D5e6F7g8", "078-05-1120"),
        *("192.0.2.1", "203.0.113.255", "R_abcdefghijklmno", "abcdefab-abcd-abcd-abcd-abcdefabcdef"),
        *("123.456.789-09", "12.345.678-5", "12345678Z", "XXXX850312MDFXXX09", "11010119900307123X"),
    ],
}


@pytest.mark.parametrize(("kind", "detail"), [(kind, d) for kind, found in DETAILS.items() for d in found])
def test_a_detail_is_replaced_and_counted(kind, detail):
    found = Counter()
    text = "Mine:\n{0}. 我的是{0}谢谢"
    assert remove_details(text.format(detail), found) == text.format(marker(kind))
    assert +found == {kind: 2}


@pytest.mark.parametrize("text", ["13812345678,13912345678", "612345678/698765432", "612345678 698765432"])
def test_both_of_two_numbers_are_removed(text):
    assert remove_details(text, Counter()) == re.sub(r"\d+", marker(PHONE), text)


def test_two_french_numbers_in_a_row_and_one_after_a_house_number_are_removed_whole():
    text = "Rue Haute 12 06 12 34 56 78 01 99 00 12 34"
    assert remove_details(text, Counter()) == f"Rue Haute 12 {marker(PHONE)} {marker(PHONE)}"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Auf Insta bin ich {}.", "@example_92"),
        ("حسابي في تويتر {}", "@example"),
        ("微信号：{}", "example_1988"),
    ],
)
def test_a_user_name_is_removed_after_a_word_for_a_network(text, name):
    assert remove_details(text.format(name), Counter()) == text.format(marker(PROFILE))


@pytest.mark.parametrize(
    ("text", "number", "kind"),
    [
        ("电话1：{0}，电话2：{0}", "13812345678", PHONE),
        ("34—{0}—{0}", "202-555-0143", PHONE),
        ("{0}/{0}", "202-555-0143", PHONE),
        ("加我微信{}", "example88", PROFILE),
        ("Call me {}", "20 30 40 50", PHONE),
        ("Mi DNI es {} y ya", "50.123.456-Q", ID),
        ("mi rut es {}", "18.765.432-k", ID),
        ("meu CPF é {}", "12345678909", ID),
        ("SSN: {} a year ago", "078 05 1120", ID),
    ],
)
def test_a_detail_is_removed_whatever_stands_before_it(text, number, kind):
    assert remove_details(text.format(number), Counter()) == text.format(marker(kind))


def test_bare_digits_are_a_phone_number_when_the_words_say_so():
    assert remove_details("Call me at 2025550143, ok", Counter()) == "Call me at [phone number removed], ok"


@pytest.mark.parametrize(
    "text",
    [
        *("teléfono: {}", "Mi móvil es {}.", "Llámame al {}", "O meu telemóvel é {}", "Tél. : {}"),
        *("Mein Handy ist {}", "我的手机号码是{}，谢谢", "电话：{}", "٢٠٢٤ رقمي {}", "call me on {}"),
        *("Mi celular es el {}", "Meu número é {}", "whats {}", "加我vx{}", "رقم هاتفي هو {}", "واتساب {}+"),
        *("Appelez-moi au {}", "Mon numéro c'est {}", "Mi número de contacto es {}", "Pueden llamarme al {}"),
        *("Me liga {}", "Erreichbar unter {}", "تلفوني {}", "للتواصل {}", "加v{}"),
    ],
)
@pytest.mark.parametrize("number", ["612.345.678", "2123 4567", "5550143", "55 12 34 56 78", "91234-5678"])
def test_a_number_of_any_shape_is_removed_after_a_word_for_phone(text, number):
    assert remove_details(text.format(number), Counter()) == text.format(marker(PHONE))


@pytest.mark.parametrize(
    "text",
    [
        "On 2024-01-15 10:30, 01.02.2024 10:30, 01/02/24 1030 and 03-04-2020 - 05-06-2021",
        "1,000,000 or 1 000 000 000 or 1 012 345 678 901 or 31400000000000 or +1 000 000 000 or $2025550143",
        "From 1990-2020, 2016 2020 2024, pages 100-200, 10 20 30 40 50, zip 02134-1234, 007",
        "3.14159265358 0.0123456789012 +3.14159265 +25% 1.000.000.000 09:00-17:00",
        "I call 1990-2020 a loss. They call 1000000 a lot. Call on 2024-01-15",
        "@someone said 5@3.50 at home.Then ANTIESTABLISHMENT AMENDMENT2024  \r\n=1+1",
        "Section 1.2.3.4, 1.20.3.4.5, 1.250.300.100 and 1.200.100.150,50 euros",
        "ISBN 978-0-306-40615-7, 9780306406157, H.R. 1234, 18 U.S.C. 922",
        "25000-49999, 25 000-49 999, 100 000-249 999, 50000 75000, 250500000, 15000000000 or 48 500 000",
        "331.449.281 habitantes, 234 567 891 €, 750 300 000 y 1 412 345 678; 25 1990-2020, ٣٣١٬٤٤٩٬٢٨١",
        "03/2020-05/2022, 04/2020 - 10/2021, 03.2020-05.2021, 01/06-31/08/2022, 2018—2022",
        "Pago 300-400-500 euros, 20 30 40 50 60, un celular 1.200.000 pesos, 1.500.000-2 millones",
        "Hola amig@s.Creo que tod@s. Y read it @ example.org, or example.com/in/news, or netflix.com/title",
        "I read an article at yahoo.com, https://about.fb.com/news/2021 and youtube.com/watch?v=abc",
    ],
)
def test_ordinary_text_stays_as_typed(text):
    found = Counter()
    assert (remove_details(text, found), +found) == (text, {})


def test_a_stored_id_is_found_in_any_case_but_a_common_word_is_not_one():
    secrets = KnownSecrets(["Ab-12345", "tester", "", "123456", "two words 9"])
    text = "idAB-12345! a tester, 123456, 91234567, Two words 9"
    expected = "id[ID removed]! a tester, [ID removed], 91234567, [ID removed]"
    assert [secrets.remove(text, Counter()) for _ in range(2)] == [expected] * 2
