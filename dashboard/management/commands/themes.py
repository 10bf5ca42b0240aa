from typing import Any

from django.core.management.base import CommandParser

from evenhand import command
from evenhand.errors import InputError
from evenhand.kinds import Feature
from evenhand.studies.models import Study, find_study


class Command(command.Command):
    help = "Print the themes of an approval study's comments, or the draft that a model wrote."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug", metavar="SLUG", help="the study's slug")
        decision = parser.add_mutually_exclusive_group()
        decision.add_argument("--accept", action="store_true", help="make the draft the study's themes")
        decision.add_argument("--discard", action="store_true", help="have the next run draft again")

    def handle(self, *args: Any, slug: str, accept: bool, discard: bool, **options: Any) -> None:
        from analysis.datasets.definition import settings_text
        from analysis.theme_draft import MODEL_WRITTEN, discard_draft, waiting_draft
        from evenhand.importing.loading import load_study

        study = find_study(slug, Feature.SURVEY)
        draft = waiting_draft(study)
        if not draft and (accept or discard or not study.approval.themes):
            raise InputError(_why_no_draft(study))
        if discard:
            discard_draft(study)
            self.stdout.write(f"The draft is discarded. `evenhand run {slug}` makes another.")
            return
        spec = study.approval.model_copy(update={"themes": draft or study.approval.themes})
        if accept:
            load_study(spec, is_demo=study.is_demo)
            self.stdout.write("# Accepted. Add these to your study file, or its next load removes them.")
        elif draft:
            self.stdout.write(f"# {MODEL_WRITTEN}")
            self.stdout.write(f"# Edit them in your study file, or run `evenhand themes {slug} --accept`.")
        self.stdout.write(settings_text(spec, only={"themes"}))


def _why_no_draft(study: Study) -> str:
    from analysis.theme_draft import FEWEST_A_SIDE

    if study.approval.themes:
        return f"`{study.slug}` has its themes already. Change them in its study file."
    if not study.approval.theme_judge:
        return (
            f"`{study.slug}` has no themes. List them under `themes`, or name a `theme_judge` to draft some."
        )
    return (
        f"`{study.slug}` has no draft yet. `evenhand run {study.slug}` makes one, "
        f"once two sides have {FEWEST_A_SIDE} comments each."
    )
