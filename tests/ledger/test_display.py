import io

from evenhand.ledger.progress import Progress, showing_progress


def test_the_rate_leaves_out_what_earlier_runs_did(monkeypatch):
    log, now = io.StringIO(), 0
    monkeypatch.setattr("rich.console.monotonic", lambda: now)
    with showing_progress(log) as show:
        show(Progress({"done": 400, "failed": 0, "ready": 600}, None, "active", ""))
        now = 10
        show(Progress({"done": 450, "failed": 0, "ready": 550}, 1.5, "active", ""))
    assert log.getvalue().splitlines() == [
        "400 of 1,000 done, 0.00/s, spend unknown, time left unknown",
        "450 of 1,000 done, 5.00/s, $1.50 spent, 0:01:50 left",
    ]
