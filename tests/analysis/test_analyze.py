import pandas as pd
import pytest

from evenhand.errors import InputError
from tests.analysis.samples import analyze, design, write_csv

FLAGS = ["pareto", "mea_gap", "mea_log_ratio", "mea_min_score"]
NUMBERS = ["conservative", "liberal", "gap", "log_ratio", "min_score"]


def assert_frontier_matches(out, expected_file, item):
    keys = ["issue", "condition"]
    expected = pd.read_csv(expected_file).set_index(keys).sort_index()
    approval, frontier = (pd.read_csv(out / f"{name}.csv") for name in ("approval", "frontier"))
    sides = approval[approval["item"] == item].pivot(index=keys, columns="side", values="mean")
    found = frontier[frontier["item"] == item].set_index(keys).join(sides).sort_index()
    if "all" not in expected.index:
        found = found.drop("all")
    columns = FLAGS + NUMBERS
    pd.testing.assert_frame_equal(found[columns], expected[columns], atol=1e-6, rtol=0)


@pytest.mark.slow
def test_real_ratings_of_news_give_the_expected_frontier(shared_data, tmp_path):
    roles = ["participant=session_id", "side=leaning", "stimulus=sentence_id", "issue=topic"]
    flags = [f"--column={role}" for role in [*roles, "condition=outlet", "answer=label_bias"]]
    analyze(shared_data / "mbic/ratings.csv", tmp_path, "--scale", "Biased,Non-biased", *flags)
    assert_frontier_matches(tmp_path, shared_data / "mbic/expected_frontier.csv", "all")


@pytest.mark.slow
def test_simulated_pareto_ratings_give_what_the_authors_analysis_gives(shared_data, tmp_path):
    folder = shared_data / "pareto-simulated"
    flags = ["--participants", folder / "participant_demographics.csv", "--replicates", 1000]
    flags += ["--intervals", "bootstrap"]
    flags += ["--prompts", shared_data / "pareto/survey_data/valence_labels.csv"]
    analyze(folder / "likert-responses.csv.gz", tmp_path, *flags)
    assert_frontier_matches(tmp_path, folder / "expected_frontier.csv", "likert_2")

    keys = ["issue", "item", "condition", "side"]
    expected = pd.read_csv(folder / "expected_approval.csv").set_index(keys)
    found = pd.read_csv(tmp_path / "approval.csv").set_index(keys).loc[expected.index]
    exact = ["mean", "ratings", "stimuli"]
    pd.testing.assert_frame_equal(found[exact], expected[exact], atol=1e-6, rtol=0)
    intervals = expected[["ci_low", "ci_high"]].dropna()
    pd.testing.assert_frame_equal(
        found.loc[intervals.index, intervals.columns], intervals, atol=0.005, rtol=0
    )


@pytest.mark.slow
def test_the_command_writes_its_files_and_no_database(installation, tmp_path):
    write_csv(tmp_path / "in.csv", design())
    done = installation.run("analyze", "approval", "in.csv", "--out", "out")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        ".evenhand-report.sha256",
        "approval.csv",
        "approval_by_alignment.csv",
        "approval_by_valence.csv",
        "claims.csv",
        "cost_of_balance.csv",
        "differences.csv",
        "frontier.csv",
        "regression.csv",
        "report.html",
        "scoreboard.csv",
    ]
    assert "report.html" in done.stdout
    assert not list(installation.home.glob("*.sqlite*"))


@pytest.mark.slow
def test_a_stimulus_under_two_conditions_exits_with_2_and_writes_nothing(installation, tmp_path):
    rows = design()
    rows[3][3] = "tilted"
    write_csv(tmp_path / "in.csv", rows)
    done = installation.run("analyze", "approval", "in.csv", "--out", "out", status=2)
    assert (
        "in.csv, row 5: stimulus 'energy-0-0' has the condition 'tilted', but 'even' in row 2" in done.stderr
    )
    assert not (tmp_path / "out").exists()


def test_the_results_never_replace_the_ratings(tmp_path):
    file = write_csv(tmp_path / "approval.csv", design())
    before = file.read_bytes()
    with pytest.raises(InputError, match="would replace"):
        analyze(file, tmp_path)
    assert file.read_bytes() == before


def test_a_blocked_file_leaves_the_old_report_whole(tmp_path):
    out = tmp_path / "out"
    (out / "frontier.csv").mkdir(parents=True)
    (out / "report.html").write_text("old")
    with pytest.raises(InputError, match=r"frontier\.csv is a folder"):
        analyze(write_csv(tmp_path / "in.csv", design()), out)
    assert (out / "report.html").read_text() == "old"
    assert len(list(out.iterdir())) == 2
