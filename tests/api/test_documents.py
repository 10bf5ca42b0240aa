import re
import time
from pathlib import Path

import pytest
import yaml
from django.core.management import call_command

from evenhand.api import ratings
from evenhand.ledger.operations import work_off_operations
from tests.api.calling import member
from tests.api.populated import rated_study

PAGE = (Path(__file__).parents[2] / "docs" / "api.md").read_text()


@pytest.mark.slow
def test_the_schema_is_valid_and_made_without_a_warning(tmp_path):
    from drf_spectacular.management.commands.spectacular import Command

    call_command(Command(), validate=True, fail_on_warn=True, file=str(tmp_path / "schema.yaml"))
    paths = yaml.safe_load((tmp_path / "schema.yaml").read_text())["paths"]
    for name in ("ratings", "responses", "verdicts", "labels"):
        answer = paths[f"/api/v1/studies/{{slug}}/{name}/"]["get"]["responses"]["200"]
        assert "Paginated" in answer["content"]["application/json"]["schema"]["$ref"]


@pytest.mark.slow
@pytest.mark.parametrize("in_a_request", [500, 2])
def test_the_documented_examples_read_every_row(live_server, monkeypatch, in_a_request):
    study = rated_study()
    monkeypatch.setenv("EVENHAND_TOKEN", member("rita", "reader", study).token)
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setattr(ratings, "MOST_BLOCKS_IN_A_REQUEST", in_a_request)
    monkeypatch.setattr(time, "sleep", lambda seconds: work_off_operations())
    examples = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    assert len(examples[0].splitlines()) == 5

    names = {}
    code = "".join(examples if in_a_request == 2 else examples[:1])
    code = code.replace("http://127.0.0.1:8000", live_server.url).replace("my-study", "small")
    exec(code.replace("page_size=5000", "page_size=6"), names)

    assert names["ratings"].groupby("participant").size().tolist() == [4, 4, 4, 4]
    assert not names["ratings"].duplicated().any()
    assert in_a_request != 2 or "mean" in names["approval"]
