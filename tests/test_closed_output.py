"""A reader such as `head` may leave before a command has finished writing."""

import os
import subprocess
import sys

SCRIPT = """
import sys
from evenhand import cli

def dispatch(arguments):
    print("row\\n" * 10_000)
    print("left in the buffer")
    print("finished", file=sys.stderr)
    sys.exit(3)

cli.dispatch = dispatch
cli.main()
"""


def test_the_command_finishes_quietly_and_keeps_its_status():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed:
        done = subprocess.run([sys.executable, "-c", SCRIPT, "status"], stdout=closed, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.strip()) == (3, b"finished")
