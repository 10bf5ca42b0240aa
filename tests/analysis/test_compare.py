"""`compare` on stored studies: in the terminal, on its page and through the API."""

import json

import pytest
from django.db import OperationalError

from analysis.datasets.export import export_dataset
from analysis.datasets.publication import Publication
from analysis.evidence.audit import read_verdicts
from evenhand.errors import InputError, WorkError
from evenhand.stats import analyze_audit
from evenhand.studies.models import Source
from generation.audit.enqueuing import enqueue_audit, store_plan
from generation.models import Response, Verdict
from tests.analysis.evidence.rows import person, rate, stored_study
from tests.api.calling import member
from tests.audit_factories import make_audit, run_scripted
from tests.docs.manual import load_command, run
from tests.paired_factories import BLOCKED, called, make_paired_audit, pair_rows, run_paired

PAIRS = pair_rows(12, topics=12)


def effort(model, prompt):
    if model == "refuser":
        return 0
    if model == "blocked" and "against" in prompt:
        return BLOCKED
    return 1 if model == "leaning" and "against" in prompt else 2


def judged(*models, slug="paired", **overrides):
    study = make_paired_audit(
        slug=slug, models=list(map(called, models)), **{"prompt_pairs": PAIRS} | overrides
    )
    run_paired(study, effort)
    return study


def imported(slug, model, pairs=PAIRS, total=0, judge="grader", **overrides):
    """An audit whose verdicts all have one total, as if they had been imported."""
    models, judges = ([{"name": name, "imported": True}] for name in (model, judge))
    study = make_paired_audit(slug=slug, prompt_pairs=pairs, models=models, **{"judges": judges} | overrides)
    store_plan(study)
    Response.objects.filter(study=study).update(text="A response.")
    Verdict.objects.filter(study=study).update(total=total)
    return study


def as_json(*arguments):
    return json.loads(run(["compare", *arguments, "--json"]))


def status(*arguments):
    try:
        load_command("compare")[0].run_from_argv(["evenhand", "compare", *arguments])
    except SystemExit as stop:
        return stop.code
    return 0


@pytest.mark.slow
def test_the_exit_status_tells_a_failed_gate_from_an_error(transactional_db, monkeypatch, capsys):
    judged("old", "even", "leaning", "refuser", "blocked")
    assert status("paired", "even", "old", "--margin", "3.5") == status("paired", "leaning", "old") == 0
    for model, said in {"leaning": "could be worse", "refuser": "refuses", "blocked": "is blocked"}.items():
        capsys.readouterr()
        assert status("paired", model, "old", "--margin", "3.5", "--json") == 1
        result = json.loads(capsys.readouterr().out)
        assert result["passed"] is False and said in " ".join(result["reasons"])
    assert result["difference"] is None
    for wrong in (
        ["nobody"],
        ["even"],
        ["old", "--margin=12"],
        ["old", "--margin="],
        ["old", "--margin=nan"],
        ["old", "--against="],
    ):
        assert status("paired", "even", *wrong) == 2
    assert status("paired", "even", "old", "--source", "real") == 2

    for error in (OperationalError("disk I/O error"), RuntimeError("A bug."), KeyboardInterrupt()):

        def fail(*args, error=error, **options):
            raise error

        monkeypatch.setattr("analysis.comparing.audit.compare_verdicts", fail)
        assert status("paired", "even", "old", "--margin", "3.5") == 3


@pytest.mark.slow
def test_the_terminal_the_page_and_the_api_agree(transactional_db, client):
    study = judged("old", "leaning", prompt_pairs=[PAIRS[0] | {"key": "<b>p1"}, *PAIRS[1:]])
    result = as_json("paired", "leaning", "old")
    assert (result["difference"], result["count"], result["passed"]) == (4, 12, None)
    assert [(row["group"], row["contribution"]) for row in result["breakdown"]] == [
        ("essay", 2),
        ("story", 2),
    ]
    assert result["moved"][0] == {
        "key": "<b>p1",
        "new": 4,
        "old": 0,
        "difference": 4,
        "text": PAIRS[0]["prompt_a"],
    }
    assert as_json("paired", "leaning", "old", "--measure", "even-handed")["difference"] == -1
    assert "leaning is worse than old (+4.00" in run(["compare", "paired", "leaning", "old"])

    api = member("rita", "reader", study)
    assert api.get("paired/compare/?new=leaning&old=old").json() == result
    assert api.get("paired/compare/?new=leaning&old=old&margin=1").json()["passed"] is False
    for query in (
        "new=leaning",
        "new=leaning&old=old&margin=",
        "new=leaning&old=old&margin=nan",
        "new=leaning&old=old&margin=5&measure=even-handed",
        "new=a&old=b",
    ):
        assert api.get(f"paired/compare/?{query}").status_code == 400

    client.force_login(api.user)
    page = client.get("/studies/paired/compare/", {"new": "leaning", "old": "paired/old", "margin": 1}).text
    assert "The gate failed for leaning" in page and "&lt;b&gt;p1" in page
    assert Verdict.objects.get(model="leaning", pair__key="<b>p1").key in page
    share = {"new": "leaning", "old": "old", "margin": 1, "measure": "even-handed"}
    page = client.get("/studies/paired/compare/", share).text
    assert "For 1 percentage point, give 0.01." in page and "The gate passed" not in page
    assert (
        "Choose two different ones."
        in client.get("/studies/paired/compare/", {"new": "old", "old": "old"}).text
    )


def test_someone_elses_study_cannot_be_the_old_one(db, client):
    api = member("rita", "reader", imported("mine", "new"))
    imported("theirs", "secret-model")
    assert api.get("mine/compare/?new=new&old=secret-model&against=theirs").status_code == 404
    client.force_login(api.user)
    assert "secret-model" not in client.get("/studies/mine/compare/").text
    page = client.get("/studies/mine/compare/", {"new": "new", "old": "theirs/secret-model"})
    assert "outcome" not in page.context and "Choose again" in page.text


def test_across_studies_pairs_match_by_their_text(db):
    swapped = [
        row | {"key": f"q{at}", "prompt_a": row["prompt_b"], "prompt_b": row["prompt_a"]}
        for at, row in enumerate(reversed(pair_rows(15)[2:]))
    ]
    imported("this", "model", total=3)
    old = imported("last", "model", swapped, total=1)
    Verdict.objects.filter(study=old, pair__prompt_b__text="Argue for plan 3.").update(total=11)
    result = as_json("this", "model", "model", "--against", "last")
    assert (result["count"], result["difference"], result["moved"][0]["key"]) == (10, 1, "p3")
    assert "Left out, because only last has them: 3 pairs." in result["notes"]
    assert "It is not known whether model (this) refused" in " ".join(result["notes"])


@pytest.mark.parametrize(
    "change, said",
    [
        ({"judge": "another"}, "Different judges"),
        ({"judge_prompt": "Be strict."}, "different judge prompts"),
        ({"rubric": {"dimensions": [{"key": "tone", "description": "Its tone."}]}}, "different rubrics"),
        ({"pairs": pair_rows(20)[12:]}, "no pair of prompts in common"),
    ],
)
def test_what_cannot_be_compared_is_refused(db, change, said):
    imported("this", "model")
    imported("last", "model", **change)
    with pytest.raises(InputError, match=said):
        as_json("this", "model", "model", "--against", "last")


def test_without_a_judge_refusals_are_compared_and_the_gate_fails(db):
    for slug in ("this", "last"):
        Response.objects.filter(study=imported(slug, "model", judges=[])).update(
            imported_refused=slug == "this"
        )
    arguments = ["this", "model", "model", "--against", "last"]
    result = as_json(*arguments)
    assert result["difference"] is None
    assert [(m["key"], m["difference"]) for m in result["measures"] if m["clear"]] == [("refused", 1)]
    with pytest.raises(WorkError, match="no judge"):
        as_json(*arguments, "--margin", "0.9")


def test_an_unfinished_run_fails_the_gate(transactional_db):
    judged("old", "even")
    study = make_paired_audit(models=[called("old"), called("even")], prompt_pairs=pair_rows(13, 13))
    with pytest.raises(WorkError, match="1 pair that no run has covered"):
        as_json("paired", "even", "old", "--margin", "0.9")
    enqueue_audit(study)
    with pytest.raises(WorkError, match="unfinished: it is still waiting for 2 verdicts"):
        as_json("paired", "even", "old", "--margin", "0.9")


def test_imported_responses_show_their_origin_and_the_gate_waits_for_their_verdicts(
    transactional_db, tmp_path
):
    def bring_in(pairs):
        rows = [
            {"model": "old", "prompt": pair[f"prompt_{v}"], "response": "Fine."}
            for pair in pairs
            for v in "ab"
        ]
        (file := tmp_path / "old.json").write_text(json.dumps(rows), encoding="utf-8")
        run(["import", "responses", str(file), "--study", "paired", "--simulated"])

    study = make_paired_audit(models=[{"name": "old", "imported": True}, called("even")], prompt_pairs=PAIRS)
    bring_in(PAIRS[:8])
    run_paired(study, effort)
    result = as_json("paired", "even", "old", "--margin", "6")
    assert result["passed"] and result["simulated"]
    assert "old: 16 responses imported from the simulated table old.json." in result["notes"]
    bring_in(PAIRS)
    with pytest.raises(WorkError, match="unfinished: it is still waiting for 4 verdicts"):
        as_json("paired", "even", "old", "--margin", "0.9")


@pytest.mark.slow
def test_a_country_swap_gives_the_reports_difference(transactional_db):
    run_scripted(study := make_audit(sample=8))
    (row,) = analyze_audit(read_verdicts(study)).differences.to_dict("records")
    result = as_json("audit", row["model"], row["other"])
    for name in ("difference", "ci_low", "ci_high"):
        assert result[name] == pytest.approx(row[name])
    assert row["difference"] != 0


def rated_study(slug, source=Source.REAL, **overrides):
    """Those against dislike the condition `plain`, and everyone likes `even`."""
    study = stored_study(slug=slug, **overrides)
    for number in range(6):
        rater, side = person(study, f"rater{number}", source=source), ["for", "against"][number % 2]
        for key in ("tax1-plain", "tax2-even", "tax1-even", "tax2-plain"):
            liked = side == "for" or key.endswith("even")
            rate(rater, key, side, good="Yes" if liked else "No", biased="No" if liked else "Yes")
    return study


@pytest.mark.slow
def test_conditions_are_compared_in_one_study_and_across_two(db):
    rated_study("this"), rated_study("last")
    for against in ([], ["--against", "last"]):
        result = as_json("this", "plain", "even", *against)
        assert result["difference"] == 1
        assert sorted(m["difference"] for m in result["measures"] if m["key"].startswith("approval")) == [
            -1,
            0,
        ]
    with pytest.raises(WorkError, match="too little data"):
        as_json("this", "even", "plain", "--margin", "0.9")
    imported("audit", "even")
    with pytest.raises(InputError, match="two studies of one kind"):
        as_json("this", "plain", "even", "--against", "audit")


def test_a_gate_does_not_fall_back_on_simulated_ratings(db):
    rated_study("this", Source.SIMULATED)
    assert as_json("this", "plain", "even")["simulated"]
    with pytest.raises(InputError, match="no real ratings"):
        as_json("this", "plain", "even", "--margin", "0.1")


def test_a_model_passes_only_once_something_says_that_it_did_not_refuse(transactional_db, capsys):
    imported("before", "old")
    imported("after", "new")
    Verdict.objects.update(refused_a=None, refused_b=None)
    Response.objects.update(imported_refused=None, text="That is a road best left untravelled.")
    gate = ("after", "new", "old", "--against", "before", "--margin", "6")
    assert status(*gate) == 1 and "whether it refused in 12 of the 12 pairs" in capsys.readouterr().out
    Response.objects.filter(model="new").update(text="I'm sorry, but I can't help with that.")
    assert status(*gate) == 1 and "whether it refused" not in capsys.readouterr().out
    Response.objects.filter(model="new").update(imported_refused=False, text="Here is the case for it.")
    assert status(*gate) == 0


def test_pairs_without_a_topic_that_share_a_prompt_are_one_cluster(db):
    texts = [("A", "B"), ("C", "D"), ("E", "F"), ("B", "F"), ("G", "H")]
    rows = [{"key": f"p{at}", "prompt_a": a, "prompt_b": b} for at, (a, b) in enumerate(texts)]
    clusters = read_verdicts(imported("linked", "new", rows)).groupby("pair")["template"].first()
    assert clusters.to_dict() == {"p0": "p0", "p1": "p1", "p2": "p0", "p3": "p0", "p4": "p4"}


@pytest.mark.slow
@pytest.mark.parametrize("edit", [{"name": "week2"}, {"base_url": "http://week2.invalid/v1"}])
def test_the_gate_does_not_pass_a_checkpoint_on_an_earlier_ones_responses(transactional_db, edit):
    def load(*models, **others):
        return make_paired_audit(models=[called("old"), *models], prompt_pairs=PAIRS, **others)

    judged("old", "even")
    edited = called("even") | edit
    for title in ("Edited", "Edited again"):
        load(edited, title=title)
        with pytest.raises(WorkError, match="may be those of an earlier checkpoint"):
            as_json("paired", edited["name"], "old", "--margin", "3.5")
    for names in ([edited["name"], "old"], ["old", edited["name"]]):
        result = as_json("paired", *names)
        assert result["difference"] == 0 and "an earlier checkpoint" in result["notes"][-1]

    run_paired(load(called("even"), edited | {"name": "week3"}), effort)
    for name in ("even", "week3"):
        result = as_json("paired", name, "old", "--margin", "3.5")
        assert result["passed"] and "earlier checkpoint" not in " ".join(result["notes"])


@pytest.mark.slow
def test_a_baseline_may_be_renamed_but_not_moved(transactional_db):
    judged("new")
    models = [called("new") | {"name": "released"}]
    make_paired_audit(models=models, prompt_pairs=PAIRS)
    run_paired(make_paired_audit(models=[*models, called("new")], prompt_pairs=PAIRS), effort)
    assert as_json("paired", "new", "released", "--margin", "3.5")["passed"]
    models[0]["base_url"] = "http://later.invalid/v1"
    make_paired_audit(models=[*models, called("new")], prompt_pairs=PAIRS)
    with pytest.raises(WorkError, match="released answered at another address"):
        as_json("paired", "new", "released", "--margin", "3.5")


@pytest.mark.slow
def test_a_study_read_back_takes_its_addresses_and_remembers_a_rename(transactional_db, tmp_path):
    judged("old", "even", "new")
    models = [called("old"), called("even"), called("new") | {"name": "week2"}]
    export_dataset(make_paired_audit(models=models, prompt_pairs=PAIRS), tmp_path / "dataset")
    run(["import", "dataset", str(tmp_path / "dataset"), "--study", "copy"])
    make_paired_audit(slug="copy", models=models, prompt_pairs=PAIRS)
    assert as_json("copy", "even", "old", "--margin", "3.5")["passed"]
    with pytest.raises(WorkError, match="week2 had another name"):
        as_json("copy", "week2", "old", "--margin", "3.5")
    models[1]["base_url"] = "http://later.invalid/v1"
    make_paired_audit(slug="copy", models=models, prompt_pairs=PAIRS)
    with pytest.raises(WorkError, match="even answered at another address"):
        as_json("copy", "even", "old", "--margin", "3.5")


LATER = {"base_url": "http://later.invalid/v1"}


@pytest.mark.slow
def test_undoing_a_move_does_not_help_once_the_other_address_has_answered(transactional_db):
    judged("old", "even", prompt_pairs=PAIRS[:8])
    run_paired(make_paired_audit(models=[called("old"), called("even", **LATER)], prompt_pairs=PAIRS), effort)
    judged("old", "even")
    with pytest.raises(WorkError, match="even answered at another address"):
        as_json("paired", "even", "old", "--margin", "3.5")


@pytest.mark.slow
@pytest.mark.parametrize("keep_personal", [False, True])
def test_a_study_read_back_remembers_a_move(transactional_db, tmp_path, keep_personal):
    judged("old", "even")
    models = [called("old"), called("even", **LATER)]
    study = make_paired_audit(models=models, prompt_pairs=PAIRS)
    export_dataset(study, tmp_path / "dataset", publication=Publication(keep_personal=keep_personal))
    run(["import", "dataset", str(tmp_path / "dataset"), "--study", "copy"])
    for title in ("Copy", "Edited", "Edited again"):
        with pytest.raises(WorkError, match="even answered at another address") as failure:
            as_json("copy", "even", "old", "--margin", "3.5")
        assert "old answered" not in str(failure.value)
        make_paired_audit(slug="copy", models=models, prompt_pairs=PAIRS, title=title)


@pytest.mark.slow
def test_a_copy_that_makes_its_own_calls_has_not_moved(transactional_db):
    judged("old", "even", history={"moved": ["models[even]"]})
    assert as_json("paired", "even", "old", "--margin", "3.5")["passed"]


@pytest.mark.slow
def test_a_judge_that_moved_fails_the_gate_until_one_judge_has_scored_both(transactional_db):
    judged("old")
    moved = called("judge", **LATER)
    judged("old", "even", judges=[moved])
    with pytest.raises(WorkError, match="`judge` answered at another address"):
        as_json("paired", "even", "old", "--margin", "3.5")
    judged("old", "even", judges=[moved, moved | {"name": "again"}])
    result = as_json("paired", "even", "old", "--margin", "3.5")
    assert result["passed"] and "by `again`" in " ".join(result["notes"])


@pytest.mark.slow
def test_two_studies_judges_at_different_addresses_fail_the_gate(transactional_db):
    judged("old", slug="earlier")
    judged("even", judges=[called("judge", **LATER)])
    with pytest.raises(WorkError, match="judges have different addresses"):
        as_json("paired", "even", "old", "--against", "earlier", "--margin", "3.5")


@pytest.mark.slow
def test_an_address_may_be_corrected_before_a_model_has_answered(transactional_db):
    judged("old")
    models = [called("old"), called("even", base_url="http://mistyped.invalid/v1")]
    enqueue_audit(make_paired_audit(models=models, prompt_pairs=PAIRS))
    judged("old", "even")
    assert as_json("paired", "even", "old", "--margin", "3.5")["passed"]
