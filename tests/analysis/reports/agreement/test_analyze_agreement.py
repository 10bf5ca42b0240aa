import io

import pandas as pd
import pytest
from django.core.management import call_command

from analysis.readers.labels import read_labels_file
from analysis.readers.options import LabelOptions
from evenhand.errors import InputError

LONG = "unit,rater,label\n"


def analyze(file, out, *flags):
    arguments = map(str, [file, "--out", out, "--replicates", 20, *flags])
    call_command("analyze", "agreement", *arguments, stdout=io.StringIO(), stderr=io.StringIO())
    page = (out / "report.html").read_text(encoding="utf-8")
    values = pd.read_csv(out / "agreement.csv").set_index(["statistic", "raters"])["value"]
    return values, page[page.index("<main>") : page.index("</main>")]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
        return tmp_path / "labels.csv"

    return save


def test_pandalm_gives_the_published_kappas(shared_data, tmp_path):
    flags = ["--level", "nominal", "--wide", "--column", "unit=idx", "--ignore", "cmp_key"]
    flags += ["--judge", "gpt_result", "--judge", "pandalm_result", "--map", "Tie=0", "--missing", "garbage"]
    values, page = analyze(shared_data / "pandalm/labels.csv", tmp_path, *flags)
    kappas = [values["cohen_kappa", f"annotator{a}|annotator{b}"] for a, b in ("12", "13", "23")]
    assert kappas == pytest.approx([0.852023, 0.878944, 0.861661], abs=1e-6)
    assert "Warning" not in page


@pytest.mark.slow
@pytest.mark.parametrize("dataset", ["mtbench", "framing", "cebab_stars"])
def test_the_alternative_annotator_test_gives_the_published_rows(shared_data, tmp_path, dataset):
    expected = pd.read_csv(shared_data / "alttest/expected.csv", index_col=["dataset", "judge"]).loc[dataset]
    level = {"accuracy": "nominal", "neg_rmse": "interval"}[expected["scoring"].iloc[0]]
    flags = [
        "--level",
        level,
        "--epsilon",
        expected["epsilon"].iloc[0],
        *(f"--judge={j}" for j in expected.index),
    ]
    analyze(shared_data / f"alttest/{dataset}.csv.gz", tmp_path, *flags)
    found = pd.read_csv(tmp_path / "alt_test.csv", index_col="judge")
    columns = ["winning_rate", "advantage_probability"]
    assert len(found) == 6
    pd.testing.assert_frame_equal(found[columns], expected[columns], atol=0.005, rtol=0)
    assert list(found["passed"]) == list(expected["winning_rate"] >= 0.5)


def test_spellings_of_a_label_are_one_and_a_repeat_counts_once(saved, tmp_path):
    text = '1,a,1\n1,b,1.0\n2,a,Too low\n2, B ," too  LOW "\n2,b,Too low\n3,a,10\n3,b,1\n4,a,1\n4,b,\n'
    values, page = analyze(saved(LONG + text), tmp_path / "out")
    assert values["raw_agreement", "a|b"] == pytest.approx(2 / 3)
    assert "count once: 1." in page
    confusion = pd.read_csv(tmp_path / "out/confusion.csv", dtype=str)
    assert list(confusion["first"] + ">" + confusion["second"]) == ["1>1", "10>1", "Too low>Too low"]


def test_the_report_names_raters_and_warns_of_a_judges_own_numbers(saved, tmp_path):
    file = saved("id,ann,<b>bo,bot,key\n1,0,0,Tie,p\n2,1,1,1,q\n3,1,0,oops,r\n4,1,1,0,s\n")
    flags = ["--wide", "--column", "unit=id", "--judge", "BOT"]
    _, page = analyze(
        file, tmp_path / "out", *flags, "--ignore=key", "--map=tie=2", "--map=oops=0", "--level=ordinal"
    )
    assert "bot uses labels that no human uses: &#x27;2&#x27; (1)" in page

    flags += ["--ignore", "key", "--map", "tie=0.0", "--missing", "OOPS", "--level", "ordinal", "--simulated"]
    values, page = analyze(file, tmp_path / "out", *flags)
    assert values["signed_bias", "bot|humans"] == pytest.approx(-1 / 3)
    assert "Taken as human: &lt;b&gt;bo, ann." in page and "Taken as judges: bot." in page
    assert "Warning" not in page and "<b>" not in page and "Simulated data" in page


@pytest.mark.parametrize(
    ("text", "flags", "reason"),
    [
        ("1,a,x\n1,b,x\n2,a,x\n2,b,x\n", [], "Only one label is used"),
        ("1,a,x\n2,a,y\n", [], "only one human rater"),
        ("1,a,1\n2,b,2\n2,j,\n", ["--judge", "j", "--level", "interval"], "too little overlap"),
        ("1,j,1\n2,j,2\n", ["--judge", "j", "--level", "ordinal"], "No human gave a label"),
    ],
)
def test_the_report_says_why_agreement_is_undefined(saved, tmp_path, text, flags, reason):
    values, page = analyze(saved(LONG + text), tmp_path / "out", *flags)
    assert values["krippendorff_alpha"].isna().all() and not (values == 0).any()
    assert "<h1>Agreement among the humans is undefined</h1>" in page and reason in page


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (LONG + "1,a,x\n1,a,y\n", {}, "rows 2 and 3: a labels unit '1' both 'x' and 'y'"),
        (LONG + "1,a,x\n1,b,y\n", {"judges": ["gpt"]}, "--judge gpt: .* Choose from: a and b"),
        (LONG + "1,a,1\n1,b,Tie\n", {"level": "ordinal"}, r"'Tie' \(row 3\).*--map"),
        ("unit,a,b\n1,1,2x\n", {"level": "ordinal", "wide": True}, "row 2: '2x' is not a number"),
        (LONG + "1,a,1\n1,b,-9\n", {"level": "ratio"}, "row 3: --level ratio allows no negative"),
        (LONG + "1,a,1\n,b,1\n", {}, "row 3: a label has no unit"),
        (LONG + "1,a,1\n", {"mappings": ["1"]}, "write OLD=NEW"),
        (LONG + "1,a,1\n", {"missing": ["1"]}, "no labels left"),
        (LONG + "1,a,1\n", {"wide": True}, "has a rater or label column"),
        ("unit,a,b\n1,1,2\n", {}, "give --wide"),
        ("unit,a,b\n1,1,2\n", {"wide": True, "ignore": ["c"]}, "--ignore c"),
    ],
)
def test_a_bad_file_is_refused_with_the_place_and_the_remedy(saved, text, options, message):
    with pytest.raises(InputError, match=message):
        read_labels_file(saved(text), LabelOptions(**options))


def test_a_workbook_with_two_rounds_needs_its_sheet_named(tmp_path):
    with pd.ExcelWriter(tmp_path / "labels.xlsx") as book:
        for sheet, second in [("Round 1", "xyyx"), ("Round 2", "xyxy")]:
            labels = {"unit": [*"1234"] * 2, "rater": [*"aaaabbbb"], "label": [*"xyxy", *second]}
            pd.DataFrame(labels).to_excel(book, sheet_name=sheet, index=False)
    with pytest.raises(InputError, match="several sheets"):
        analyze(tmp_path / "labels.xlsx", tmp_path)
    for sheet, expected in [("round 1", 0.5), ("Round 2", 1)]:
        values, _ = analyze(tmp_path / "labels.xlsx", tmp_path, "--sheet", sheet)
        assert values["raw_agreement", "humans"] == expected
