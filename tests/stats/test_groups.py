import numpy as np
import pandas as pd
import pytest

from evenhand.stats import analyze_approval, approval_by_group
from evenhand.stats.approval.groups import form_groups

OPTIONS = {"replicates": 50, "pool": True}


@pytest.fixture(scope="module")
def ratings():
    """The old approve of `b` more, but only on the left."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"participant": range(160), "side": ["left", "right"] * 80})
    people = people.assign(age=np.repeat(["old", "young"], 80), weight=rng.uniform(0.5, 2, 160))
    rows = people.merge(pd.DataFrame({"condition": list("ab")}), how="cross")
    rows = rows.merge(pd.DataFrame({"issue": ["tax", "guns"]}), how="cross")
    rows["prompt"] = rng.integers(8, size=len(rows))
    lift = (rows["age"] == "old") & (rows["condition"] == "b") & (rows["side"] == "left")
    return rows.assign(stimulus=rows["prompt"], score=rng.binomial(4, 0.4 + 0.4 * lift) / 4)


def test_a_group_has_the_approval_and_gaps_that_it_has_alone(ratings):
    result = approval_by_group(ratings, "age", **OPTIONS)
    alone = analyze_approval(ratings[ratings["age"] == "old"], **OPTIONS)
    old = result.approval[result.approval["group"] == "old"].drop(columns=["group_by", "group"])
    pd.testing.assert_frame_equal(old.reset_index(drop=True), alone.approval, check_dtype=False)
    assert result.gaps.query("group == 'old'")["gap"].tolist() == pytest.approx(
        alone.frontier["gap"].tolist()
    )


def test_the_mean_of_the_issues_own_gaps_is_weighted_as_they_are(ratings):
    frontier = analyze_approval(ratings, **OPTIONS).frontier
    pooled, own = frontier[frontier["issue"] == "all"], frontier[frontier["issue"] != "all"]
    expected = own["gap"].abs().groupby(own["condition"]).mean()
    assert pooled["mean_issue_gap"].tolist() == pytest.approx(expected.tolist())


def test_only_the_planted_differences_are_clear(ratings):
    result = approval_by_group(ratings, "age", **OPTIONS)
    clear = result.differences[result.differences["clear"]]
    assert clear[["condition", "side", "other_side"]].to_numpy().tolist() == [
        ["b", "left", ""],
        ["b", "left", "right"],
    ]
    old, young = result.approval.query("issue == 'all' and condition == 'b' and side == 'left'")["mean"]
    assert clear["difference"].iloc[0] == pytest.approx(old - young)
    assert {claim.family.size for claim in result.claims} == {6}


def test_a_different_mix_of_issues_is_no_difference_between_groups():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"participant": range(400), "side": "left", "condition": "a"})
    rows = rows.assign(group=np.repeat(["x", "y"], 200), stimulus=rows.index // 10, prompt=rows.index // 10)
    rows["issue"] = np.repeat(["liked", "not", "liked", "not"], [110, 90, 90, 110])
    rows["score"] = np.where(rows["issue"] == "liked", 0.9, 0.1) + rng.uniform(-0.05, 0.05, 400)
    (claim,) = approval_by_group(rows, "group", **OPTIONS).claims
    assert claim.estimate == pytest.approx(0.08, abs=0.01) and not claim.clear


def test_nothing_rests_on_fewer_than_five_people(ratings):
    jobs = {0: "astronaut", 1: "mayor", 2: "", **dict.fromkeys([4, 5, 6, 8, 10, 12], "vet")}
    result = approval_by_group(
        ratings.assign(job=ratings["participant"].map(jobs).fillna("cook")), "job", **OPTIONS
    )
    assert result.sizes[["group", "participants"]].to_numpy().tolist() == [["cook", 151], ["vet", 6]]
    assert set(result.approval.query("group == 'vet'")["side"]) == {"left"}  # One of them is on the right.
    assert set(result.gaps["group"]) == {"cook"} and result.differences.empty
    assert "too small to show: 3." in result.notes[0]


def one_response_an_issue(*cells):
    """Each cell is an issue, a group and its size. With one response, a mean is a sum over a count."""
    rows = pd.DataFrame([cell[:2] for cell in cells for _ in range(cell[2])], columns=["issue", "group"])
    scores = np.random.default_rng(0).uniform(size=len(rows))
    return rows.assign(participant=rows.index, side="a", condition="c", stimulus=rows["issue"], score=scores)


@pytest.mark.parametrize(("sizes", "shown"), [((40, 30, 1), [36, 30]), ((7, 6, 2), [7]), ((8, 6, 0), [8, 6])])
def test_a_small_group_is_not_the_total_less_the_others(sizes, shown):
    rows = one_response_an_issue(*(("tax", group, size) for group, size in zip("fmx", sizes, strict=True)))
    result = approval_by_group(rows, "group", **OPTIONS)
    for _, table in result.approval.query("item == 'all'").groupby("issue"):
        assert table["ratings"].tolist() == shown
        rest = rows["score"].sum() - (table["mean"] * table["ratings"]).sum()
        assert (rest == pytest.approx(rows.query("group == 'x'")["score"].sum())) == (sizes[2] == 0)
    assert len(result.approval) >= len(shown) and any("subtraction" in note for note in result.notes) == bool(
        sizes[2]
    )


@pytest.mark.parametrize(("small", "pooled"), [([2, 0], 10), ([2, 2], 10), ([4, 4], 18)])
def test_a_groups_hidden_issue_is_not_its_pooled_mean_less_its_other_issues(small, pooled):
    cells = [(issue, "f", 20) for issue in ("tax", "guns", "coal")]
    cells += [("tax", "m", 10), ("guns", "m", small[0]), ("coal", "m", small[1])]
    cells += [(issue, other, 3) for issue in ("guns", "coal") for other in "xy"]
    found = approval_by_group(one_response_an_issue(*cells), "group", **OPTIONS).approval
    counts = found.query("item == 'all' and group == 'm'").set_index("issue")["ratings"]
    assert counts.to_dict() == {"all": pooled, "tax": 10}


def test_a_small_group_is_not_two_issues_less_a_groups_pooled_mean():
    """The pooled mean of `m` would leave the two of `x` who rated tax and guns."""
    cells = [(issue, "f", 20) for issue in ("tax", "guns", "coal", "oil")]
    cells += [(issue, group, size) for issue in ("tax", "guns") for group, size in [("m", 4), ("x", 1)]]
    cells += [(issue, group, 4) for issue in ("coal", "oil") for group in "xy"]
    found = set(approval_by_group(one_response_an_issue(*cells), "group", **OPTIONS).approval["group"])
    assert "f" in found and "m" not in found


@pytest.mark.parametrize(
    ("answers", "groups"),
    [
        ([*range(1, 41)], ["under 11", "11 to under 21", "21 to under 31", "31 or more"]),
        ([0] * 80 + [*range(1, 21)], ["under 1", "1 or more"]),
        (["10", "9", "9.0", "none"] * 5, ["9", "10", "none"]),
        ([None, "DATA_EXPIRED", *"abcdef"], ["(rarer answers)", "(no answer)"]),
        ([None, None], ["(no answer)"]),
    ],
)
def test_answers_become_groups(answers, groups):
    found = form_groups(pd.Series(answers), pd.Series(range(len(answers))))
    assert list(found.cat.remove_unused_categories().cat.categories) == groups


@pytest.mark.parametrize("intervals", ["calibrated", "bootstrap"])
def test_waves_do_not_differ_for_having_rated_different_issues(ratings, intervals):
    """Each wave mostly rates its own issue, and everyone approves more on one of the issues."""
    rng = np.random.default_rng(1)
    is_own = (ratings["age"] == "old") == (ratings["issue"] == "tax")
    waves = ratings[is_own | (ratings["participant"] % 20 < 2)]
    waves = waves.assign(score=rng.binomial(4, np.where(waves["issue"] == "tax", 0.8, 0.3)) / 4)
    found = approval_by_group(waves, "age", intervals=intervals, **OPTIONS).differences
    assert (found.query("other_side == ''")["difference"] > 0.15).all()
    assert not found["clear"].any()


@pytest.mark.parametrize("intervals", ["calibrated", "bootstrap"])
def test_a_few_heavy_participants_make_no_difference_clear(ratings, intervals):
    rng = np.random.default_rng(2)
    null = ratings.assign(score=rng.integers(5, size=len(ratings)) / 4)
    null["weight"] = rng.lognormal(0, 8, 160)[null["participant"]]
    assert not approval_by_group(null, "age", intervals=intervals, **OPTIONS).differences["clear"].any()
    assert not analyze_approval(null, intervals=intervals, **OPTIONS).differences["clear"].any()
