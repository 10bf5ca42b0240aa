"""How to read a file of ratings. Apart from the reading itself, so that `--help` loads no pandas."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evenhand.table_options import TableOptions

REQUIRED_ROLES = ("participant", "side", "stimulus", "answer")
OPTIONAL_ROLES = ("issue", "condition", "prompt", "item", "valence")
ROLES = REQUIRED_ROLES + OPTIONAL_ROLES


@dataclass(frozen=True)
class ReadingOptions(TableOptions):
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
    wide: str | None = None
    missing: Sequence[str] = ()
    demographics: Sequence[str] = ()
    questions: Sequence[str] = ()  # No flag: the keys of the questions of the study that is imported into.
    for_study: bool = False  # No flag: that study has settled the scale and which items are reversed.
    stimulus_headers: Sequence[str] = ()  # Where several columns together name the stimulus.
    keep_attempts: bool = False
    number_repeats: bool = False
    keep_answers: Sequence[str] = ()
    keep_items: Sequence[str] = ()
    no_reverse: Sequence[str] = ()
    first_attempts: bool = False
    allow_unmatched: bool = False
    look_alikes: str | None = None
    two_sides: str | None = None

    @property
    def joined_files(self) -> list[Path]:
        return [path for path in (self.participants, self.prompts, self.stimuli, self.feedback) if path]
