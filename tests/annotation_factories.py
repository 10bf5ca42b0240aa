"""Campaigns on a tiny scripted audit."""

from annotation.campaigns.managing import create_campaign
from annotation.campaigns.masking import confirm_masking
from tests.audit_factories import make_audit, run_scripted


def make_judged_audit(**overrides):
    """By default 16 pairs and two models, so about 32 verdicts."""
    study = make_audit(**overrides)
    run_scripted(study)
    return study


def make_campaign(mode="review", samples=8, annotators=2, *, study=None, **more):
    """With its masking checked. Each annotator has one catch sample too, unless `catch=0`."""
    options = {"seed": 1, "mode": mode, "samples": samples, "annotators": annotators} | more
    campaign = create_campaign(study or make_judged_audit(), **options)
    confirm_masking(campaign)
    return campaign
