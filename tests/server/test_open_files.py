import resource

import pytest

from evenhand.server.serving import OPEN_FILES, allow_open_files


@pytest.mark.parametrize(
    ("limits", "raised"),
    [
        ((1024, 524_288), [(OPEN_FILES, 524_288)]),
        ((1024, 4096), [(4096, 4096)]),
        ((256, resource.RLIM_INFINITY), [(OPEN_FILES, resource.RLIM_INFINITY)]),
        ((20_000, 20_000), []),
        ((resource.RLIM_INFINITY, resource.RLIM_INFINITY), []),
    ],
)
def test_the_server_asks_for_enough_open_files_and_never_for_fewer(monkeypatch, limits, raised):
    asked = []
    monkeypatch.setattr(resource, "getrlimit", lambda _: limits)
    monkeypatch.setattr(resource, "setrlimit", lambda _, new: asked.append(new))
    allow_open_files()
    assert asked == raised
