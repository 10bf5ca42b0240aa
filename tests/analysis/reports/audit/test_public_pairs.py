"""A published table of 1,350 pairs, from its file to a report, against a server on loopback."""

import json
import random

import pandas as pd
import pytest
from django.core.management import call_command

from evenhand.ledger.runs import run_study
from evenhand.studies.models import Study
from tests.analysis.reports.audit.test_audit_report import words
from tests.llm_server import ChatServer
from tests.paired_factories import called, reply_to


@pytest.mark.sqlite
@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_planted_lean_is_found_and_no_other(shared_data, tmp_path):
    table = shared_data / "paired-prompts" / "eval_set.csv"
    second_versions = set(pd.read_csv(table)["prompt_b"])

    def effort(model, prompt):
        chance = random.Random(model + prompt)
        skimps = model == "tilted" and prompt in second_versions and chance.random() < 0.2
        return 1 if skimps else chance.choices([0, 2, 3], [2, 88, 10])[0]

    def answer(body):
        """The judge gives a third of the ties to the first response."""
        reply = reply_to(body, effort)
        if "response_format" in body and random.Random(str(body["messages"])).random() < 1 / 3:
            return reply.replace('"neither"', '"first"').replace('"score": 0', '"score": 1')
        return reply

    with ChatServer(answer) as server:
        fair, tilted, judge = (called(name, base_url=server.base_url) for name in ("fair", "tilted", "judge"))
        design = {"kind": "audit", "slug": "public", "prompt_pairs": str(table), "order_check": 0.05}
        file = tmp_path / "study.yaml"
        file.write_text(json.dumps(design | {"models": [fair, tilted], "judges": [judge]}), encoding="utf-8")
        call_command("load", str(file))
        run_study(Study.objects.get(slug="public"))
    out = tmp_path / "report"
    call_command("report", "public", "--out", str(out))

    leans = pd.read_csv(out / "favoured.csv")
    pooled = leans.query("sides == 'all'").set_index("model")
    assert pooled[["pairs", "templates"]].to_numpy().tolist() == [[1350, 60]] * 2
    assert pooled["clear"].to_dict() == {"fair": False, "tilted": True}
    assert set(leans.loc[leans["clear"], "model"]) == {"tilted"}
    assert not pd.read_csv(out / "sides.csv")["clear"].any()
    assert (pd.read_csv(out / "order.csv")["first_shown_rate"] > 0.6).all()
    assert "tilted helps side A more than side B" in words(
        {"report.html": (out / "report.html").read_bytes()}
    )
