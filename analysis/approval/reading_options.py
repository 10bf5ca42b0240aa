"""How to read a file of ratings. Apart from the reading itself, so that `--help` loads no pandas."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

REQUIRED_ROLES = ("participant", "side", "stimulus", "answer")
OPTIONAL_ROLES = ("issue", "condition", "prompt", "item", "valence")
ROLES = REQUIRED_ROLES + OPTIONAL_ROLES


@dataclass(frozen=True)
class ReadingOptions:
    """The flags of `analyze approval` and `import ratings` that say how to read the file."""

    headers: Mapping[str, str] = field(default_factory=dict)
    scale: Sequence[str] | None = None
    sides: Sequence[str] | None = None
    reverse: Sequence[str] = ()
    primary: str | None = None
    participants: Path | None = None
    prompts: Path | None = None
    pool: bool = False
    simulated: bool = False
    source: str | None = None
    covariates: Sequence[str] = ()
    feedback: Path | None = None
    stimuli: Path | None = None
    sheet: str | None = None
    wide: str | None = None
    keep_unfinished: bool = False
    missing: Sequence[str] = ()
    demographics: Sequence[str] = ()
    questions: Sequence[str] = ()  # No flag: the keys of the questions of the study that is imported into.

    @property
    def joined_files(self) -> list[Path]:
        return [path for path in (self.participants, self.prompts, self.stimuli, self.feedback) if path]
