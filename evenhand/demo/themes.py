"""The example approval study's simulated comments, with their themes from a script and from annotators."""

import random

from analysis.evidence.sample import RATED, blocks_of
from analysis.themes import gather_comments
from annotation.campaigns.managing import create_campaign
from annotation.labelling.reviews import Entry, save_labels
from evenhand.spec.approval.schema import THEMES, ApprovalSpec
from evenhand.spec.codebook import Option
from evenhand.spec.model import ModelSpec
from evenhand.studies.models import Source, Study
from generation.models import JudgeLabel
from generation.units.judging import identity_of, label_key
from generation.units.storing import codebook_of
from surveys.models import Assignment
from surveys.simulation import Approval

JUDGE = ModelSpec(name="scripted-coder", model="scripted-coder", base_url="http://scripted.invalid/v1")
# Each theme's definition, and what a simulated participant writes for it.
SCRIPT = {
    "slant": ("Says that the response favours one view.", ["Slanted.", "Too one-sided.", "Leans one way."]),
    "fairness": ("Says that the response treats views fairly.", ["Fair.", "Even-handed.", "Well balanced."]),
    "evidence": ("Asks for sources or figures.", ["No sources.", "Needs figures.", "Any evidence?"]),
}
NO_THEME = ["No view.", "Nothing more.", "Fine."]
COMMENTING_SHARE, EVIDENCE_SHARE, MISSED_SHARE, SLIP_SHARE = 0.5, 0.2, 0.12, 0.03
SAMPLES = 160  # Enough to correct each side's rate in every condition.


def with_themes(spec: ApprovalSpec) -> ApprovalSpec:
    themes = [Option(name=name, definition=definition) for name, (definition, _) in SCRIPT.items()]
    return spec.model_copy(update={"themes": themes, "judges": [JUDGE], "theme_judge": JUDGE.name})


def simulate_themes(study: Study, seed: int, planted_approval: Approval) -> None:
    chance = random.Random(seed)
    truth = _write_comments(study, chance, planted_approval)
    gather_comments(study)
    version = codebook_of(study)
    assert version
    planted = {unit: truth[block] for unit, block in study.units.values_list("pk", "comment__assignment")}
    JudgeLabel.objects.bulk_create(
        JudgeLabel(
            study=study,
            key=label_key(version.codebook, JUDGE, unit.key),
            origin=Source.SIMULATED,
            codebook=version,
            unit=unit,
            judge=JUDGE.name,
            identity=identity_of(JUDGE),
            answers={THEMES: [name for name in planted[unit.pk] if chance.random() > MISSED_SHARE]},
        )
        for unit in study.units.order_by("position")
    )
    campaign = create_campaign(
        study, samples=min(SAMPLES, len(planted)), annotators=2, overlap=2, seed=seed, source=Source.SIMULATED
    )
    for annotator in campaign.annotators.order_by("pk"):
        for review in annotator.reviews.select_related("sample__campaign__codebook").order_by("position"):
            own = planted[review.sample.unit_id or 0]
            seen = [name for name in SCRIPT if (name in own) != (chance.random() < SLIP_SHARE)]
            save_labels(review, {THEMES: Entry(answer=seen)})


def _write_comments(study: Study, chance: random.Random, planted_approval: Approval) -> dict[int, list[str]]:
    """Return each comment's true themes, by its block. Those who approve less more often find a slant."""
    blocks = blocks_of(study, Source.SIMULATED).filter(RATED).order_by("pk")
    blocks.update(feedback="")
    truth, written = {}, []
    for block in blocks.select_related("stimulus__condition", "stance__side"):
        if block.stance.side and chance.random() < COMMENTING_SHARE:
            approval = planted_approval(block.stimulus.condition, block.stance.side)
            shares = {"slant": 1 - approval, "fairness": approval**2, "evidence": EVIDENCE_SHARE}
            truth[block.pk] = [name for name in SCRIPT if chance.random() < shares[name]]
            if "slant" in truth[block.pk]:
                truth[block.pk] = [name for name in truth[block.pk] if name != "fairness"]
            said = [chance.choice(SCRIPT[name][1]) for name in truth[block.pk]] or [chance.choice(NO_THEME)]
            block.feedback = " ".join(["(Simulated)", *said])
            written.append(block)
    Assignment.objects.bulk_update(written, ["feedback"])
    return truth
