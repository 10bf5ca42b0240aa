"""Takes away again, after a restore, the access that has been taken away since the backup."""

from collections.abc import Iterator

from analysis.formatting import count
from annotation.models import Annotator
from dashboard.backup.replaced import Replaced
from evenhand.studies.models import ApiToken, Invitation, Membership, User

RIGHTS = {
    "is_active": "stays deactivated",
    "is_admin": "is no longer an administrator",
    "creates_studies": "may no longer create studies",
}


def revoke_again(replaced: Replaced) -> list[str]:
    """Returns a sentence for each change. Nobody gains a right that the backup does not give them."""
    return [*_accounts(replaced), *_roles(replaced), *_tokens(replaced), *_annotators(replaced)]


def _accounts(replaced: Replaced) -> Iterator[str]:
    accounts = {account.username: account for account in replaced.accounts}
    for user in User.objects.filter(username__in=accounts).order_by("pk"):
        later = accounts[user.username]
        if later.password != user.password:
            yield f"{user.username} keeps their newer password."
        user.password, user.last_login = later.password, later.last_login
        for right, loss in RIGHTS.items():
            if getattr(user, right) and not getattr(later, right):
                setattr(user, right, False)
                yield f"{user.username} {loss}."
        user.save()


def _roles(replaced: Replaced) -> Iterator[str]:
    roles = {(study, username): role for study, username, role in replaced.memberships}
    for member in Membership.objects.select_related("study", "user").order_by("pk"):
        if not replaced.holds(member.study):
            continue
        role = roles.get((member.study_id, member.user.username))
        if role is None:
            member.delete()
            yield f"{member.user.username} stays removed from `{member.study.slug}`."
        elif (member.role, role) == (Membership.Role.OWNER, Membership.Role.READER):
            member.role = role
            member.save()
            yield f"{member.user.username} can still only read `{member.study.slug}`."


def _tokens(replaced: Replaced) -> Iterator[str]:
    for model, noun in [(ApiToken, "revoked API token"), (Invitation, "used or revoked invitation")]:
        if ended := model._base_manager.exclude(digest__in=replaced.access_digests).delete()[0]:
            yield f"{count(ended, noun)} will not work again."


def _annotators(replaced: Replaced) -> Iterator[str]:
    links = {(created_at, name): link for created_at, name, *link in replaced.annotators}
    for annotator in Annotator.objects.select_related("campaign__study").order_by("pk"):
        link = links.get((annotator.campaign.created_at, annotator.name))
        if link and link != [annotator.token, annotator.revoked_at]:
            annotator.token, annotator.revoked_at = link
            annotator.save(update_fields=["token", "revoked_at"])
            state = "stays revoked" if annotator.revoked_at else "keeps their newer link"
            yield f"The annotator {annotator.name} of `{annotator.campaign.study.slug}` {state}."
