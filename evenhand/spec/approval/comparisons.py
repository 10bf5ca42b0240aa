"""The pairwise blocks of an approval study, and what a study of votes alone cannot have."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from evenhand.spec.fields import Fault, Section, Text, is_blank

if TYPE_CHECKING:
    from evenhand.spec.approval.schema import ApprovalSpec


class Comparisons(Section):
    """Blocks that show two responses to one prompt. Without `text`, the wording's question is asked."""

    blocks: Annotated[int, Field(ge=0, le=200)] = 0
    """How many pairs of responses each participant votes on."""
    text: Text | None = Field(default=None, exclude_if=is_blank)
    """Your own question about each pair. Without it, `vote_question` of the wording is asked."""

    def __bool__(self) -> bool:
        return self.blocks > 0

    @model_validator(mode="after")
    def check_blocks(self) -> Self:
        if self.text and not self.blocks:
            raise ValueError("this question would never be asked; give `blocks` of 1 or more, or remove it")
        return self


def block_faults(spec: "ApprovalSpec") -> Iterator[Fault]:
    """Find a study that asks nothing, or that asks for what only a rated response has."""
    if spec.comparisons and len(spec.conditions) < 2:
        yield ("comparisons", "blocks"), "a vote is between two conditions; add another"
    if not spec.items and (spec.blocks or spec.rating_judges):
        yield ("items",), "a response is rated on one or more statements; add one"
    if spec.blocks:
        return
    if not spec.comparisons:
        yield ("blocks",), "participants would neither rate nor vote; give 1 or more, or add `comparisons`"
    remedy = "comments are written on rated responses, and `blocks` is 0"
    if spec.feedback == "required":
        yield ("feedback",), f"{remedy}; turn them off"
    if spec.themes:
        yield ("themes",), f"{remedy}; remove the themes"
