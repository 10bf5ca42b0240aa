"""Turns a file's answers into scores, and finds signs that the scores may not mean what was intended.

A file is asked about those. A study or its export has settled its scoring, so its report carries a warning.
"""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

import pandas as pd

from analysis.formatting import listing, number
from analysis.readers.options import NUMBER_RANGE, ReadingOptions
from evenhand.errors import AmbiguityError, Flag, InputError, Message, Reading, raise_problems, with_flag
from evenhand.stats import item_correlations, score_answers
from evenhand.stats.approval.correlations import find_opposed_items
from evenhand.stats.findings import Finding
from evenhand.tables import fold, to_numbers
from evenhand.tables.values import header_key, respell, unify_spellings

NEUTRAL = "neither agree nor disagree"
NEUTRAL_WORDING = re.compile(r"neutral|neither( (dis)?agree n?or (dis)?agree)?")
WHOLE_NUMBER = re.compile(r"([+-]?\d+)([.,]0+)?")
SCIENTIFIC = re.compile(r"[+-]?\d([.,]\d+)?e[+-]?\d\d?")  # As a spreadsheet may show 5: 5.00E+00.
# How each half of a usual scale is graded, from its end towards the middle.
GRADES = [
    ("strongly", ""),
    ("strongly", "somewhat"),
    ("strongly", "", "somewhat"),
    ("strongly", "", "slightly"),
    ("strongly", "somewhat", "slightly"),
    ("strongly", "moderately", "slightly"),
]
USUAL_SCALES = [
    [
        *(f"{grade} disagree".strip() for grade in grades),
        *middle,
        *(f"{grade} agree".strip() for grade in reversed(grades)),
    ]
    for grades in GRADES
    for middle in ([], [NEUTRAL])
]
USUAL_ANSWERS = {answer for scale in USUAL_SCALES for answer in scale}
# Answers that say nothing about approval. The undecided ones can also be the middle of a scale.
UNDECIDED = re.compile(
    r"(i )?(do not|don'?t) know|dk|(i'm |i am )?(not sure|unsure)|undecided|no opinion|(can'?t|cannot) say"
)
UNANSWERED = re.compile(
    r"(i )?(prefer|would rather|rather) not( to)? (say|answer)|refused|declined?( to answer)?|skipped|missing"
    r"|no (answer|response)|not applicable|does(n'?t| not) apply|#?n/a|na|nan|null"
)
# The usual codes for no answer: -9, 99, -99, 999, 98, 77 and the like.
MISSING_CODE = re.compile(r"-\d|-?(9+[6-9]|77+|88+|66+)|[789]")
LONGEST_SCALE = 101
LONGEST_LISTED_RANGE = 11  # As many points as a study's scale may have.
# If one answer in fifty chose the middle, this many would miss it once in 400 files.
ENOUGH_TO_SHOW_A_MIDDLE = 300
GIVE_SCALE = Message("List the answers from least to most approving with ", Flag("--scale"))


def is_non_answer(answer: str, *, in_middle: bool = False) -> bool:
    """Say whether the words evidently mean no answer, as "Don't know / no opinion" does."""
    text = fold(answer).rstrip(".")
    return any(
        UNANSWERED.fullmatch(part) or (not in_middle and UNDECIDED.fullmatch(part))
        for part in [text, *re.split(r" ?/ ?| or ", text)]
    )


def _find_non_answers(scale: Sequence[str]) -> list[str]:
    """The points of a scale that look like no answer: by their words, or as a code apart from the rest."""
    keys, top = [_key(point) for point in scale], len(scale) - 1
    found = [point for at, point in enumerate(scale) if is_non_answer(point, in_middle=2 * at == top)]
    numbers = {int(key) for key in keys if WHOLE_NUMBER.fullmatch(key)}
    plain = {number for number in numbers if not MISSING_CODE.fullmatch(str(number))}
    if len(plain) < 2 or len(plain) <= max(plain) - min(plain) - 3:
        return found
    run = set(range(min(plain), max(plain) + 1))
    while beside := {min(run) - 1, max(run) + 1} & numbers:
        run |= beside
    # A scale round zero may skip it.
    codes = {str(number) for number in numbers - run if run <= numbers and -number not in run}
    return found + [point for point, key in zip(scale, keys, strict=True) if key in codes]


def _scale_flag(scale: Sequence[str]) -> tuple[str, str]:
    quoted = ('"' + point.replace('"', '""') + '"' if re.search('[,"]', point) else point for point in scale)
    return "--scale", ",".join(quoted)


def is_on_scale(answer: str, scale: Sequence[str] | None) -> bool:
    if (ends := _range_ends(scale)) and WHOLE_NUMBER.fullmatch(answer):
        return min(ends) <= int(_key(answer)) <= max(ends)
    return _key(answer) in map(_key, scale or ())


def join_scales(scales: Iterable[Sequence[str]]) -> list[str]:
    """Every answer on any of the scales, in one spelling."""
    return list({_key(answer): answer for scale in scales for answer in scale}.values())


def place_on_scale(answer: str, scale: Sequence[str]) -> int | None:
    return {_key(point): at for at, point in enumerate(scale)}.get(_key(answer))


def as_on_scale(
    answers: pd.Series, table: pd.DataFrame, header: str, scale: Sequence[str] | None, missing: Sequence[str]
) -> pd.Series:
    """Turn SPSS's or Stata's value labels into their codes, if the scale lists the codes."""
    labelled = {header_key(name): codes for name, codes in table.attrs.get("codes", {}).items()}
    codes = labelled.get(header_key(header), {})
    if sum(is_on_scale(code, scale) - is_on_scale(label, scale) for label, code in codes.items()) <= 0:
        return answers
    by_label = {fold(label): code for label, code in codes.items() if fold(label) not in map(fold, missing)}
    return respell(answers, lambda answer: by_label.get(fold(answer), answer))


def _range_ends(scale: Sequence[str] | None) -> tuple[int, int] | None:
    found = NUMBER_RANGE.fullmatch(scale[0]) if scale and len(scale) == 1 else None
    return (int(found[1]), int(found[2])) if found and int(found[1]) != int(found[2]) else None


def ask_about_unmatched(flag: str, value: str, cells: pd.Series, file: str, suffix: str = "") -> None:
    """Stop at a value of --missing or --map that no cell holds. `suffix` is the `=NEW` of a --map."""
    found = {fold(cell): cell for cell in cells.unique() if cell}
    allow = ("--allow-unmatched", None)
    slips = [
        Reading(f"If you meant {found[key]!r}", [(flag, found[key] + suffix), allow])
        for key in difflib.get_close_matches(fold(value), list(found), n=1)
    ]
    held = ", ".join(repr(cell[:40]) for cell in sorted(found.values())[:12])
    raise AmbiguityError(
        Message(Flag(flag), f": {value!r} is not in {file}, which has values such as {held}."),
        [*slips, Reading("If this file has none", [allow])],
    )


def leave_out_missing(
    rows: pd.DataFrame, options: ReadingOptions, notes: list[str], file: str
) -> pd.DataFrame:
    """Leave out, and count, the answers that --missing names."""
    if not options.missing:
        return rows
    labels = {_key(label): label for label in options.missing}
    raise_problems(
        [
            Message(
                Flag("--missing"), f": {labels[key]!r} is also on the scale. Leave it out of one of the two."
            )
            for key in map(_key, options.scale or ())
            if key in labels
        ]
    )
    keys = respell(rows["answer"], _key)
    for key, label in labels.items():
        if not (count := (keys == key).sum()) and not options.allow_unmatched:
            ask_about_unmatched("--missing", label, rows["answer"], file)
        notes.append(f"Rows left out as missing, for the answer “{label}”: {count:,}.")
    return rows[~keys.isin(list(labels))]


def score_written_answers(
    answers: pd.Series, scale: Sequence[str] | None, reverse: pd.Series | bool, file: str
) -> tuple[pd.Series, pd.Series, list[str]]:
    """The scores of answers that are not blank, those answers as the scale spells them, and the scale."""
    keys = respell(answers, _key)
    if ends := _range_ends(scale):
        first, last = ends
        if abs(last - first) >= LONGEST_LISTED_RANGE or keys.str.fullmatch(r"[+-]?\d*[.,]\d+").any():
            return _score_on_range(answers, first, last, reverse, file)
        step = 1 if first < last else -1
        scale = [str(point) for point in range(first, last + step, step)]
    scale = list(scale or _recognise_scale(answers, keys, file))
    points = [_key(point) for point in scale]
    if len(set(points)) != len(points) or len(points) < 2:
        raise InputError(Flag("--scale"), f" needs two or more different answers, not: {', '.join(scale)}.")
    where = f"the scale ({', '.join(scale)})"
    _refuse_strays(
        answers[~keys.isin(points)], where, Message("Give the whole scale with ", Flag("--scale")), file
    )
    spelled = respell(keys, dict(zip(points, scale, strict=True)).__getitem__)
    return score_answers(keys, points, reverse), spelled, scale


def _score_on_range(
    answers: pd.Series, first: int, last: int, reverse: pd.Series | bool, file: str
) -> tuple[pd.Series, pd.Series, list[str]]:
    numeric = respell(answers, fold).str.fullmatch(r"[+-]?[\d.,]*\d(e[+-]?\d+)?")
    scores = (to_numbers(answers.where(numeric, ""), place=file) - first) / (last - first)
    scale = f"{first} to {last}"
    _refuse_strays(
        answers[~scores.between(0, 1)], f"the scale ({scale})", Message("Widen ", Flag("--scale")), file
    )
    return (scores + reverse * (1 - 2 * scores)).abs(), answers, [scale]


def recover_scale(answers: pd.Series, scores: pd.Series) -> tuple[pd.Series, list[str]]:
    """The answers and the scale that gave these unreversed scores. It is empty if no even scale does."""
    answers = unify_spellings(answers)
    pairs = pd.DataFrame({"answer": answers, "score": scores.round(4)}).drop_duplicates()
    if pairs["answer"].duplicated().any() or pairs["score"].duplicated().any():
        return answers, []
    named = dict(zip(pairs["answer"], pairs["score"], strict=True))
    usual = [scale for scale in USUAL_SCALES if {_key(answer) for answer in named} <= set(scale)]
    unnamed = ([f"(unused point {at + 1})" for at in range(size)] for size in range(2, LONGEST_SCALE + 1))
    for scale in chain(sorted(usual, key=len), unnamed):
        places = {answer: score * (len(scale) - 1) for answer, score in named.items()}
        at = {round(place): answer for answer, place in places.items() if abs(place - round(place)) < 0.01}
        if len(at) == len(named) and (scale not in usual or all(scale[n] == _key(at[n]) for n in at)):
            return answers, [at.get(position, point) for position, point in enumerate(scale)]
    return answers, []


def _key(answer: str) -> str:
    """One spelling for the ways in which the same answer is written."""
    text = fold(answer)
    if number := WHOLE_NUMBER.fullmatch(text):
        return str(int(number[1]))
    if SCIENTIFIC.fullmatch(text) and (value := float(text.replace(",", "."))).is_integer():
        return str(int(value))
    if NEUTRAL_WORDING.fullmatch(text):
        return NEUTRAL
    return re.sub(r"^((?:dis)?agree) (strongly|moderately|somewhat|slightly)$", r"\2 \1", text)


def _refuse_strays(answers: pd.Series, scale: str, otherwise: str, file: str) -> None:
    """Refuse answers that are off the scale. If each looks like no answer, offer to leave them all out."""
    strays = answers.drop_duplicates()
    lines = [f"{file}, row {row}: the answer {answer!r} is not on {scale}." for row, answer in strays.items()]
    codes = [len(_key(answer)) > 1 and MISSING_CODE.fullmatch(_key(answer)) for answer in strays]
    if lines and all(code or is_non_answer(answer) for answer, code in zip(strays, codes, strict=True)):
        flags = [("--missing", answer) for answer in strays]
        raise AmbiguityError(" ".join(lines), [Reading("To count that as no answer", flags)])
    raise_problems(
        [
            Message(
                f"{line} Correct it, or name it ",
                with_flag("--missing", answer),
                " if it means no answer. Otherwise: ",
                otherwise,
                ".",
            )
            for line, answer in zip(lines, strays, strict=True)
        ]
    )


def _recognise_scale(answers: pd.Series, keys: pd.Series, file: str) -> list[str]:
    used = set(keys)
    if not used & USUAL_ANSWERS:
        found = ", ".join(sorted(answers.unique())[:12])
        raise InputError(
            f"{file}, row {answers.index[0]}: cannot tell which answers approve (found: {found}). ",
            GIVE_SCALE,
            ", as in ",
            Flag("--scale"),
            ' "1,2,3,4,5". Name any that means no answer with ',
            Flag("--missing"),
            ".",
        )
    _refuse_strays(answers[~keys.isin(USUAL_ANSWERS)], "a usual agreement scale", GIVE_SCALE, file)
    possible = sorted((scale for scale in USUAL_SCALES if used <= set(scale)), key=len)
    if not possible:
        raise InputError(f"{file}: no usual scale has all of: {', '.join(sorted(used))}. ", GIVE_SCALE, ".")
    readings = {tuple(scale.index(key) / (len(scale) - 1) for key in sorted(used)) for scale in possible}
    whole = len(possible[0]) == len(used)
    if len(readings) == 1 or (whole and (NEUTRAL in used or len(answers) >= ENOUGH_TO_SHOW_A_MIDDLE)):
        return possible[0]
    if whole:
        cause = "nobody chose a middle answer, so the scale may have had one or not"
    else:
        cause = f"the answers ({', '.join(sorted(used))}) fit several scales"
    raise AmbiguityError(
        f"{file}: {cause}. The scores depend on it. Give the scale that participants saw.",
        [
            Reading(f"If it had these {len(each)} points", [_scale_flag(each)])
            for each in possible[: 2 if whole else 4]
        ],
    )


def ask_about_scale(answers: pd.Series, scale: Sequence[str], kept: Sequence[str], file: str) -> None:
    doubted = [
        answer for answer in _find_non_answers(scale) if not any(is_on_scale(k, [answer]) for k in kept)
    ]
    if not doubted:
        return
    answer = doubted[0]
    rest = [point for point in scale if point != answer]
    given = [("--missing", answer)] if (answers == answer).any() else []
    missing = [Reading("If it means no answer", [_scale_flag(rest), *given])]
    raise AmbiguityError(
        f"{file}: “{answer}” looks like a non-answer, but it is on the scale, where it would be scored as "
        f"{number(scale.index(answer) / (len(scale) - 1))}.",
        [*missing * (len(rest) > 1), Reading("If it is a point of the scale", [("--keep-answer", answer)])],
    )


def ask_about_items(
    rows: pd.DataFrame, reversed_items: Sequence[str], kept: Sequence[str], file: str
) -> None:
    if "item" not in rows or rows["item"].nunique() < 2:
        return
    claims = [
        c for c in find_opposed_items(item_correlations(rows)) if not set(c.subject.values()) & set(kept)
    ]
    findings = _describe_opposed(claims)
    if not findings:
        return
    item, others, finding = findings[0]
    pairs = [set(claim.subject.values()) for claim in claims if claim.clear]
    camp = sorted({item, *(end for pair in pairs if pair & set(others) for end in pair)} - set(others))

    def turn(items: list[str]) -> Reading:
        flags = [("--no-reverse" if each in reversed_items else "--reverse", each) for each in items]
        return Reading(f"To score {listing(items)} the other way round", flags)

    raise AmbiguityError(
        f"{file}: {finding}, which distorts the mean of the items. "
        "An item should be reversed if agreeing with it means disapproval.",
        [
            turn(camp),
            turn(others),
            Reading("If all items are scored the right way round", [("--keep-item", i) for i in camp]),
        ],
    )


def warn_about_scale(scale: Sequence[str]) -> list[str]:
    """Word a report's warnings about points of the scale that look like no answer."""
    top, doubted = len(scale) - 1, _find_non_answers(scale)
    return [
        f"“{answer}” looks like a non-answer, but it is on the scale, and so is scored as "
        f"{number(at / top)}. To leave it out of a file's ratings, take it off --scale and name it with "
        "--missing."
        for at, answer in enumerate(scale)
        if answer in doubted
    ]


def warn_about_items(claims: Sequence[Finding]) -> list[str]:
    """Word a report's warnings about items that run against each other."""
    return [
        f"{finding}, which distorts the mean of the items. "
        "Check that exactly those on which agreeing means disapproval are reversed, "
        "with --reverse ITEM or `reverse` in a study file."
        for *_, finding in _describe_opposed(claims)
    ]


def _describe_opposed(claims: Sequence[Finding]) -> list[tuple[str, list[str], str]]:
    """Word the findings of `find_opposed_items`, beginning with the item that opposes most others."""
    opposed = {(c.subject["first"], c.subject["second"]): c.estimate for c in claims if c.clear}
    findings = []
    while opposed:
        ((item, _),) = Counter(end for pair in opposed for end in pair).most_common(1)
        own = [pair for pair in opposed if item in pair]
        others = {b if a == item else a: f"(r = {number(opposed.pop((a, b)))})" for a, b in own}
        if len(others) == 1:
            # Nothing shows which of the two is the wrong way round.
            ((other, r),) = others.items()
            finding = f"The items {item} and {other} correlate negatively {r}"
        else:
            named = listing([f"{other} {r}" for other, r in others.items()])
            finding = f"The item {item} correlates negatively with {named}"
        findings.append((item, list(others), finding))
    return findings
