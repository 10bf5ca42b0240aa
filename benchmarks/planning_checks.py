"""What benchmarks.planning measures on a finished rehearsal."""

from typing import Any

import numpy as np
import pandas as pd
from django.db.models import Count

from analysis.evidence.sample import RATED, blocks_of
from analysis.evidence.stored_study import read_study
from analysis.sample_size.assumptions import assume
from analysis.sample_size.rehearsal import Crowd
from evenhand.stats import ApprovalResult, analyze_approval
from evenhand.stats.planning import forecast_precision
from evenhand.studies.models import Source, Study

SMALL_STUDY = 2000
RERATINGS = 20


def check_report(study: Study, options: dict[str, Any], summary: dict[str, Any]) -> bool:
    data = read_study(study, Source.SIMULATED)
    ratings = data.ratings[data.ratings["item"] == data.primary_item].drop(columns="item")
    result = analyze_approval(ratings, sides=data.sides, pool=data.pool)
    planted = pd.DataFrame(summary["planted"]).pivot(index="condition", columns="side", values="approval")
    gaps = result.frontier.assign(width=result.frontier["gap_ci_high"] - result.frontier["gap_ci_low"])
    gaps["planted"] = gaps["condition"].map(planted.iloc[:, 0] - planted.iloc[:, 1])
    gaps["covered"] = gaps["planted"].between(gaps["gap_ci_low"], gaps["gap_ci_high"])
    pooled, by_issue = gaps[gaps["issue"] == "all"], gaps[gaps["issue"] != "all"]
    for row in pooled.itertuples():
        limits = f"{row.gap_ci_low:+.3f} to {row.gap_ci_high:+.3f}"
        print(f"  {row.condition}: planted gap {row.planted:+.3f}, reported {row.gap:+.3f} ({limits})")
    found = pooled.loc[pooled["mea_gap"], "condition"].tolist()
    hits = by_issue.loc[by_issue["condition"] == summary["mea"], "mea_gap"]
    print(f"  MEA: planted {summary['mea']}, found {found}, and on {hits.sum()} of {len(hits)} issues")
    print(f"  issues' intervals that hold the planted gap: {by_issue['covered'].sum()} of {len(by_issue)}")
    assert data.exclusions
    raters = data.exclusions.all_ratings["participant"].nunique()
    print(f"  excluded: {raters - ratings['participant'].nunique()} of {raters:,} who rated")

    obtained = measure_widths(result, summary)
    # A small study's widths vary by more than the target from one sample to the next.
    typical = rate_again(study, options, summary, ratings) if summary["completed"] < SMALL_STUDY else None
    errors = []
    bases = {"assumed": {}, "measured": {"source": "simulated", "share": "", "dropout": None}}
    for basis, changes in bases.items():
        design, _ = assume(study, options | changes)
        predicted = forecast_precision(design, [summary["completed"]]).iloc[0]
        print(f"  widths predicted from {basis} figures (target: within 15% of the last on each line)")
        for measure, width in obtained.items():
            error = predicted[measure] / width - 1
            line = f"    {measure}: {predicted[measure]:.4f}; obtained {width:.4f} ({error:+.1%})"
            if typical is not None:
                error = predicted[measure] / typical[measure] - 1
                line += f"; mean of {RERATINGS} samples {typical[measure]:.4f} ({error:+.1%})"
            errors.append(error)
            print(line)
        chances = predicted["chance_pooled"], predicted["chance_issue"]
        print("    chance of the MEA: pooled {:.2f}, worst issue {:.2f}".format(*chances))
    recovered = found == [summary["mea"]] and pooled["covered"].mean() >= 0.75
    return recovered and max(map(abs, errors)) <= 0.15


def measure_widths(result: ApprovalResult, summary: dict[str, Any]) -> dict[str, float]:
    """Means over the conditions, pooled and on the most lopsided issue."""
    cells, gaps = result.approval, result.frontier
    approval = (cells["ci_high"] - cells["ci_low"]).groupby([cells["issue"], cells["side"]]).mean()
    gap = (gaps["gap_ci_high"] - gaps["gap_ci_low"]).groupby(gaps["issue"]).mean()
    thinnest = min(summary["balance"], key=lambda row: row["share"])
    return {
        "approval_pooled": approval["all"].max(),
        "gap_pooled": gap["all"],
        "approval_issue": approval[thinnest["issue"], thinnest["side"]],
        "gap_issue": gap[thinnest["issue"]],
    }


def rate_again(
    study: Study, options: dict[str, Any], summary: dict[str, Any], ratings: pd.DataFrame
) -> pd.Series:
    """The mean widths when the rehearsal's blocks are rated by fresh crowds, with fresh stimulus effects."""
    spec, (design, _) = study.approval, assume(study, options)
    blocks = ratings[["participant", "issue", "condition", "side", "stimulus"]].to_numpy().tolist()
    widths = []
    for seed in range(1, RERATINGS + 1):
        crowd = Crowd(spec, design, mea=summary["mea"], unevenness=options["unevenness"], seed=seed)
        leniency = {person: crowd.draw_leniency() for person in ratings["participant"].unique()}
        answers = (
            crowd.answer(issue, condition, side, stimulus, leniency[person])[spec.primary_item]
            for person, issue, condition, side, stimulus in blocks
        )
        scores = [spec.scale.index(answer) / (len(spec.scale) - 1) for answer in answers]
        result = analyze_approval(ratings.assign(score=scores), replicates=400, pool=True)
        widths.append(measure_widths(result, summary))
    return pd.DataFrame(widths).mean()


def compare_randomisers(
    study: Study, options: dict[str, Any], summary: dict[str, Any], replications: int
) -> None:
    """The gap's variance with the counts that the rehearsal reached, and with those of two blind randomisers.

    They show as many blocks, to the same sides, with the same dropout. Given the counts, the variance over
    ratings and stimuli is exact, so only the randomisers are replicated.
    """
    design, _ = assume(study, options)
    crowd = Crowd(study.approval, design, mea=summary["mea"], unevenness=options["unevenness"], seed=0)
    conditions = [condition.name for condition in study.approval.conditions]
    shown = {(row["issue"], row["side"]): row["ratings"] + row["abandoned"] for row in summary["balance"]}
    rated = blocks_of(study, Source.SIMULATED).filter(RATED).values_list("stimulus", "stance__side__label")
    reached = {(stimulus, side): count for stimulus, side, count in rated.annotate(Count("pk"))}
    rng = np.random.default_rng(0)
    counts: dict[str, list[np.ndarray]] = {"ours": [], "blind, evenly": [], "blind, at random": []}
    for issue, shares in design.shares.items():
        stimuli = study.stimuli.filter(prompt__issue__key=issue).order_by("condition", "prompt")
        ids = list(stimuli.values_list("pk", flat=True))
        shape = (-1, len(conditions), design.prompts[issue], 2)
        stays = np.array([[[1 - crowd.leaving[issue, c, side] for side in shares]] for c in conditions])
        sizes = [shown[issue, side] for side in shares]
        places = np.bincount(np.arange(sum(sizes)) % len(ids), minlength=len(ids))
        first = rng.multivariate_hypergeometric(places, sizes[0], replications)
        evenly = np.stack([first, places - first], axis=-1)
        at_random = np.stack([rng.multinomial(n, [1 / len(ids)] * len(ids), replications) for n in sizes], -1)
        counts["ours"].append(
            np.reshape([[reached.get((i, side), 0) for side in shares] for i in ids], shape)
        )
        counts["blind, evenly"].append(rng.binomial(evenly.reshape(shape), stays))
        counts["blind, at random"].append(rng.binomial(at_random.reshape(shape), stays))

    def gap_variance(cells: np.ndarray) -> float:
        """Cells are replications x conditions x prompts x sides."""
        cells = cells[(cells.sum(axis=2) > 0).all(axis=-1)]
        weights = (cells > 0) / (cells > 0).sum(axis=1, keepdims=True)
        own = design.spreads.stimulus_by_side**2 + design.spreads.within_stimulus / np.maximum(cells, 1)
        shared = design.spreads.stimulus**2 * (weights[..., 0] - weights[..., 1]) ** 2
        return float(((weights**2 * own).sum(axis=(1, 2)) + shared.sum(axis=1)).mean())

    variances = {
        name: np.array([gap_variance(np.concatenate(issues, axis=2)), gap_variance(issues[0])])
        for name, issues in counts.items()
    }
    for name, (pooled, thinnest) in variances.items():
        ratios = variances[name] / variances["ours"]
        print(
            f"  variance of the gap, {name}: pooled {pooled:.6f} (x{ratios[0]:.2f}), "
            f"most lopsided issue {thinnest:.5f} (x{ratios[1]:.2f})"
        )
