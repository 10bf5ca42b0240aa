"""Requests whose bodies come slowly, in chunks or never, at a real server with one web process."""

import io
import json
import socket
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from urllib.parse import urlencode

import httpx
import pytest

from tests.faults.sites import connect, fill, stored_ratings
from tests.installed_database import query
from tests.migrated import migrated
from tests.services import caddy
from tests.visitor import Visitor

STALLED = 50
FORM = "Content-Type: application/x-www-form-urlencoded"
UPLOAD = "Content-Type: multipart/form-data; boundary=cut"
FILE = b'--cut\r\nContent-Disposition: form-data; name="file"; filename="ratings.csv"\r\n\r\n'
TOKEN = "evenhand-test-token-0123456789abcdefghijklmnopqrstuvwxyz"
EXPORTS = "/api/v1/studies/town/exports/"


def begin(port, path, headers, content=b""):
    sender = socket.create_connection(("127.0.0.1", port), timeout=60)
    head = "\r\n".join([f"POST {path} HTTP/1.1", f"Host: 127.0.0.1:{port}", *headers, "", ""])
    sender.sendall(head.encode() + content)
    return sender


def status_of(sender):
    return int(sender.recv(4096).split()[1])


def filled_in(visitor):
    answers = visitor.form.hidden | visitor.fill()
    return urlencode({visitor.form.names[name]: value for name, value in answers.items()}).encode()


@pytest.mark.parametrize("proxy", [None, pytest.param(caddy, marks=pytest.mark.service)])
def test_participants_finish_while_50_uploads_are_stalled(installation, proxy):
    fill(migrated(installation), "make_study(quality={'exclude': False})")
    front = proxy(installation.folder, installation.port) if proxy else nullcontext(installation.port)
    with installation.serving("serve", "--workers", 1), front as port, ExitStack() as opened:
        client = opened.enter_context(
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False)
        )
        slow = Visitor(client).open("/s/town/?PROLIFIC_PID=slow").advance_to("Response 1")
        page = filled_in(slow)
        kinds = [
            ([FORM, f"Content-Length: {len(page)}"], page[:5]),
            (
                [UPLOAD, f"Content-Length: {50 * 10**6}"],
                FILE + bytes(3 * 10**6),
            ),  # Past any buffer in memory.
            ([FORM, "Transfer-Encoding: chunked"], b"5\r\nq1=1&\r\n"),
            ([FORM, "Content-Length: 100"], b""),
        ]
        stalled = [opened.enter_context(begin(port, slow.url, *kinds[n % 4])) for n in range(STALLED)]

        def take_part(number):
            return Visitor(client, number).open(f"/s/town/?PROLIFIC_PID=p{number}").finish().form.code

        assert take_part(0) == "DONE42"
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(take_part, range(1, 5))) == ["DONE42"] * 4
        assert client.get("/healthz").text == "ok"

        # None has been turned away, and a slow phone's page is still saved in the end.
        for sender in stalled:
            sender.setblocking(False)
            with pytest.raises(BlockingIOError):
                sender.recv(1)
        stalled[0].settimeout(60)
        stalled[0].sendall(page[5:])
        assert status_of(stalled[0]) == 302
        assert len([row for row in stored_ratings(installation) if row[0] == "slow"]) == 3
    assert "ERROR" not in installation.log.read_text()


def test_a_body_is_read_whole_or_refused(installation):
    fill(
        migrated(installation),
        "from evenhand.studies.accounts.sign_in import create_token",
        "from evenhand.studies.models import User",
        "study, user = make_study(quality={'exclude': False}), User.objects.create(username='olive')",
        "study.memberships.create(user=user, role='owner')",
        f"create_token(user, 'test', {TOKEN!r})",
    )
    signed = {"Authorization": f"Bearer evh_{TOKEN}", "Content-Type": "application/json"}
    in_chunks = [f"{name}: {value}" for name, value in signed.items()] + ["Transfer-Encoding: chunked"]
    with installation.serving("serve", "--workers", 1), connect(installation) as client:
        Visitor(client).open("/s/town/?PROLIFIC_PID=whole").finish()
        rater = Visitor(client).open("/s/town/?PROLIFIC_PID=cut").advance_to("Response 1")
        page = filled_in(rater)
        for path, headers, content in [
            (rater.url, [FORM, f"Content-Length: {len(page) + 20}"], page),
            (rater.url, [FORM, "Transfer-Encoding: chunked"], b"%x\r\n%s\r\n" % (len(page), page)),
            (EXPORTS, in_chunks, b""),
            (EXPORTS, in_chunks, b'5\r\n{"for\r\n'),
        ]:
            with begin(installation.port, path, headers, content) as sender:
                sender.shutdown(socket.SHUT_WR)
                assert not sender.recv(4096).startswith((b"HTTP/1.1 2", b"HTTP/1.1 3"))
        with begin(installation.port, rater.url, [UPLOAD, f"Content-Length: {10**9}"]) as sender:
            assert status_of(sender) == 413
        chunked_form = client.post(rater.url, content=iter([page]), headers=[FORM.split(": ")])
        assert chunked_form.status_code == 411
        assert "Content-Length" in client.post(EXPORTS, content=iter([]), headers=signed).json()["detail"]

        wanted = json.dumps({"format": "xlsx", "licence": "cc-by-4.0"}).encode()
        export = client.post(EXPORTS, content=iter([wanted[:9], wanted[9:]]), headers=signed)
        assert export.status_code == 202
        address, deadline = f"{EXPORTS}{export.json()['id']}/", time.monotonic() + 240
        while (state := client.get(address, headers=signed).json())["state"] != "done":
            assert state["state"] != "failed" and time.monotonic() < deadline
            time.sleep(0.5)
        dataset = zipfile.ZipFile(io.BytesIO(client.get(f"{address}download/", headers=signed).content))
    names = {name.rpartition("/")[2]: name for name in dataset.namelist()}
    assert "ratings.xlsx" in names and b"cc-by-4.0" in dataset.read(names["README.md"])
    assert query(installation, "SELECT count(*) FROM studies_operation") == [(1,)]
    assert {row[0] for row in stored_ratings(installation)} == {"whole"}
