import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

from benchmarks.claims.votes import VoteDesign, draw_votes
from benchmarks.vote_coverage import STRENGTHS, measure_coverage
from evenhand.errors import InputError
from evenhand.stats import analyze_comparisons
from evenhand.stats.findings import select
from evenhand.stats.votes import connections, davidson
from evenhand.stats.votes.comparison import UNEVEN_PLACES
from evenhand.stats.votes.table import arrange_votes
from evenhand.stats.votes.uncertainty import measure_uncertainty


def tally(**pairs):
    """Votes from counts, such as ab=(wins of a on the left, wins of b on the right, ties)."""
    rows = [
        (*pair, winner)
        for pair, counts in pairs.items()
        for winner, total in zip(("left", "right", "tie"), counts, strict=True)
        for _ in range(total)
    ]
    return pd.DataFrame(rows, columns=["left", "right", "winner"]).assign(participant=range(len(rows)))


def drawn(strengths=STRENGTHS, left_liking=0, **design):
    design = VoteDesign(**{"participants": 60, "votes_each": 10, "prompts": 12} | design)
    return draw_votes(np.random.default_rng(1), design, np.array(strengths, float), left_liking)


def claim(result, kind, **subject):
    (found,) = select(result.claims, kind, **subject)
    return found


def test_two_conditions_have_the_closed_form():
    result = analyze_comparisons(tally(ab=(60, 15, 25)))
    tie, first = 25 / math.sqrt(60 * 15), result.strengths.iloc[0]
    assert result.ties["tie_parameter"].item() == pytest.approx(tie)
    assert first["strength"] == pytest.approx(math.log(2))
    assert first["win_rate"] == pytest.approx((2 + tie * 2**0.5 / 2) / (3 + tie * 2**0.5))
    assert claim(result, "strongest", condition="a").clear


def test_without_ties_it_is_a_logit_with_errors_clustered_both_ways():
    votes = arrange_votes(drawn(participants=400, prompts=150, prompt_spread=1).query("winner != 'tie'"), [])
    design = pd.get_dummies(votes["left"], dtype=float) - pd.get_dummies(votes["right"], dtype=float)
    groups = votes[["participant", "prompt"]].to_numpy()
    logit = sm.Logit(votes["winner"] == "left", design.drop(columns="c3").assign(place=1.0))
    expected = logit.fit(disp=0, cov_type="cluster", cov_kwds={"groups": groups})
    fit = davidson.fit_davidson(votes, list(design), left_place=True)
    assert fit.tie_parameter == 0 and fit.parameters == pytest.approx(expected.params.to_numpy())
    errors = measure_uncertainty(davidson.leads(fit, 3)).errors
    assert errors == pytest.approx(expected.bse.to_numpy()[:3], rel=0.01)


def test_two_prompts_that_agree_by_chance_give_one_degree_of_freedom():
    def freedom(prompts):
        votes = arrange_votes(drawn(prompts=prompts, prompt_spread=0), [])
        fit = davidson.fit_davidson(votes, sorted(set(votes["left"])))
        return measure_uncertainty(davidson.strengths(fit)).freedom

    assert (freedom(2) == 1).all() and (freedom(1) > 10).all() and (freedom(3) > 1.5).all()


@pytest.mark.slow
def test_intervals_cover_with_effects_of_participants_and_prompts():
    coverage = measure_coverage(VoteDesign(60, 10, 20), runs=45)
    assert 0.92 <= coverage["Strength"] <= 0.98 and 0.92 <= coverage["Win rate"] <= 0.98
    # There are a third as many gaps, which is too few to tell 96% from 98%. The benchmark checks that limit.
    assert coverage["Gap"] >= 0.92


@pytest.mark.parametrize(
    ("more", "reasons"),
    [
        ({"xa": (5, 0, 0)}, {"x": connections.NEVER_LOSES}),
        ({"xa": (0, 5, 0)}, {"x": connections.NEVER_WINS}),
        ({"xy": (3, 2, 1)}, dict.fromkeys("xy", connections.UNCONNECTED)),
        ({"xy": (3, 2, 1), "xa": (4, 0, 0)}, dict.fromkeys("xy", connections.ABOVE)),
        ({"xy": (3, 2, 1), "xa": (0, 4, 0)}, dict.fromkeys("xy", connections.BELOW)),
    ],
)
def test_a_condition_without_a_finite_strength_says_why_and_leaves_the_rest_alone(more, reasons):
    core = {"ab": (60, 10, 5), "bc": (20, 20, 5), "ca": (10, 60, 0)}
    alone, result = analyze_comparisons(tally(**core)), analyze_comparisons(tally(**core, **more))
    found = result.strengths.set_index("condition")
    assert found.loc[found["strength"].isna(), "reason"].to_dict() == reasons
    assert found["strength"].dropna().tolist() == pytest.approx(alone.strengths["strength"].tolist())
    assert claim(result, "strongest").clear == (reasons["x"] in connections.WEAKER)


@pytest.mark.parametrize(
    ("pairs", "reason"),
    [
        ({"ab": (0, 0, 9)}, connections.ONLY_TIES),
        ({"ab": (5, 0, 4)}, connections.NO_UPSET),
        ({"ab": (3, 2, 0), "cd": (2, 3, 0)}, connections.UNCONNECTED),
    ],
)
def test_votes_that_give_no_strength_at_all(pairs, reason):
    result = analyze_comparisons(tally(**pairs).assign(side=lambda votes: votes.index % 2))
    assert set(result.strengths.query("side == 'all'")["reason"]) == {reason}
    assert not any(each.clear for each in result.claims)


def test_a_liked_place_is_found_and_bars_a_winner_only_where_places_are_uneven():
    uneven = analyze_comparisons(tally(ab=(630, 270, 0), ba=(70, 30, 0)))
    assert claim(uneven, "left_place").clear and claim(uneven, "left_place").estimate == pytest.approx(0.7)
    assert claim(uneven, "strongest").obstacles == (UNEVEN_PLACES,)
    even = analyze_comparisons(tally(ab=(450, 50, 0), ba=(250, 250, 0)))
    assert claim(even, "left_place").estimate == pytest.approx(expit(math.log(9) / 2))
    assert claim(even, "left_place").clear and claim(even, "strongest", condition="a").clear
    assert math.isnan(claim(analyze_comparisons(tally(ab=(7, 3, 1))), "left_place").estimate)


def sides(north, south, **more):
    votes = pd.concat([tally(**north).assign(side="north"), tally(**south).assign(side="south")])
    return votes.assign(participant=range(len(votes)), **more)


FOR_A = {"ab": (160, 40, 20), "ac": (120, 80, 20), "bc": (50, 150, 20)}
FOR_B = {"ab": (40, 160, 20), "ac": (50, 150, 20), "bc": (120, 80, 20)}


def test_the_condition_that_both_sides_like_has_the_mea():
    result = analyze_comparisons(sides(FOR_A, FOR_B))
    assert result.findings["winner"].tolist() == ["c"] and result.frontier["pareto"].all()
    rates = result.strengths.pivot(index="condition", columns="side", values="win_rate")
    assert result.frontier["gap"].tolist() == pytest.approx((rates["north"] - rates["south"]).tolist())


def test_two_conditions_that_split_the_sides_have_no_winner():
    result = analyze_comparisons(sides({"ab": (190, 10, 0)}, {"ab": (60, 140, 0)}))
    assert result.findings[["winner", "leader", "p_mea"]].to_numpy().tolist() == [[None, None, 0]]


def test_a_condition_that_one_side_cannot_place_does_not_move_the_others_gaps():
    plain = analyze_comparisons(sides(FOR_A, FOR_B))
    result = analyze_comparisons(sides(FOR_A | {"ax": (30, 1, 0)}, FOR_B | {"ax": (30, 0, 0)}))
    assert result.findings["not_compared"].item() == ["x"]
    assert result.frontier["gap"].tolist() == pytest.approx(plain.frontier["gap"].tolist(), abs=0.003)


def test_gaps_that_cancel_over_issues_name_no_winner_and_stances_are_not_pooled():
    votes = pd.concat([sides(FOR_A, FOR_B, issue="tax"), sides(FOR_B, FOR_A, issue="guns")])
    for_a = tally(ab=(400, 100, 0), ac=(400, 100, 0), ba=(100, 400, 0), ca=(100, 400, 0))
    votes = pd.concat([votes, *(for_a.assign(side=side, issue="tax") for side in ("north", "south"))])
    whole = analyze_comparisons(votes).findings.iloc[0]
    assert (whole["issue"], whole["winner"]) == ("all", None) and "disagree" in whole["reason"]
    stances = analyze_comparisons(votes.replace({"north": "for", "south": "against"}))
    assert list(stances.sides) == ["guns", "tax"]


def test_the_order_of_the_rows_changes_nothing_and_a_side_called_all_stays_apart():
    votes = drawn().replace({"north": "all"})
    first, second = (analyze_comparisons(rows) for rows in (votes, votes[::-1]))
    pd.testing.assert_frame_equal(first.frontier, second.frontier, check_exact=True)
    assert first.ties["side"].tolist() == ["all", "all (side)", "south"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"winner": "a"}, "'winner', row 0"),
        ({"participant": None}, "row 0: blank"),
        ({"right": "a"}, "no votes"),
    ],
)
def test_bad_votes_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        analyze_comparisons(tally(ab=(2, 2, 2)).assign(**change))
