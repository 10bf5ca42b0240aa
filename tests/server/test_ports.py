import pytest
from django.core.management import call_command

from evenhand.errors import InputError
from evenhand.server import serving


@pytest.mark.parametrize("port", [0, -1, 65536])
@pytest.mark.parametrize("command", ["serve", "demo", "signin"])
def test_a_port_that_no_link_could_name_is_refused(command, port, db, monkeypatch):
    monkeypatch.setattr(serving, "serve", lambda *_: pytest.fail("The server started."))
    with pytest.raises(InputError, match="--port"):
        call_command(command, f"--port={port}")
