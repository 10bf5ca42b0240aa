"""schemathesis on loopback. No worker runs and no endpoint is allowed, so nothing is called."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from evenhand.api.openapi import openapi_document
from evenhand.ledger.operations import work_off_operations
from evenhand.studies.models import AllowedEndpoint, Attempt
from tests.api.calling import member
from tests.api.populated import labelled_audit, rated_study

EXAMPLES = os.environ.get("FUZZ_EXAMPLES", "8")
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.mark.service
@pytest.mark.parametrize("make_study", [rated_study, labelled_audit])
def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(
    live_server, settings, tmp_path, make_study
):
    settings.API_REQUESTS_A_MINUTE = 10**6
    study = make_study()
    api, attempts = member("olive", "owner", study), Attempt.objects.count()
    report, export = api.get(f"{study.slug}/results/"), api.post(f"{study.slug}/exports/")
    work_off_operations()
    estimate = study.operations.create(kind="estimate", key="never worked on")
    ids = {"results": report.json()["id"], "exports": export.json()["id"], "runs": estimate.token}

    config = f'[parameters]\n"path.slug" = "{study.slug}"\n'
    for path in openapi_document()["paths"]:
        if "{id}" in path:
            real = f'"path.slug" = "{study.slug}", "path.id" = "{ids[path.split("/")[5]]}"'
            config += f'[[operations]]\ninclude-path = "{path}"\nparameters = {{ {real} }}\n'
    (tmp_path / "schemathesis.toml").write_text(config)
    result = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{live_server.url}/api/v1/schema/"),
            *("--header", f"Authorization: Bearer {api.token}", "--checks", CHECKS, "--seed", "1"),
            *("--phases", "examples,fuzzing", "--max-examples", EXAMPLES, "--no-color"),
            *("--generation-database", "none", "--suppress-health-check", "all", "--report", "har"),
            *("--report-har-path", "calls.json"),
        ],
        cwd=tmp_path,
        env={**os.environ, "NO_PROXY": "*"},
        capture_output=True,
        text=True,
        timeout=60 * int(EXAMPLES),
    )

    assert result.returncode == 0, result.stdout + result.stderr
    calls = json.loads((tmp_path / "calls.json").read_text())["log"]["entries"]
    print(f"{len(calls)} requests")
    served = {
        urlsplit(c["request"]["url"]).path.split("/")[-2] for c in calls if c["response"]["status"] < 300
    }
    own = {"ratings", "open"} if study.kind == "approval" else {"verdicts", "labels"}
    assert served >= {study.slug, "responses", "runs", "exports", "download", *ids.values(), *own}
    assert not AllowedEndpoint.objects.exists() and Attempt.objects.count() == attempts
