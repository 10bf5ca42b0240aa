from argparse import ArgumentParser

import pytest

from analysis.readers.options import add_reading_flags, reading_options
from analysis.readers.ratings import read_ratings
from evenhand.errors import InputError

PATTERN = "{issue}_{condition}_{item}"
SURVEY = """\
StartDate,EndDate,Status,Finished,ResponseId,party,age,side_guns,side_tax,side_trade,\
guns_gpt_fair,guns_grok_fair,tax_gpt_fair,guns_gpt_DO,guns_t_First Click,FL_5_DO_1
Start Date,End Date,Response Type,Finished,Response ID,Party?,Age?,A,B,C,D,E,F,G,H,I
1,2,0,1,R_1,left,30,for,against,for,5,,1,1|2,0.3,1
1,2,0,1,R_2,right,41,against,for,,-99,2,4,2|1,0.4,2
1,2,1,1,R_3,right,50,for,for,for,3,3,3,2|1,0.4,2
1,2,0,0,R_4,left,22,for,for,for,3,,,2|1,0.4,2
"""


@pytest.fixture
def read(tmp_path):
    def read(*flags, text=SURVEY, pattern=PATTERN):
        (tmp_path / "survey.csv").write_text(text)
        parser = ArgumentParser()
        add_reading_flags(parser)
        options = vars(parser.parse_args(["--wide", pattern, "--scale", "1,2,3,4,5", *flags]))
        return read_ratings(tmp_path / "survey.csv", reading_options(options))

    return read


def test_each_answered_cell_is_a_rating(read):
    data = read("--column", "side=party", "--covariate", "Age")
    assert data.ratings[["participant", "side", "stimulus", "item", "score"]].to_numpy().tolist() == [
        ["R_1", "left", "guns/gpt", "fair", 1.0],
        ["R_1", "left", "tax/gpt", "fair", 0.0],
        ["R_2", "right", "guns/grok", "fair", 0.25],
        ["R_2", "right", "tax/gpt", "fair", 0.75],
    ]
    assert data.participants.to_numpy().tolist() == [["R_1", "30"], ["R_2", "41"]]
    for counted in ("previews: 1", "unfinished: 1", "(-99): 1"):
        assert counted in " ".join(data.sample_notes)


def test_unfinished_responses_can_be_kept(read):
    data = read("--column", "side=party", "--keep-unfinished")
    assert set(data.ratings["participant"]) == {"R_1", "R_2", "R_4"}


def test_a_side_for_each_issue_gives_the_stances_of_unrated_issues_too(read):
    data = read("--column", "side=SIDE_{issue}")
    assert data.ratings["side"].tolist() == ["for", "against", "against", "for"]
    assert data.stances.to_numpy().tolist() == [
        ["R_1", "guns", "for"],
        ["R_1", "tax", "against"],
        ["R_1", "trade", "for"],
        ["R_2", "guns", "against"],
        ["R_2", "tax", "for"],
    ]


def test_listed_values_settle_an_ambiguous_name(read):
    text = SURVEY.replace("tax_gpt", "wealth_tax_gpt")
    with pytest.raises(InputError, match=r"'wealth_tax_gpt_fair' fits .* in several ways"):
        read("--column", "side=party", text=text)
    data = read("--column", "side=party", text=text, pattern="{issue}_{condition:gpt|grok}_{item}")
    assert set(data.ratings["issue"]) == {"guns", "wealth_tax"}


def test_the_condition_may_be_in_a_column(read):
    text = "participant,side,arm,Q1.fair\na,left,gpt,5\nb,right,grok,1\n"
    data = read("--column", "condition=arm", text=text, pattern="Q*.{item}")
    assert data.ratings[["stimulus", "score"]].to_numpy().tolist() == [["gpt", 1.0], ["grok", 0.0]]


@pytest.mark.parametrize(
    ("pattern", "side", "text", "message"),
    [
        ("{issue}.{item}", "party", SURVEY, "no column fits .*guns_gpt_fair"),
        ("{issue}_{model}", "party", SURVEY, "each pair of braces must hold one of"),
        ("{issue_{item}", "party", SURVEY, "close every brace"),
        ("guns_gpt_{item:fair}", "party", SURVEY, "which response was rated"),
        (PATTERN, "camp", SURVEY, "no column 'camp' for the side"),
        (PATTERN, "side_{issue}", SURVEY.replace("side_tax", "tax"), "issue 'tax', but no column"),
        (PATTERN, "party", SURVEY.replace("-99", "9"), "row 4, column guns_gpt_fair: the answer '9'"),
    ],
)
def test_what_does_not_fit_gets_a_message(read, pattern, side, text, message):
    with pytest.raises(InputError, match=message):
        read("--column", f"side={side}", text=text, pattern=pattern)
