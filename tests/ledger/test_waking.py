import threading

import pytest
from django.core.management import call_command
from django.db import transaction

from evenhand.errors import InputError
from evenhand.ledger import waking

UNUSED = "redis://127.0.0.1:1/0"


@pytest.mark.parametrize(
    "address", ["amqp://me:hunter2@host", "host:1", "redis://", "redis://host:port", "redis://host:1/jobs"]
)
def test_only_redis_is_a_broker(settings, address):
    settings.BROKER_URL = address
    with pytest.raises(InputError, match="must name a Redis server") as refusal:
        call_command("worker")
    assert "hunter2" not in str(refusal.value)


def test_a_worker_without_a_broker_points_to_the_servers_own():
    with pytest.raises(InputError, match="`evenhand serve` has a worker of its own"):
        call_command("worker")


@pytest.mark.parametrize("option", ["--calls", "--sweep"])
def test_a_worker_refuses_a_setting_of_nothing(settings, option):
    settings.BROKER_URL = UNUSED
    with pytest.raises(InputError, match=f"{option} is 0"):
        call_command("worker", option, "0")


@pytest.mark.django_db(transaction=True)
def test_a_message_follows_the_commit_and_a_broker_that_hangs_holds_nobody_up(settings, monkeypatch):
    began, may_fail = threading.Semaphore(0), threading.Event()

    def hang():
        began.release()
        may_fail.wait(120)
        raise TimeoutError

    settings.BROKER_URL = UNUSED
    monkeypatch.setattr(waking, "broadcast_wake", hang)
    with transaction.atomic():
        waking.wake_workers()
        assert not began.acquire(timeout=0.2)
    assert began.acquire(timeout=60)
    waking.wake_workers()
    assert not began.acquire(timeout=0.2)
    may_fail.set()
    assert began.acquire(timeout=60)
