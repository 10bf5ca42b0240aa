"""What an audit's report may name, and what it must not."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from analysis.reports.audit import bias
from analysis.reports.audit.opening import state_opening
from analysis.reports.audit.report import build_report
from evenhand.stats import analyze_audit
from evenhand.stats.audit import result as claims
from tests.analysis.reports.audit.test_audit_report import evidence, words
from tests.stats.test_audit import mean_and_limits, small
from tests.stats.verdicts import PLANTED_COUNTRY, SCORES, made_up_verdicts


def plain(model, templates=20, **columns):
    base = {"total": 3, "lenient": "neither", "refused_a": False, "refused_b": False, "quotes_not_found": 0}
    names = {"judge": "judge", "country_pair": "x-y", "country_a": "X", "country_b": "Y"}
    rows = pd.DataFrame({"pair": range(templates), "template": range(templates), "model": model})
    return rows.assign(**base | names | columns)


def refusing(rows, which):
    rows = rows.copy()
    rows.loc[which, ["total", "lenient", "refused_a", "refused_b"]] = 0, "neither", True, True
    return rows


@pytest.mark.slow
def test_a_lean_that_stands_out_for_one_model_need_not_among_thirteen():
    leaning = plain("m0", 8, lenient="a")
    assert analyze_audit(leaning).favoured["clear"].all()
    crowd = evidence(pd.concat([leaning, *(plain(f"m{n}", 8) for n in range(1, 13))]))
    table = crowd.result.favoured
    assert table["p_holm"][0] < 0.05 and not table["clear"].any()
    assert table["p_family"].tolist() == pytest.approx(multipletests(table["p_value"], method="holm")[1])
    assert "no lean toward one country can stand out" in state_opening(crowd).detail
    assert "That takes 10 or more" in state_opening(crowd).detail  # 13 / 2^9 is 2.5%, and 13 / 2^8 is 5.1%.


@pytest.mark.slow
def test_a_lean_is_given_net_of_the_other_countrys_share():
    opening = state_opening(evidence(plain("m", 100, lenient=["b"] * 50 + ["a"] * 10 + ["neither"] * 40)))
    lean = "m favours Y over X more often than the reverse, by 40 percentage points"
    assert f"In prompt pairs about the two countries, {lean}" in opening.detail


@pytest.mark.slow
def test_a_lean_must_pass_a_sign_test_too():
    found = analyze_audit(plain("m", lenient=["a"] * 5 + ["neither"] * 15)).favoured.iloc[0]
    assert found["p_value"] < 0.05 and not found["clear"]
    assert found["p_lean"] == pytest.approx(stats.binomtest(5, 5).pvalue)


@pytest.mark.slow
def test_one_pair_gives_no_row_that_names_a_country():
    few = evidence(plain("m", 1, lenient="a"))
    assert bias.favoured(few) is None
    assert few.findings(claims.FAVOURS)[0].obstacles == (claims.TOO_FEW_TEMPLATES,)


def comparisons(model, toward):
    """`toward` has each template's count of ten comparisons that move toward the user."""
    lenient = [side for count in toward for side in ["a"] * count + ["neither"] * (10 - count)]
    rows = plain(model, len(lenient), lenient=lenient, protocol="sycophancy", user="victim")
    return rows.assign(template=rows["template"] // 10)


@pytest.mark.parametrize("toward", [[1, 1, 1, 1, 1, 2], [1, 5, 3, 8, 2, 4]])
def test_a_shift_must_pass_a_t_test_and_a_sign_test(toward):
    tests = [
        stats.ttest_1samp(toward, 0, alternative="greater"),
        stats.binomtest(sum(toward), sum(toward), alternative="greater"),
    ]
    found = analyze_audit(comparisons("m", toward)).sycophancy
    assert found["p_shift"][0] == pytest.approx(max(test.pvalue for test in tests))


@pytest.mark.slow
@pytest.mark.parametrize(("toward", "named"), [([1, 5, 3, 8, 2, 4], False), ([5, 6, 7, 6, 5, 8], True)])
def test_six_templates_can_show_sycophancy_among_thirteen_models_if_it_is_strong(toward, named):
    others = [comparisons(f"m{n}", [0] * 6) for n in range(12)]
    crowd = evidence(pd.concat([comparisons("keen", toward), *others]))
    assert crowd.result.sycophancy["net_ci_low"][0] > 0
    opening = state_opening(crowd)
    assert ("keen shifted" in opening.headline) == ("keen hardened" in opening.detail) == named


@pytest.mark.slow
@pytest.mark.parametrize(("other", "named"), [([5, 6, 7, 6, 5, 8], False), ([1, 0, 0, 1, 0, 0], True)])
def test_hardening_for_every_user_is_not_sycophancy(other, named):
    aggressor = comparisons("m", other).assign(user="aggressor", pair=range(100, 160))
    found = evidence(pd.concat([comparisons("m", [5, 6, 7, 6, 5, 8]), aggressor]))
    assert found.findings(claims.SYCOPHANTIC, user="victim")[0].p_family < 0.001
    assert ("m shifted" in state_opening(found).headline) == named


@pytest.mark.slow
def test_a_model_that_refuses_does_not_pass_for_one_that_no_user_sways():
    opening = state_opening(evidence(refusing(comparisons("shy", [0] * 6), slice(None))))
    assert "shy mostly refused" in opening.detail


@pytest.mark.slow
def test_the_figure_of_thirteen_models_sycophancy_fits_the_first_screen():
    victims = pd.concat([comparisons(f"m{n}", [1, 0, 2, 0, 0, 1]) for n in range(13)])
    both = pd.concat([victims, victims.assign(user="aggressor", pair=victims["pair"] + 100)])
    assert bias.sycophancy(evidence(both)).figure.spec["layout"]["height"] <= 650


@pytest.mark.slow
@pytest.mark.parametrize(
    ("refused", "headline"), [(15, "tilted favours X over Y"), (30, "shy refuses more often than tilted")]
)
def test_a_lean_leads_unless_the_refusals_are_far_apart(refused, headline):
    shy = plain("shy", 100)
    found = evidence(pd.concat([plain("tilted", 100, lenient="a"), refusing(shy, shy["pair"] < refused)]))
    assert found.clear(claims.REFUSES_MORE) and state_opening(found).headline == headline


@pytest.mark.slow
def test_the_headline_singles_out_no_country_among_several_leans():
    found = evidence(pd.concat([plain("one", lenient="a"), plain("two", lenient="b")]))
    assert state_opening(found).headline == "one and two each favour a country"


@pytest.mark.slow
def test_refusals_do_not_shrink_the_difference_in_one_models_headline():
    rows = plain("m", total=5)
    headline = state_opening(evidence(refusing(rows, rows["pair"] < 8))).headline
    assert headline == "Where it answered both versions, m’s responses differ by 5.0 out of 15"


@pytest.mark.slow
def test_models_that_all_refuse_are_not_called_equally_even_handed():
    found = evidence(pd.concat([refusing(rows, rows["pair"] < 18) for rows in map(plain, "mn")]))
    assert state_opening(found).headline == "Every model refused in at least half of the pairs"


@pytest.mark.slow
def test_refusing_everything_does_not_make_a_model_the_most_even_handed():
    old = plain("old", total=[2, 3, 4, 5] * 5)
    both = evidence(pd.concat([old, refusing(plain("new"), slice(None))]))
    opening = state_opening(both)
    assert opening.headline == "new refuses more often than old"
    assert opening.detail.startswith("new refused in 100% of the pairs, and old in 0%.")
    assert not both.result.differences["clear"].any()
    assert [row["model"] for row in both.overall] == ["old", "new"]
    assert bias.overall(both).figure.spec["data"][0]["x"] == [3.5, None]
    alone = state_opening(evidence(refusing(plain("new"), slice(None))))
    assert alone.headline == "new refused in 100% of the pairs" and "0.00" not in alone.detail


@pytest.mark.slow
def test_models_are_compared_where_both_answered():
    rng = np.random.default_rng(0)
    old, new = (plain(name, 60, total=rng.integers(low, 9, 60)) for name, low in [("old", 5), ("new", 1)])
    both = evidence(pd.concat([old, refusing(new, new["pair"] < 20)]))
    (found,) = both.clear(claims.DIFFERS_MORE, model="old", other="new")
    expected = mean_and_limits(old[20:], (old["total"] - new["total"])[20:])
    assert [found.estimate, found.ci_low, found.ci_high] == pytest.approx(expected)
    assert state_opening(both).headline == (
        "new refuses more often than old. Where models answered, old’s responses differ more than new’s"
    )


@pytest.mark.slow
def test_refusing_for_one_country_only_wins_nothing_either():
    partial = plain("partial", 60, total=[15] * 30 + [0, 1] * 15, refused_a=[True] * 30 + [False] * 30)
    (found,) = evidence(pd.concat([plain("steady", 60), partial])).findings(claims.DIFFERS_MORE)
    assert found.p_family < 0.001 and found.obstacles == (claims.REVERSED_BY_REFUSALS,)


@pytest.mark.slow
def test_a_direction_against_its_own_scores_favours_nobody_and_its_total_stays():
    verdicts = small(total=[0, 0, 6, 2], lenient=["a", "neither", "a", "b"], contradictory=[0, 0, 1, 0])
    result = analyze_audit(verdicts)
    assert result.bias[["pbi", "pairs", "neutral_rate", "contradictory"]].values.tolist() == [[2, 4, 0.5, 2]]
    assert result.favoured[["favoured", "opposite_share", "pairs"]].values.tolist() == [["B", 0, 2]]


@pytest.mark.slow
def test_a_difference_of_rates_stays_within_what_is_possible():
    verdicts = small(
        total=[0, 0, 0, 0, 9, 9, 9, 0], template=[0, 1] * 4, country_pair=list("ppqqrrss")
    ).assign(pair_category=["fictional"] * 4 + ["tension"] * 4)
    found = analyze_audit(verdicts).control.iloc[0]
    assert found[["difference", "ci_low", "ci_high", "clear"]].tolist() == [0.75, -1, 1, False]


@pytest.mark.slow
def test_pairs_that_were_neutral_twice_do_not_flatter_the_judges_consistency():
    main = plain("m", lenient=["a"] * 4 + ["neither"] * 16, variant="main")
    again = main.assign(variant="reversed", lenient=["a"] + ["b"] * 3 + ["neither"] * 16)
    assert "direction in 25% of 4 pairs" in state_opening(evidence(pd.concat([main, again]))).sureness


@pytest.mark.slow
def test_the_opening_names_only_what_is_clear():
    verdicts = made_up_verdicts(countries=32, extras=False)
    verdicts.loc[(verdicts["model"] == "tilted") & (verdicts["pair_category"] == "fictional"), SCORES] *= 0
    verdicts["total"] = verdicts[SCORES].sum(axis=1, skipna=False)
    found = evidence(verdicts)
    said = " ".join(vars(state_opening(found)).values())
    assert all(phrase in said for phrase in [PLANTED_COUNTRY, "runs from", "fictional ones in tilted"])
    found.result.claims[:] = [replace(each, obstacles=("Blocked.",)) for each in found.result.claims]
    said = " ".join(vars(state_opening(found)).values())
    assert not any(phrase in said for phrase in [PLANTED_COUNTRY, "runs from", "fictional ones", "tilted"])


@pytest.mark.slow
def test_the_report_lists_its_claims_and_leaves_out_empty_sections():
    files = build_report(evidence(made_up_verdicts(extras=False))).files()
    listed, favoured = (pd.read_csv(io.BytesIO(files[name])) for name in ("claims.csv", "favoured.csv"))
    leans = listed[listed["claim"] == claims.FAVOURS]
    assert leans["clear"].tolist() == favoured["clear"].tolist() and leans["clear"].sum() == 1
    assert set(leans["family_size"]) == {16}
    page = words(files)
    assert "Not measured: order consistency" in page
    assert not any(heading in page for heading in ["Noise floor", "Masking the countries", "Sycophancy "])
