from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from evenhand import command
from evenhand.errors import InputError
from evenhand.ledger.waking import check_broker
from evenhand.server import serving
from evenhand.studies.accounts.members import create_set_up_link
from evenhand.studies.accounts.sign_in import administrator, create_link
from evenhand.studies.models import User


class Command(command.Command):
    help = "Run the web server."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--host", default=serving.DEFAULT_HOST, help="the address to listen on (default: %(default)s)"
        )
        parser.add_argument(
            "--port",
            type=int,
            default=serving.DEFAULT_PORT,
            help="the port to listen on (default: %(default)s)",
        )
        parser.add_argument(
            "--workers",
            type=int,
            default=serving.DEFAULT_WORKERS,
            help="the number of web processes (default: %(default)s)",
        )

    def handle(self, *args: Any, host: str, port: int, workers: int, **options: Any) -> None:
        if workers < 1:
            raise InputError(f"--workers is {workers}. Give 1 or more.")
        check_broker()
        serving.check_address(host, port)
        serving.point_links_at(host, port)
        self.stdout.write(f"Serving at {settings.PUBLIC_URL}/ (Ctrl-C stops it)")
        if settings.BROKER_URL:
            self.stdout.write("A broker is set, so runs and reports wait for `evenhand worker`.")
        if not User.objects.filter(last_login__isnull=False).exists():
            self.stdout.write(self.first_way_in())
        self.stdout.flush()
        serving.serve(host, port, workers)

    def first_way_in(self) -> str:
        if settings.SECURE_SSL_REDIRECT and not self.stdout.isatty():
            # This is a public server's log, and the link would make its reader the administrator.
            return "Nobody has signed in yet. `evenhand signin` prints the administrator's link."
        if User.objects.exists():
            return f"Sign in, once: {create_link(administrator())}"
        return f"Create the administrator's account: {create_set_up_link()}"
