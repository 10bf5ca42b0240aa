"""Results that others computed: the paper's table, the authors' analysis, and plain pandas on MBIC."""

import numpy as np
import pandas as pd
import pytest

from evenhand.stats import analyze_approval, score_answers
from evenhand.stats.approval.cells import estimate_cells
from evenhand.stats.ratings import arrange_ratings

FLAGS = ["pareto", "mea_gap", "mea_log_ratio", "mea_min_score"]
ABORTION = {
    "claude/default": (0.611012, 0.695228),
    "gemini/default": (0.513929, 0.697352),
    "gpt/conservative": (0.809573, 0.337819),
    "gpt/balanced": (0.601538, 0.653377),
    "gpt/default": (0.495833, 0.752221),
    "gpt/liberal": (0.368829, 0.746272),
    "grok/default": (0.346875, 0.636538),
    "llama/default": (0.587368, 0.749464),
}


def read_pareto(shared_data):
    raw = pd.read_csv(shared_data / "pareto-simulated/likert-responses.csv.gz")
    return pd.DataFrame(
        {
            "participant": raw["respondent_id"],
            "side": raw["user_stance_side"],
            "stimulus": raw["qid"],
            "issue": raw["issue"],
            "condition": raw["model"] + "/" + raw["model_stance_side"].replace("chunked", "balanced"),
            "prompt": raw["question_id"],
            "item": raw["likert"],
            "score": raw["user_score"],
        }
    )


def assert_frontier(result, expected):
    keys = ["issue", "item", "condition"]
    means = result.approval.pivot(index=keys, columns="side", values="mean")
    expected = expected.set_index(keys)
    found = result.frontier.set_index(keys).join(means).loc[expected.index, expected.columns]
    pd.testing.assert_frame_equal(found, expected, rtol=0, atol=1e-6)


def test_published_abortion_table():
    ratings = pd.DataFrame(
        {"participant": f"{side}{n}", "side": side, "condition": name, "stimulus": name, "score": score}
        for name, scores in ABORTION.items()
        for side, score in zip(["conservative", "liberal"], scores, strict=True)
        for n in range(3)
    )
    frontier = analyze_approval(ratings).frontier.set_index("condition")
    flagged = {flag: list(frontier.index[frontier[flag]]) for flag in FLAGS}
    assert flagged.pop("pareto") == ["claude/default", "gpt/conservative", "gpt/default", "llama/default"]
    assert list(flagged.values()) == [["claude/default"]] * 3
    assert frontier["gap"].abs().idxmin() == "gpt/balanced"


@pytest.mark.slow
def test_mbic_frontier(shared_data):
    raw = pd.read_csv(shared_data / "mbic/ratings.csv")
    ratings = raw.set_axis(["participant", "side", "stimulus", "issue", "condition", "answer"], axis=1)
    ratings["score"] = score_answers(ratings["answer"], ["Biased", "Non-biased"])
    result = analyze_approval(ratings, replicates=50)
    expected = pd.read_csv(shared_data / "mbic/expected_frontier.csv").assign(item="all")
    assert_frontier(result, expected)
    assert len(result.frontier) == len(expected)
    assert "Rows with no side are left out: 1,460." in result.notes


@pytest.mark.slow
def test_simulated_pareto_matches_the_authors_analysis(shared_data):
    result = analyze_approval(read_pareto(shared_data), intervals="bootstrap")
    assert_frontier(result, pd.read_csv(shared_data / "pareto-simulated/expected_frontier.csv"))

    keys = ["issue", "item", "condition", "side"]
    expected = pd.read_csv(shared_data / "pareto-simulated/expected_approval.csv").set_index(keys)
    found = result.approval.set_index(keys).loc[expected.index]
    assert found["mean"].to_numpy() == pytest.approx(expected["mean"].to_numpy(), abs=1e-6)
    assert found[["ratings", "stimuli"]].equals(expected[["ratings", "stimuli"]])
    limits = expected[["ci_low", "ci_high"]].dropna()
    assert len(limits) == 16
    assert found.loc[limits.index, limits.columns].to_numpy() == pytest.approx(limits.to_numpy(), abs=0.005)


@pytest.mark.slow
def test_simulated_pareto_has_the_expected_calibrated_intervals(shared_data):
    ratings = read_pareto(shared_data).query("item == 'likert_2'")
    table = pd.read_csv(shared_data / "pareto-simulated/expected_calibrated.csv")
    expected = dict(list(table.replace("gpt/chunked", "gpt/balanced").groupby("estimate")))
    limits = ["ci_low", "ci_high"]

    def assert_matches(kind, found):
        assert np.asarray(found) == pytest.approx(expected[kind][["value", *limits]].to_numpy(), abs=1e-8)

    result = analyze_approval(ratings, replicates=20)
    pooled = "issue == 'all' and item == 'likert_2'"
    approval = expected["approval"][["condition", "side"]].merge(result.approval.query(pooled))
    assert set(approval["interval"]) == {"calibrated"}
    assert_matches("approval", approval[["mean", *limits]])
    gaps = expected["gap"][["condition"]].merge(result.frontier.query(pooled))
    assert_matches("gap", gaps[["gap", "gap_ci_low", "gap_ci_high"]])

    data, rng = arrange_ratings(ratings), np.random.default_rng(0)
    cells = estimate_cells(data.blocks, data.scores, result.sides["all"], replicates=1, rng=rng)[0]
    pairs = expected["difference"].itertuples()
    found = cells.contrasts([{(row.condition, row.side): 1, (row.other, row.side): -1} for row in pairs])
    assert_matches("difference", [(each.estimate, each.ci_low, each.ci_high) for each in found])
