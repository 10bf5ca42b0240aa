"""Installs Evenhand into .venv, then runs it.

python3 bootstrap.py demo    or any other evenhand command
python3 bootstrap.py test    the quick tests, which need no system package
"""

import hashlib
import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
SCRIPTS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")


def install(target: str) -> None:
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = ENVIRONMENT / f"installed-{hashlib.sha256(wanted + target.encode()).hexdigest()[:12]}"
    if stamp.exists():
        return
    print(f"Installing into {ENVIRONMENT}. This takes a minute or two, once.", file=sys.stderr)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    pip = [str(SCRIPTS / "python"), "-m", "pip", "install", "--quiet", "-c", "constraints.txt", "-e", target]
    if subprocess.call(pip, cwd=ROOT):
        sys.exit("The install failed; pip's message is above.")
    stamp.touch()


def run(program: str, *arguments: str) -> None:
    command = [str(SCRIPTS / program), *arguments]
    if os.name == "nt":
        # Ctrl-C reaches the program too, which needs time for its calls in flight. Python would kill it.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


def main(arguments: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Evenhand needs Python 3.11 or later.")
    if arguments[:1] == ["test"]:
        install(".[dev]")
        os.chdir(ROOT)
        quick = "not (browser or service or slow)"
        run("pytest", "-n", "auto", "--maxprocesses=4", "-m", quick, *arguments[1:])
    else:
        install(".")
        run("evenhand", *arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
