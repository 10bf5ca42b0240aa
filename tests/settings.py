import atexit
import gc
import os
import secrets
import shutil
import tempfile

from django.conf import global_settings

gc.set_threshold(50_000)  # As the `evenhand` command does.
for name in [name for name in os.environ if name.startswith("EVENHAND_")]:
    del os.environ[name]
os.environ["EVENHAND_HOME"] = tempfile.mkdtemp(prefix="evenhand-test-")
atexit.register(shutil.rmtree, os.environ["EVENHAND_HOME"], ignore_errors=True)
# The address of a PostgreSQL server on which the tests may create databases.
if server := os.environ.get("TEST_DATABASE_URL"):
    os.environ |= {"EVENHAND_DATABASE_URL": server, "EVENHAND_SECRET_KEY": secrets.token_urlsafe(50)}

from evenhand.settings import *  # noqa: E402, F403
from evenhand.settings import DATA_HOME, DATABASES  # noqa: E402

# On SQLite a file rather than memory, so that threads lock as they do in production.
_name = f"test_{secrets.token_hex(6)}" if server else str(DATA_HOME / "test.sqlite3")
DATABASES["default"]["TEST"] = {"NAME": _name}
# The real hasher takes a third of a second for each account that a test makes.
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher", *global_settings.PASSWORD_HASHERS]
# A command that a test starts has a database of its own.
os.environ.pop("EVENHAND_DATABASE_URL", None)
os.environ.pop("EVENHAND_SECRET_KEY", None)
