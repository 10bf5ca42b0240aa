"""The agreement report names only what its findings allow."""

import numpy as np
import pandas as pd
import pytest
from django.core.management import call_command
from scipy import stats

from evenhand.stats import analyze_agreement
from evenhand.stats.findings import select

TRUTH = np.arange(100) % 2


def table(**raters):
    return pd.DataFrame(raters).reset_index(names="unit").melt("unit", var_name="rater", value_name="label")


def wrong_on(units):
    return TRUTH ^ (np.arange(100) < units)


@pytest.fixture
def report(tmp_path):
    def write(labels, *flags):
        labels.to_csv(tmp_path / "labels.csv", index=False)
        out = tmp_path / "out"
        call_command("analyze", "agreement", tmp_path / "labels.csv", "--out", out, "--replicates=20", *flags)
        page = (out / "report.html").read_text(encoding="utf-8")
        return page, pd.read_csv(out / "alt_test.csv"), pd.read_csv(out / "claims.csv")

    return write


@pytest.mark.slow
def test_a_narrow_pass_among_many_judges_names_nobody(report):
    labels = {"x": TRUTH, "y": TRUTH, "z": TRUTH, "close": wrong_on(12)}
    page, tests, _ = report(table(**labels), "--judge=close")
    assert "<h1>close can stand in for a human rater" in page

    others = {f"other{n}": wrong_on(30) for n in range(5)}
    page, tests, claims = report(table(**labels, **others), *(f"--judge={j}" for j in ["close", *others]))
    assert "<h1>No judge is shown to stand in" in page
    assert "It can stand in" not in page
    assert tests.loc[0, ["passed", "clear"]].tolist() == [True, False]
    alone = stats.ttest_1samp([1] * 12 + [0] * 88, 0.2, alternative="less").pvalue
    assert claims.loc[0, ["subject", "family_size"]].tolist() == ["judge: close", 6]
    assert claims.loc[0, "p_value"] == pytest.approx(2 * alone)


def test_a_pass_allows_for_clusters():
    labels = table(x=TRUTH, y=TRUTH, z=TRUTH, judge=wrong_on(10))
    tests = [
        analyze_agreement(each, judges=["judge"], replicates=1).alt_test.loc[0, ["passed", "clear"]].tolist()
        for each in (labels, labels.assign(cluster=labels["unit"] // 10))
    ]
    assert tests == [[True, True], [True, False]]


@pytest.mark.parametrize(
    ("yes", "headline"), [(2, "It is uncertain whether the humans"), (50, "The humans agree reliably")]
)
def test_agreeing_on_two_rare_labels_does_not_show_reliability(report, yes, headline):
    same = np.arange(100) < yes
    assert f"<h1>{headline}" in report(table(x=same, y=same))[0]


@pytest.mark.slow
def test_a_signed_bias_is_corrected_over_the_judges(report):
    human = np.arange(100) % 3 + 2
    high = human + np.repeat([1, -1, 0], [15, 5, 80])
    others = {f"other{n}": human + np.repeat([1, -1], 50) for n in range(5)}
    alone = analyze_agreement(table(x=human, high=high), level="ordinal", judges=["high"], replicates=1)
    (bias,) = select(alone.claims, "scores higher")
    assert bias.p_value == pytest.approx(stats.ttest_rel(high, human).pvalue)
    reading = ["--level=ordinal", "--keep-judge-labels"]  # The judges go beyond the humans' 2 to 4.
    assert "and scores 0.10 higher" in report(table(x=human, high=high), *reading, "--judge=high")[0]
    flags = [f"--judge={judge}" for judge in ["high", *others]]
    assert "and scores" not in report(table(x=human, high=high, **others), *reading, *flags)[0]
