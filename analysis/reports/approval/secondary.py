"""The sections with secondary analyses: charged prompts, the regression, correlations and demographics."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from analysis.datasets.anonymity import pool_rare_answers
from analysis.evidence.approval_data import ALL
from analysis.formatting import count, interval, number, share
from analysis.readers.scoring import warn_about_items
from analysis.reports.approval import secondary_figures as figures
from analysis.reports.approval.evidence import ApprovalEvidence
from analysis.reports.section import Cell, Exhibit, Grid, Section
from evenhand import stats
from evenhand.errors import InputError
from evenhand.stats.approval import regression
from evenhand.stats.approval.correlations import find_opposed_items
from evenhand.stats.approval.prompts import ALIGNMENTS, order_valences, shared_sides
from evenhand.stats.approval.sample import NO_ANSWER, STANCE_COLUMNS, read_stances

TERM_NAMES = {f"charge: {regression.UNKNOWN_CHARGE}": "charge: unknown (the valence gives none)"}
MOST_VALENCES = 12
MOST_COLUMNS = 7
MOST_MIXES = 12
MOST_PAIRS = 500

Fill = Callable[[Section, ApprovalEvidence], None]


def _secondary(template: str) -> Callable[[Fill], Callable[[ApprovalEvidence], Section]]:
    """Make a section's builder from a function that fills it. A fault in its columns becomes a note.

    The main results do not depend on those columns, and so are not held back by them.
    """

    def build(fill: Fill, evidence: ApprovalEvidence) -> Section:
        section = Section(template)
        try:
            if not evidence.data.ratings.empty:
                fill(section, evidence)
        except InputError as error:
            notes = [f"This could not be estimated. {error}"]
            return Section(template, {"notes": notes}, tables=section.tables)
        return section

    return lambda fill: partial(build, fill)


@_secondary("approval/prompts.html")
def prompts_section(section: Section, evidence: ApprovalEvidence) -> None:
    data, ratings = evidence.data, evidence.coded_ratings
    result = stats.approval_by_prompt(
        ratings,
        strategies=data.strategies,
        sides=data.sides,
        pool=data.pool,
        intervals=evidence.options.intervals,
    )
    notes, section.weighted = list(result.notes), bool(data.weighting)
    for kind, table in (("valence", result.by_valence), ("alignment", result.by_alignment)):
        section.tables[f"approval_by_{kind}"] = table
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
        figure = figures.draw_prompts(pooled, kind, levels, data.colours_on(ALL), simulated=data.simulated)
        section.exhibits[kind] = Exhibit(figure, _prompt_table(rows, kind, levels))
    if section.exhibits:
        section.content = {"notes": notes}


def _prompt_table(rows: pd.DataFrame, kind: str, levels: list[str]) -> Grid:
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
    return Grid(caption, [f"Condition and {down}", *columns], body, f"approval_by_{kind}.csv")


@_secondary("approval/regression.html")
def regression_section(section: Section, evidence: ApprovalEvidence) -> None:
    data, ratings, people = evidence.data, evidence.coded_ratings, evidence.participants
    section.tables["regression"] = pd.DataFrame(columns=regression.COLUMNS)  # if the covariates are at fault
    result = stats.regress_approval(
        ratings,
        participants=people,
        covariates=data.covariates,
        sides=data.sides,
        pool=data.pool,
        reference=data.reference,
        block_answers=data.block_answers,
    )
    section.tables["regression"] = result.table
    if len(result.table) < 2:
        # Whoever named covariates is waiting for their terms.
        section.content = {"notes": result.notes} if data.covariates else {}
        return
    terms: list[Any] = list(result.table.itertuples())
    rows = [
        [
            Cell(TERM_NAMES.get(row.term, row.term), f"against {row.reference}" if row.reference else ""),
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
    section.exhibits["regression"] = Exhibit(
        figures.draw_coefficients(result.table, simulated=data.simulated),
        Grid("Regression of the score, with 95% intervals", headers, rows, "regression.csv", 120),
    )
    section.claims = result.claims
    later = ", ".join(data.later_covariates)
    section.caveats = [
        "The regression’s terms for sides, prompts and covariates are not causes.",
        later and f"Covariates asked after the ratings can bias the other terms: {later}.",
    ]
    section.content = {
        "summary": f"Clear differences: {sum(claim.clear for claim in result.claims):,} of "
        f"{count(len(result.claims), 'term')}, from {count(result.ratings, 'rating')} on these issues.",
        "notes": result.notes,
    }


@_secondary("approval/items.html")
def items_section(section: Section, evidence: ApprovalEvidence) -> None:
    data, ratings = evidence.data, evidence.coded_ratings
    if "item" not in ratings or ratings["item"].nunique() < 2:
        return
    pairs = section.tables["item_correlations"] = stats.item_correlations(ratings)
    if pairs["r"].isna().all():
        return
    description = "The correlation between each pair of items."
    section.exhibits["item_correlations"] = Exhibit(
        figures.draw_correlations(pairs, "r", {}, description, simulated=data.simulated),
        _correlation_table(pairs, "Items", {}, "item_correlations.csv"),
    )
    section.claims = claims = find_opposed_items(pairs)
    section.warnings = [] if data.scoring_confirmed else warn_about_items(claims)
    section.content = {"notes": _undefined_pairs(pairs)}


def participants_section(evidence: ApprovalEvidence) -> Section:
    return Section("approval/participants.html", parts=[_stances(evidence), _demographics(evidence)])


@_secondary("approval/stances.html")
def _stances(section: Section, evidence: ApprovalEvidence) -> None:
    data, ratings = evidence.data, evidence.coded_ratings
    stances = ratings if data.stances is None else data.stances
    if "issue" not in stances:
        return
    stances = stances.loc[stances["participant"].isin(ratings["participant"].unique()), STANCE_COLUMNS]
    stances = stances.dropna(subset="side").drop_duplicates()
    held = read_stances(stances)
    if held["issue"].nunique() < 2:
        return
    notes = []
    sided = stances[stances["side"] != ""]
    if torn := len(sided.drop_duplicates(["participant", "issue"])) - len(held):
        notes.append(f"Stances left out because the participant has two sides on the issue: {torn:,}.")
    if not held["participant"].duplicated().any():
        return
    pairs = stats.stance_correlations(held, sides=data.sides, pool=data.pool)
    section.tables["stance_correlations"] = pairs
    shared = shared_sides(held, data.sides, data.pool)
    if shared and len(shared) > 2:
        column, description = "same_side", "The share of participants who took the same side of both issues."
    else:
        column, description = "r", "The correlation between stances on each pair of issues."
    figure = figures.draw_correlations(pairs, column, data.issue_names, description, simulated=data.simulated)
    table = _correlation_table(pairs, "Issues", dict(data.issue_names), "stance_correlations.csv")
    if not shared and not table:
        return
    section.exhibits["stance_correlations"] = Exhibit(figure, table)
    notes += _undefined_pairs(pairs)
    section.content = {"shared": bool(shared), "correlated": column == "r", "notes": notes}
    if shared:
        _add_side_mix(section, stats.side_mix(held), simulated=data.simulated)


def _add_side_mix(section: Section, mixes: pd.DataFrame, *, simulated: bool) -> None:
    several = mixes[mixes["issues"] > 1]
    mixed, asked = several.loc[several["sides"] > 1, "participants"].sum(), several["participants"].sum()
    common = mixes.loc[mixes["participants"].nlargest(MOST_MIXES).index].sort_index()
    headers = ["Issues on each side", "Participants", "Share"]
    section.tables["side_mix"] = mixes
    section.exhibits["side_mix"] = Exhibit(
        figures.draw_side_mix(common, simulated=simulated),
        Grid("Mixes of sides", headers, _count_rows(mixes, "mix"), "side_mix.csv"),
    )
    section.content["mixed"] = (
        f"Of {count(asked, 'participant')} with stances on several issues, "
        f"{mixed:,} ({share(mixed / asked)}) did not keep to one side."
    )
    if len(mixes) > len(common):
        section.content["cut"] = f"These are the {len(common)} commonest of {len(mixes):,} mixes."


def _correlation_table(pairs: pd.DataFrame, noun: str, names: dict[str, str], file: str) -> Grid | None:
    """Tabulate the correlations, the strongest first. A pair with no number has no row."""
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
    return Grid(caption if with_r else f"The same side of two {noun.lower()}{cut}", headers, rows, file)


def _undefined_pairs(pairs: pd.DataFrame) -> list[str]:
    reasons = pairs.loc[pairs["r"].isna(), "note"].value_counts()
    return [
        f"No correlation for {total:,} of {count(len(pairs), 'pair')}: {reason}."
        for reason, total in reasons.items()
    ]


@_secondary("approval/demographics.html")
def _demographics(section: Section, evidence: ApprovalEvidence) -> None:
    if evidence.participants is None or len(evidence.participants.columns) < 2:
        return
    raters = pd.DataFrame({"participant": evidence.coded_ratings["participant"].unique().astype(str)})
    people = raters.merge(evidence.participants.astype({"participant": str}), how="left", on="participant")
    table = section.tables["demographics"] = pool_rare_answers(stats.describe_demographics(people))
    questions = [
        Grid(
            str(question),
            ["Answer", "Participants", "Share"],
            _count_rows(rows, "answer"),
            "demographics.csv",
        )
        for question, rows in table.groupby("question", sort=False)
        if (rows["answer"] != NO_ANSWER).any()
    ]
    if questions:
        section.content = {"questions": questions, "participants": count(len(raters), "participant")}


def _count_rows(table: pd.DataFrame, label: str) -> list[list[Cell]]:
    counts = table[[label, "participants", "share"]].to_numpy()
    return [[Cell(name), Cell(f"{total:,}"), Cell(share(part))] for name, total, part in counts]
