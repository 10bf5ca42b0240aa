"""What a report says on its first screen, above its main figure."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Opening:
    """Each part is a sentence or two. A part names something only if its `Finding` is clear."""

    headline: str
    detail: str = ""
    sureness: str = ""
    not_covered: str = ""
