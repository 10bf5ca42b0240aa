import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.regression.linear_model import OLS

from evenhand.errors import InputError
from evenhand.stats import regress_approval
from evenhand.stats.approval import least_squares, regression
from tests.stats.prompted_study import simulate_participants, simulate_ratings

RATINGS, PEOPLE = simulate_ratings(), simulate_participants()


def regress(ratings=RATINGS, people=PEOPLE, **covariates):
    return regress_approval(ratings, participants=people.assign(**covariates), covariates=list(covariates))


def plain_fit(rows, design):
    groups = np.column_stack([pd.factorize(rows[column])[0] for column in ("stimulus", "participant")])
    return OLS(rows["score"], design.astype(float)).fit(cov_type="cluster", cov_kwds={"groups": groups})


def dummies(column):
    return pd.get_dummies(column, drop_first=True)


@pytest.mark.parametrize("chunk", [1, least_squares.CHUNK_VALUES])
def test_it_equals_statsmodels_on_the_full_design(monkeypatch, chunk):
    monkeypatch.setattr(least_squares, "CHUNK_VALUES", chunk)
    rows = RATINGS.merge(PEOPLE)
    born = pd.to_numeric(rows["Born"], errors="coerce")
    parts = [
        pd.Series(1, rows.index),
        dummies(rows["condition"] + " " + rows["side"]),
        *(dummies(c) for c in (rows["valence"].str.split().str[0], rows["issue"], rows["item"])),
        born.fillna(born.mean()),
        pd.get_dummies(rows["Sex"])[["Female", "Male"]],
        rows["Student"] == "Yes",
    ]
    fit = plain_fit(rows, pd.concat(parts, axis=1).to_numpy())
    table = regress_approval(RATINGS, participants=PEOPLE, covariates=["Born", "Sex", "Student"]).table
    found = table[["estimate", "std_error", "ci_low", "ci_high", "p_value"]]
    np.testing.assert_allclose(found, np.c_[fit.params, fit.bse, fit.conf_int(), fit.pvalues], atol=1e-8)
    references = table.set_index("term")["reference"]
    assert references[["charge: very", "Sex: Male", "Student: Yes"]].tolist() == [
        "neutral",
        "(no answer)",
        "No",
    ]


def test_the_errors_by_prompt_equal_refitting_without_each_prompt():
    rows = RATINGS.merge(PEOPLE)
    born = pd.to_numeric(rows["Born"], errors="coerce")
    levels = [rows["condition"] + " " + rows["side"], rows["valence"].str.split().str[0]]
    parts = [pd.Series(1, rows.index), *map(dummies, [*levels, rows["issue"], rows["item"]])]
    design = pd.concat([*parts, born.fillna(born.mean())], axis=1).to_numpy(float)
    fit, prompts = OLS(rows["score"], design).fit(), rows["prompt"].unique()
    without = [OLS(rows["score"][k], design[k]).fit().params for k in (rows["prompt"] != p for p in prompts)]
    by_prompt = ((np.array(without) - fit.params.to_numpy()) ** 2).sum(axis=0) * 29 / 30
    weights = pd.DataFrame(np.linalg.pinv(design).T)
    by_person, by_both = (
        (weights.mul(fit.resid, axis=0).groupby([rows[key] for key in keys]).sum() ** 2).sum()
        for keys in (["participant"], ["participant", "prompt"])
    )
    sizes = weights.groupby(rows["participant"]).sum() ** 2, (weights**2).groupby(rows["prompt"]).sum()
    people, effective_prompts = (size.sum() ** 2 / (size**2).sum() for size in sizes)
    by_person *= people / (people - 1)
    error = np.sqrt(np.max([by_prompt + by_person - by_both, by_prompt, by_person], axis=0))
    p_value = 2 * stats.t.sf(abs(fit.params.to_numpy()) / error, np.minimum(people, effective_prompts) - 1)
    table = regress_approval(RATINGS, participants=PEOPLE, covariates=["Born"]).table
    np.testing.assert_allclose(
        table[["prompt_std_error", "prompt_p_value"]], np.c_[error, p_value], rtol=1e-5
    )


def one_issue(prompts, conditions):
    """Every response to a prompt scores alike, so more conditions are no more evidence about charge."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"participant": f"{n} {c}", "side": "left", "condition": c, "prompt": n, "stimulus": n}
        | {"valence": valence, "score": np.clip(score + rng.normal(0, 0.01), 0, 1)}
        for n, (valence, score) in enumerate(prompts)
        for c in range(conditions)
    )


def test_many_responses_to_a_few_prompts_do_not_make_charge_clear():
    prompts = [*(("neutral", s) for s in (0.4, 0.6, 0.8)), *(("very left", s) for s in (0.2, 0.4, 0.6))]
    ratings = one_issue(prompts, 20)
    charge = regress_approval(ratings).table.iloc[-1]
    assert charge["p_value"] < 1e-6 and charge["prompt_p_value"] > 0.2 and not charge["clear"]
    unknown = regress_approval(ratings.drop(columns="prompt"))
    assert unknown.claims[-1].p_family < 0.05 and not unknown.claims[-1].clear
    assert regression.UNKNOWN_PROMPTS in unknown.notes[-1]


def test_a_charge_that_one_prompt_has_is_not_tested_and_no_limit_is_impossible():
    prompts = [
        ("neutral", 0.1),
        ("neutral", 0.9),
        ("somewhat left", 0),
        ("somewhat left", 1),
        ("very left", 1),
    ]
    table = regress_approval(one_issue(prompts, 3)).table.set_index("term")
    assert table.loc["charge: very", "prompt_note"] == regression.ONE_PROMPT
    assert table.loc["charge: somewhat", ["prompt_ci_low", "prompt_ci_high"]].tolist() == [-1, 1]


def test_row_order_changes_nothing():
    pd.testing.assert_frame_equal(regress(RATINGS[::-1]).table, regress().table, check_exact=True)


def test_a_covariates_origin_and_decimal_commas_change_no_slope():
    values = np.arange(120) % 7 + 0.5
    forms = (values, values + 1.7e9, [str(value).replace(".", ",") for value in values])
    slopes = [regress(x=form).table.iloc[-1][["estimate", "std_error"]].tolist() for form in forms]
    np.testing.assert_allclose(slopes[1:], [slopes[0]] * 2, rtol=1e-6)


def test_terms_that_cannot_be_estimated_are_dropped_and_named():
    result = regress(Student=PEOPLE["Student"], Pupil=PEOPLE["Student"], Wave="1.1", Country="US")
    assert result.dropped == ["Pupil: Yes", "Wave"]
    assert all(name in " ".join(result.notes) for name in ("Pupil: Yes", "Wave", "Country"))
    pd.testing.assert_frame_equal(result.table, regress(Student=PEOPLE["Student"]).table)


def test_a_negative_variance_is_undefined():
    # Every stimulus's and every participant's residuals nearly cancel.
    rows = pd.DataFrame(
        {"participant": p, "stimulus": s, "side": "left", "condition": "a", "score": (p + s) % 2}
        for p in range(6)
        for s in range(6)
    )
    assert plain_fit(rows, np.ones(36)).cov_params().iloc[0, 0] < 0
    constant = regress_approval(rows).table.iloc[0]
    assert constant["estimate"] == pytest.approx(0.5)
    assert constant[["std_error", "ci_low", "p_value"]].isna().all()
    assert "negative" in constant["note"]


@pytest.mark.parametrize("people", [1, 4])
def test_too_few_clusters_leave_the_errors_undefined(people):
    ratings = RATINGS.assign(participant=RATINGS.index % people)
    table = regress_approval(ratings).table
    assert table["estimate"].notna().all() and table["std_error"].isna().all()
    assert set(table["note"]) == {regression.FEW_CLUSTERS}


def test_a_level_of_one_participant_has_no_error():
    table = regress(Job=["a", "b"] * 59 + ["b", "c"]).table.set_index("term")
    assert table.index[table["std_error"].isna()].tolist() == ["Job: c"]


@pytest.mark.parametrize(
    ("run", "reason"),
    [
        (lambda: regress(Town=[f"t{n}" for n in range(120)]), "'Town' has 120 different answers"),
        (lambda: regress(Age=[*range(119), "old"]), "because of “old”"),
        (lambda: regress_approval(RATINGS, pool=False), "do not share their sides"),
        (lambda: regress_approval(RATINGS.head(1)), "more ratings than terms"),
    ],
)
def test_a_regression_that_cannot_be_run_says_why(run, reason):
    result = run()
    assert result.table.empty and reason in result.notes[0]


def test_a_design_too_large_names_its_largest_factor():
    rows = pd.DataFrame({"participant": 1, "side": "left", "stimulus": range(2100), "score": 0.5})
    assert "2,099 are like “cell: " in regress_approval(rows).notes[0]


@pytest.mark.parametrize(
    ("people", "message"),
    [
        (None, "'Sex' needs the participants"),
        (PEOPLE.drop(columns="Sex"), "no column 'Sex'"),
        (PEOPLE.assign(participant=range(120)), "Column 'participant': nobody"),
        (pd.concat([PEOPLE, PEOPLE.head(1).assign(Sex="Other")]), "Column 'participant': 'p0'"),
    ],
)
def test_faulty_covariates_are_named(people, message):
    with pytest.raises(InputError, match=message):
        regress_approval(RATINGS, participants=people, covariates=["Sex"])


def test_a_participant_without_a_row_still_counts():
    result = regress(people=PEOPLE[10:], Student=PEOPLE["Student"])
    assert result.ratings == len(RATINGS)
    assert result.table["reference"].iloc[-1] == "(no answer)"
