import pytest

from evenhand.ledger import leases, retries, worker
from tests.kinds import use_jobs


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.005)
    monkeypatch.setattr(worker, "POLL_SECONDS", 0.005)
    monkeypatch.setattr(leases, "RENEW_SECONDS", 0.05)
    monkeypatch.setattr(leases, "GRACE_SECONDS", 0.05)


@pytest.fixture(autouse=True)
def note_jobs(monkeypatch):
    use_jobs(monkeypatch)
