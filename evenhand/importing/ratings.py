"""Stores a file of ratings, which is read as `analyze approval` reads it."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
from django.db import connection

from analysis.evidence.approval_data import ApprovalData
from analysis.readers.identifiers import ask_about_case
from analysis.readers.options import ReadingOptions
from analysis.readers.ratings import read_ratings
from analysis.readers.scoring import join_scales
from analysis.readers.weights import mark_weights
from evenhand.batching import batches
from evenhand.errors import SHOWN_PROBLEMS, Either, Message, raise_problems, with_flag
from evenhand.importing.matching import Matcher, Places, look_up
from evenhand.importing.merging import Merged, ids_by, merge_rows
from evenhand.importing.new_study import study_from_ratings
from evenhand.importing.participants import (
    add_covariates,
    add_people,
    check_source,
    exclude_revoked,
    find_people,
    store_demographics,
)
from evenhand.kinds import Feature
from evenhand.studies.models import Source, Study, find_study
from evenhand.studies.storage.staging import importing, last_step, staged_step
from evenhand.studies.storage.transactions import in_pieces
from surveys.allocation import prepare_recount
from surveys.models import IMPORTED, Assignment, Rating, Stance

COMMENTS_AT_ONCE = 500


def import_ratings(path: Path, slug: str, options: ReadingOptions, *, dry_run: bool = False) -> list[str]:
    """Read a file of ratings and store it, all or nothing, and say what was and was not stored."""
    exists = Study.objects.filter(slug=slug).exists()
    study = find_study(slug, Feature.SURVEY) if exists else None
    data = _read_on_scale(path, options, study) if study else read_ratings(path, options)
    if data.participants is not None:
        data = replace(data, participants=mark_weights(data.participants, options.weight))
    with importing(slug, dry_run=dry_run):
        study = find_study(slug, Feature.SURVEY) if exists else study_from_ratings(slug, data, path.name)
        lines = store_ratings(study, data, path, options)
    if exists:
        return lines
    return [f"`{slug}` is a new, closed study. It lacks a survey's texts, so it cannot be opened.", *lines]


def store_ratings(study: Study, data: ApprovalData, path: Path, options: ReadingOptions) -> list[str]:
    """Match the ratings to the study, then store people, stances, blocks, ratings, comments and demographics.

    Call it while `importing`. The file's order is not stored, since it could identify its participants.
    """
    places = Places(data)
    matcher = Matcher(study, places)
    rows = matcher.ratings(data)
    source = Source.SIMULATED.value if data.simulated else options.source or Source.REAL.value
    people, added_people = _store_people(study, rows["participant"], source, options.look_alikes, places)
    rows["person"] = look_up(rows["participant"], people)
    # A block's ratings share its stimulus, so only a second side can tell them apart.
    seen = rows.drop_duplicates(["person", "stimulus_id", "side_id"])
    _refuse_additions_to_the_survey(study, seen, places)
    stances = _store_stances(study, _with_unrated_stances(seen, data.stances, people, matcher), places)
    last_block = Assignment.objects.order_by("-pk").values_list("pk", flat=True).first() or 0
    blocks = _store_blocks(study, seen, stances, places)
    ratings = _store_answers(study, rows, seen, blocks, places)

    lines = [*data.sample_notes, f"Participants ({source}): {added_people}.", f"Ratings: {ratings}."]
    if flipped := [item.key for item in study.approval.items if item.reverse]:
        lines.append(f"The study reverses these items when it scores them: {', '.join(flipped)}.")
    lines += exclude_revoked(study, places.origins.revoked)
    if data.feedback is not None:
        file = (options.feedback or path).name
        lines.append(_store_feedback(study, data.feedback, seen, blocks, last_block, file))
    if data.participants is not None:
        study = add_covariates(study, data.participants, data.covariates)
        lines += store_demographics(
            study, data.participants, people, (options.participants or path).name, places.demographic
        )
    if ratings.added:
        last_step(prepare_recount(study))
        last_step(lambda: study.log("import ratings", source=source, added=ratings.added))
    return lines


def _read_on_scale(path: Path, options: ReadingOptions, study: Study) -> ApprovalData:
    """Read the file with the study's scale in place of --scale, and its questions as demographics."""
    questions = [question.key for question in study.approval.demographics]
    shared = study.approval.shared_scale
    scale = options.scale or shared or join_scales(study.approval.scales.values())
    options = replace(options, scale_is_joined=not shared)
    return read_ratings(path, replace(options, scale=scale, questions=questions, for_study=True))


def _pairs(rows: pd.DataFrame, column: str) -> list[tuple[int, int]]:
    return list(zip(rows["person"].tolist(), rows[column].tolist(), strict=True))


def _store_people(
    study: Study, raters: pd.Series, source: str, look_alikes: str | None, places: Places
) -> tuple[dict[str, int], Merged]:
    """Add the raters whom the study does not know, and return every rater's id."""
    names, file = set(raters.unique()), places.origins.file
    known = find_people(study, sorted(names), any_case=look_alikes == "same")
    new = names - set(known)
    if not look_alikes and (alike := find_people(study, new, any_case=True)):
        at = int(raters.isin(alike).argmax())
        ask_about_case(places.rating(raters.index[at]), "participant", raters.iloc[at], "a stored one")
    check_source(study, known, source, file)
    return known | add_people(study, new, source, file), Merged(len(new), len(known))


def _refuse_additions_to_the_survey(study: Study, rows: pd.DataFrame, places: Places) -> None:
    """Refuse a block that the survey did not give, since it would upset that participant's place in it."""
    surveyed = study.participants.exclude(IMPORTED)
    theirs = rows[rows["person"].isin(surveyed.values_list("pk", flat=True))].drop_duplicates(
        ["person", "stimulus_id"]
    )
    saved = Assignment.objects.filter(participant__in=surveyed, state=Assignment.State.RATED)
    rated = set(saved.values_list("participant", "stimulus"))
    strays = [row for row in theirs.itertuples() if (row.person, row.stimulus_id) not in rated]
    raise_problems(
        [
            Message(
                f"{places.rating(row.Index)}: this participant took the study's own survey, and "
                "did not rate this response there. Remove their rows, or import into ",
                Either("a new --study.", page="a new study."),
            )
            if shown < SHOWN_PROBLEMS
            else ""
            for shown, row in enumerate(strays)
        ]
    )


def _with_unrated_stances(
    seen: pd.DataFrame, stances: pd.DataFrame | None, people: dict[str, int], matcher: Matcher
) -> pd.DataFrame:
    if stances is None:
        return seen
    others = matcher.stances(stances[stances["participant"].isin(people)])
    return pd.concat([seen, others.assign(person=others["participant"].map(people))])


def _store_stances(study: Study, rows: pd.DataFrame, places: Places) -> dict[tuple[int, int], int]:
    stances = rows.drop_duplicates(["person", "issue_id", "side_id"])
    (torn,) = stances.duplicated(["person", "issue_id"]).to_numpy().nonzero()
    raise_problems(
        [
            Message(
                f"{places.side(stances, at)}: this participant has two sides on one issue, and a "
                "study holds one. Correct the side, or name the issue ",
                with_flag("--column", "issue=HEADER"),
                ".",
            )
            if shown < SHOWN_PROBLEMS
            else ""
            for shown, at in enumerate(torn)
        ]
    )
    stored = Stance.objects.filter(participant__study=study)
    merge_rows(
        stored,
        {"participant": stances["person"], "issue": stances["issue_id"]},
        {"side": stances["side_id"]},
        {},
        lambda at: places.side(stances, at),
        sort=True,
    )
    return ids_by(stored, "participant", "issue")


def _store_blocks(
    study: Study, rows: pd.DataFrame, stances: dict[tuple[int, int], int], places: Places
) -> dict[tuple[int, int], int]:
    blocks = rows.drop_duplicates(["person", "stimulus_id"])
    stored = Assignment.objects.filter(participant__study=study, rival=None)
    merge_rows(
        stored,
        {"participant": blocks["person"], "stimulus": blocks["stimulus_id"]},
        {"state": [Assignment.State.RATED.value] * len(blocks)},
        {"stance": [stances[pair] for pair in _pairs(blocks, "issue_id")]},
        lambda at: places.rating(blocks.index[at]),
        sort=True,
    )
    return ids_by(stored, "participant", "stimulus")


def _store_answers(
    study: Study, rows: pd.DataFrame, seen: pd.DataFrame, blocks: dict[tuple[int, int], int], places: Places
) -> Merged:
    pair = ["person", "stimulus_id"]
    ids = seen[pair].assign(block=[blocks[each] for each in _pairs(seen, "stimulus_id")])
    return merge_rows(
        Rating.objects.filter(assignment__participant__study=study),
        {"assignment": rows[pair].merge(ids, how="left", on=pair)["block"], "item": rows["item_id"]},
        {"answer": rows["answer"]},
        {},
        lambda at: places.rating(rows.index[at]),
        sort=True,
    )


def _store_feedback(
    study: Study,
    feedback: pd.DataFrame,
    rows: pd.DataFrame,
    blocks: dict[tuple[int, int], int],
    last_block: int,
    file: str,
) -> str:
    """Store the comments. Those of `blocks` whose ids are above `last_block` came with this import."""
    key = ["participant", "stimulus"]
    rated = rows.drop_duplicates(key)[[*key, "person", "stimulus_id"]]
    comments = feedback.reset_index(names="row").merge(rated, on=key)
    written = Assignment.objects.filter(participant__study=study).exclude(feedback="")
    stored = dict(written.values_list("pk", "feedback"))
    given = {
        blocks[pair]: (row, text)
        for pair, row, text in zip(
            _pairs(comments, "stimulus_id"), comments["row"], comments["text"], strict=True
        )
    }
    conflicts = [row for pk, (row, text) in given.items() if stored.get(pk, text) != text]
    raise_problems(
        [
            f"{file}, row {row}: a different comment is already stored. Remove this row."
            if shown < SHOWN_PROBLEMS
            else ""
            for shown, row in enumerate(conflicts)
        ]
    )
    new = [(text, pk) for pk, (_, text) in given.items() if pk not in stored]
    on_new_blocks = ((text, pk) for text, pk in new if pk > last_block)
    in_pieces(batches(on_new_blocks, COMMENTS_AT_ONCE), _write_comments, staged_step)
    last_step(lambda: _write_comments([(text, pk) for text, pk in new if pk <= last_block]))
    return f"Comments: {Merged(len(new), len(given) - len(new))}."


def _write_comments(comments: list[tuple[str, int]]) -> None:
    with connection.cursor() as cursor:
        # bulk_update would build an expression for each row.
        cursor.executemany(f"UPDATE {Assignment._meta.db_table} SET feedback = %s WHERE id = %s", comments)
