import io
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from django.http import HttpResponse, StreamingHttpResponse

from evenhand.server import whole_requests
from evenhand.server.whole_requests import SEND_BYTES, WholeRequests


def call(application, content=b"", **headers):
    statuses = []
    environ = {"PATH_INFO": "/", "wsgi.input": io.BytesIO(content), **headers}
    answer = WholeRequests(application)(environ, lambda status, headers: statuses.append(status))
    return statuses, answer


@pytest.mark.parametrize("size", [0, 10, SEND_BYTES, 2 * SEND_BYTES + 5])
def test_a_body_and_an_answer_pass_whole_and_only_djangos_threads_make_the_answer(size):
    content, threads, closed = (b"0123456" * size)[:size], set(), []

    def echo(environ, start_response):
        stored = io.BytesIO(environ["wsgi.input"].read())

        def blocks():
            while threads.add(threading.current_thread()) or (block := stored.read(4096)):
                yield block

        response = StreamingHttpResponse(blocks())
        response.close = lambda: closed.append(True)
        return response

    assert b"".join(call(echo, content, CONTENT_LENGTH=str(size))[1]) == content
    assert closed == [True] and threading.current_thread() not in threads


@pytest.mark.sqlite
def test_participants_who_wait_for_the_database_leave_threads_for_everyone_else():
    is_free, threads = threading.Event(), set()

    def application(environ, start_response):
        if environ["PATH_INFO"].endswith("/secret/"):
            threads.add(threading.current_thread())
            assert is_free.wait(30)
        return io.BytesIO(b"done")

    server = WholeRequests(application)

    def get(path):
        return server({"PATH_INFO": path, "wsgi.input": io.BytesIO()}, None)

    with ThreadPoolExecutor(8) as crowd:
        waiting = crowd.map(get, ["/s/town/p/secret/"] * 8)
        assert get("/") == get("/s/town/p/secret/withdraw/") == [b"done"]
        is_free.set()
        assert list(waiting) == [[b"done"]] * 8
    assert len(threads) == 1


def test_a_body_that_is_cut_off_or_endless_never_reaches_django(monkeypatch):
    monkeypatch.setattr(whole_requests, "MOST_MEGABYTES", 1)
    assert call(None, b"q1=3", CONTENT_LENGTH="9")[0] == ["400 Bad Request"]
    assert call(None, bytes(2 * 10**6), CONTENT_TYPE="application/json")[0][0].startswith("413")


def test_an_upload_to_a_full_disk_is_told_so(monkeypatch):
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: open("/dev/full", "wb"))  # noqa: PTH123, SIM115
    statuses, answer = call(None, bytes(10**6), CONTENT_LENGTH=str(10**6))
    assert statuses == ["503 Service Unavailable"] and b"disk is full" in answer[0]


def test_uploads_leave_the_last_of_the_disk_to_participants(monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(total=10**10, free=10**8))
    statuses, answer = call(None, bytes(10**6), CONTENT_LENGTH=str(10**6))
    assert statuses == ["503 Service Unavailable"] and b"nearly full" in answer[0]
    saved = HttpResponse("saved")
    saved.close = lambda: None
    assert call(lambda *_: saved, b"q1=3", CONTENT_LENGTH="4")[1] == [b"saved"]
