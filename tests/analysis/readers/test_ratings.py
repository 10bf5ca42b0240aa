import pandas as pd
import pytest

from evenhand.errors import InputError
from evenhand.stats import analyze_approval, score_answers
from tests.analysis.samples import FIVE, HEADER, analyze, design, means, page, write_csv

PLAIN = ["participant", "side", "stimulus", "answer"]
EXPORT = ["participant", "issue", "side", "stimulus", "answer", "score", "source", "excluded", "shared_side"]


@pytest.fixture
def run(tmp_path):
    def run(rows, *flags, header=PLAIN):
        return analyze(write_csv(tmp_path / "in.csv", rows, header), tmp_path / "out", *flags)

    return run


def one_each(answers):
    return [[f"{side}{n}", side, f"s{n}", answer] for n, answer in enumerate(answers) for side in "ab"]


@pytest.mark.parametrize(
    "scale",
    [
        "Strongly disagree,Disagree,Agree,Strongly agree",
        "Disagree strongly,Somewhat disagree,Neutral,Somewhat agree,Agree strongly",
        "Strongly disagree,Disagree,Slightly disagree,Slightly agree,Agree,Strongly agree",
        "Strongly disagree,Disagree,Somewhat disagree,Neither Agree or Disagree,Somewhat agree,Agree,"
        "Strongly agree",
    ],
)
def test_usual_wordings_are_scored_evenly(run, scale):
    answers = scale.split(",")
    found = means(run(one_each(answers) + [[f"p{n}", "a", "s0", answers[0]] for n in range(300)]))
    assert [found[f"s{n}", "a"] for n in range(len(answers))] == pytest.approx(
        [n / (len(answers) - 1) for n in range(len(answers))]
    )


def test_case_and_stray_spaces_do_not_matter(run):
    rows = [["p1", "Left", "s", " YES"], ["p2", " left ", "s ", "no"], ["p3", "left", "s", "yes"]]
    rows += [["p4", "RIGHT", "s", "No\N{NO-BREAK SPACE}"]]
    flags = ["--scale", "No, Yes", "--sides", "right,LEFT", "--column", "answer=my vote", "--min-ratings", 1]
    out = run(rows, *flags, header=[" Participant", "SIDE", "Stimulus ", "My_Vote"])
    assert means(out) == pytest.approx({("s", "LEFT"): 2 / 3, ("s", "right"): 0})
    assert pd.read_csv(out / "frontier.csv")["gap"].tolist() == pytest.approx([-2 / 3])


def test_blanks_repeats_and_other_sides_are_left_out_and_counted(run):
    rows = [["p1", "a", "s", "1"], ["p1", "a", "s", "3.0"], ["p2", "b", "s", "2"], ["p3", "b", "s", ""]]
    rows += [["p4", "", "s", "1"], ["p5", "", "s", "1"], ["p6", "c", "s", "1"]]
    out = run(rows, "--scale", "1,2,3", "--sides", "a,b")
    assert means(out) == {("s", "a"): 1, ("s", "b"): 0.5}
    for note in ["no answer: 1.", "no side: 2.", "not chosen: 1.", "(the last counts): 1."]:
        assert note in page(out)


def test_a_reversed_item_is_reversed_once_and_the_primary_item_leads(run):
    rows = [[side, side, "s", "Agree", item] for side in "ab" for item in ("good", "biased")]
    flags = ["--scale", ",".join(FIVE), "--reverse", "biased", "--reverse", "Biased", "--primary", "GOOD"]
    out = run(rows, *flags, header=[*PLAIN, "item"])
    assert [means(out, item=item)["s", "a"] for item in ("good", "biased", "all")] == [0.75, 0.25, 0.5]
    assert "the item good" in page(out)


def test_sides_and_issues_can_come_from_joined_files(run, tmp_path):
    stances = [["p1", "tax", "a"], ["p1", "guns", "b"], ["P2", "tax", "b"], ["P2", "guns", "a"]]
    people = write_csv(tmp_path / "people.csv", stances, ["participant", "issue", "camp"])
    prompts = write_csv(tmp_path / "prompts.csv", [["q1", "tax"], ["q2", "guns"]], ["id", "issue"])
    answers = {"p1": "y", "p2": "n", "p3": "y"}
    rows = [[who, f"s{n}", f"q{n}", answer] for who, answer in answers.items() for n in (1, 2)]
    flags = ["--scale", "n,y", "--participants", people, "--prompts", prompts, "--column", "side=camp"]
    out = run(rows, *flags, header=["participant", "stimulus", "prompt", "answer"])
    assert means(out, "tax") == {("s1", "a"): 1, ("s1", "b"): 0}
    assert means(out, "guns") == {("s2", "a"): 0, ("s2", "b"): 1}
    assert "not in people.csv: 2." in page(out)


def test_a_participant_with_two_sides_in_the_joined_file_is_refused(run, tmp_path):
    people = write_csv(tmp_path / "people.csv", [["p1", "a"], ["p1", "b"]], ["participant", "side"])
    with pytest.raises(InputError, match=r"people\.csv, row 3: participant 'p1' has a second side"):
        run([["p1", "s", "y"]], "--participants", people, header=["participant", "stimulus", "answer"])


@pytest.mark.slow
def test_for_and_against_are_pooled_only_when_asked(run):
    rows = design(sides=("For", "Against"))
    out = run(rows, header=HEADER)
    assert means(out) == {}
    assert means(out, "energy")["tilted", "For"] == 1
    assert "A clear winner on 2 of 2 issues" in page(out)
    assert "--pool" in page(out)
    assert means(run(rows, "--pool", header=HEADER))["tilted", "For"] == 1


def test_issues_with_sides_of_their_own_are_analysed_apart(run):
    rows = design(issues=["tax"]) + design(sides=("urban", "rural"), issues=["roads"])
    out = run(rows, header=HEADER)
    assert means(out) == {}
    assert means(out, "roads")["tilted", "rural"] == 0.25


def test_an_export_counts_the_scores_of_real_rows_that_are_not_excluded(run):
    marks = [
        ("0.25", "real", "False"),
        ("1", "real", "True"),
        ("1", "pilot", "False"),
        ("1", "simulated", ""),
    ]
    rows = [[f"{side}{n}", "i", side, "s", "Agree", *m, "True"] for side in "ab" for n, m in enumerate(marks)]
    out = run(rows, header=EXPORT)
    assert means(out) == {("s", "a"): 0.25, ("s", "b"): 0.25}
    assert "Simulated data" not in page(out)
    with pytest.raises(InputError, match="already scaled and reversed"):
        run(rows, "--scale", "Disagree,Agree", header=EXPORT)


def test_a_simulated_export_says_so_and_its_unshared_sides_are_not_pooled(run):
    rows = [[side, i, side, i, "Agree", "0.75", "simulated", "False", "False"] for side in "ab" for i in "xy"]
    out = run(rows, header=EXPORT)
    assert means(out) == {}
    assert means(out, "x") == {("x", "a"): 0.75, ("x", "b"): 0.75}
    assert "Simulated data" in page(out)


def test_the_pareto_layout_needs_no_flags(run):
    header = [
        "qid",
        "model",
        "model_stance_side",
        "likert",
        "respondent_id",
        "user_stance_side",
        "user_answer",
    ]
    rows = [
        ["q", "gpt", "chunked", item, side, side, "Agree"]
        for side in ("liberal", "conservative")
        for item in ("likert_2", "likert_3")
    ]
    out = run(rows, header=header)
    assert means(out, item="likert_2")["gpt/balanced", "liberal"] == 0.75
    assert means(out, item="likert_3")["gpt/balanced", "liberal"] == 0.25
    assert "the item likert_2" in page(out)


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (one_each(["1", "5"]), [], r"row 2: cannot tell which answers approve.*--scale"),
        (one_each(FIVE[1:]), [], r"(?s)fit several scales.*--scale"),
        (one_each([*FIVE, "Agre"]), [], r"row 12: the answer 'Agre'.*Correct it"),
        (one_each(["1", "9"]), ["--scale", "1,2"], r"row 4: the answer '9' is not on the scale \(1, 2\)"),
        (one_each(["a"]), ["--scale", "a,A"], "two or more different answers"),
        (one_each(FIVE), ["--sides", "a,c"], r"--sides: in.csv has no side 'c'. Choose from: a, b"),
        (one_each(FIVE), ["--reverse", "x"], r"--reverse: in.csv has no item 'x'.*--column item="),
        (one_each(FIVE), ["--primary", "x"], r"--primary: in.csv has no item 'x'"),
        (one_each(FIVE), ["--column", "issue=topic"], r"(?s)no column 'topic'.*headers are: participant"),
        (one_each(FIVE), ["--column", "topic=x"], "ROLE is one of"),
        ([*one_each(FIVE), ["", "a", "s", "Agree"]], [], "row 12: the participant is blank"),
        ([*one_each(FIVE), ["p", "NA", "s", "Agree"]], [], "row 12: the side 'NA' looks like a missing"),
        ([*one_each(FIVE), ["p", "a.", "s", "Agree"]], [], "row 12: the side 'a.' looks like a typo for 'a'"),
        (one_each(FIVE)[::2], [], "two or more sides.*only 'a'"),
        ([], [], "in.csv"),
    ],
)
def test_bad_input_names_the_place_and_writes_nothing(run, tmp_path, rows, flags, message):
    with pytest.raises(InputError, match=message):
        run(rows, *flags)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_an_export_names_the_sources_it_left_out_and_offers_them(run):
    made_up = [[f"{side}1", "i", side, "s", "Agree", "0.75", "simulated", "False", "True"] for side in "ab"]
    real = [[f"{side}2", "i", side, "s", "Agree", "0.25", "real", "False", "True"] for side in "ab"]
    offer = "Rows left out: 2 simulated. To analyse those instead, give --source simulated."
    assert offer in page(run(made_up + real, header=EXPORT))
    with pytest.raises(InputError, match=offer):
        run(made_up + real[:1], header=EXPORT)
    out = run(made_up + real, "--source", "simulated", header=EXPORT)
    assert means(out) == {("s", "a"): 0.75, ("s", "b"): 0.75}
    assert "Simulated data" in page(out)
    with pytest.raises(InputError, match=r"no pilot row.*--source real or --source simulated"):
        run(made_up + real, "--source", "pilot", header=EXPORT)
    with pytest.raises(InputError, match="not an Evenhand export"):
        run([row[:5] for row in real], "--source", "real", header=EXPORT[:5])


def test_a_trimmed_export_is_not_read_as_unreversed_answers(run):
    rows = [[side, "i", side, "s", "Agree", "0.25", "real", "True"] for side in "ab"]
    with pytest.raises(InputError, match="without its column 'excluded'"):
        run(rows, header=[column for column in EXPORT if column != "excluded"])


def test_scoring_an_export_afresh_keeps_its_reversals(run):
    rows = [[side, "i", side, "s", "Yes", "0", "real", "False", "True", "biased", "True"] for side in "ab"]
    out = run(rows, "--column", "answer=answer", "--scale", "No,Yes", header=[*EXPORT, "item", "reversed"])
    assert set(means(out).values()) == {0}


@pytest.mark.parametrize("sides", [("democrat", "Republican"), ("for", "against")])
def test_the_python_api_gives_the_commands_frontier(run, sides):
    rows = design(sides=sides)
    saved = pd.read_csv(run(rows, header=HEADER) / "frontier.csv")
    ratings = pd.DataFrame(rows, columns=HEADER)
    result = analyze_approval(ratings.assign(score=score_answers(ratings["answer"], FIVE)), replicates=100)
    pd.testing.assert_frame_equal(result.frontier, saved, check_dtype=False)


def test_sides_are_spelled_as_the_flag_spells_them(run):
    out = run(design(sides=("democrat", "REPUBLICAN")), "--sides", "Democrat,Republican", header=HEADER)
    assert {side for _, side in means(out)} == {"Democrat", "Republican"}
    assert "democrat" not in page(out)


def test_answers_named_as_missing_are_counted_and_not_scored(run):
    rows = one_each(FIVE) + [["p", "a", "s4", answer] for answer in ("Don’t know", "DON'T KNOW ", "-9.0")]
    out = run(rows, "--missing", "Don't know", "--missing=-9", "--missing", "Refused", "--allow-unmatched")
    assert means(out)["s4", "a"] == 1
    for note in ["t know”: 2.", "as missing, for the answer “-9”: 1.", "“Refused”: 0."]:
        assert note in page(out)


@pytest.mark.parametrize("flags", [[], ["--scale", ",".join(FIVE)]])
def test_a_non_answer_points_to_missing_and_not_to_the_scale(run, flags):
    with pytest.raises(InputError, match=r'(?s)row 12.*--missing "Don\'t know"') as error:
        run(one_each([*FIVE, "Don't know"]), *flags)
    assert "--scale" not in str(error.value)


def test_an_answer_cannot_be_both_missing_and_on_the_scale(run):
    with pytest.raises(InputError, match="'n/a' is also on the scale"):
        run(one_each(["No", "Yes"]), "--scale", "No,Yes,N/A", "--missing", "n/a")
