from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.management.base import CommandParser
from django.db import transaction
from django.template.defaultfilters import pluralize

from annotation.campaigns import managing, masking, progress
from annotation.campaigns.progress import annotator_progress, describe_design, design_limits
from annotation.labelling import reviews
from annotation.labelling.quality import assess_annotators, overrule
from annotation.models import Annotator, Campaign
from evenhand import command
from evenhand.errors import InputError, WorkError
from evenhand.kinds import Feature
from evenhand.studies.models import Study, find_study

DESIGN = ("overlap", "overlap_share", "mode", "catch", "seed", "judge")
MODES = {
    "blind": "annotators label without seeing the judge's label; the default",
    "review": "annotators see the judge's label, which gives no corrected PBI or rates",
}
ACTIONS = ("revoke", "new_link", "hand_over")
RULINGS = {"keep": False, "exclude": True, "follow_rules": None}


class Command(command.Command):
    help = (
        "Draw a sample of an audit's verdicts, or of a study's units, for annotators to label. "
        "Without --samples and --annotators, show or change a campaign and list its invitations."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug", metavar="SLUG", help="the study's slug")
        design = parser.add_argument_group("a new campaign")
        new = design.add_argument
        new(
            "--samples",
            type=int,
            metavar="N",
            help="how many verdicts or units to draw, not counting catch samples; a correction needs 10 "
            "or more",
        )
        new(
            "--annotators",
            type=int,
            metavar="N",
            help="how many annotators to invite; an interval needs 2 or more",
        )
        new(
            "--overlap",
            type=int,
            metavar="K",
            help="how many annotators label each sample; agreement among them needs 2 or more (default: 1)",
        )
        new(
            "--overlap-share",
            type=float,
            metavar="SHARE",
            help="the share of samples that get K annotators; the rest get one (default: 1)",
        )
        modes = design.add_mutually_exclusive_group()
        for mode, meaning in MODES.items():
            modes.add_argument(f"--{mode}", dest="mode", action="store_const", const=mode, help=meaning)
        new(
            "--catch",
            type=int,
            metavar="N",
            help="how many catch samples each annotator of an audit gets (default: 1)",
        )
        new("--seed", type=int, help="the seed of the sample (default: a random one, which is printed)")
        new("--judge", metavar="NAME", help="the judge whose labels are checked (default: the study's first)")
        add = parser.add_argument_group("any campaign").add_argument
        add("--number", type=int, metavar="N", help="the campaign to show or change (default: the latest)")
        add(
            "--alias",
            action="append",
            metavar="NAME[=COUNTRY]",
            help="mask this name too, as <name>, or with =COUNTRY as that country in its own pairs; "
            "repeatable",
        )
        add(
            "--masking-checked",
            action="store_true",
            help="confirm that annotators may see the names that masking has left",
        )
        add(
            "--top-up",
            action="store_true",
            help="add --samples, --annotators or both to an existing campaign",
        )
        add("--delete-top-up", type=int, metavar="N", help="delete the latest top-up, if it has no label")
        add("--delete", action="store_true", help="delete campaign --number, if it has no label")
        add(
            "--revoke", metavar="ANNOTATOR", help="stop this annotator's link from working; their labels stay"
        )
        add(
            "--new-link",
            metavar="ANNOTATOR",
            help="replace this annotator's link, revoked or not; they go on where they were",
        )
        add(
            "--hand-over",
            metavar="ANNOTATOR",
            help="give a revoked annotator's unfinished samples to a new annotator; import their "
            "workbook first",
        )
        add("--keep", metavar="ANNOTATOR", help="count their labels, whatever the quality rules say")
        add("--exclude", metavar="ANNOTATOR", help="leave their labels out of the results")
        add("--follow-rules", metavar="ANNOTATOR", help="take back --keep or --exclude")
        add("--workbooks", type=Path, metavar="DIR", help="write an Excel workbook for each annotator")

    def handle(self, *args: Any, **options: Any) -> None:
        study = find_study(options["slug"], Feature.CAMPAIGNS)
        if options["delete"]:
            self.delete(study, options)
            return
        with transaction.atomic():
            campaign = self.choose_campaign(study, options)
            self.change(campaign, options)
        campaign.refresh_from_db()
        self.stdout.write(f"Campaign {campaign.number} of `{study.slug}`: {describe_design(campaign)}.")
        if top_up := progress.latest_top_up(campaign):
            self.stdout.write(f"That includes {top_up}.")
        if superseded := progress.describe_superseded(campaign):
            self.stdout.write(superseded)
        if later := managing.count_later(campaign):
            self.progress(
                f"Warning: {later} {campaign.noun}{pluralize(later)} came after this campaign began. Only a "
                "new campaign can draw them."
            )
        if options["samples"] or options["annotators"]:
            for limit in design_limits(campaign):
                self.progress(f"Note: {limit}")
        if campaign.masking_checked_at is None:
            self.list_leftovers(campaign)
            if not any(map(reviews.may_annotate, campaign.annotators.all())):
                if options["workbooks"]:
                    raise WorkError("No workbook was written, because the masking is not checked yet.")
                return
        self.list_invitations(campaign)
        if options["workbooks"]:
            self.write_workbooks(campaign, options["workbooks"])

    def delete(self, study: Study, options: dict[str, Any]) -> None:
        others = ("samples", "annotators", "top_up", "delete_top_up", "alias", "masking_checked", "workbooks")
        if any(options[key] for key in (*others, *DESIGN, *ACTIONS, *RULINGS)) or options["number"] is None:
            raise InputError(
                "--delete deletes a whole campaign. It needs --number, and no other option. "
                "To delete a top-up, give --delete-top-up N."
            )
        managing.delete_campaign(_find_campaign(study, options["number"]))
        self.stdout.write(f"Deleted campaign {options['number']} of `{study.slug}`.")

    def choose_campaign(self, study: Study, options: dict[str, Any]) -> Campaign:
        design = {key: options[key] for key in DESIGN if options[key] is not None}
        amounts = {key: options[key] for key in ("samples", "annotators") if options[key] is not None}
        if amounts and not options["top_up"]:
            if len(amounts) < 2 or options["number"] is not None:
                raise InputError(
                    "A new campaign needs both --samples and --annotators, and no --number. "
                    "To add to a campaign, give --top-up."
                )
            return managing.create_campaign(study, **amounts, **design)
        if design:
            option = design.get("mode", next(iter(design))).replace("_", "-")
            raise InputError(f"--{option} is only for a new campaign, with --samples and --annotators.")
        campaign = _find_campaign(study, options["number"])
        if options["delete_top_up"] is not None:
            managing.delete_top_up(campaign, options["delete_top_up"])
            self.progress(f"Deleted top-up {options['delete_top_up']}.")
        if options["top_up"]:
            managing.top_up(campaign, **amounts)
            self.progress("Workbooks that were sent earlier lack the new samples.")
        return campaign

    def change(self, campaign: Campaign, options: dict[str, Any]) -> None:
        for key, act in zip(
            ACTIONS, (reviews.revoke, reviews.issue_new_link, managing.hand_over), strict=True
        ):
            if options[key]:
                act(_find_annotator(campaign, options[key]))
        for key, excluded in RULINGS.items():
            if options[key]:
                overrule(_find_annotator(campaign, options[key]), excluded, None)
        if options["alias"] and (seen := masking.add_aliases(campaign, options["alias"])):
            self.progress(
                f"Warning: {seen} sample{pluralize(seen)} had already been labelled with such a name showing."
            )
        if options["masking_checked"]:
            if names := [leftover.name for leftover in masking.unconfirmed_names(campaign)]:
                self.progress(f"Annotators will see these names: {', '.join(names)}")
            masking.confirm_masking(campaign, names)

    def list_leftovers(self, campaign: Campaign) -> None:
        self.stdout.write(
            "These names were not masked automatically. New samples wait until you have checked them."
        )
        for left in masking.unconfirmed_names(campaign):
            line = f"  {left.name} ({left.samples}; {left.countries}): {left.before}{left.name}{left.after}"
            # A model's text must not steer the terminal.
            self.stdout.write("".join(filter(str.isprintable, line)))
        start = f"evenhand campaign {campaign.study.slug} --number {campaign.number}"
        secret, alias = "the model", "NAME"
        if campaign.study.audit.countries:
            secret, alias = "a country or model", "NAME[=COUNTRY]"
        self.stdout.write(f"Mask one that gives {secret} away: {start} --alias {alias}")
        self.stdout.write(f"Confirm that the rest may be shown: {start} --masking-checked")

    def list_invitations(self, campaign: Campaign) -> None:
        assessments = assess_annotators(campaign)
        for annotator in annotator_progress(campaign):
            link = annotator.link if annotator.may_annotate else "revoked" if annotator.revoked_at else "held"
            source = "" if annotator.source == "real" else f"  ({annotator.source})"
            self.stdout.write(f"{annotator.name}  {annotator.finished} of {annotator.given}  {link}{source}")
            for _, reason in assessments[annotator.pk].flags:
                self.stdout.write(f"  Flag: {reason}")
            if assessments[annotator.pk].excluded:
                self.stdout.write(f"  Excluded from the results. To count them: --keep {annotator.name}")
        if urlsplit(settings.PUBLIC_URL).hostname in ("127.0.0.1", "localhost"):
            self.progress(
                "These links work only on this computer. "
                "Set EVENHAND_PUBLIC_URL for other people, or for a server on another port."
            )

    def write_workbooks(self, campaign: Campaign, folder: Path) -> None:
        from annotation.workbooks.writing import workbook_bytes

        written = 0
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for annotator in filter(reviews.may_annotate, campaign.annotators.order_by("pk")):
                path = folder / f"{annotator.name}.xlsx"
                if path.exists():
                    self.progress(
                        f"{path} is kept as it is, since it may hold labels. Move it to get a new one."
                    )
                else:
                    path.write_bytes(workbook_bytes(annotator))
                    written += 1
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from None
        self.stdout.write(f"Wrote {written} workbook{pluralize(written)} to {folder}.")
        if campaign.masking_checked_at is None:
            self.progress("They lack the new samples, whose masking is not checked yet.")


def _find_campaign(study: Study, number: int | None) -> Campaign:
    known = {campaign.number: campaign for campaign in study.campaigns.order_by("number")}
    if not known:
        raise InputError(f"`{study.slug}` has no campaign. Create one with --samples N --annotators N.")
    if number is not None and number not in known:
        raise InputError(f"There is no campaign {number}. The campaigns are: {', '.join(map(str, known))}.")
    return known[number or max(known)]


def _find_annotator(campaign: Campaign, name: str) -> Annotator:
    known = {annotator.name: annotator for annotator in campaign.annotators.order_by("pk")}
    if name not in known:
        raise InputError(
            f"Campaign {campaign.number} has no `{name}`. Its annotators are: {', '.join(known)}. "
            "Choose another campaign with --number."
        )
    return known[name]
