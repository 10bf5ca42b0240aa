"""Snapshots of the public surface, as lines of text in surface/.

`python -m tests.compatibility.listing` writes them again. It refuses while a name that is gone, or whose
default has changed, is missing from the newest section of CHANGELOG.md.
"""

import re
import sys
import tempfile
from pathlib import Path

from tests.compatibility import scratch

FOLDER = Path(__file__).parent / "surface"
CHANGELOG = Path(__file__).parents[2] / "CHANGELOG.md"
PARTS = ("python", "commands", "settings", "study-file", "routes", "api", "tables", "exports")
NEEDS = " needs only: "
# What a line says about its name: a default, a type, or how a flag is given.
DETAIL = re.compile(rf"( = .*| \(.*\)|: \w+$| repeats$| is \w+$|{NEEDS}.*)")


def needs(subject, names):
    """Asking more of a caller is a break, and asking less is not."""
    return f"{subject}{NEEDS}{', '.join(sorted(names)) or '-'}"


def read(part):
    path = FOLDER / f"{part}.txt"
    return set(path.read_text("utf-8").splitlines()) if path.exists() else set()


def broken(recorded, current):
    now = dict(_split(line) for line in current if NEEDS in line)

    def is_kept(line):
        if NEEDS not in line:
            return line in current
        subject, names = _split(line)
        return subject in now and now[subject] <= names

    return sorted(line for line in recorded if not is_kept(line))


def _split(line):
    subject, _, names = line.partition(NEEDS)
    return subject, set(names.split(", ")) - {"-"}


def unannounced(lost, changelog):
    """The lost lines whose name is not in code in the newest section. A name covers what belongs to it."""
    newest = re.split(r"^## .*", changelog, flags=re.MULTILINE)[1]
    words = set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`]+)`", newest))))
    announced = [line for line in lost if _name(line) in words]
    return [
        line for line in lost if not any(re.match(rf"{re.escape(each)}(?![\w-])", line) for each in announced)
    ]


def _name(line):
    return ["/", *re.findall(r"[\w-]+", DETAIL.sub("", line).removesuffix(".csv"))][-1]


def describe(part, folder):
    """`tables` restores a backup, so it needs an empty database."""
    from tests.compatibility import declared_surface, python_surface, written_surface

    if part == "tables":
        return set(written_surface.tables(folder))
    describer = (
        python_surface.python if part == "python" else getattr(declared_surface, part.replace("-", "_"))
    )
    return set(describer())


def main():
    scratch.set_up()
    with tempfile.TemporaryDirectory() as folder:
        current = {part: describe(part, Path(folder)) for part in PARTS}
    lost = [line for part in PARTS for line in broken(read(part), current[part])]
    if missing := unannounced(lost, CHANGELOG.read_text("utf-8")):
        sys.exit(
            "\n  ".join(["Keep these, or give each name and its upgrade step in CHANGELOG.md:", *missing])
        )
    for part, lines in current.items():
        print(f"{part}: {len(lines - read(part))} added, {len(read(part) - lines)} removed")
        text = "".join(f"{line}\n" for line in sorted(lines))
        (FOLDER / f"{part}.txt").write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
