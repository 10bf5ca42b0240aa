"""The worker beside `serve` gets its arguments before Django is set up."""

import subprocess
import sys

from evenhand.server.serving import Pulse


def test_the_workers_pulse_loads_without_django():
    subprocess.run([sys.executable, "-c", f"import {Pulse.__module__}"], check=True, timeout=60)
