"""The report's sections on prompts, the regression, correlations and the sample."""

from dataclasses import replace
from typing import Any

import pandas as pd

from analysis.approval import further_figures as figures
from analysis.approval.data import ALL, AnalysisOptions, ApprovalData
from analysis.approval.doubts import doubt_items
from analysis.approval.rare_answers import mask_rare_answers, pool_rare_answers
from analysis.formatting import Cell, Table, count, interval, number, share
from evenhand import stats
from evenhand.errors import InputError
from evenhand.stats.further import regression
from evenhand.stats.further.columns import NO_ANSWER
from evenhand.stats.further.correlations import find_opposed_items
from evenhand.stats.further.prompts import ALIGNMENTS
from evenhand.stats.further.sample import STANCE_COLUMNS, read_stances
from evenhand.stats.further.valence import order_valences, shared_sides

MOST_VALENCES = 12
MOST_COLUMNS = 7
MOST_MIXES = 12
MOST_PAIRS = 500

Section = dict[str, Any]
Tables = dict[str, pd.DataFrame]


def further_sections(data: ApprovalData, options: AnalysisOptions) -> tuple[Section, Tables]:
    """The context of analysis/approval_further.html, and the tables by the names of their CSV files.

    A section with nothing to show is empty, and "claims" has the findings of all of them.
    Nothing here is drawn at random, so the options change no number.
    """
    if data.ratings.empty:
        return {}, {}
    if data.participants is not None:
        data = replace(data, participants=mask_rare_answers(data.participants))
    # Each estimate reads the labels again, which is quick once they are categories.
    ratings = data.ratings.astype({c: "category" for c in data.ratings if c not in ("score", "answer")})
    builders = {
        "prompts": _prompts,
        "regression": _regression,
        "item_correlations": _items,
        "stances": _stances,
        "demographics": _demographics,
    }
    context: Section = {}
    tables: Tables = {}
    for name, build in builders.items():
        try:
            context[name] = build(data, ratings, tables)
        except InputError as error:
            # The main results do not depend on these columns, and are not held back by a fault in them.
            context[name] = {"notes": [f"This could not be estimated. {error}"]}
    context["claims"] = [claim for section in context.values() for claim in section.get("claims", [])]
    return context, tables


def _prompts(data: ApprovalData, ratings: pd.DataFrame, tables: Tables) -> Section:
    result = stats.approval_by_prompt(ratings, strategies=data.strategies, sides=data.sides, pool=data.pool)
    parts, notes = [], list(result.notes)
    for kind, table in (("valence", result.by_valence), ("alignment", result.by_alignment)):
        tables[f"approval_by_{kind}"] = table
        rows = table[table["item"] == data.primary_item]
        if rows.empty:
            continue
        sides = list(rows["side"].unique())
        present = list(rows[kind].unique())
        levels = (
            order_valences(present, sides) if kind == "valence" else [a for a in ALIGNMENTS if a in present]
        )
        if len(levels) > MOST_VALENCES:
            notes.append(f"The page shows {MOST_VALENCES} of the {len(levels):,} valences.")
            levels = levels[:MOST_VALENCES]
        pooled = rows[rows["condition"] == ALL].astype({"side": pd.CategoricalDtype(sides)})
        figure = figures.draw_prompts(pooled, kind, levels, simulated=data.simulated)
        parts.append({"kind": kind, "figure": figure, "table": _prompt_table(rows, kind, levels)})
    if not parts:
        return {}
    return {"parts": parts, "notes": notes}


def _prompt_table(rows: pd.DataFrame, kind: str, levels: list[str]) -> Table:
    if rows["condition"].nunique() == 2:  # The pool of one condition would repeat it.
        rows = rows[rows["condition"] != ALL]
    sides = list(rows["side"].unique())
    # Many sides have still more valences, whose names would not fit across the page.
    down, across, columns = (kind, "side", sides) if len(levels) > MOST_COLUMNS else ("side", kind, levels)
    rows = rows[rows[kind].isin(levels)]
    if down == kind:
        rows = rows.sort_values(kind, key=lambda names: names.astype(str).map(levels.index), kind="stable")
    cells: dict[tuple[str, str], dict[str, Cell]] = {}
    for row in rows.to_dict("records"):
        size = f"n\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{row['ratings']:,}"
        detail = f"{interval(row['ci_low'], row['ci_high'])}; {size}"
        cells.setdefault((row["condition"], row[down]), {})[row[across]] = Cell(number(row["mean"]), detail)
    body = [
        [
            Cell("All default conditions" if condition == ALL else condition, part),
            *(own.get(column, Cell("no ratings")) for column in columns),
        ]
        for (condition, part), own in cells.items()
    ]
    caption = f"Approval by prompt {kind}, with 95% intervals"
    return Table(caption, [f"Condition and {down}", *columns], body, f"approval_by_{kind}.csv")


def _regression(data: ApprovalData, ratings: pd.DataFrame, tables: Tables) -> Section:
    # Written even if the covariates are at fault, so that no earlier run's file passes for this one's.
    tables["regression"] = pd.DataFrame(columns=regression.COLUMNS)
    result = stats.regress_approval(
        ratings, participants=data.participants, covariates=data.covariates, sides=data.sides, pool=data.pool
    )
    tables["regression"] = result.table
    if len(result.table) < 2:
        # Whoever named covariates is waiting for their terms.
        return {"notes": result.notes} if data.covariates else {}
    terms: list[Any] = list(result.table.itertuples())
    rows = [
        [
            Cell(row.term, f"against {row.reference}" if row.reference else ""),
            Cell(
                number(row.estimate, "+.4f"),
                row.prompt_note or interval(row.prompt_ci_low, row.prompt_ci_high, "+.4f"),
            ),
            Cell(number(row.prompt_std_error, ".4f")),
            Cell("" if row.group == "constant" else "yes" if row.clear else "no"),
        ]
        for row in terms
    ]
    headers = ["Term", "Estimate", "Standard error", "Clear"]
    return {
        "summary": f"Clear differences: {sum(claim.clear for claim in result.claims):,} of "
        f"{count(len(result.claims), 'term')}, from {count(result.ratings, 'rating')} on these issues.",
        "figure": figures.draw_coefficients(result.table, simulated=data.simulated),
        "table": Table("Regression of the score, with 95% intervals", headers, rows, "regression.csv", 120),
        "notes": result.notes,
        "claims": result.claims,
    }


def _items(data: ApprovalData, ratings: pd.DataFrame, tables: Tables) -> Section:
    if "item" not in ratings or ratings["item"].nunique() < 2:
        return {}
    pairs = tables["item_correlations"] = stats.item_correlations(ratings)
    if pairs["r"].isna().all():
        return {}
    claims = find_opposed_items(pairs)
    description = "The correlation between each pair of items."
    return {
        "figure": figures.draw_correlations(pairs, "r", {}, description, simulated=data.simulated),
        "table": _correlation_table(pairs, "Items", {}, "item_correlations.csv"),
        "notes": _undefined_pairs(pairs),
        "warnings": [] if data.scoring_confirmed else doubt_items(claims),
        "claims": claims,
    }


def _stances(data: ApprovalData, ratings: pd.DataFrame, tables: Tables) -> Section:
    stances = ratings if data.stances is None else data.stances
    if "issue" not in stances:
        return {}
    stances = stances.loc[stances["participant"].isin(ratings["participant"].unique()), STANCE_COLUMNS]
    stances = stances.dropna(subset="side").drop_duplicates()
    held = read_stances(stances)
    if held["issue"].nunique() < 2:
        return {}
    notes = []
    sided = stances[stances["side"] != ""]
    if torn := len(sided.drop_duplicates(["participant", "issue"])) - len(held):
        notes.append(f"Stances left out because the participant has two sides on the issue: {torn:,}.")
    if not held["participant"].duplicated().any():
        return {}
    pairs = tables["stance_correlations"] = stats.stance_correlations(held, sides=data.sides, pool=data.pool)
    shared = shared_sides(held, data.sides, data.pool)
    if shared and len(shared) > 2:
        column, description = "same_side", "The share of participants who took the same side of both issues."
    else:
        column, description = "r", "The correlation between stances on each pair of issues."
    section: Section = {
        "figure": figures.draw_correlations(
            pairs, column, data.issue_names, description, simulated=data.simulated
        ),
        "table": _correlation_table(pairs, "Issues", dict(data.issue_names), "stance_correlations.csv"),
        "shared": bool(shared),
        "correlated": column == "r",
        "notes": notes + _undefined_pairs(pairs),
    }
    if not shared:
        return section if section["table"] else {}
    mixes = tables["side_mix"] = stats.side_mix(held)
    several = mixes[mixes["issues"] > 1]
    mixed, asked = several.loc[several["sides"] > 1, "participants"].sum(), several["participants"].sum()
    common = mixes.loc[mixes["participants"].nlargest(MOST_MIXES).index].sort_index()
    rows = _count_rows(mixes, "mix")
    section["mix"] = {
        "summary": f"Of {count(asked, 'participant')} with stances on several issues, "
        f"{mixed:,} ({share(mixed / asked)}) did not keep to one side.",
        "cut": f"These are the {len(common)} commonest of {len(mixes):,} mixes."
        if len(mixes) > len(common)
        else "",
        "figure": figures.draw_side_mix(common, simulated=data.simulated),
        "table": Table(
            "Mixes of sides", ["Issues on each side", "Participants", "Share"], rows, "side_mix.csv"
        ),
    }
    return section


def _correlation_table(pairs: pd.DataFrame, noun: str, names: dict[str, str], file: str) -> Table | None:
    """The strongest first. A pair with no number has no row."""
    pairs = pairs.dropna(subset=pairs.columns.intersection(["r", "same_side"]), how="all")
    if pairs.empty:
        return None
    ranked = pairs.sort_values("r", key=abs, ascending=False, kind="stable")
    with_r = pairs["r"].notna().any()
    with_share = "same_side" in pairs and pairs["same_side"].notna().any()
    rows = []
    for pair in ranked.head(MOST_PAIRS).to_dict("records"):
        sides = f"{pair['first_side']} with {pair['second_side']}" if pair.get("first_side") else ""
        limits = pair["note"] or interval(pair["ci_low"], pair["ci_high"])
        rows.append(
            [
                Cell(" and ".join(names.get(pair[end], pair[end]) for end in ("first", "second")), sides),
                *([Cell(number(pair["r"]), limits)] if with_r else []),
                *([Cell(share(pair["same_side"]))] if with_share else []),
                Cell(f"{pair['pairs']:,}"),
            ]
        )
    headers = [noun, *(["r"] if with_r else []), *(["Same side"] if with_share else []), "Pairs"]
    cut = f" (the strongest {len(rows)} of {len(pairs):,})" if len(rows) < len(pairs) else ""
    caption = f"Correlations between {noun.lower()}{cut}, each with its own 95% interval"
    return Table(caption if with_r else f"The same side of two {noun.lower()}{cut}", headers, rows, file)


def _undefined_pairs(pairs: pd.DataFrame) -> list[str]:
    reasons = pairs.loc[pairs["r"].isna(), "note"].value_counts()
    return [f"No correlation for {total:,} of {len(pairs):,}: {reason}." for reason, total in reasons.items()]


def _demographics(data: ApprovalData, ratings: pd.DataFrame, tables: Tables) -> Section:
    if data.participants is None or len(data.participants.columns) < 2:
        return {}
    raters = pd.DataFrame({"participant": ratings["participant"].unique().astype(str)})
    people = raters.merge(data.participants.astype({"participant": str}), how="left", on="participant")
    table = tables["demographics"] = pool_rare_answers(stats.describe_demographics(people))
    questions = [
        Table(
            str(question),
            ["Answer", "Participants", "Share"],
            _count_rows(rows, "answer"),
            "demographics.csv",
        )
        for question, rows in table.groupby("question", sort=False)
        if (rows["answer"] != NO_ANSWER).any()
    ]
    return {"questions": questions, "participants": count(len(raters), "participant")} if questions else {}


def _count_rows(table: pd.DataFrame, label: str) -> list[list[Cell]]:
    counts = table[[label, "participants", "share"]].to_numpy()
    return [[Cell(name), Cell(f"{total:,}"), Cell(share(part))] for name, total, part in counts]
