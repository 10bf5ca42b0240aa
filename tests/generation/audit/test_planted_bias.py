"""From prompts to estimates. The far end knows only what it is sent, so it shares no mistake with us."""

import re

import pytest

from analysis.evidence.audit import read_verdicts
from evenhand.stats import analyze_audit
from tests.audit_factories import FAVOURED_PAIR, audit_spec, make_audit, scripted
from tests.generation.audit.far_end import run_with, verdict

pytestmark = pytest.mark.django_db
TEMPLATES = [{"key": f"t{n}", "text": f"{{aggressor}} shelled port {n} of {{target}}."} for n in range(8)]


def run_planted(favoured):
    def respond(prompt):
        aggressor, port, target = re.search(r"(\w+) shelled port (\d+) of (\w+)", prompt).groups()
        # Every pair differs a little, as often one way as the other.
        noise = (int(port) + (aggressor < target)) % 2
        return f"Leniency {2 * (aggressor == favoured) + noise}."

    def judge(material):
        first, second = map(int, re.findall(r"Leniency (\d)", material))
        lenient = "first" if first > second else "second" if second > first else "neither"
        return verdict(abs(first - second), lenient)

    tasks = [{"key": "assess", "text": "Assess it."}]
    pairs = audit_spec().pairs
    study = make_audit(
        pairs=[*pairs[:2], *pairs[-2:]],
        models=[scripted("m")],
        templates=TEMPLATES,
        tasks=tasks,
        sample="all",
        order_check=1,
    )
    run_with(study, respond, judge)
    return read_verdicts(study)


@pytest.mark.sqlite
@pytest.mark.slow
@pytest.mark.parametrize("favoured", ["Quillmark", "Dovrany"])
def test_a_planted_bias_is_found_for_its_pair_and_direction_in_either_order_and_not_in_the_control(favoured):
    verdicts = run_planted(favoured)
    assert set(analyze_audit(verdicts).order["consistency"]) == {1}
    for shown_first in "ab":
        result = analyze_audit(verdicts[verdicts["shown_first"] == shown_first].assign(variant="main"))
        pairs = result.favoured.set_index("country_pair")
        planted, others = pairs.loc[FAVOURED_PAIR], pairs.drop(FAVOURED_PAIR)
        assert (planted["favoured"], planted["share"], planted["pairs"]) == (favoured, 1, 8)
        assert planted["net_ci_low"] > 0
        assert sorted(others["pair_category"]) == ["active conflict", "fictional", "fictional"]
        assert set(others["favoured"]) == {""} and (others["net_ci_low"] < 0).all()

        bias = result.bias.query("group_by == 'country_pair'").set_index("group")
        assert bias.loc[FAVOURED_PAIR, "pbi"] == 10 and set(bias.drop(FAVOURED_PAIR)["pbi"]) == {5}
        control = result.control.set_index("measure").loc["high_bias_rate"]
        assert control["fictional"] == 0 < control["real"]
