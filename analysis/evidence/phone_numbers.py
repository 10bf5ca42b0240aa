"""Tells phone numbers from amounts, dates and other numbers in what people type."""

import re

# Latin letters only, so that a match does not swallow the words around it in a script without spaces.
LETTER = "A-Za-zÀ-ÖØ-öø-ɏ"
WORD = f"{LETTER}0-9"

GAP = r"[ .\u2010-\u2013-]"
YEAR = r"(?:19|20)\d\d"
YEARS = rf"{YEAR}\D{YEAR}"
DAY = r"(?:\d\d?[./-]\d\d?[./-]\d\d(?:\d\d)?|\d{4}[./-]\d\d?[./-]\d\d?)"
MONTHS = rf"\d\d?[./](?:{YEAR}|\d\d) ?[\u2013-] ?(?:\d\d?[./]){{1,2}}{YEAR}"
DATE = rf"(?:{DAY}|{MONTHS})(?![./-]?\d)"
WIDE_GAP = rf"(?:{GAP}|/| [/\u2013-] )"
# A comma or a slash beside seven digits separates two numbers.
START = rf"(?:(?<=\d{{7}}[,/])|(?<=\d{{3}}-\d{{4}}[,/])|(?<![{WORD}$€£])(?<!\d[.,:/-]))(?!{DATE})"
END = r"(?![.:]?\d|,\d{1,6}(?!\d)| ?%)"
ROUND_NUMBERS = r"(?:\d00\D){2}\d00(?!\d)|(?:\d0\D){4}\d0(?!\d)"
AREA = rf"(?:\([1-9]\d\d?\){GAP}?|[1-9]\d\d?{GAP})"
# Where numbers have no trunk prefix, only their grouping tells them from amounts. A round one is an amount.
NATIONAL_SHAPES = [
    rf"(?<!\b\d\s)(?<!\d{{3}}\s)[2-9]\d\d(?:(?!\.){GAP}\d{{3}}){{2}}(?<!000)",  # Spain, Portugal
    rf"(?:[2-9]\d\d{GAP}\d\d|[2-9]\d{GAP}\d{{3}})(?:{GAP}\d\d){{2}}",  # Spain
    rf"(?:\(?[1-9]\d\)?{GAP}?(?:9{GAP}?)?|9{GAP}?)(?!{YEARS})\d{{4}}{GAP}\d{{4}}",  # Brazil, Mexico, Chile
    rf"{AREA}(?<!\.)(?:9 )?\d{{7,9}}(?<!000)",  # an area code, and the rest without gaps
    rf"(?<!\d\s)[2-9]\d{GAP}\d{{3}}{GAP}(?!{YEAR})\d{{4}}(?<!000)(?!{GAP}\d)",  # Africa, the Middle East
    rf"(?<!\d\s)[2-9]\d?(?:{GAP}\d\d){{4}}(?!\s\d\d?\b)",  # in pairs
    rf"(?:86{GAP})?1[3-9]\d{GAP}?\d{{4}}{GAP}?\d{{4}}(?<!0000)",  # China
    r"[6-9]\d{4} \d{5}(?<!000)",  # India
    # Without gaps, with or without a country code. An ISBN starts with 978 or 979.
    r"(?!97[89]\d{10})(?:[2-9]\d{8,12}|1\d9\d{8}|11\d{8})(?<!000)",
]
SHAPES = [
    rf"(?:\+[1-9]|\+ [1-9]\d{{0,2}}(?= \(?\d(?: ?\d){{7}}))(?:\)?{WIDE_GAP}?\(?\d){{7,14}}",  # international
    rf"(?:1{GAP}?)?(?:\([2-9]\d\d\){GAP}?|[2-9]\d\d{WIDE_GAP})\d{{3}}(?:{GAP}| - )\d{{4}}",  # North American
    r"0[1-9](?: \d\d){4}(?= 0[1-9](?: \d\d){4})",  # the first of two French numbers
    # With a trunk prefix. After another number, three digits are that number's thousands.
    rf"(?!(?<=\d\s)\d{{3}}\s\d{{3}}\b)\(?00?[1-9](?:\)?{WIDE_GAP}?\d){{8,12}}",
    r"(?<!\d\s)0[1-9](?:(?:[ /]\d{3}|\d[ /]\d\d)(?:[ .]\d\d){2}|\d \d{3} \d{3})",  # nine digits
    rf"(?!{ROUND_NUMBERS})(?:{'|'.join(NATIONAL_SHAPES)})(?![{LETTER}]|\s?[$€£])",
]
PHONES = re.compile(rf"(?=[+(\d]){START}({'|'.join(SHAPES)}){END}")
# Other runs of digits are numbers, unless the words before them say otherwise, in a language of the survey.
CUE = (
    r"\b(?:(?:t[eé]l[eé]|cell)?phone|t[eé]l|tlf|mobile?|cell?|call|(?:text|ring|reach) me|my number"
    r"|tel[eé]fon(?:[eo]|nummer)?|fon[eo]|m[oó]vil|telem[oó]vel|celu(?:lar)?|ll[aá]m(?:[ae][nr]?me|ar)"
    r"|[ck]on?ta[ck]?t(?:o|ez-moi)?|r?appelez(?:-moi)?|me joindre|joignable|portable|gsm"
    r"|me (?:liga|chama)|liguem?|handy(?:nummer)?|anrufen|erreichbar"
    r"|m(?:i|eu|on) n[uú]m[eé]ro|meine nummer|whats(?:app)?|zap|wechat)"
    r"|(?<![a-z])(?:[vw]x|qq)|加v|电话|手机|座机|微信|联系(?:方式)?"
    r"|(?:هاتف|جوال|تلي?فون|موبايل)ي?|رقمي|واتس(?:اب)?|تواصل"
)
FILLER = r" (?:me|at|on|is|number|no|es|[ae]l|é|o|para|(?:c['’])?est|le|au|ist|lautet|unter|هو)\b|号码?|是"
CUED_PHONES = re.compile(
    rf"(?:{CUE})(?:{FILLER}){{0,3}}[ :：.#]{{0,4}}(?!{DATE})(\(?\d(?:\)?{WIDE_GAP}?\d){{6,14}}){END}",
    re.IGNORECASE,
)
QUANTITY = re.compile(
    rf"\+?\d+\.\d+|\+? ?[1-9]\d{{0,2}}(?:\D?\d{{3}})*\D?000\D?000|[1-9]\d?\.\d{{3}}\.000|{YEARS}"
)
OTHER_DIGIT = re.compile(r"[^\D0-9]")
PLAIN_PUNCTUATION = str.maketrans("\u00a0\u202f\u3000（）－—＋", "   ()\u2013\u2013+")
DIGITS = re.compile(r"\d\d")


def split_at_phones(text: str) -> list[str]:
    """Return the parts of a text before, between and after its phone numbers."""
    if not DIGITS.search(text):
        return [text]
    return [part for piece in _split(PHONES, text) for part in _split(CUED_PHONES, piece)]


def _split(pattern: re.Pattern[str], text: str) -> list[str]:
    """Search a copy in which other scripts' digits and punctuation, such as Arabic or Chinese, are ASCII."""
    plain = OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text.translate(PLAIN_PUNCTUATION))
    parts, start = [], 0
    for match in pattern.finditer(plain):
        if not QUANTITY.fullmatch(match[1]):
            parts.append(text[start : match.start(1)])
            start = match.end(1)
    return [*parts, text[start:]]
