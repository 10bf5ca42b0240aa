"""A server with an https address, reached as its proxy and its health check reach it."""

import contextlib
import os
import re
import signal
import sys

import httpx
import pytest

from tests.installation import Installation
from tests.migrated import migrated
from tests.services import Postgres

PUBLIC = "https://survey.example.org"
PROXIED = {"Host": "survey.example.org", "X-Forwarded-Proto": "https"}
MARKER = "marmalade"
# The command, with a page that fails after Django has handed it to granian.
FAILING_STREAM = f"""#!{sys.executable}
from django.http import StreamingHttpResponse
from evenhand import cli
from evenhand.server import serving

def application(environ, start_response):
    start_response("200 OK", [])
    if environ["PATH_INFO"] == "/healthz":
        return [b"ok"]
    if environ["PATH_INFO"] == "/stream":
        return StreamingHttpResponse(map(int, ["1", environ["QUERY_STRING"]]))
    raise ValueError("first line\\n    " + environ["QUERY_STRING"])

serving.load_application = lambda pulse: application
if __name__ == "__main__":
    cli.main()
"""


def health(installation):
    answer = httpx.get(f"{installation.url}/healthz", trust_env=False, timeout=60)
    return answer.status_code, answer.text


def test_the_deployment_checks_pass_only_with_https(installation):
    installation.run("check", "--deploy", "--fail-level", "WARNING", status=1)
    installation.env["EVENHAND_PUBLIC_URL"] = PUBLIC
    assert "no issues (2 silenced)" in installation.run("check", "--deploy", "--fail-level", "WARNING").stdout


@pytest.mark.parametrize("key", ["change-me", "ab" * 40, "django-insecure-" + "0123456789" * 5])
def test_a_weak_secret_key_is_refused(installation, key):
    installation.env["EVENHAND_SECRET_KEY"] = key
    message = installation.run("serve", status=2).stderr
    assert "too easy to guess" in message
    assert key not in message


def test_behind_a_proxy(installation):
    installation.env["EVENHAND_PUBLIC_URL"] = PUBLIC
    with (
        migrated(installation).serving("serve", "--workers", 2) as url,
        httpx.Client(base_url=url, trust_env=False, timeout=60) as client,
    ):
        assert client.get("/healthz", headers={"Host": "10.0.0.7:8000"}).text == "ok"
        plain = client.get("/sign-in/", headers=PROXIED | {"X-Forwarded-Proto": "http"})
        assert (plain.status_code, plain.headers["Location"]) == (301, f"{PUBLIC}/sign-in/")
        unsaid = client.get("/sign-in/")
        assert unsaid.status_code == 400
        assert "X-Forwarded-Proto" in unsaid.text

        assert installation.run("signin").stdout.count(f"{PUBLIC}/sign-in/") == 1
        page = client.get("/sign-in/", headers=PROXIED)
        assert page.headers["Strict-Transport-Security"] == "max-age=31536000"
        assert page.headers["Referrer-Policy"] == "same-origin"
        assert "unsafe" not in page.headers["Content-Security-Policy"]
        assert "; Secure" in page.headers["Set-Cookie"]

        form = {"csrfmiddlewaretoken": re.search(r'csrfmiddlewaretoken" value="(\w+)', page.text)[1]}
        headers = PROXIED | {"Cookie": page.headers["Set-Cookie"].split(";")[0]}
        for origin, status in [(PUBLIC, 302), (f"https://{MARKER}.example", 403)]:
            answer = client.post("/sign-out/", data=form, headers=headers | {"Origin": origin})
            assert answer.status_code == status
        assert client.get(f"/s/{MARKER}/", headers=PROXIED | {"Host": MARKER}).status_code == 400
    log = installation.log.read_text()
    assert "`evenhand signin`" in log
    assert "DisallowedHost" in log
    assert MARKER not in log
    assert "/set-up/" not in log


def test_granians_own_messages_quote_nothing(installation, tmp_path):
    command = tmp_path / "failing"
    command.write_text(FAILING_STREAM)
    command.chmod(0o700)
    installation.executable = str(command)
    with migrated(installation).serving() as url:
        for path in ("stream", "page"):
            with contextlib.suppress(httpx.RemoteProtocolError):
                httpx.get(f"{url}/{path}?{MARKER}", trust_env=False, timeout=60)
    log = installation.log.read_text()
    assert log.count("\nValueError\n") == 2
    assert MARKER not in log


@pytest.mark.sqlite
def test_the_health_check_notices_a_sqlite_file_that_is_gone_or_unreadable(tmp_path):
    installation = migrated(Installation(tmp_path))
    with installation.serving():
        away = installation.home.rename(tmp_path / "away")
        installation.home.mkdir()
        assert health(installation) == (503, "database unavailable")
        (installation.home / "evenhand.sqlite3").write_text("not a database " * 100)
        assert health(installation) == (503, "database unavailable")
        installation.home.rename(tmp_path / "broken")
        away.rename(installation.home)
        assert health(installation) == (200, "ok")


@pytest.mark.service
def test_on_postgresql_it_needs_no_home_and_the_health_check_follows_the_database(tmp_path):
    with Postgres() as database:
        installation = Installation(tmp_path, database_url=database.url.replace("@", f":{MARKER}@"))
        installation.home.write_text("A file, so that nothing can be made here.")
        with installation.serving():
            database.stop()
            assert health(installation) == (503, "database unavailable")
            database.start()
            assert health(installation) == (200, "ok")

            postmaster = int((database.folder / "data" / "postmaster.pid").read_text().split()[0])
            os.kill(postmaster, signal.SIGSTOP)
            try:
                assert health(installation) == (503, "database unavailable")
            finally:
                os.kill(postmaster, signal.SIGCONT)
            assert health(installation) == (200, "ok")
    assert MARKER not in installation.log.read_text()
