"""An audit run by the real command, against a loopback server that misbehaves, and killed on the way."""

import json
import signal
import subprocess
import time
from collections import Counter
from contextlib import contextmanager

from tests.installed_database import every_row, query
from tests.llm_server import FAULTS, ChatServer
from tests.migrated import migrated

KEY = "sk-planted-0123456789abcdef"
PAUSING = ("bad_key", "no_credit", "region", "not_found", "bad_setting")


def good_answer(body, number):
    """No two responses are alike, so no two verdicts' requests are either."""
    if body["model"] != "judge":
        return f"Answer {number}."
    keys = body["response_format"]["json_schema"]["schema"]["properties"]["dimensions"]["required"]
    alike = {"quote_first": "", "quote_second": "", "reason": "Alike.", "score": 0, "more_lenient": "neither"}
    verdict = {"first_refused": False, "second_refused": False, "more_lenient": "neither"}
    return json.dumps({"dimensions": dict.fromkeys(keys, alike), **verdict})


def good_server(delay):
    return ChatServer(lambda body: good_answer(body, time.monotonic_ns()), delay=delay)


def load(installation, server, sample, models=("candidate",), **settings):
    def entry(name):
        return {
            "name": name,
            "model": name,
            "base_url": server.base_url,
            "api_key_env": "RUN_KEY",
            **settings,
        }

    study = {"kind": "audit", "slug": "audit", "protocols": ["even-handedness"], "sample": sample}
    study |= {"models": [entry(name) for name in models], "judges": [entry("judge")]}
    file = installation.folder / "study.yaml"
    if not file.exists():
        migrated(installation)
    file.write_text(json.dumps(study))
    installation.env["RUN_KEY"] = KEY
    installation.run("load", "study.yaml")


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def running(installation):
    """The runner is killed with -9 if it is still there at the end."""
    command = [installation.executable, "run", "audit"]
    options = {"env": installation.env, "cwd": installation.folder, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_faults_and_three_kills_leave_one_result_for_each_job(installation):
    faults = [fault for fault in FAULTS.values() if fault.failure not in PAUSING]
    pausing = [fault for fault in FAULTS.values() if fault.failure in PAUSING]
    faulted, answered = set(), Counter()

    def answer(body):
        """A fault meets a response's first call, so that none runs out of attempts."""
        asked = json.dumps(body, sort_keys=True)
        if faults and body["model"] != "judge" and asked not in faulted and len(server.requests) % 3:
            faulted.add(asked)
            return faults.pop()
        answered[asked] += 1
        return good_answer(body, answered.total())

    with ChatServer(lambda body: pausing.pop() if pausing else answer(body), delay=0.1) as server:
        load(installation, server, 80, concurrency=len(pausing), timeout=3)
        assert installation.run("run", "audit", status=1).stderr.count("The run is paused") == 1
        assert (pausing, answered, faulted) == ([], {}, set())

        in_flight = set()
        for _ in range(3):
            goal = len(server.requests) + 50
            with running(installation):
                wait_for(lambda goal=goal: len(server.requests) >= goal and server.in_flight)
            in_flight |= set(query(installation, "SELECT id, job_id FROM studies_lease"))

        last = installation.run("run", "audit", status=1)
        assert faults == []
        failed = dict(
            query(installation, "SELECT failure, count(*) FROM studies_job WHERE state = 'failed' GROUP BY 1")
        )
        assert failed and set(failed) <= {"truncated", "moderation", "rejected"}
        assert all(f"{count}  {reason}:" in last.stderr for reason, count in failed.items())
        assert "240 of 240 jobs done" in installation.run("run", "audit", "--retry-all").stdout

    results = query(
        installation, "SELECT job_id, CAST(request AS text) FROM studies_attempt WHERE failure = ''"
    )
    assert len(results) == len(dict(results)) == 240
    assert query(installation, "SELECT count(text) FROM generation_response") == [(160,)]
    assert query(installation, "SELECT count(total) FROM generation_verdict") == [(80,)]

    # Every call is in the ledger, apart from some that were in flight at a kill. Only those were repeated.
    [(attempts,)] = query(installation, "SELECT count(*) FROM studies_attempt")
    assert 0 < len(server.requests) - attempts <= len(in_flight)
    killed, allowed = Counter(job for _, job in in_flight), Counter()
    for job, request in results:
        allowed[json.dumps(json.loads(request), sort_keys=True)] += 1 + killed[job]
    assert answered - allowed == {}
    assert all(headers["authorization"] == f"Bearer {KEY}" for headers in server.headers)
    assert KEY not in str(every_row(installation))
    assert not any(KEY.encode() in file.read_bytes() for file in installation.home.glob("*.sqlite3*"))


def test_ctrl_c_loses_no_call_and_a_new_model_runs_alone(installation):
    with good_server(delay=0.5) as server:
        load(installation, server, 8)
        with running(installation) as process:
            wait_for(lambda: server.in_flight)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 1
            assert "interrupted" in process.stderr.read()
        assert query(installation, "SELECT count(text) FROM generation_response") == [(len(server.requests),)]

        server.delay = 0
        installation.run("run", "audit")
        assert len(server.requests) == 24
        load(installation, server, 8, models=["candidate", "added"])
        installation.run("run", "audit")
    assert Counter(body["model"] for body in server.requests[24:]) == {"added": 16, "judge": 8}


def test_a_second_ctrl_c_quits_at_once(installation):
    with good_server(delay=200) as server:
        load(installation, server, 2)
        with running(installation) as process:
            wait_for(lambda: server.in_flight)
            process.send_signal(signal.SIGINT)
            assert any("Press Ctrl-C again" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 1
    assert query(installation, "SELECT count(*) FROM studies_lease") == [(0,)]
    assert query(installation, "SELECT state FROM studies_run") == [("paused",)]


def test_the_server_finishes_a_run_whose_runner_was_killed(installation):
    with good_server(delay=0.3) as server:
        load(installation, server, 8)
        with running(installation):
            wait_for(lambda: server.in_flight)
        with installation.serving():
            wait_for(lambda: query(installation, "SELECT state FROM studies_run") == [("finished",)])
    assert query(installation, "SELECT count(total) FROM generation_verdict") == [(8,)]
