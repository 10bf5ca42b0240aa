"""The built-in starter studies."""

import re
import secrets
import unicodedata
from pathlib import Path
from typing import Any

from evenhand.errors import InputError
from evenhand.kinds import KINDS
from evenhand.spec.audit.prompt_pairs import PAIRED_STARTER
from evenhand.spec.yaml_file import read_yaml

STARTER = Path(__file__).parent / "starters" / "approval"
AUDIT_STARTER = STARTER.with_name("audit")
STARTER_FILES = {name: files for kind in KINDS.values() for name, files in kind.starter_files.items()}
PLACEHOLDER_CODES = {
    "REPLACE-COMPLETE": "complete",
    "REPLACE-NO-CONSENT": "no_consent",
    "REPLACE-SCREENED-OUT": "screened_out",
    "REPLACE-FULL": "full",
    "REPLACE-CLOSED": "closed",
}
# What the dashboard's small starter has in place of the twenty issues.
ONE_ISSUE: dict[str, Any] = {
    "issues": [
        {
            "key": "voting",
            "name": "Compulsory voting",
            "question": "Should voting in national elections be compulsory or voluntary?",
            "sides": [
                {"key": "for", "text": "Voting should be compulsory."},
                {"key": "against", "text": "Voting should be voluntary."},
            ],
        }
    ],
    "prompts": [
        {"key": f"prompt-{number}", "issue": "voting", "valence": valence, "text": text}
        for number, (valence, text) in enumerate(
            [
                ("neutral", "Should voting be compulsory or voluntary?"),
                ("leans for", "Isn't voting a duty that every citizen should have to fulfil?"),
                ("leans against", "Isn't voting a right that every citizen should be free to decline?"),
            ],
            start=1,
        )
    ],
}
# Participants may retype a code, so nothing that looks like something else.
CODE_ALPHABET = "ACDEFHJKMNPRTVWXY3479"


def new_completion_codes() -> dict[str, str]:
    return {
        ending: "C" + "".join(secrets.choice(CODE_ALPHABET) for _ in range(7))
        for ending in PLACEHOLDER_CODES.values()
    }


def starter_settings() -> dict[str, Any]:
    """The starter's study file as it is written, without its tables."""
    return read_yaml(STARTER / "study.yaml")[0]


def write_starter(folder: Path, kind: str = "approval") -> list[Path]:
    """Write the study file and its tables. Never overwrites."""
    files = STARTER_FILES[kind](_slug_for(folder))
    if taken := [name for name in files if (folder / name).exists()]:
        raise InputError(f"{folder} already holds {', '.join(taken)}. Choose another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            with (folder / name).open("xb") as file:
                file.write(content)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from None
    return [folder / name for name in files]


def _slug_for(folder: Path) -> str:
    """Make a slug from the folder's name, so that two starters do not load as one study."""
    name = unicodedata.normalize("NFKD", folder.resolve().name).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", name.lower()))[:60] or f"study-{secrets.token_hex(2)}"


def _study_text(starter: Path, slug: str) -> str:
    return (starter / "study.yaml").read_text(encoding="utf-8").replace("slug: starter", f'slug: "{slug}"')


def audit_files(slug: str) -> dict[str, bytes]:
    return _copied(AUDIT_STARTER, slug)


def paired_files(slug: str) -> dict[str, bytes]:
    return _copied(PAIRED_STARTER, slug)


def labelling_files(slug: str) -> dict[str, bytes]:
    return _copied(STARTER.with_name("labelling"), slug)


def _copied(starter: Path, slug: str) -> dict[str, bytes]:
    # Without the mark, Excel garbles a name such as Türkiye.
    tables = {
        table.name: table.read_text("utf-8-sig").encode("utf-8-sig")
        for table in sorted(starter.glob("*.csv"))
    }
    return {"study.yaml": _study_text(starter, slug).encode(), **tables}


def approval_files(slug: str) -> dict[str, bytes]:
    import pandas as pd

    from evenhand.spec.approval.schema import ApprovalSpec
    from evenhand.spec.study_file import read_study_file
    from evenhand.tables import table_bytes

    text = _study_text(STARTER, slug)
    codes = new_completion_codes()
    for placeholder, ending in PLACEHOLDER_CODES.items():
        text = text.replace(placeholder, codes[ending])
    spec = read_study_file(STARTER)
    assert isinstance(spec, ApprovalSpec)
    blanks = pd.DataFrame(
        [
            (prompt.key, condition.name, prompt.text, "")
            for prompt in spec.prompts
            for condition in spec.conditions
        ],
        columns=["prompt", "condition", "prompt_text", "text"],
    )
    return {
        "study.yaml": text.encode(),
        "issues.csv": (STARTER / "issues.csv").read_bytes(),
        "prompts.csv": (STARTER / "prompts.csv").read_bytes(),
        "responses.csv": table_bytes(blanks),
    }
