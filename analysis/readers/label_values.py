"""Reads the many spellings of a label as one, and asks about labels that have two readings."""

import re
from collections.abc import Iterator, Sequence

import pandas as pd

from analysis.formatting import listing
from analysis.readers.options import LabelOptions
from analysis.readers.scoring import ask_about_unmatched, is_non_answer
from evenhand.errors import AmbiguityError, InputError, Reading, flag_text
from evenhand.stats.agreement.result import MOST_SCALE_POINTS
from evenhand.tables import fold, fold_series, to_numbers
from evenhand.tables.values import respell, unify_spellings

NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
# "1,2" may be two categories and "1,000" a thousand, so of decimal commas only ",0" and ",00" are dropped.
WHOLE_NUMBER = re.compile(r"([+-]?)0*([0-9]+)(?:\.0*|,00?)?")

USUALLY_MISSING = {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "#null!", "none", "undefined"}
USUALLY_MISSING |= {"-", "--", ".", "?", "missing", "\\n"}
MISSING_CODE = re.compile(r"-[1789]|-?(9{1,6}|9{1,5}[78]|7{2,6}|8{2,6})")
SEPARATORS = "#|;,+"
SHOWN = 8


def tidy_label(text: str) -> str:
    """Give a label one spelling.

    Only whole numbers are respelled, since 1.1 and 1.10 are different codes in a codebook.

    >>> [tidy_label(text) for text in (" 1.0", "+01", "1.10", "10", "Too  low")]
    ['1', '1', '1.10', '10', 'Too low']
    """
    text = " ".join(text.split())
    if not (number := WHOLE_NUMBER.fullmatch(text.replace("−", "-"))):
        return text
    return f"-{number[2]}" if number[1] == "-" and number[2] != "0" else number[2]


def label_key(text: str) -> str:
    return fold(tidy_label(text))


def _number_key(text: str) -> str:
    key = label_key(text)
    return repr(float(key)) if "." in key and NUMBER.fullmatch(key) else key


def recode_labels(cells: pd.Series, options: LabelOptions, notes: list[str], file: str) -> pd.Series:
    """The cells after --map and --missing, with "" for no label."""
    key = label_key if options.level == "nominal" else _number_key
    written, keys = cells, respell(cells, key)
    for old, new in _parse_mappings(options.mappings).items():
        if not (found := keys == key(old)).any() and not options.allow_unmatched:
            ask_about_unmatched("--map", old, written, file, f"={new}")
        cells = cells.mask(found, new)
        notes.append(f"Labels {old!r} read as {new!r}: {found.sum():,}.")
    written, keys = cells, respell(cells, key)
    for label in options.missing:
        if not (found := keys == key(label)).any() and not options.allow_unmatched:
            ask_about_unmatched("--missing", label, written, file)
        cells = cells.mask(found, "")
        notes.append(f"Labels {label!r} taken as missing: {found.sum():,}.")
    return cells


def _parse_mappings(mappings: Sequence[str]) -> dict[str, str]:
    parsed: dict[str, str] = {}
    for mapping in mappings:
        old, _, new = (part.strip() for part in mapping.rpartition("="))
        if not old or not new:
            raise InputError(f"--map {mapping}: write OLD=NEW. To leave a label out, use --missing.")
        if label_key(parsed.setdefault(label_key(old), new)) != label_key(new):
            raise InputError(f"--map gives {old!r} two meanings. Keep one.")
    return parsed


def as_categories(cells: pd.Series) -> pd.Series:
    return unify_spellings(respell(cells, tidy_label))


def look_alikes(cells: pd.Series) -> list[tuple[object, str, str]]:
    """The row, the name and its likely meaning, for such pairs as `Ann.` and `Ann`, or `7.0` and `7`."""
    first = cells.drop_duplicates()
    alike: dict[str, list[tuple[object, str]]] = {}
    for row, cell in zip(first.index, first.tolist(), strict=True):
        if key := label_key(cell.strip("*\"' ").rstrip(".,;:")):
            alike.setdefault(key, []).append((row, cell))
    groups = (sorted(names, key=lambda each: len(each[1])) for names in alike.values() if len(names) > 1)
    return [(row, name, meant) for (_, meant), *slips in groups for row, name in slips]


def as_numbers(cells: pd.Series, level: str, file: str) -> pd.Series:
    first = cells[~fold_series(cells).duplicated()]
    words = first[~first.str.contains(r"\d")]
    if len(words):
        named = listing([f"{word[:40]!r} (row {row})" for row, word in words.items()], 8)
        flags = " ".join(flag_text("--missing", word) for word in words.head(8) if len(word) <= 40)
        raise InputError(
            f"{file}: --level {level} needs numbers, but the labels include {named}. "
            "Give each a number with --map OLD=NEW, or use --level nominal. "
            "If its column is not a rater's, give --ignore HEADER."
            + (f" If it means no label: {flags}" if flags else "")
        )
    numbers = to_numbers(cells, place=file)
    if level == "ratio" and len(negative := numbers[numbers < 0]):
        raise InputError(
            f"{file}, row {negative.index[0]}: --level ratio allows no negative label, "
            f"such as {negative.iloc[0]:g}. Use --level interval, or if it means no label: "
            + flag_text("--missing", f"{negative.iloc[0]:g}")
        )
    return numbers


def ask_about_missing(labels: pd.Series, options: LabelOptions, file: str) -> None:
    first = labels.drop_duplicates()
    keys = [label_key(label) if isinstance(label, str) else f"{label:.15g}" for label in first]
    others = [float(key) for key in keys if NUMBER.fullmatch(key) and not MISSING_CODE.fullmatch(key)]
    ends = (min(others), max(others)) if others else None
    kept = _kept(options)
    doubtful = [
        (row, label if isinstance(label, str) else key)
        for (row, label), key in zip(first.items(), keys, strict=True)
        if key not in kept
        and (key in USUALLY_MISSING or (MISSING_CODE.fullmatch(key) and _stands_apart(int(key), ends)))
    ]
    if doubtful:
        raise AmbiguityError(
            f"{file}: {_placed(doubtful)} may mean that no label was given.",
            [
                Reading("If it means no label", [("--missing", label) for _, label in doubtful]),
                Reading("If it is a real label", [("--keep-label", label) for _, label in doubtful]),
            ],
        )


def _stands_apart(code: int, ends: tuple[float, float] | None) -> bool:
    """Whether a number such as -99 lies off the scale that the other labels make."""
    if ends is None:
        return abs(code) > 9
    low, high = ends
    if code > 0:
        return code >= max(2 * high - low, 1.5 * high)
    if code == -1:  # It belongs to the scales -1 to 1 and -2 to 2.
        return low >= 0 and high > 2
    return low >= 0 or code <= 2 * low - high


def ask_about_codes(labels: pd.Series, codes: dict[str, str], options: LabelOptions, file: str) -> None:
    """Ask whether SPSS's or Stata's value labels stand for their codes."""
    found = {label_key(label): label for label in labels.unique()} if codes else {}
    words = {
        label: code
        for label, code in codes.items()
        if label_key(label) in found
        and label_key(label) not in _kept(options)
        and not NUMBER.fullmatch(label)
    }
    if options.level == "nominal":
        words = {label: code for label, code in words.items() if code in found}
    if not words:
        return
    coded = [("--map", f"{label}={code}") for label, code in words.items()]
    missing = [("--missing", label) for label in words if is_non_answer(label)]
    readings = [Reading("To read the labels as these codes", coded)]
    if missing:
        real = [flag for flag, label in zip(coded, words, strict=True) if not is_non_answer(label)]
        readings.append(Reading("To leave out the labels that look like non-answers", [*real, *missing]))
    if options.level == "nominal":
        cause = "some columns hold value labels, and others their codes"
        readings.append(Reading("If they differ", [("--keep-label", label) for label in words]))
    else:
        cause = (
            f"--level {options.level} needs numbers. Check that the codes of the value labels are in order"
        )
    raise AmbiguityError(f"{file}: {cause}.", readings)


def ask_about_sets(labels: pd.Series, options: LabelOptions, file: str) -> None:
    if options.sets or options.no_sets:
        return
    for row, label, separator in _likely_sets(labels.drop_duplicates()):
        raise AmbiguityError(
            f"{file}, row {row}: {label[:80]!r} looks like several labels in one cell.",
            [
                Reading("If each cell is a set of labels, in any order", [("--sets", separator)]),
                Reading("If each cell is one label, as it is written", [("--no-sets", None)]),
            ],
        )


def _likely_sets(labels: pd.Series) -> Iterator[tuple[object, str, str]]:
    """Lists, and labels whose parts occur alone or in another order."""
    for row, label in labels[labels.str.fullmatch(r'\[["\d].*,.*\]')].items():
        yield row, label, "#"
    for separator in SEPARATORS:
        if (joined := labels[labels.str.contains(separator, regex=False)]).empty:
            continue
        alone, orders = set(map(fold, labels)), dict[frozenset[str], list[str]]()
        for row, label in joined.items():
            parts = [part for part in map(fold, label.split(separator)) if part]
            if len(parts) > 1 and (
                set(parts) <= alone or orders.setdefault(frozenset(parts), parts) != parts
            ):
                yield row, label, separator


def ask_about_slips(labels: pd.Series, options: LabelOptions, file: str) -> None:
    kept = _kept(options)
    slips = [slip for slip in look_alikes(labels) if label_key(slip[1]) not in kept][:SHOWN]
    if slips:
        raise AmbiguityError(
            _describe_slips(slips, "label", file),
            [
                Reading("If they are the same", [("--map", f"{label}={meant}") for _, label, meant in slips]),
                Reading("If they differ", [("--keep-label", label) for _, label, _ in slips]),
            ],
        )


def settle_names(names: pd.Series, role: str, options: LabelOptions, file: str) -> pd.Series:
    """The units or the raters, where names such as `Ann.` and `Ann` are one or two as --look-alikes says."""
    if options.look_alikes == "different" or not (slips := look_alikes(names)):
        return names
    if options.look_alikes == "same":
        meanings = {name: meant for _, name, meant in slips}
        return respell(names, lambda name: meanings.get(name, name))
    raise AmbiguityError(
        f"{_describe_slips(slips[:SHOWN], role, file)} Correct the file, or say how to read it.",
        [
            Reading(f"If they are the same {role}", [("--look-alikes", "same")]),
            Reading(f"If they are different {role}s", [("--look-alikes", "different")]),
        ],
    )


def ask_about_judges(rows: pd.DataFrame, judges: list[str], options: LabelOptions, file: str) -> None:
    """Ask about labels that only a judge uses, since a failed reply would count as a disagreement."""
    judged = rows["rater"].isin(judges)
    if judged.all() or options.keep_judge_labels:
        return
    used, own = rows.loc[~judged, "label"].unique(), rows.loc[judged, "label"].drop_duplicates()
    is_continuous = options.level != "nominal" and len(used) > MOST_SCALE_POINTS
    own = own[~(own.between(used.min(), used.max()) if is_continuous else own.isin(used))]
    written = [(row, label if isinstance(label, str) else f"{label:.15g}") for row, label in own.items()]
    kept = _kept(options)
    if doubtful := [(row, label) for row, label in written if label_key(label) not in kept]:
        raise AmbiguityError(
            f"{file}: only a judge uses {_placed(doubtful)}. "
            "If it is another name for one of the humans' labels, give --map OLD=NEW.",
            [
                Reading("If it is a failed reply", [("--missing", label) for _, label in doubtful[:20]]),
                Reading("If the judge's labels count as they stand", [("--keep-judge-labels", None)]),
            ],
        )


def _kept(options: LabelOptions) -> set[str]:
    """Return the labels that the user vouches for: with --keep-label, or as what --map gives."""
    return set(
        map(label_key, [*options.keep_labels, *(each.rpartition("=")[2] for each in options.mappings)])
    )


def _placed(labels: list[tuple[object, str]]) -> str:
    return listing([f"{label[:60]!r} (row {row})" for row, label in labels], SHOWN)


def _describe_slips(slips: list[tuple[object, str, str]], noun: str, file: str) -> str:
    return "\n".join(
        f"{file}, row {row}: the {noun} {name!r} looks like a typo for {meant!r}."
        for row, name, meant in slips
    )
