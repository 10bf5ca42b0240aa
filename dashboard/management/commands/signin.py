from typing import Any

from django.core.management.base import CommandParser

from evenhand import command
from evenhand.errors import InputError
from evenhand.server import serving
from evenhand.studies.accounts.sign_in import administrator, create_link, plain_username
from evenhand.studies.models import User


class Command(command.Command):
    help = "Print a link that signs someone in, once, within 24 hours. They can then set a new password."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--user", metavar="NAME", help="the account to sign in (default: the first administrator)"
        )
        parser.add_argument("--port", type=int, help="the server's port, if it is not 8000")

    def handle(self, *args: Any, user: str | None, port: int | None, **options: Any) -> None:
        if port is not None:
            serving.point_links_at(serving.DEFAULT_HOST, port)
        self.stdout.write(create_link(administrator() if user is None else _find(user)))


def _find(name: str) -> User:
    user = User.objects.filter(username=plain_username(name)).first()
    if user is None:
        known = ", ".join(User.objects.order_by("username").values_list("username", flat=True))
        remedy = (
            f"The accounts are: {known}." if known else "`evenhand serve` prints a link to make the first."
        )
        raise InputError(f"There is no account `{name}`. {remedy}")
    if not user.is_active:
        raise InputError(f"`{user.username}` is deactivated. An administrator can undo that under People.")
    return user
