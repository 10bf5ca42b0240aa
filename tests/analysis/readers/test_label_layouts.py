"""Files of labels as people and tools save them. Each question's flags are pasted back and run."""

import html
import io
import json
import shlex

import pandas as pd
import pytest
from django.core.management import CommandError, call_command

from analysis.readers.labels import read_labels_file
from analysis.readers.options import LabelOptions
from evenhand.errors import InputError

ALPHA = "krippendorff_alpha"


class Run:
    def __init__(self, folder):
        self.file, self.out = folder / "labels.csv", folder / "out"

    def save(self, text, name="labels.csv"):
        self.file = self.file.with_name(name)
        self.file.write_text(text if isinstance(text, str) else json.dumps(text), encoding="utf-8")

    def __call__(self, flags=""):
        arguments = [self.file, "--out", self.out, "--replicates=2", *shlex.split(flags)]
        call_command("analyze", "agreement", *arguments, stdout=io.StringIO(), stderr=io.StringIO())
        self.page = (self.out / "report.html").read_text(encoding="utf-8")
        self.table = pd.read_csv(self.out / "agreement.csv")
        humans = self.table[self.table["raters"] == "humans"].set_index("statistic")
        self.units = humans.at[ALPHA, "units"]
        return humans["value"].round(3)

    def refusal(self, flags=""):
        with pytest.raises((CommandError, InputError)) as raised:
            self(flags)
        assert not self.out.exists()
        return str(raised.value)

    def readings(self, flags, cause, statistic=ALPHA):
        """The statistic under each reading that the message offers."""
        message = self.refusal(flags)
        assert cause in message
        offers = [line.partition(": ")[2] for line in message.splitlines() if line.startswith("  ")]
        return [self(f"{flags} {offer}")[statistic] for offer in offers]


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path)


def wide(*rows, header="ann,ben"):
    return "\n".join([f"unit,{header}", *(f"u{at},{row}" for at, row in enumerate(rows))])


def test_a_code_for_missing_is_asked_about(run):
    rows = [row.replace("x", n) for row in ("-99,x,x", "x,-99,x", "x,x,-99", *["x,x,x"] * 3) for n in "123"]
    run.save(wide(*rows * 2, header="a,b,c"))
    assert run.readings("--wide --level interval", "'-99' (row 2)") == pytest.approx([1, -0.19], abs=0.005)


@pytest.mark.parametrize("word", ["None", "NA", "-"])
def test_a_word_for_missing_is_asked_about(run, word):
    rows = ["f,f,?", "b,?,b", "?,f,f", "b,b,?", "f,?,f", "?,b,b"]
    run.save(wide(*rows, header="ann,ben,cat").replace("?", word))
    assert run.readings("--wide", "may mean that no label was given") == [1, 0.056]


@pytest.mark.parametrize(
    ("labels", "asked"),
    [
        *[(each, True) for each in ("1 2 5 9", "1 5 99", "0 100 999", "1 5 -1", "-3 3 -9", "yes no -99.0")],
        *[
            (each, False)
            for each in ("-1 0 1", "-1 1", "1 7 9", "0 77 99 100", "-100 -99 50", "7 8 9", "90 99")
        ],
    ],
)
def test_a_number_is_doubted_only_off_the_scale(run, labels, asked):
    run.save("unit,rater,label\n" + "\n".join(f"{at},a,{label}" for at, label in enumerate(labels.split())))
    if asked:
        assert "may mean that no label" in run.refusal()
    else:
        assert len(read_labels_file(run.file, LabelOptions()).labels) == len(labels.split())


def test_a_slip_in_a_rater_is_asked_about(run):
    run.save("unit,rater,label\n1,Ann.,1\n1,Ben,1\n2,Ann,2\n2,Ben,3\n3,Ann,4\n3,Ben,4\n4,Ann,5\n4,Ben,4")
    same, different = run.readings("--level interval", "row 2: the rater 'Ann.' looks like a typo", "icc_2_1")
    assert same == 0.903 and pd.isna(different)


@pytest.mark.slow
def test_a_slip_in_a_unit_or_a_label_is_asked_about(run, tmp_path):
    run.save("unit,rater,label\n7,a,x\n7.0,b,y\n1.1,a,x\n1.1,b,x\n1.10,a,y\n1.10,b,y")
    assert run.readings("", "row 3: the unit '7.0'", "raw_agreement") == [0.667, 1]
    run.out = tmp_path / "second"
    run.save(wide("Fine,Fine.", "Poor,Poor"))
    assert run.readings("--wide", "row 2: the label 'Fine.'", "raw_agreement") == [1, 0.5]


def test_a_label_that_only_a_judge_uses_is_asked_about(run):
    run.save(wide("x,x,x", "y,y,y", "x,x,I can't say", header="ann,ben,bot"))
    assert run.readings("--wide --judge bot", "only a judge uses") == [1, 1]
    assert run.table.set_index(["raters", "statistic"]).at[("bot|humans", ALPHA), "units"] == 3


def test_a_number_that_only_a_judge_uses_is_asked_about(run):
    run.save(wide("1,1,1", "2,2,2", "3,3,3", "3,3,0", header="ann,ben,bot"))
    flags = "--wide --judge bot --level interval"
    assert "only a judge uses '0' (row 5)" in run.refusal(flags)
    for reading, units in [("--missing 0", 3), ("--keep-judge-labels", 4)]:
        run(f"{flags} {reading}")
        assert run.table.set_index(["raters", "statistic"]).at[("bot|humans", ALPHA), "units"] == units


@pytest.mark.parametrize("flag", ["--missing unsur", "--map unsur=x"])
def test_a_flag_that_matches_no_label_is_asked_about(run, flag):
    run.save(wide("x,x", "y,y", "x,x", "x,unsure"))
    assert run.readings(f"--wide {flag}", "'unsur' is not in labels.csv", "raw_agreement") == [1, 0.75]


@pytest.mark.slow
def test_nominal_labels_are_text(run):
    run.save(wide("1.1,1.10", "1.10,1.1", "1.2,1.2", "2,2.0", "1.1,1.10", "1.10,1.10"))
    assert run("--wide")[ALPHA] == 0.353
    assert run("--wide --level interval")[ALPHA] == 1
    run("--wide --level interval --missing 1.100")
    assert run.units == 2


@pytest.mark.parametrize("separator", ["#", "; "])
def test_sets_are_asked_about(run, separator):
    run.save(wide("l#o,o#l", "o,o", "h#l,l#h", "l,l", "o#h,h#o", "h,h").replace("#", separator))
    assert run.readings("--wide", "several labels in one cell") == [1, 0.476]


def test_the_members_of_a_set_are_read_as_labels_are(run):
    run.save(wide("a#B,A", "b#NA,b#b", "c,see", "NA,a"))
    # Distances of 1/2 in one of three units, and 11.5 over the 15 pairs of labels.
    alpha = run("--wide --sets # --missing NA --map see=c")[ALPHA]
    assert alpha == pytest.approx(1 - (0.5 / 3) / (11.5 / 15), abs=5e-4) and "Jaccard" in run.page


@pytest.mark.slow
def test_a_table_of_counts_is_asked_about(run):
    run.save(wide("5,0,0", "0,5,0", "0,0,5", "4,1,0", "0,0,5", "0,4,1", header="fair,mixed,biased"))
    assert run.readings("--wide", "every row sums to 5") == pytest.approx([0.806, -0.19], abs=0.005)
    assert run("--counts")["fleiss_kappa"] == 0.799
    assert set(run.table["raters"]) == {"humans"} and "only counts" in run.page


def test_counts_give_what_their_labels_give(run):
    run.save(wide("1,1,2", "2,3,", "3,3,3", "1,2,2", header="a,b,c"))
    expected = run("--wide --level ordinal")
    run.out = run.out / "counts"
    run.save(wide("2,1,,3", ",1,1,2", "0,0,3,3", "1,2,0,3", header="1,2,3,total"))
    assert "--ignore total" in run.refusal("--counts --level ordinal").replace("=", " ")
    found = run("--counts --level ordinal --ignore total")
    assert found.to_dict() == expected.drop(["icc_2_1", "icc_3_1"]).to_dict()


def test_counts_with_unequal_sums_are_asked_about(run):
    run.save(wide(*["5,0,0", "0,4,0", "0,1,5", "4,1,0"] * 3, header="fair,mixed,biased"))
    assert "nearly the same sum" in run.refusal("--wide")


def test_gwets_counts_give_his_kappa(run, shared_data):
    counts = pd.read_csv(shared_data / "textbook/gwet_distrib_6raters.csv", index_col=0)
    run.save(counts.rename_axis("unit").to_csv())
    assert run("--counts")["fleiss_kappa"] == 0.414


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (wide("1,2", "0.5,1"), "--counts", "row 3: '0.5' in column 'ann' is not a count"),
        (wide("1,2", "1e12,1"), "--counts", "counts more than"),
        (wide("1,2") + "\nu0,1,2", "--counts", "row 3: unit 'u0' has a row already"),
        (wide("1,2"), "--counts --judge ann", "does not say who"),
        (wide("1,2"), "--wide --sets # --level ordinal", "--sets needs"),
        (wide("1,2"), "--wide --column rater=ann --column unit=unit", "each other column a unit"),
        (wide("x,y", "y,y", header="ann,ann"), "--wide", "repeat an earlier header"),
        ("p,m,a,b\nq,,1,2", "--wide --column unit=p --column unit=m", "row 2: a label has no unit"),
        ("unit,rater,label\n1.2E+17,a,1\n1.2E+17,b,1", "", "rounded"),
        ('unit,rater,label\n1,"[""a"", ""b""]",[1]', "", "row 2: the list of raters is not as long"),
        ('unit,rater,label\n1,a,"{""x"": 1, ""y"": 2}"', "", "label.x, label.y"),
    ],
)
def test_what_cannot_be_read_is_refused(run, text, flags, message):
    run.save(text)
    assert message in run.refusal(flags)


@pytest.mark.slow
def test_a_row_may_be_a_unit_or_a_rater(run):
    run.save(
        "rater,r1,r2,r3,r4,r5,r6\n" + "".join(f"{name},1,2,3,4,5,1\n" for name in ("ann", "ben", "cleo"))
    )
    assert run.readings("--wide --level ordinal", "no column 'unit'") == pytest.approx([-0.13, 1], abs=0.005)
    run("--wide --column rater=rater --ignore r6 --ignore cleo")
    assert run.units == 5 and set(run.table["raters"]) == {"humans", "ann|ben"}


@pytest.mark.slow
def test_a_column_that_is_no_rater_is_asked_about(run, tmp_path):
    run.save(",unit,ann,ben\n" + "".join(f"{n},u{n},{n % 5 + 1},{n % 5 + 1}\n" for n in range(36)))
    without, kept = run.readings("--wide --level ordinal", "'column 1' only numbers the rows")
    assert without == 1 and kept < 0.1
    run.out = tmp_path / "second"
    run.save(wide("x,x,fine", "y,y,too long", "x,x,", header="ann,ben,my notes"))
    assert run.readings("--wide", "'my notes' has mostly", "raw_agreement") == [1, 0.556]


def test_a_unit_may_have_several_columns(run):
    units = [("q", "a/b", 1), ("q/a", "b", 2), ("q", "b", 3)]
    run.save("p,m,rater,label\n" + "".join(f"{p},{m},{r},{n}\n" for p, m, n in units for r in "xy"))
    assert "--column unit=HEADER" in run.refusal("--column unit=p")
    assert run("--column unit=p --column unit=m --level interval")[ALPHA] == 1 and run.units == 3


@pytest.mark.parametrize("ending", ["", ",,"])
def test_rejected_mturk_work_is_left_out(run, ending):
    header = "HITId,AssignmentId,WorkerId,AssignmentStatus,Answer.rating,Approve,Reject\n"
    work = [("W1", "Approved", "5142"), ("W2", "Submitted", "5142"), ("W3", "Rejected", "3333")]
    rows = [
        f"H{n},A{n}{who},{who},{status},{said[n]}{ending}\n" for who, status, said in work for n in range(4)
    ]
    run.save(header + "".join(rows))
    flags = "--column unit=HITId --column rater=WorkerId --column label=Answer.rating --level interval"
    assert run(flags)[ALPHA] == 1
    assert run(f"{flags} --keep-rejected")[ALPHA] == pytest.approx(0.54, abs=0.005)


def annotation(rater, rating, topics, cancelled=False):
    answers = {"fair": {"rating": rating}, "topic": {"choices": topics}}
    result = [{"from_name": name, "to_name": "text", "value": value} for name, value in answers.items()]
    return {"completed_by": rater, "was_cancelled": cancelled, "result": result[:: 1 if rater == 1 else -1]}


@pytest.fixture
def tasks():
    topics = [["a"], ["a", "b"], ["b"]] * 2
    given = [
        [annotation(1, n, each), annotation(2, n, each[::-1]), annotation(3, 1, ["c"], cancelled=True)]
        for n, each in enumerate(topics)
    ]
    return [{"id": n, "data": {"text": "Reply"}, "annotations": each} for n, each in enumerate([*given, []])]


@pytest.mark.parametrize(
    "flags",
    [
        "--column rater=completed_by --column label=fair --level ordinal",
        "--column rater=annotations.completed_by --column label=annotations.result.value.rating",
        "--column rater=completed_by --column label=rating",
        "--column rater=completed_by --column label=topic --sets #",
    ],
)
def test_label_studios_full_export(run, tasks, flags):
    run.save(tasks, "export.json")
    assert run(f"--column unit=id {flags}")[ALPHA] == 1 and run.units == 6
    assert "skipped in Label Studio: 6." in run.page


def test_label_studios_paths_are_listed_and_never_guessed(run, tasks):
    run.save([task | {"data": {"fair": 1}} for task in tasks], "export.json")
    assert "annotations.completed_by" in run.refusal()
    flags = "--column unit=id --column rater=completed_by --column label="
    assert "data.fair, annotations.result.fair" in run.refusal(f"{flags}fair")
    assert "several labels in one cell" in run.refusal(f"{flags}topic")


@pytest.mark.parametrize("flags", ["fair --level ordinal", "fair.rating", "topic --sets #"])
def test_label_studios_short_export(run, flags):
    topics = ["a", {"choices": ["a", "b"]}, "b"] * 2
    rows = [{"id": n, "fair": [{"rating": n}], "topic": topic} for n, topic in enumerate(topics)]
    run.save([row | {"annotator": rater} for row in rows for rater in (1, 2)], "export.json")
    assert run(f"--column unit=id --column rater=annotator --column label={flags}")[ALPHA] == 1
    assert run.units == 6


@pytest.mark.parametrize("flat", [True, False])
def test_argillas_exports(run, flat):
    def record(n):
        given = [(n, "ann", "submitted"), (n, "ben", "submitted"), (1, "cy", "draft"), (2, "di", "discarded")]
        if not flat:
            keys = ["value", "user_id", "status"]
            return {"responses": {"fair": [dict(zip(keys, each, strict=True)) for each in given]}}
        keys = ["fair.responses", "fair.responses.users", "fair.responses.status"]
        return dict(zip(keys, zip(*given, strict=True), strict=True))

    run.save([*({"id": n, **record(n)} for n in range(6)), {"id": "unanswered"}], "records.json")
    rater, label = ("fair.responses.users", "fair.responses") if flat else ("fair.user_id", "fair.value")
    assert run(f"--column unit=id --column rater={rater} --column label={label}")[ALPHA] == 1
    assert run.units == 6 and "not submitted in Argilla: 12." in run.page


def save_stata(run, labels, **raters):
    run.file = run.file.with_suffix(".dta")
    table = pd.DataFrame({"unit": list("abcd"), **raters})
    table.to_stata(run.file, write_index=False, value_labels=dict.fromkeys(raters, labels))


@pytest.mark.slow
def test_value_labels_beside_their_codes_are_asked_about(run):
    save_stata(run, {1: "Unfair", 5: "Fair"}, ann=[1, 5, 1, None], ben=[1, 5, 1, 3])
    same, different = run.readings("--wide", "value labels")
    assert (same, different) == (1, pytest.approx(1 - 30 / 26, abs=0.001))
    run("--wide --missing Unfair --map Fair=5")
    assert "'1' taken as missing: 2." in html.unescape(run.page)


@pytest.mark.slow
def test_value_labels_are_offered_their_codes(run):
    save_stata(run, {1: "Bad", 2: "Fair", 3: "Good", 4: "Don't know"}, ann=[1, 2, 3, 1], ben=[1, 2, 3, 4])
    coded, left_out = run.readings("--wide --level interval", "needs numbers")
    assert (coded, left_out) == (pytest.approx(1 - 63 / 71, abs=0.001), 1)
    assert run("--wide --missing 4")[ALPHA] == 1
