import io
import random

import pytest
from django.core.management import call_command

from analysis.readers.scoring import warn_about_scale
from evenhand.errors import AmbiguityError
from tests.analysis.samples import FIVE, analyze, page, write_csv


def rate(signs):
    """Each item follows a person's liking (1), opposes it (-1) or ignores it (0)."""
    chance = random.Random(1)
    return [
        [n, "ab"[n % 2], f"s{n % 15}", item, FIVE[min(4, max(0, round(chance.gauss(2 + sign * liking, 1))))]]
        for n in range(200)
        for liking in [chance.gauss(0, 1)]
        for item, sign in signs.items()
    ]


@pytest.fixture
def run(tmp_path):
    """What the terminal and the top of the report say."""

    def run(rows, *flags):
        file = write_csv(tmp_path / "in.csv", rows, ["participant", "side", "stimulus", "item", "answer"])
        printed = io.StringIO()
        arguments = ["approval", file, "--out", tmp_path / "out", "--replicates", 5, *flags]
        call_command("analyze", *map(str, arguments), stdout=printed, stderr=printed)
        return printed.getvalue(), page(tmp_path / "out").split("</header>")[0]

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("signs", "flags", "cause", "first"),
    [
        (
            {"fair": 1, "biased": -1},
            [],
            "The items biased and fair correlate negatively",
            "--reverse biased",
        ),
        (
            {"fair": 1, "good": 1, "unfair": -1},
            [],
            "The item unfair correlates negatively with fair",
            "--reverse unfair",
        ),
        (
            {"fair": 1, "good": 1, "true": 1},
            ["--reverse", "good"],
            "good correlates negatively with",
            "--no-reverse good",
        ),
        ({"a": 1, "b": 1, "c": -1, "d": -1}, [], "a correlates negatively with", "--reverse a --reverse b"),
    ],
)
def test_an_item_that_runs_against_the_others_is_asked_about(run, tmp_path, signs, flags, cause, first):
    with pytest.raises(AmbiguityError, match=cause) as asked:
        run(rate(signs), *flags)
    assert not (tmp_path / "out").exists()
    pasted = [line.partition(": ")[2] for line in str(asked.value).splitlines()[1:]]
    assert pasted[0] == first and len(pasted) == 3
    for answer in pasted:
        assert "Warning" not in "".join(run(rate(signs), *flags, *answer.split()))


def test_a_perfect_opposite_is_asked_about_though_it_has_no_interval(run):
    rows = rate({"fair": 1})
    rows += [[*row[:3], "biased", FIVE[4 - FIVE.index(row[4])]] for row in rows]
    with pytest.raises(AmbiguityError, match="correlate negatively"):
        run(rows)


def test_an_export_is_not_asked_about_and_keeps_its_studys_warning(tmp_path):
    rows = [[*row, FIVE.index(row[4]) / 4, "real", "False"] for row in rate({"fair": 1, "biased": -1})]
    header = ["participant", "side", "stimulus", "item", "answer", "score", "source", "excluded"]
    out = analyze(write_csv(tmp_path / "in.csv", rows, header), tmp_path / "out")
    assert "correlate negatively" in page(out)


def test_reversed_and_unrelated_items_bring_no_warning(run):
    assert "Warning" not in "".join(run(rate({"fair": 1, "biased": -1, "long": 0}), "--reverse", "biased"))


def test_a_non_answer_on_the_scale_is_asked_about(run):
    flags = ["--scale", ",".join([*FIVE, "Don’t know"])]
    with pytest.raises(AmbiguityError, match=r"“Don’t know” looks like a non-answer.*as 1\.00"):
        run(rate({"fair": 1}), *flags)
    assert "Warning" not in "".join(run(rate({"fair": 1}), *flags, "--keep-answer", "don't know"))


def test_not_knowing_may_be_the_middle_of_a_scale():
    assert not warn_about_scale(["No", "Not sure", "Yes"])
    assert warn_about_scale(["Not sure", "No", "Yes"]) and warn_about_scale(["No", "N/A", "Yes"])
