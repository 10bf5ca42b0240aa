from typing import Any

from django.core.management.base import CommandParser

from analysis.evidence.sample import simulation_notes
from evenhand import command
from evenhand.server import serving
from evenhand.studies.accounts.sign_in import administrator, create_link
from evenhand.studies.models import Study


class Command(command.Command):
    help = "Create two example studies with simulated data, and serve them. It needs no key or network."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--port",
            type=int,
            default=serving.DEFAULT_PORT,
            help="the port to listen on (default: %(default)s)",
        )
        parser.add_argument(
            "--no-serve",
            action="store_true",
            help="create the studies and print the links, without starting the server",
        )

    def handle(self, *args: Any, port: int, no_serve: bool, **options: Any) -> None:
        from evenhand.demo import campaign
        from evenhand.demo.approval_study import ensure_demo, find_demo
        from evenhand.demo.audit_study import NOTE, ensure_demo_audit, find_demo_audit

        serving.point_links_at(serving.DEFAULT_HOST, port)
        if not no_serve:
            serving.check_address(serving.DEFAULT_HOST, port)
        if not find_demo():
            self.progress("Creating the example study and its simulated participants...")
        study = ensure_demo()
        if not find_demo_audit():
            self.progress("Running the example audit on scripted models...")
        audit = ensure_demo_audit()
        visitor = campaign.invite_visitor(campaign.ensure_demo_campaign(audit))

        self.stdout.write(f"The example study is `{study.slug}`.")
        for note in simulation_notes(study, participants=True):
            self.stdout.write(note)
        self.stdout.write(f"\nThe example audit is `{audit.slug}`.\n{NOTE}\n{campaign.NOTE}")
        self.stdout.write(f"\nTake the survey: {study.survey_url}")
        self.stdout.write(f"Check the judge as an annotator: {visitor.link}")
        self.stdout.write(f"Sign in, once, to see the reports: {create_link(administrator())}\n\n")
        if study.state != Study.State.OPEN:
            self.stdout.write(f"The survey is closed. `evenhand open {study.slug}` opens it again.")
        if no_serve:
            self.stdout.write(f"The links work while `evenhand serve --port {port}` runs.")
            return
        self.stdout.write("Serving (Ctrl-C stops it)")
        self.stdout.flush()
        serving.serve(serving.DEFAULT_HOST, port)
