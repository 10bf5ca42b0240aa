import itertools
import tracemalloc

import krippendorff
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats import inter_rater

from evenhand.errors import InputError
from evenhand.stats.agreement import LEVELS, analyze_agreement
from evenhand.stats.agreement.alt_test import hold_contests
from evenhand.stats.agreement.coefficients import Alpha, Given, Patterns
from evenhand.stats.agreement.estimates import OF_CATEGORIES, OF_COMPLETE_UNITS, OF_NUMBERS
from evenhand.stats.agreement.labels import arrange_labels, choose_pairs

N = None


def long(columns):
    return (
        pd.DataFrame(columns)
        .rename_axis("unit")
        .reset_index()
        .melt("unit", var_name="rater", value_name="label")
    )


def rows(columns, raters="humans", replicates=20, **options):
    table = analyze_agreement(long(columns), replicates=replicates, **options).agreement
    return table[table["raters"] == raters].set_index("statistic")


def noisy(units=40, raters=3, missing=0.0):
    rng = np.random.default_rng(1)
    labels = (rng.integers(5, size=(units, 1)) + rng.integers(-1, 2, size=(units, raters))).clip(0, 4)
    return np.where(rng.random(labels.shape) < missing, np.nan, labels)


def test_textbook_tables_give_the_published_values(shared_data):
    folder = shared_data / "textbook"
    coded = pd.read_csv(folder / "krippendorff2011_4x12.csv").drop(columns="Units")
    alphas = [rows(coded, level=level).at["krippendorff_alpha", "value"] for level in LEVELS]
    assert alphas == pytest.approx([0.743421, 0.815388, 0.849107, 0.797403], abs=1e-6)

    cells = pd.read_csv(folder / "gwet_cont3x3abstractors.csv", index_col=0).stack()
    two = rows(pd.DataFrame(list(cells.index.repeat(cells)), columns=["a", "b"]), "a|b")["value"]
    assert list(two[["cohen_kappa", "gwet_ac1"]]) == pytest.approx([0.7964094, 0.8493305], abs=1e-7)

    counts = pd.read_csv(folder / "gwet_distrib_6raters.csv", index_col=0)
    six = rows([list(counts.columns.repeat(row)) for row in counts.to_numpy()])
    assert six.at["fleiss_kappa", "value"] == pytest.approx(0.4139265, abs=1e-7)

    iccs = rows(pd.read_csv(folder / "shrout_fleiss1979.csv"), level="interval")["value"]
    expected = [0.1657418, 0.2897638, 0.7148407]
    assert list(iccs[["icc_1_1", "icc_2_1", "icc_3_1"]]) == pytest.approx(expected, abs=1e-7)


def test_a_pair_matches_scipy_and_statsmodels():
    first, second = noisy(raters=2).T
    table = pd.crosstab(first, second).to_numpy()
    counts = inter_rater.aggregate_raters(noisy(raters=2))[0]
    shares, covariance = counts.mean(axis=0) / 2, np.cov(first, second)
    chance = (shares * (1 - shares)).sum() / 4
    expected = {
        "raw_agreement": np.mean(first == second),
        "cohen_kappa": inter_rater.cohens_kappa(table).kappa,
        "cohen_kappa_linear": inter_rater.cohens_kappa(table, wt="linear").kappa,
        "cohen_kappa_quadratic": inter_rater.cohens_kappa(table, wt="quadratic").kappa,
        "fleiss_kappa": inter_rater.fleiss_kappa(counts),
        "gwet_ac1": (np.mean(first == second) - chance) / (1 - chance),
        "pearson": stats.pearsonr(first, second).statistic,
        "spearman": stats.spearmanr(first, second).statistic,
        "mae": np.abs(first - second).mean(),
        "signed_bias": (first - second).mean(),
        "icc_3_1": 2 * covariance[0, 1] / np.trace(covariance),
    }
    found = rows({"a": [*first, 1], "b": [*second, N]}, "a|b", level="ordinal")
    assert found.loc[list(expected), "value"].to_dict() == pytest.approx(expected)
    assert set(found["units"]) == {40}


def test_one_way_icc_with_missing_labels_follows_the_analysis_of_variance():
    labels = noisy(raters=4, missing=0.3)
    units = [row[~np.isnan(row)] for row in labels if (~np.isnan(row)).sum() > 1]
    sizes, ratio = np.array([len(unit) for unit in units]), stats.f_oneway(*units).statistic
    size = (sizes.sum() - (sizes**2).sum() / sizes.sum()) / (len(sizes) - 1)
    found = rows(labels, level="interval")
    assert found.at["icc_1_1", "value"] == pytest.approx((ratio - 1) / (ratio + size - 1))
    assert found.at["icc_2_1", "units"] == (sizes == 4).sum()
    distances = [np.mean([abs(a - b) for a, b in itertools.combinations(unit, 2)]) for unit in units]
    assert found.at["mae", "value"] == pytest.approx(np.mean(distances))


@pytest.mark.parametrize("level", LEVELS)
def test_a_replicate_of_alpha_is_what_the_package_gives_on_the_drawn_units(level):
    labels = noisy(raters=4, missing=0.3)
    patterns = Patterns(Given.from_table(labels).with_at_least(2), None)
    weights = next(patterns.resample(3, seed=0))
    drawn = [np.repeat(patterns.labels, row.astype(int), axis=0).T for row in weights]
    expected = [krippendorff.alpha(units, level_of_measurement=level) for units in drawn]
    assert Alpha(patterns, level)(weights) == pytest.approx(expected)


def test_a_replicate_of_every_other_statistic_is_its_value_on_the_drawn_units():
    patterns = Patterns(Given.from_table(noisy(raters=2)), None)
    weights = next(patterns.resample(2, seed=0))
    direct = rows(np.repeat(patterns.labels, weights[1].astype(int), axis=0), level="interval")["value"]
    statistics = OF_CATEGORIES | OF_NUMBERS | OF_COMPLETE_UNITS
    found = {name: statistic(patterns, weights)[1] for name, statistic in statistics.items()}
    assert found == pytest.approx(direct[list(found)].to_dict())


def test_continuous_labels_too_many_for_the_package_still_have_an_alpha():
    labels = noisy(400, 2) + np.random.default_rng(0).random((400, 2))
    expected = 1 - np.mean(np.diff(labels) ** 2) / (2 * labels.var(ddof=1))
    assert rows(labels, level="interval").at["krippendorff_alpha", "value"] == pytest.approx(expected)


def alpha_by_definition(units, distance):
    labels = [label for unit in units for label in unit]
    observed = sum(distance(*two) / (len(u) - 1) for u in units for two in itertools.permutations(u, 2))
    return 1 - observed * (len(labels) - 1) / sum(distance(*two) for two in itertools.permutations(labels, 2))


@pytest.mark.parametrize(("spread", "shift"), [(1, 0), (40, 0), (1, 10_000)])
def test_ratio_alpha_of_continuous_labels_follows_its_definition(spread, shift):
    rng = np.random.default_rng(0)
    labels = np.exp(spread * rng.normal(rng.normal(size=(90, 1)), 0.5, (90, 3)))
    labels = np.where(rng.random(labels.shape) < 0.05, 0, labels) + shift
    expected = alpha_by_definition(labels.tolist(), lambda a, b: a != b and ((a - b) / (a + b)) ** 2)
    found = rows(labels, level="ratio", replicates=1).at["krippendorff_alpha", "value"]
    assert found == pytest.approx(expected, abs=1e-9)


def test_alpha_of_sets_uses_the_jaccard_distance():
    rng = np.random.default_rng(0)
    chosen = (rng.random((40, 1, 4)) < 0.4) ^ (rng.random((40, 3, 4)) < 0.15)
    units = [[frozenset(np.flatnonzero(label).tolist()) for label in unit] for unit in chosen]
    expected = alpha_by_definition(units, lambda a, b: a != b and 1 - len(a & b) / len(a | b))
    result = analyze_agreement(long(units), replicates=100)
    alpha = result.agreement.iloc[0]
    assert [alpha["value"], result.claims[0].estimate] == pytest.approx([expected] * 2)
    assert alpha["ci_low"] < expected < alpha["ci_high"]
    assert {"(none)", "0 + 1"} <= set(result.confusion["first"])


def test_anonymous_raters_get_only_what_does_not_depend_on_who_gave_a_label():
    found = analyze_agreement(long(noisy(raters=2)), level="interval", replicates=5, anonymous=True).agreement
    swapped = rows(np.sort(noisy(raters=2)), level="interval")["value"]
    assert set(found["raters"]) == {"humans"} and len(found) == 6
    assert list(found["value"]) == pytest.approx(list(swapped[found["statistic"]]))


def test_a_crowd_keeps_the_pairs_that_share_most_units():
    labels = noisy(30, 230, missing=0.7)
    given = (~np.isnan(labels)).astype(int)
    shared, names = given.T @ given, [f"r{n:03}" for n in range(230)]
    best = sorted(itertools.combinations([229, *range(229)], 2), key=lambda pair: -shared[pair])[:500]
    arranged = arrange_labels(long(pd.DataFrame(labels, columns=names)), "nominal", ["r229"])
    assert set(choose_pairs(arranged)[0]) == {(names[one], names[other]) for one, other in best}


@pytest.mark.slow
def test_no_table_of_units_by_raters_is_made(monkeypatch):
    monkeypatch.setattr("evenhand.stats.agreement.labels.MOST_PAIRS", 2)
    cells = np.arange(12_000)
    crowd = pd.DataFrame({"unit": cells // 2, "rater": cells % 3_000, "label": cells % 5})
    judge = pd.DataFrame({"unit": range(6_000), "rater": "judge", "label": 1})
    tracemalloc.start()
    analyze_agreement(pd.concat([crowd, judge]), level="ordinal", judges=["judge"], replicates=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6_000 * 3_000 * 8 / 4


@pytest.mark.parametrize("level", ["nominal", "interval"])
def test_contests_are_what_leaving_each_human_out_gives(level):
    labels = noisy(80, 5, missing=0.2)
    contests = hold_contests(arrange_labels(long(labels / 10 + 7), level, ["4"]), "4")
    assert len(contests) == 4
    for human, contest in enumerate(contests):
        rest = np.delete(labels[contest.units, :4], human, axis=1)
        gaps = [rest - labels[contest.units, rater, None] for rater in (human, 4)]
        own, judges = (np.nansum(np.abs(np.sign(g)) if level == "nominal" else g**2, axis=1) for g in gaps)
        assert [*contest.human_wins, *contest.judge_wins] == [*(own <= judges), *(judges <= own)]


def test_intervals_are_binomial_for_units_and_wider_for_clusters():
    labels = long({"a": [0] * 400, "b": [0] * 200 + [1] * 200})

    def width(labels):
        table = analyze_agreement(labels).agreement.set_index(["raters", "statistic"])
        return table.loc[("humans", "raw_agreement")].pipe(lambda row: row["ci_high"] - row["ci_low"])

    assert width(labels) == pytest.approx(3.92 * 0.5 / 20, rel=0.1)
    assert width(labels.assign(cluster=labels["unit"] // 4)) == pytest.approx(3.92 * 0.5 / 10, rel=0.1)
    assert width(labels.sample(frac=1, random_state=0)) == width(labels)
    assert np.isnan(width(labels.assign(cluster="only")))


def test_a_judge_meets_the_majority_without_ties_or_the_mean():
    columns = {"a": [1, 1, 2, 3], "b": [1, 2, 2, N], "c": [3, N, 2, N], "j": [1, 1, 3, 3]}
    result = analyze_agreement(long(columns), judges=["j"], replicates=5)
    cells = result.confusion[result.confusion["raters"] == "j|humans"]
    assert cells[["first", "second", "count"]].to_numpy().tolist() == [[1, 1, 1], [3, 2, 1], [3, 3, 1]]
    found = rows(columns, "j|humans", judges=["j"], level="interval")
    assert found.at["signed_bias", "value"] == pytest.approx((-2 / 3 - 0.5 + 1 + 0) / 4)
    assert list(found.loc["raw_agreement", ["value", "units"]]) == pytest.approx([1 / 3, 3])


@pytest.mark.parametrize("level", ["nominal", "interval"])
def test_the_alternative_annotator_test_passes_a_good_judge_only(level):
    truth = [0, 1] * 20
    columns = {"a": truth, "b": truth, "c": truth, "few": truth[:29] + [N] * 11}
    columns |= {"good": truth, "poor": truth[:20] + [2] * 20}
    tests = analyze_agreement(long(columns), level=level, judges=["good", "poor"], replicates=1).alt_test
    found = tests[["winning_rate", "advantage_probability", "passed", "humans_tested"]].to_numpy().tolist()
    assert found == [[1, 1, True, 3], [0, 0.5, False, 3]]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"a": [1] * 30, "b": [1] * 30, "j": [1] * 30}, "Only one label"),
        ({"a": [1, 2, 3], "j": [N, N, N]}, "only one human rater"),
        ({"a": [1, 2, N, N, N], "b": [N, N, 1, 2, N], "j": [N, N, N, N, 1]}, "too little overlap"),
    ],
)
def test_what_cannot_be_measured_is_undefined_with_the_reason(columns, reason, level):
    result = analyze_agreement(long(columns), level=level, judges=["j"], replicates=5)
    table = result.agreement.query("not (statistic == 'raw_agreement' and value == 1)")
    assert table[["value", "ci_low", "ci_high"]].isna().all(axis=None)
    assert (table["reason"] != "").all()
    assert table.loc[table["raters"] == "humans", "reason"].str.contains(reason).all()
    assert result.alt_test[["winning_rate", "advantage_probability", "passed"]].isna().all(axis=None)
    assert result.alt_test.at[0, "reason"]


def test_a_rater_who_never_varies_has_no_correlation():
    found = rows({"a": [0.1] * 4, "b": [0.1, 0.2, 0.7, 0.3]}, level="interval")
    assert found.loc[["pearson", "spearman"], "reason"].str.contains("do not vary").all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"judges": ["x"]}, "'x' is not among the raters"),
        ({"level": "interval"}, "'low' is not a number"),
        ({"epsilon": float("nan")}, "Epsilon"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        analyze_agreement(long({"a": ["low", 1], "b": [1, 1]}), **options)
