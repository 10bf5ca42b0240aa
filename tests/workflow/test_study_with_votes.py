"""A study with pairwise votes, as its researcher meets it."""

import json
import math
import random
from collections import Counter

import pandas as pd
import pytest
from django.test import Client

from analysis.evidence.data_version import data_version
from analysis.evidence.table import Scope
from analysis.evidence.votes import read_votes
from analysis.sample_size.planted_votes import draw_vote
from evenhand.errors import InputError
from evenhand.importing.dataset import import_dataset
from evenhand.importing.loading import load_study
from evenhand.importing.revisions import revise_study
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Study
from surveys.fielding.revision import discard_pilot_answers
from surveys.models import Assignment
from surveys.simulation import finished_rehearsal
from tests.api.calling import member
from tests.dashboard.design.design_forms import errors, submit
from tests.factories import make_definition, make_study
from tests.importing.reports import run
from tests.surveys.test_votes import ALONE, THREE, votes_alone
from tests.visitor import Visitor

pytestmark = pytest.mark.django_db
BOTH = {"conditions": THREE, "comparisons": {"blocks": 2}, "issue_keys": ["bridge"], "blocks": 5}


def field(people=3):
    """Let some people finish, and one leave at their second pair."""
    for seed in range(people):
        Visitor(Client(), seed).open("/s/town/").finish()
    Visitor(Client()).open("/s/town/").advance_to("Comparison 2")


def tables(folder):
    return {path.name: path.read_text() for path in folder.glob("*.csv") if path.stem != "codebook"}


@pytest.mark.slow
@pytest.mark.parametrize("design", [ALONE, BOTH], ids=["alone", "both"])
def test_the_export_holds_the_votes_and_is_read_back(design, tmp_path):
    make_study(**design)
    field()
    run("export", "town", "--out", tmp_path / "town", "--keep-personal")
    votes, pairs, rated = (
        pd.read_csv(tmp_path / f"town/{name}.csv") for name in ("votes", "pairwise_blocks", "assignments")
    )
    assert list(votes)[:7] == ["participant", "side", "issue", "prompt", "left", "right", "winner"]
    assert (len(votes), len(pairs), len(rated)) == (7, 8, 4 * design["blocks"])
    assert "Which response is better?" in (tmp_path / "town/codebook.md").read_text()

    import_dataset(tmp_path / "town", "copy")
    run("export", "copy", "--out", tmp_path / "copy", "--keep-personal")
    assert tables(tmp_path / "copy") == tables(tmp_path / "town")
    assert all(": 0 added" in line for line in import_dataset(tmp_path / "town", "town")[1:])

    (tmp_path / "town/checksums.sha256").unlink()
    for edited, fault in [(votes[1:], "the vote"), (votes.assign(winner="A"), "the winner and tie")]:
        edited.to_csv(tmp_path / "town/votes.csv", index=False)
        with pytest.raises(InputError, match=fault):
            import_dataset(tmp_path / "town", "edited")


@pytest.mark.slow
def test_the_api_the_pages_and_the_data_version_follow_the_votes(client):
    study = votes_alone(quality={"exclude": False})
    visitor = Visitor(Client()).open("/s/town/").advance_to("Comparison 1")
    before = data_version(study)
    visitor.advance(vote="neither")
    assert data_version(study) != before

    api = member("olive", "owner", study)
    (row,) = api.rows("town/votes/?excluded=false")
    assert (row["participant"], row["winner"], row["tie"]) == (
        study.participants.get().pseudonym,
        "tie",
        "neither",
    )
    assert api.rows("town/votes/?excluded=true") == api.rows("town/ratings/") == []
    assert json.loads(run("status", "town", "--json"))["votes"]["real"] == 1
    client.force_login(api.user)
    for page, text in {
        "": "When every side has voted enough",
        "monitor/": "Votes per pair",
        "planning/": "this study has votes alone",
        "design/": "Each participant votes on 2 pairs",
        "quality/": "Quality",
    }.items():
        assert text in client.get(f"/studies/town/{page}").text, page


def test_the_form_sets_the_votes_and_takes_them_away(client):
    study = load_study(ApprovalSpec.model_validate(make_definition()))
    client.force_login(member("olive", "owner", study).user)
    url = "/studies/town/design/basics/"
    assert "neither rate nor vote" in errors(submit(client, url, blocks="0"))["blocks"]
    submit(client, url, blocks="0", **{"comparisons-blocks": "3", "comparisons-text": "Which is fairer?"})
    assert Study.objects.get().approval.comparisons.model_dump() == {"blocks": 3, "text": "Which is fairer?"}
    submit(client, url, blocks="2", **{"comparisons-blocks": "0", "comparisons-text": ""})
    assert "comparisons" not in json.loads(Study.objects.get().definition)


def test_the_question_freezes_and_a_rename_reaches_the_votes():
    study = votes_alone(issue_keys=["bridge"])
    field(0)
    with pytest.raises(InputError, match=r"comparisons\.text"):
        revise_study(study, {"comparisons": {"blocks": 2, "text": "Which is kinder?"}}, None)
    renamed = study.definition.replace('"bridge"', '"crossing"')
    study = load_study(ApprovalSpec.model_validate_json(renamed))
    assert list(read_votes(Scope(study, ["real"]))["issue"]) == ["crossing"]


def test_discarding_a_pilot_erases_its_votes():
    study = votes_alone()
    Study.objects.update(state="pilot", frozen_at=None)
    Visitor(Client()).open("/s/town/").finish()
    assert len(read_votes(Scope(study, ["pilot"]))) == 2
    Study.objects.update(state="paused")
    discard_pilot_answers(study)
    assert not Assignment.objects.exists()


@pytest.mark.slow
@pytest.mark.parametrize("design", [ALONE, BOTH], ids=["alone", "both"])
def test_a_rehearsal_casts_the_planted_votes(design):
    study = make_study(**design | {"issue_keys": ["bridge"]})
    said = run("simulate", "town", "--participants", 40, "--effect", 0.6)
    assert "Log strength" in said and "votes on a pair of conditions" in said
    assert ("a stimulus was rated" in said) == bool(design["blocks"])
    strength = {(r["side"], r["condition"]): r["strength"] for r in finished_rehearsal(study)["planted"]}
    votes = read_votes(Scope(study, ["simulated"]))
    decided = votes[votes["winner"] != "tie"]
    stronger_won = [
        (strength[v.side, v.left] > strength[v.side, v.right]) == (v.winner == "left")
        for v in decided.itertuples()
    ]
    assert len(votes) >= 80 and sum(stronger_won) > 0.7 * len(decided)
    assert not votes["excluded"].any()


def test_drawn_votes_have_davidsons_chances():
    rng, stronger = random.Random(0), math.exp(5 * 0.2)
    drawn = Counter(draw_vote(rng, 0.7, 0.5) for _ in range(20_000))
    total = stronger + 1 + 0.5 * math.sqrt(stronger)
    assert [drawn["left"] / 20_000, drawn["right"] / 20_000] == pytest.approx(
        [stronger / total, 1 / total], abs=0.01
    )


def test_what_needs_ratings_says_so_of_votes_alone():
    votes_alone()
    field(0)
    for words in (["plan", "town"], ["compare", "town", "hidden-ash", "hidden-elm"]):
        with pytest.raises(InputError, match="has votes alone"):
            run(*words)
