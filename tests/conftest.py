import os
import random
import secrets
import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from django.db import connection

from evenhand.studies.storage import erasure
from tests.installation import Installation
from tests.services import Postgres, Redis, create_database, postgres_programs

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

DATABASE_FIXTURES = {"db", "transactional_db", "live_server", "django_db_setup", "installation"}
# Their tests start real servers and commands, and wait for them.
SLOW_FOLDERS = {"journeys", "faults", "backup"}
# Of the tests that need a browser or a server, CI repeats only these on PostgreSQL.
MAIN_PATHS = (
    "tests/journeys/",
    "tests/annotation/labelling/test_screen_in_browser.py",
    "tests/api/test_fuzzing.py",
)
# Another test runs this file, in an environment that has Inspect AI.
collect_ignore = ["importing/with_inspect.py"]


def pytest_configure(config):
    config.addinivalue_line("markers", "database: uses the database that TEST_DATABASE_URL chooses")
    config.addinivalue_line("markers", "slow: takes half a second or more, so it is left to CI")
    config.addinivalue_line("markers", "main_path: repeated on PostgreSQL even if it needs a browser")
    config.addinivalue_line("markers", "sqlite: left out when the tests run on PostgreSQL")
    config.addinivalue_line("markers", "postgresql: left out when the tests run on SQLite")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("django_db") or DATABASE_FIXTURES & set(item.fixturenames):
            item.add_marker("database")
        if item.path.parent.name in SLOW_FOLDERS:
            item.add_marker("slow")
        if item.nodeid.startswith(MAIN_PATHS):
            item.add_marker("main_path")
    other = "sqlite" if os.environ.get("TEST_DATABASE_URL") else "postgresql"
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(other)])
    items[:] = [item for item in items if not item.get_closest_marker(other)]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("FORBID_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"A skipped test fails CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def small_database(request):
    """An erasure treats a large SQLite file differently, so no test inherits the size that another left."""
    marker = request.node.get_closest_marker("django_db")
    if "transactional_db" in request.fixturenames or (marker and marker.kwargs.get("transaction")):
        request.getfixturevalue("transactional_db")
        if connection.vendor == "sqlite" and not connection.in_atomic_block:
            with connection.cursor() as cursor:
                if cursor.execute("PRAGMA freelist_count").fetchone()[0] > 1000:
                    cursor.execute("VACUUM")


@pytest.fixture(autouse=True)
def no_queued_scrub():
    """A queued scrub would wake up in a later test's database. A test that wants one sets a free lock."""
    taken = threading.Lock()
    with pytest.MonkeyPatch.context() as patch, taken:
        patch.setattr(erasure, "_scrub_is_waiting", taken)
        yield


@pytest.fixture(autouse=True)
def repeatable_seeds(request):
    """A test's participants and campaigns get the same seeds in every run, so a failure can be repeated."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(secrets, "randbelow", random.Random(request.node.nodeid).randrange)
        yield


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public test data is not in ../shared/data")
    return SHARED_DATA


@pytest.fixture
def installation(tmp_path):
    """On the same kind of database as the other tests."""
    server = os.environ.get("TEST_DATABASE_URL")
    return Installation(tmp_path, database_url=server and create_database(server))


@pytest.fixture(scope="session")
def postgres():
    """A server that tests share. One that stops the server makes its own."""
    if not postgres_programs():
        pytest.skip("PostgreSQL is not installed")
    with Postgres() as server:
        yield server


@pytest.fixture
def redis():
    if not shutil.which("redis-server"):
        pytest.skip("Redis is not installed")
    with Redis() as server:
        yield server


@contextmanager
def _chromium():
    from playwright.sync_api import sync_playwright

    # The shell is the same engine without the window, and opens a tab in a quarter of the time.
    programs = ["chromium-headless-shell", "chromium", "chromium-browser"]
    if not (chromium := next(filter(None, map(shutil.which, programs)), None)):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def browser():
    with _chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def shared_browser(django_db_setup):
    """Started once for a whole file. Playwright's event loop runs meanwhile, so Django must allow that."""
    with pytest.MonkeyPatch.context() as patch, _chromium() as browser:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield browser
        connection.close()  # Django keeps a separate one for the loop.
