"""The approval report's section on the themes of participants' comments."""

import random

import pandas as pd
from django.db.models import BooleanField, ExpressionWrapper, F

from analysis.evidence.labelled import Labelled, read_labelled
from analysis.evidence.privacy import PrivacyScreen
from analysis.evidence.sample import RATED, blocks_of
from analysis.formatting import count, share
from analysis.reports.labelling import opening, sections
from analysis.reports.labelling.evidence import LabelEvidence
from analysis.reports.section import Cell, Grid, Section
from analysis.themes import COMMENTED, group_fields
from evenhand.spec.approval.schema import COMMENT
from evenhand.studies.models import Source, Study
from evenhand.studies.storage.transactions import snapshot

TEMPLATE, ALL = "approval/themes.html", "all"
GROUPINGS = [("side",), ("condition",), ("condition", "side")]
COLUMNS = ["theme", "condition", "side", "judge_rate", "rate", "ci_low", "ci_high", "comments", "checked"]
EXAMPLES = 4


def themes_section(study: Study, source: str, people: pd.Series, seed: int) -> Section:
    """`people` are the pseudonyms of the participants who count."""
    if not study.approval.themes or people.empty:
        return Section(TEMPLATE)
    with snapshot():
        blocks = _read_blocks(study, source, people)
        labelled = read_labelled(study).only(blocks["unit"].dropna().tolist())
        examples = _examples(study, labelled, seed)
    comments = int(blocks["commented"].sum())
    coded = pd.concat([labelled.judged["unit"], labelled.frame["unit"]]).nunique()
    content = {
        "commenting": _commenting(blocks),
        "share": f"{comments:,} of {len(blocks):,} ({share(comments / len(blocks))})",
        "uncoded": count(comments - coded, "comment") if comments > coded else "",
        "is_pilot": source == Source.PILOT,
        "version": labelled.version,
        "themes": list(zip(study.approval.themes, examples, strict=True)),
        "has_judge": bool(labelled.judges),
    }
    if labelled.judged.empty and labelled.answers.empty:
        return Section(TEMPLATE, content, tables={"themes": pd.DataFrame(columns=COLUMNS)})
    evidence = LabelEvidence(
        labelled, groupings=GROUPINGS, noun="comment", simulated=source == Source.SIMULATED, link=None
    )
    statements = (
        opening.state_late,
        opening.state_differences,
        opening.state_people,
        opening.state_judges,
        opening.state_gaps,
    )
    content["sentences"] = [sentence for state in statements if (sentence := state(evidence))]
    content["simulated_checks"] = evidence.simulated_checks
    parts = [
        sections.rates_part(evidence),
        _under("How far the annotators agree", sections.people_part(evidence)),
        _under("How far the judge can be trusted", sections.judges_part(evidence)),
    ]
    return Section(TEMPLATE, content, tables={"themes": _table(evidence.main_rates)}, parts=parts)


def _under(heading: str, part: Section) -> Section:
    return Section("approval/themes_part.html", {"heading": heading} if part.is_shown else {}, parts=[part])


def _read_blocks(study: Study, source: str, people: pd.Series) -> pd.DataFrame:
    columns = {
        "participant": F("participant__pseudonym"),
        "unit": F("comment__unit__key"),
        "commented": ExpressionWrapper(COMMENTED, BooleanField()),
        **group_fields(study.approval),
    }
    rows = blocks_of(study, source).filter(RATED, rival=None).values_list(*columns.values())
    blocks = pd.DataFrame(list(rows), columns=list(columns))
    return blocks[blocks["participant"].isin(people.unique())]


def _commenting(blocks: pd.DataFrame) -> Grid:
    rows = [
        [
            *(Cell(str(name)) for name in names),
            Cell(f"{len(own):,}"),
            Cell(f"{own.sum():,}", share(own.mean())),
        ]
        for names, own in blocks.groupby(["condition", "side"])["commented"]
    ]
    return Grid("Blocks with a comment", ["Condition", "Side", "Blocks", "With a comment"], rows)


def _table(rates: pd.DataFrame) -> pd.DataFrame:
    groups = {name: [values.get(name, ALL) for values in rates["values"]] for name in ("condition", "side")}
    return rates.assign(theme=rates["label"], comments=rates["units"], **groups)[COLUMNS]


def _examples(study: Study, labelled: Labelled, seed: int) -> list[list[str]]:
    """Draw comments for each theme. They are screened again, for IDs that have been stored since."""
    answers = labelled.answers
    given = labelled.judged if labelled.judges else answers[~answers["excluded"]]
    chance, screen, examples = random.Random(seed), PrivacyScreen(study), []
    for theme in study.approval.themes:
        keys = sorted(set(given.loc[given["answer"].explode().eq(theme.name).groupby(level=0).any(), "unit"]))
        texts = labelled.texts(drawn := chance.sample(keys, min(EXAMPLES, len(keys))))
        examples.append([screen.text(texts[key][COMMENT], "free_text") for key in drawn])
    return examples
