"""Made-up files in the shapes that survey tools export, with means worked out by hand."""

import shlex
from argparse import ArgumentParser

import pandas as pd
import pytest

from analysis.readers.options import ReadingOptions, add_reading_flags, reading_options
from analysis.readers.ratings import read_ratings
from evenhand.errors import AmbiguityError, InputError

LONG = "participant,side,stimulus,answer\n"
RATE = "--wide rate_{stimulus} --column side=party"
QUALTRICS = "StartDate,Finished,ResponseId,PROLIFIC_PID,party,rate_a\n"
FORMS = '--wide "Fair? [{stimulus}]" --column side=Party'
RATED = LONG + "a,L,s,5\nb,L,s,1\nc,L,s,2\nd,R,s,2\ne,R,s,5\n"
PROLIFIC = (
    "Submission id,Participant id,Status,Age\n1,a,APPROVED,30\n2,B,RETURNED,CONSENT_REVOKED\n"
    "3,b,TIMED-OUT,44\n4,c,TIMED-OUT,50\n5,d,AWAITING REVIEW,20\n6,e,REJECTED,60\n"
)
TRIALS = "subject,side,trial_type,reply,response\n"
TRIALS += '1,L,likert,s,"{""Q0"": 3}"\n1,L,html,,f\n2,R,likert,s,"{""Q0"": 0}"\n'


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "prolific.csv").write_text(PROLIFIC)

    def read(text, flags="", scale="--scale 1,2,3,4,5", encoding="utf-8"):
        (tmp_path / "in.csv").write_text(text, encoding=encoding)
        parser = ArgumentParser()
        add_reading_flags(parser)
        options = reading_options(vars(parser.parse_args(shlex.split(f"{scale} {flags}"))))
        return read_ratings(tmp_path / "in.csv", options)

    return read


def means(data):
    return {
        " ".join(key): mean
        for key, mean in data.ratings.groupby(["condition", "side"])["score"].mean().items()
    }


CASES = {
    "Prolific's statuses": (RATED, "--participants prolific.csv", {"s L": 1, "s R": 0.25}),
    "no flag undoes revoked consent": (
        RATED,
        "--participants prolific.csv --keep-unfinished --keep-rejected",
        {"s L": 0.625, "s R": 0.625},
    ),
    "revoked consent in a merged table": (
        "participant,side,stimulus,answer,Age\na,L,s,5,3\nb,L,s,1,CONSENT_REVOKED\nc,R,s,2,4\n",
        "--ignore Age --keep-unfinished",
        {"s L": 1, "s R": 0.25},
    ),
    "MTurk": (
        "HITId,WorkerId,AssignmentStatus,side,Answer.fair\nh,1,Approved,L,5\nh,2,Rejected,L,1\nh,3,Submitted,R,2\n",
        "--column stimulus=HITId --column answer=Answer.fair",
        {"h L": 1, "h R": 0.25},
    ),
    "LimeSurvey's codes": (
        "id,submitdate,lastpage,seed,party,rate_a\n1,2026-01-01,2,7,L,5\n2,,1,8,L,1\n3,2026-01-01,2,9,R,2\n",
        RATE,
        {"a L": 1, "a R": 0.25},
    ),
    "LimeSurvey's texts": (
        f"Response ID,Date submitted,Last page,Party,{'Read this well. ' * 200}[A]\n1,Y,2,L,5\n"
        "2,N,1,L,1\n3,Y,2,R,2\n",
        "--wide *[{stimulus}] --column side=Party",
        {"A L": 1, "A R": 0.25},
    ),
    "the first finished attempt, by the clock": (
        QUALTRICS
        + "2026-01-03,1,R1,p,R,5\n2026-01-02,1,R2,p,L,4\n2026-01-01,0,R3,p,L,1\n2026-01-01,1,R4,q,R,2\n",
        RATE + " --keep-unfinished",
        {"a L": 0.75, "a R": 0.25},
    ),
    "every attempt": (
        QUALTRICS.replace("\n", ",rate_b\n")
        + "2026-01-01,1,R1,p,L,5,\n2026-01-02,1,R2,p,L,,3\n2026-01-01,1,R3,q,R,2,\n",
        RATE + " --keep-attempts",
        {"a L": 1, "b L": 0.5, "a R": 0.25},
    ),
    **{
        f"the unusable ID {pid!r}": (
            QUALTRICS + f"2026-01-01,1,R1,{pid},L,5\n2026-01-01,1,R2,{pid},L,2\n2026-01-01,1,R3,q,R,2\n",
            RATE,
            {"a L": 0.625, "a R": 0.25},
        )
        for pid in ("{{%PROLIFIC_PID%}}", "${e://Field/PROLIFIC_PID}", "", "undefined")
    },
    "an unused repeated header": (
        "StartDate,Finished,ResponseId,party,rate_a,Q9,Q9\n2026-01-01,1,R1,L,5,x,\n2026-01-01,1,R2,R,2,,y\n",
        RATE,
        {"a L": 1, "a R": 0.25},
    ),
    **{
        f"Google Forms {flag}": (
            "Timestamp,Party,Fair? [A]\n1/5/2026 9:00:01,L,5\n1/5/2026 9:00:01,L,2\n1/5/2026 9:00:02,R,2\n",
            f"{FORMS} {flag}",
            {"A L": 0.625, "A R": 0.25},
        )
        for flag in ("", "--column participant=Timestamp")
    },
    "a question asked twice": (
        "Timestamp,Party,Fair? [A],Fair? [A]\n1/5/2026 9:00:01,L,5,3\n1/5/2026 9:00:02,R,2,\n",
        FORMS,
        {"A (1) L": 1, "A (2) L": 0.5, "A (1) R": 0.25},
    ),
    "SurveyMonkey": (
        "Respondent ID,Collector ID,Start Date,End Date,IP Address,Party,How fair?,\n"
        ",,,,,Response,Reply A,Reply B\n"
        "1,7,01/05/2026,01/05/2026,,L,5,3\n2,7,01/05/2026,01/05/2026,,R,2,\n",
        '--wide "*Reply {stimulus}" --column side=Party',
        {"A L": 1, "B L": 0.5, "A R": 0.25},
    ),
    **{
        f"Polis {flag}": (
            "participant,group-id,n-comments,n-votes,n-agree,n-disagree,0\n0,0,0,1,1,0,1\n1,1,3,1,0,1,-1\n",
            f"--wide {{stimulus}} --column side=group-id --scale=-1,0,1 {flag}",
            {"0 0": 1, "0 1": 0},
        )
        for flag in ("", "--ignore n-votes --ignore n-agree")
    },
    **{
        f"jsPsych's {flags}": (
            TRIALS,
            f"--column stimulus=reply --scale 0-4 {flags}",
            {"s L": 0.75, "s R": 0},
        )
        for flags in ("--column answer=response --where trial_type=likert", "--column answer=response.Q0")
    },
    "no stimulus column": (
        "participant,side,prompt,condition,answer\na,L,q,x,5\na,L,r,x,2\nb,R,q,x,2\n",
        "",
        {"x L": 0.625, "x R": 0.25},
    ),
    "a stimulus of two columns": (
        "participant,side,q,model,answer\na,L,1,x,5\na,L,1,y,3\nb,R,1,x,2\n",
        "--column stimulus=q --column stimulus=model",
        {"1/x L": 1, "1/y L": 0.5, "1/x R": 0.25},
    ),
    "a slider": (
        LONG + "a,L,s,0\nb,L,s,37.5\nc,R,s,100\nd,R,s,-99\n",
        "--scale 0-100 --missing=-99",
        {"s L": 0.1875, "s R": 1},
    ),
    "a slider round zero": (LONG + "a,L,s,-25\nc,R,s,50\n", "--scale=-50-50", {"s L": 0.25, "s R": 1}),
    "chosen rows": (RATED, "--where participant=a --where participant=d", {"s L": 1, "s R": 0.25}),
}


@pytest.mark.parametrize(("text", "flags", "expected"), CASES.values(), ids=CASES)
def test_a_file_as_its_tool_saves_it(read, text, flags, expected):
    assert means(read(text, flags)) == pytest.approx(expected)


def test_those_left_out_are_counted_and_reach_no_table(read):
    data = read(RATED, "--participants prolific.csv")
    assert data.participants["participant"].tolist() == ["a", "d"]
    for reason in ("withdrawn (consent revoked)", "rejected", "unfinished"):
        assert f"Rows left out as {reason} in prolific.csv: 1." in data.sample_notes


def test_row_2_of_two_files_is_not_one_person(read):
    first, second = (read(f"party,rate_a\nL,{answer}\nR,2\n", RATE).ratings["participant"] for answer in "15")
    assert first[0] != second[0]


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (LONG + "a,L,s,5\n1.23457E+12,R,s,2\n", "", "row 3: the participant .* has rounded"),
        (LONG + 'a,L,"1,2E+17",5\nb,R,s,2\n', "", "row 2: the stimulus .* has rounded"),
        (LONG + "".join(f"12345678901234{n}000,{'LR'[n % 2]},s,2\n" for n in range(3)), "", "has rounded"),
        (QUALTRICS + "2026-01-01,1,R1,1.2E+23,L,5\n", RATE, "has rounded"),
        (LONG + "{{%PROLIFIC_PID%}},L,s,5\nb,R,s,2\n", "", "row 2: .* may stand for several people"),
        (LONG + "NA,L,s,5\nNA,L,s,1\nb,R,s,2\n", "", "row 2: .* may stand for several people"),
        (LONG + "a,L,s,101\nb,R,s,2\n", "--scale 0-100", r"row 2: .* not on the scale \(0 to 100\)"),
        ("participant,side,prompt,condition,answer\na,L,q,x,5\na,L,q,x,2\n", "", "row 3: .* again"),
    ],
)
def test_what_would_give_a_wrong_number_is_refused(read, text, flags, message):
    with pytest.raises(InputError, match=message):
        read(text, flags)


FOUR = LONG + "a,L,s,Agree\nb,R,s,Disagree\nc,L,t,Strongly agree\nd,R,t,Strongly disagree\n"


@pytest.mark.parametrize(
    ("text", "flags", "key", "expected"),
    [
        (FOUR, "", "s L", [2 / 3, 3 / 4]),
        (LONG + "a,L,s,Yes\nb,R,s,No\nc,L,s,Don't know\n", '--scale "No,Yes,Don\'t know"', "s L", [1, 0.75]),
        (LONG + "a,L,s,2\nb,R,s,1\nc,L,s,-99\n", "--scale=-99,1,2,3", "s L", [0.5, 1 / 3]),
        (LONG + "a,L,s,2\nb,R,s,1\n", "--scale 1,2,3,9", "s L", [0.5, 1 / 3]),
        (LONG + "a,L,s,2\nb,R,s,1\nc,L,s,-99\nd,L,s,N/A\n", "--scale 1,2,3", "s L", [0.5]),
        *(
            (
                LONG.replace("\n", f",{own}\n")
                + "a,L,s,5,1,1,1\na,L,t,2,2,1,1\nb,R,s,1,3,1,1\nb,R,t,1,4,1,1\n",
                "--scale 1-5",
                "t L",
                [0.25, None],
            )
            for own in ("response_id,start_date,end_date", "id,seed,date_submitted")
        ),
        ("party,rate_a,rate_a\nL,5,3\nR,2,2\n", f"{RATE} --scale 1-5", "a L", [None, 1, 0.5]),
    ],
)
def test_each_reading_can_be_pasted_and_gives_its_own_number(read, text, flags, key, expected):
    with pytest.raises(AmbiguityError) as asked:
        read(text, flags, scale="")
    pasted = [line.partition(": ")[2] for line in str(asked.value).splitlines()[1:]]
    assert [means(read(text, f"{flags} {more}", scale="")).get(key) for more in pasted] == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    "scale", ["0,1,2,3,4,5,6,7,8,9,10", "-3,-2,-1,1,2,3", "-2,-1,1,2", "0,25,50,75,100", "1,3,5,7,9"]
)
def test_an_ordinary_scale_of_numbers_is_not_asked_about(read, scale):
    first, *_, last = scale.split(",")
    assert means(read(LONG + f"a,L,s,{first}\nb,R,s,{last}\n", f"--scale={scale}")) == {"s L": 0, "s R": 1}


def test_many_answers_show_that_a_scale_has_no_middle(read):
    text = FOUR + "".join(f"p{n},L,s,Agree\n" for n in range(300))
    assert means(read(text, scale=""))["s L"] == pytest.approx(2 / 3)


@pytest.mark.parametrize("scale", [["Bad", "Fair", "Good"], ["1", "2", "3"], ["1-3"]])
@pytest.mark.parametrize(
    "layout", [{"wide": "rate_{stimulus}"}, {"headers": {"answer": "rate_s", "stimulus": "s"}}]
)
def test_a_scale_may_list_statas_labels_or_its_codes(tmp_path, scale, layout):
    table = pd.DataFrame({"participant": ["a", "b"], "side": [1, 2], "s": "s", "rate_s": [3, 2]})
    labels = {"side": {1: "L", 2: "R"}, "rate_s": {1: "Bad", 2: "Fair", 3: "Good"}}
    table.to_stata(tmp_path / "in.dta", write_index=False, value_labels=labels)
    data = read_ratings(tmp_path / "in.dta", ReadingOptions(scale=scale, **layout))
    assert means(data) == {"s L": 1, "s R": 0.5}


def test_czech_as_excel_saves_it_needs_no_flag(read):
    people = [("a", "Levičáci", 5), ("b", "Pravičáci", 2), ("c", "Levičáci", 5), ("d", "Pravičáci", 2)]
    data = read(LONG + "".join(f"{who},{side},odpověď,{n}\n" for who, side, n in people), encoding="cp1250")
    assert means(data) == {"odpověď Levičáci": 1, "odpověď Pravičáci": 0.25}
    assert "cp1250" in " ".join(data.sample_notes)


def test_turkish_that_is_too_short_to_tell_asks_for_its_encoding(read):
    text = LONG + "a,Sağ,s,5\nb,Sol,s,2\n"
    with pytest.raises(AmbiguityError, match="'ğ': --encoding cp1254"):
        read(text, encoding="cp1254")
    assert means(read(text, "--encoding cp1254", encoding="cp1254")) == {"s Sağ": 1, "s Sol": 0.25}


@pytest.mark.parametrize(
    "header", ["Timestamp", "seed", "response", "status", "participant_id", "response_id"]
)
def test_an_ordinary_column_loses_no_row(read, header):
    text = LONG.replace("\n", f",{header}\n") + "a,L,s,5,1\na,L,t,2,2\nb,R,s,1,2\nb,R,t,3,\n"
    assert means(read(text)) == {"s L": 1, "t L": 0.25, "s R": 0, "t R": 0.5}


TWO_READINGS = {
    "a --missing that matches nothing": (
        LONG + "a,L,s,99\nb,L,s,50\nc,R,s,0\n",
        "--scale 0-100 --missing 999",
        [{"s L": 0.5, "s R": 0}, {"s L": 0.745, "s R": 0}],
    ),
    "participants that differ in case": (
        LONG + "a,L,s,1\nA,L,s,5\nc,R,s,1\n",
        "",
        [{"s L": 1, "s R": 0}, {"s L": 0.5, "s R": 0}],
    ),
    "stimuli that differ in case": (
        LONG + "a,L,s,1\nb,L,S,5\nc,R,s,1\n",
        "",
        [{"s L": 0.5, "s R": 0}, {"S L": 1, "s L": 0, "s R": 0}],
    ),
    "attempts under IDs that differ in case": (
        QUALTRICS + "2026-01-01,1,R1,p,L,5\n2026-01-02,1,R2,P,L,1\n2026-01-01,1,R3,q,R,1\n",
        RATE,
        [{"a L": 1, "a R": 0}, {"a L": 0.5, "a R": 0}],
    ),
    "two sides on one issue": (
        "participant,issue,side,stimulus,answer\na,i,L,s,1\na,i,R,t,5\na,j,R,u,2\nb,i,L,s,5\n",
        "",
        [{"s L": 1, "u R": 0.25}, {"s L": 0.5, "t R": 1, "u R": 0.25}],
    ),
    "further rows of few people, beside a timestamp": (
        "Timestamp,participant,party,rate_a,rate_b\n2026-01-01,p,L,5,\n2026-01-02,p,L,,3\n"
        "2026-01-01,q,R,1,\n2026-01-01,r,R,1,\n",
        RATE,
        [{"a L": 1, "b L": 0.5, "a R": 0}, {"a L": 1, "a R": 0}],
    ),
}


@pytest.mark.parametrize(("text", "flags", "expected"), TWO_READINGS.values(), ids=TWO_READINGS)
def test_each_offered_reading_gives_its_own_means(read, text, flags, expected):
    with pytest.raises(AmbiguityError) as asked:
        read(text, flags)
    offers = [line.rpartition(": ")[2] for line in str(asked.value).splitlines()[1:]]
    assert [means(read(text, f"{flags} {offer}")) for offer in offers] == list(map(pytest.approx, expected))
