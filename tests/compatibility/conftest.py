from tests.backup.conftest import kind, switch  # noqa: F401
