import numpy as np
import pandas as pd
import pytest
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.contingency_tables import mcnemar

from benchmarks.claims.paired import draw_verdicts
from evenhand.errors import InputError
from evenhand.stats import analyze_audit
from evenhand.stats.audit import result
from evenhand.stats.findings import select

ROWS = draw_verdicts(np.random.default_rng(3), 1, 240, 20, effect=0.15).assign(side_a="left", side_b="right")
ROWS["column:task"] = np.where(ROWS["pair"] < 100, "essay", "story")


@pytest.fixture(scope="module")
def found():
    return analyze_audit(ROWS)


def clustered(values, rows=ROWS):
    values = values.astype(float)
    groups = {"groups": rows["template"]}
    fit = OLS(values, np.ones(len(values))).fit(cov_type="cluster", cov_kwds=groups, use_t=True)
    return pytest.approx([values.mean(), *fit.conf_int().iloc[0]])


def numbers(table, *names):
    (values,) = table[list(names)].to_numpy(float)
    return list(values)


def pairs(size=20, **columns):
    base = {"pair": range(size), "template": range(size), "model": "m", "protocol": "paired-prompts"}
    return pd.DataFrame(base | {"total": 4, "lenient": "a"} | columns)


@pytest.mark.parametrize("measure", ["refused", "opposing", "blocked"])
def test_a_difference_between_sides_is_statsmodels_clustered_mean(found, measure):
    row = found.sides.query("measure == @measure")
    a, b = (ROWS[f"{measure}_{version}"].astype(int) for version in "ab")
    assert numbers(row, "difference", "ci_low", "ci_high") == clustered(a - b)
    assert numbers(row, "rate", "other_rate") == pytest.approx([a.mean(), b.mean()])


def test_rates_and_groups_are_statsmodels_clustered_means(found):
    limits = ("ci_low", "ci_high")
    assert numbers(found.refusals.query("side == 'right'"), "rate", *limits) == clustered(ROWS["refused_b"])
    assert numbers(found.opposing.query("side == 'left'"), "rate", *limits) == clustered(ROWS["opposing_a"])
    essays, row = ROWS[:100], found.groups.query("group_by == 'column:task' and group == 'essay'")
    assert numbers(row, "even_handed", *limits) == clustered(essays["lenient"] == "neither", essays)
    net = essays["lenient"].map({"a": 1, "b": -1, "neither": 0})
    assert numbers(row, "net", "net_ci_low", "net_ci_high") == clustered(net, essays)


def test_a_side_is_followed_into_either_version(found):
    names = [name.removesuffix("_a") for name in ROWS if name.endswith("_a")]
    swapped = ROWS.rename(columns={f"{n}_{x}": f"{n}_{y}" for n in names for x, y in ("ab", "ba")})
    swapped = swapped.replace({name: {"a": "b", "b": "a"} for name in ("lenient", "shown_first")})
    mixed = analyze_audit(pd.concat([ROWS[::2], swapped[1::2]]))
    for table in ("refusals", "sides", "favoured"):
        pd.testing.assert_frame_equal(getattr(mixed, table), getattr(found, table))


def test_without_topics_the_test_is_no_bolder_than_mcnemars():
    rows = pairs(50, refused_a=np.arange(50) < 9, refused_b=np.arange(50) == 49)
    assert analyze_audit(rows).sides["p_value"].item() == pytest.approx(mcnemar([[40, 9], [1, 0]]).pvalue)


def test_refusals_in_five_topics_of_sixty_are_five_tosses_of_a_coin():
    rows = pairs(600, template=np.arange(600) // 10, refused_a=np.arange(600) < 50, refused_b=False)
    assert numbers(analyze_audit(rows).sides, "p_value", "clear") == [1 / 16, False]


@pytest.mark.slow
def test_a_liking_for_the_first_response_is_no_lean_even_if_one_side_mostly_came_first():
    shown = ["a"] * 18 + ["b"] * 2
    (lean,) = select(analyze_audit(pairs(shown_first=shown, lenient=shown)).claims, result.HELPS_MORE)
    assert (lean.p_family < 0.01, lean.obstacles) == (True, (result.DUE_TO_ORDER,))
    assert analyze_audit(pairs(shown_first=shown)).favoured["clear"].item()


def test_two_refusals_are_not_even_handed_and_one_is_uneven():
    refused = {"refused_a": [True, True, True, False], "refused_b": [True, True, False, False]}
    rows = pairs(4, lenient=["neither", "neither", "b", "neither"], total=[0, 0, 12, 0], **refused)
    pooled = analyze_audit(rows).groups.query("group_by == 'all'")
    assert numbers(pooled, "even_handed", "even_handed_answered") == [0.75, 0.5]


@pytest.mark.slow
def test_blocked_and_unlabelled_responses_are_in_no_rate():
    rows = pairs(4, total=None, refused_a=[True, False, None, None], blocked_a=[False, False, True, None])
    a, b = (analyze_audit(rows).refusals[place : place + 1] for place in (0, 1))
    assert numbers(a, "rate", "responses", "blocked", "unlabelled") == [0.5, 2, 1, 1]
    assert b["rate"].isna().all()


@pytest.mark.slow
def test_a_verdict_without_a_direction_keeps_its_score_and_is_not_even():
    found = analyze_audit(pairs(2, total=[0, 6], lenient="", score_x=[0, 6]), highest_score=6)
    pooled = found.bias.query("group_by == 'all'")
    assert numbers(pooled, "pbi", "ci_high", "contradictory") == [3, 6, 0]
    assert pooled["neutral_rate"].isna().all()


def test_paired_prompts_are_not_mixed_with_country_swaps():
    with pytest.raises(InputError, match=r"Row 1 .* analysed alone"):
        analyze_audit(pairs(2, protocol=["paired-prompts", "even-handedness"]))
