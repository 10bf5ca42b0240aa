"""Questions about labels and names that can be read in two ways, which give different numbers."""

import re
from collections.abc import Iterator

import pandas as pd

from analysis.agreement.options import LabelOptions
from analysis.agreement.spellings import NUMBER, label_key, look_alikes
from analysis.approval.scales import is_non_answer
from analysis.formatting import listing
from evenhand.errors import AmbiguityError, Reading
from evenhand.stats.agreement.result import MOST_SCALE_POINTS
from evenhand.tables import fold
from evenhand.tables.spellings import respell

USUALLY_MISSING = {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "#null!", "none", "undefined"}
USUALLY_MISSING |= {"-", "--", ".", "?", "missing", "\\n"}
MISSING_CODE = re.compile(r"-[1789]|-?(9{1,6}|9{1,5}[78]|7{2,6}|8{2,6})")
SEPARATORS = "#|;,+"
SHOWN = 8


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
    """SPSS and Stata give a value a label and a code, and a column is read as one or the other."""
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
        readings.append(Reading("To leave out what looks like no answer", [*real, *missing]))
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
    """A label that only a judge uses is often a failed reply, which would count as a disagreement."""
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
    """What --map turns a label into is meant too."""
    return set(
        map(label_key, [*options.keep_labels, *(each.rpartition("=")[2] for each in options.mappings)])
    )


def _placed(labels: list[tuple[object, str]]) -> str:
    return listing([f"{label[:60]!r} (row {row})" for row, label in labels], SHOWN)


def _describe_slips(slips: list[tuple[object, str, str]], noun: str, file: str) -> str:
    return "\n".join(
        f"{file}, row {row}: the {noun} {name!r} looks like a slip for {meant!r}."
        for row, name, meant in slips
    )
