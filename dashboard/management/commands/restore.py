from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from analysis.formatting import count
from evenhand import command
from evenhand.backup.restoring import Restored, restore_backup
from evenhand.studies.models import Study


class Command(command.Command):
    help = "Read a backup, on either kind of database. Stop the server and the workers first."
    needs_database = False  # The file is verified before the database is touched.

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="the file that `backup` wrote")
        parser.add_argument("--overwrite", action="store_true", help="replace all that the database holds")
        parser.add_argument(
            "--undelete",
            action="append",
            default=[],
            metavar="SLUG",
            help="bring back this study, although it was deleted after the backup",
        )

    def handle(self, *args: Any, file: Path, overwrite: bool, undelete: list[str], **options: Any) -> None:
        restored = restore_backup(file, overwrite=overwrite, undelete=undelete)
        manifest = restored.manifest
        self.stdout.write(f"Restored {manifest.summary}, as of {manifest.created_at:%Y-%m-%d %H:%M:%S} UTC.")
        if dropped := restored.dropped_participants:
            self.stdout.write(
                f"The replaced database had {count(dropped, 'participant')} that the backup lacks. Their "
                "answers are now gone."
            )
        if set_back := restored.participants_set_back:
            self.stdout.write(
                f"The answers that {count(set_back, 'participant')} gave after the backup are gone. Some "
                "may hold a completion code, although they now count as unfinished."
            )
        self._tell_what_stays_gone(restored)
        for slug in restored.paused:
            self.progress(f"The run of `{slug}` is paused. `evenhand run {slug}` continues it.")
        for study in Study.objects.filter(state=Study.State.OPEN, is_demo=False).order_by("slug"):
            self.progress(f"The survey `{study.slug}` is open, and takes participants once the server runs.")
        if not restored.knows_what_followed and manifest.tables["studies_study"].rows:
            self.progress(
                "This database had no full record of what followed the backup. If anyone has withdrawn "
                "since, erase them with `evenhand withdraw`. Repeat any change of password, role, token "
                "or link too."
            )

    def _tell_what_stays_gone(self, restored: Restored) -> None:
        say = self.stdout.write
        for slug in restored.erased.studies:
            say(
                f"`{slug}` was deleted after the backup, and stays deleted. "
                f"To bring it back, restore again with --undelete {slug}."
            )
        for slug, people in restored.erased.participants.items():
            who = f"{count(people, 'participant')} who withdrew after the backup, and " if people else ""
            why = "" if people else ", because someone withdrew after the backup"
            say(f"Erased from `{slug}` {who}its stored reports, exports and uploads{why}.")
        for slug, pseudonyms in restored.erased.in_doubt.items():
            self.progress(
                f"Someone withdrew from `{slug}` under release 0.1.0, which did not record who. It may be "
                "one of these participants, who were missing from the replaced database and have now been "
                f"restored: {', '.join(map(repr, pseudonyms))}."
            )
        for sentence in restored.revoked:
            say(sentence)
        for path in restored.discarded_copies:
            say(f"Deleted {path}, an older copy of the replaced database.")
