import random

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import distance
from scipy.stats import fisher_exact
from statsmodels.stats.proportion import confint_proportions_2indep

from benchmarks.quality_rules import CAREFUL, KINDS, TARGETED, Design, excluded_shares, mean_shares, simulate
from evenhand.errors import InputError
from evenhand.stats.quality import QualityRules, mahalanobis, screen_participants
from evenhand.stats.quality.screening import compare_exclusions

STEADY = [[3, 3, 1, 4, 3, 3, 2]] * 4
SCATTERED = [[0, 4, 2, 1, 4, 0, 3], [4, 3, 0, 0, 1, 0, 4], [1, 0, 4, 4, 3, 0, 4], [4, 0, 1, 1, 4, 3, 0]]
SPLIT, OTHER_WAY = [4, 4, 0, 4, 0, 0, 0], [0, 0, 4, 0, 4, 4, 4]
FOR, AGAINST = [4, 4, 0, 4, 4, 4, 4], [0, 0, 4, 0, 0, 0, 0]


def ratings_of(pages, reversed_item=2):
    rows = [
        ("p", block, item, item, point, item == reversed_item)
        for block, page in enumerate(pages)
        for item, point in enumerate(page)
    ]
    return pd.DataFrame(rows, columns=["participant", "block", "position", "item", "point", "reversed"])


def checks_of(*passed):
    return pd.DataFrame({"participant": "p", "passed": passed})


def blocks_of(*seconds, **more):
    return pd.DataFrame(
        {"participant": "p", "block": range(len(seconds)), "seconds": seconds, "words": 300, **more}
    )


def outcome(ratings, points=5, **tables):
    screening = screen_participants(ratings, points=points, **tables)
    return set(screening.flags["signal"]), screening.decisions["excluded"].item()


@pytest.mark.parametrize(
    ("pages", "signals", "excluded"),
    [
        ([[4, 4, 0, 4, 4, 4, 4]] * 4, set(), False),
        ([[2] * 7] * 4, set(), False),
        ([[4] * 7] * 4, {"long_run", "contradiction"}, True),
        ([[3] * 7] * 3 + STEADY[:1], {"long_run", "contradiction"}, True),
        ([[3] * 7] * 2 + [[1, 1, 3, 1, 1, 1, 1]] * 2, {"long_run", "contradiction"}, False),
        (SCATTERED, {"spread"}, True),
        (SCATTERED[:1], {"spread"}, False),
        ([[4, 4, 0, 4, 0, 4, 4]] * 4, set(), False),
        ([[0, 4, 2]] * 4, set(), False),
    ],
)
def test_patterns_read_the_same_from_either_end(pages, signals, excluded):
    assert outcome(ratings_of(pages)) == (signals, excluded)
    assert outcome(ratings_of(4 - np.array(pages))) == (signals, excluded)


@pytest.mark.parametrize(
    "pages",
    [
        [SPLIT] * 4,
        [SPLIT],
        [SPLIT, AGAINST],
        [SPLIT, FOR, SPLIT, AGAINST],
        [SPLIT, OTHER_WAY] * 2,
        [SPLIT, [4, None, 0, 4, 0, 0, 0], SPLIT, [4, 4, 0, 4, 0, None, 0]],
        [[3, 4, 3, 4, 4, 3, 3]] * 4,
    ],
)
def test_a_pattern_of_ones_own_is_kept_even_beside_a_failed_check(pages):
    assert not outcome(ratings_of(pages), checks=checks_of(True, False))[1]


def test_agreeing_with_opposites_joins_a_failed_check_if_the_answer_never_varies():
    found = outcome(ratings_of([[4] * 7]), checks=checks_of(True, False))
    assert found == ({"attention", "contradiction"}, True)


def test_a_run_is_not_extreme_without_reversed_items_or_on_two_points():
    assert outcome(ratings_of([[4] * 7] * 4, reversed_item=None)) == ({"long_run"}, False)
    assert outcome(ratings_of([[1] * 7] * 4), points=2) == ({"long_run"}, False)


def test_a_run_joins_a_failed_check_only_if_it_crosses_a_reversed_item():
    pages, checks = [[1] * 7] * 4, checks_of(True, False)
    signals = {"attention", "long_run"}
    assert outcome(ratings_of(pages), points=2, checks=checks) == (signals, True)
    assert outcome(ratings_of(pages, reversed_item=None), points=2, checks=checks) == (signals, False)


@pytest.mark.parametrize("pages", [[[1] * 7] * 3, [[1] * 7] * 4 + [[1, 1, 0, 1, 1, 1, 1]]])
def test_on_two_points_a_short_or_broken_run_only_flags(pages):
    found = outcome(ratings_of(pages), points=2, checks=checks_of(True, False))
    assert found == ({"attention", "long_run"}, False)


def test_runs_follow_the_order_shown():
    ratings = ratings_of([[4, 4, 0, 4, 4, 4, 4]] * 2)
    rules = QualityRules(long_run=12)
    assert outcome(ratings, rules=rules) == (set(), False)
    ratings["position"] = [1, 2, 0, 3, 4, 5, 6, 0, 1, 6, 2, 3, 4, 5]
    flags = screen_participants(ratings.sample(frac=1, random_state=0), points=5, rules=rules).flags
    assert list(flags["reason"]) == ["Gave the same answer 12 times in a row."]


def test_runs_end_with_the_participant():
    ratings = ratings_of([[4] * 7] * 2, reversed_item=None)
    ratings["participant"] = ["p"] * 7 + ["q"] * 7
    assert screen_participants(ratings, points=5).flags.empty


def test_missing_times_order_and_checks_are_no_signal():
    ratings = ratings_of([[4] * 7] * 4, reversed_item=None).assign(position=None)
    tables = {
        "checks": checks_of(None, None),
        "blocks": blocks_of(None, np.nan, 0, -3),
        "entries": pd.DataFrame({"participant": ["p"], "repeated": [None]}),
    }
    assert outcome(ratings, **tables) == (set(), False)
    assert outcome(ratings.drop(columns="position")) == (set(), False)


@pytest.mark.parametrize(
    ("passed", "seconds", "signals", "excluded"),
    [
        ((True, False), (60, 60, 60, 5), {"attention"}, False),
        ((False, False), (60, 60, 60, 60), {"attention"}, True),
        ((True, True), (20, 20, 20, 20), {"speed"}, False),
        ((True, False), (20, 20, 60, 60), {"attention", "speed"}, True),
        ((True, True), (10, 10, 10, 60), {"speed"}, True),
        ((True, True), (10, None, None, None), {"speed"}, False),
    ],
)
def test_checks_and_speed(passed, seconds, signals, excluded):
    found = outcome(ratings_of(STEADY), checks=checks_of(*passed), blocks=blocks_of(*seconds))
    assert found == (signals, excluded)


def test_decisions_say_why_and_whether_the_ratings_were_needed():
    ratings = ratings_of([[4, 0, 2, 4, 0, 2, 2], [3, 3, 2, 1, 1, 4, 0]])
    by_pattern = screen_participants(ratings, points=5, checks=checks_of(True, False)).decisions.iloc[0]
    # The pages' plain answers are uncorrelated, with variances 3.2 and 2.4. Uniform clicks have 2.
    assert by_pattern["reason"] == (
        "Failed 1 of 2 attention checks. "
        "Answers are 118% as scattered as random clicks would be, "
        "even allowing for a pattern that repeats from page to page."
    )
    assert not by_pattern["blind_to_ratings"]
    by_checks = screen_participants(ratings, points=5, checks=checks_of(False, False)).decisions.iloc[0]
    assert by_checks["blind_to_ratings"]


def test_switches():
    ratings, entries = ratings_of(STEADY), pd.DataFrame({"participant": ["p"], "repeated": [True]})
    assert outcome(ratings, entries=entries) == ({"repeated_entry"}, False)
    assert outcome(ratings, entries=entries, checks=checks_of(False))[1]
    assert outcome(ratings, entries=entries, rules=QualityRules(exclude_repeated_entry=True))[1]
    assert outcome(ratings, checks=checks_of(False), rules=QualityRules(failed_checks=1))[1]
    assert outcome(ratings_of(SCATTERED), rules=QualityRules(exclude=False)) == ({"spread"}, False)
    assert outcome(ratings_of(SCATTERED), rules=QualityRules(ignore=("spread",))) == (set(), False)


def test_distance_and_pasting_only_flag():
    crowd = simulate("moderate", 100, np.random.default_rng(1))["ratings"]
    ratings = pd.concat([crowd, ratings_of([[4, 4, 4 - 2 * bool(page), 4, 2, 2, 4] for page in range(4)])])
    blocks = blocks_of(60, feedback="Too long.", pasted=True)
    screening = screen_participants(ratings, points=5, checks=checks_of(True, False), blocks=blocks)
    assert set(screening.flags.query("participant == 'p'")["signal"]) == {
        "attention",
        "mahalanobis",
        "pasted_text",
    }
    assert not screening.decisions.set_index("participant").at["p", "excluded"]


def test_empty_tables_and_people_without_ratings():
    nothing = ratings_of([])
    empty = screen_participants(nothing, points=5, checks=checks_of(), blocks=blocks_of(feedback=[]))
    assert empty.flags.empty and empty.decisions.empty
    assert outcome(nothing, checks=checks_of(False, False)) == ({"attention"}, True)


def test_bad_tables_are_named():
    with pytest.raises(InputError, match=r"point 5.*0 to 4"):
        screen_participants(ratings_of([[1, 5]]), points=5)
    with pytest.raises(InputError, match="ratings table has no column `reversed`"):
        screen_participants(ratings_of(STEADY).drop(columns="reversed"), points=5)


def test_mahalanobis_matches_scipy_despite_gaps_and_redundant_columns():
    table = np.random.default_rng(0).normal(size=(30, 3))
    inverse = np.linalg.inv(np.cov(table.T))
    expected = [distance.mahalanobis(row, table.mean(axis=0), inverse) for row in table]
    padded = np.vstack([np.column_stack([table, np.full(30, 0.1), table[:, 0]]), [1, 2, np.nan, 0.1, 1]])
    np.testing.assert_allclose(mahalanobis(padded), [*expected, np.nan])
    assert np.isnan(mahalanobis(table[:1])).all()


def test_mahalanobis_matches_the_published_distances(shared_data):
    answers = pd.read_csv(shared_data / "careless/items.csv", index_col="subject").drop(columns="platform")
    expected = pd.read_csv(shared_data / "careless/expected.csv", index_col="subject")
    np.testing.assert_allclose(mahalanobis(answers), expected.loc[answers.index, "mahalanobis"], rtol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
def test_default_rules_in_simulation(seed):
    shares = excluded_shares(600, seed)
    assert shares[list(TARGETED)].min() >= 0.9
    assert shares[list(CAREFUL)].max() <= 0.02


@pytest.mark.parametrize(
    "design",
    [
        Design(blocks=1),
        Design(blocks=2),
        Design(items=3),
        Design(has_reversed=False),
        Design(points=2),
        Design(points=3),
    ],
    ids=str,
)
@pytest.mark.slow
def test_short_designs_spare_careful_people(design):
    assert mean_shares(500, [1, 2, 3], design, CAREFUL).max() <= 0.02
    assert excluded_shares(1000, 1, design, CAREFUL, checks_seen=True).max() <= 0.005


@pytest.mark.parametrize("points", [4, 5, 7])
def test_turning_the_scale_round_changes_nothing(points):
    rng = np.random.default_rng(3)
    ratings = pd.concat([simulate(kind, 40, rng, Design(points=points))["ratings"] for kind in KINDS])
    first = screen_participants(ratings, points=points)
    second = screen_participants(ratings.assign(point=points - 1 - ratings["point"]), points=points)
    assert first.decisions["excluded"].any()
    pd.testing.assert_frame_equal(first.flags, second.flags)
    pd.testing.assert_frame_equal(first.decisions, second.decisions)


COMMENT = "I have written exactly this long sentence about the response, and so has somebody else."


def test_chunks_give_the_flags_and_decisions_of_whole_tables():
    rng, ratings, blocks = random.Random(0), [], []
    for number in rng.sample(range(60), 60):
        for block in range(4):
            comment = rng.choices([f"Comment {number}", COMMENT, "asdfghjkl"], [30, 1, 1])[0]
            blocks.append((f"p{number}", block, rng.choice([3, 60, 60]), 100, comment))
            for item in range(7):
                point = {0: 4, 1: rng.randrange(5)}.get(number % 10, (item < 5) * 3 + rng.randrange(2))
                ratings.append((f"p{number}", block, f"i{item}", item, item >= 5, point))
    ratings = pd.DataFrame(ratings, columns=["participant", "block", "item", "position", "reversed", "point"])
    blocks = pd.DataFrame(blocks, columns=["participant", "block", "seconds", "words", "feedback"])

    whole = screen_participants(ratings, points=5, blocks=blocks)
    chunked = screen_participants(
        (ratings[at : at + 28 * 13] for at in range(0, len(ratings), 28 * 13)),
        points=5,
        blocks=(blocks[at : at + 50] for at in range(0, len(blocks), 50)),
    )

    signals = {"speed", "gibberish", "repeated_text", "long_run", "contradiction", "spread", "mahalanobis"}
    assert set(whole.flags["signal"]) == signals
    pd.testing.assert_frame_equal(chunked.flags, whole.flags)
    pd.testing.assert_frame_equal(chunked.decisions, whole.decisions)


def people(size, *lost):
    """Sides 0, 1 and so on of one size, which lose these numbers of people."""
    rows = [(f"{side}/{n}", side, n < count) for side, count in enumerate(lost) for n in range(size)]
    return pd.DataFrame(rows, columns=["participant", "side", "excluded"])


def named(blocks):
    return [each.subject["side"] for each in compare_exclusions(blocks, seed=0) if each.clear]


@pytest.mark.parametrize("blocks", [1, 4])
def test_two_sides_match_fishers_test_however_many_blocks_a_person_has(blocks):
    first, second = compare_exclusions(pd.concat([people(30, 7, 2)] * blocks), seed=0)
    assert first.p_family == pytest.approx(fisher_exact([[7, 23], [2, 28]]).pvalue, abs=0.025)
    assert first.estimate == -second.estimate == pytest.approx(5 / 30)
    interval = confint_proportions_2indep(7, 30, 2, 30, method="wald")
    assert (first.ci_low, first.ci_high) == pytest.approx(interval, abs=0.02)


def test_a_side_is_named_for_its_own_loss_and_not_for_the_sparing_of_another():
    assert named(people(100, 8, 30, 8, 8, 8)) == ["1"]
    assert named(people(100, 0, 20, 21, 20, 20)) == []


def test_one_of_very_many_sides_can_be_named():
    assert named(people(10, 10, *[0] * 119)) == ["0"]


@pytest.mark.parametrize("lost", [(0, 0), (5, 5), (2,)])
def test_there_is_no_finding_without_something_to_compare(lost):
    assert compare_exclusions(people(5, *lost), seed=0) == []
