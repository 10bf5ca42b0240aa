import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis.evidence.approval_data import AnalysisOptions, ApprovalData
from analysis.reports.approval.evidence import ApprovalEvidence
from analysis.reports.approval.judges import judge_section
from tests.analysis.reports.drawing import drawn

CELLS = pd.DataFrame(
    {"issue": "tax", "prompt": n, "stimulus": n, "condition": "a", "item": "good", "side": side, "score": 0.5}
    for side in ("left", "right")
    for n in range(20)
).assign(participant=range(40))
LEFT = np.resize([0.16, -0.04], 20)  # One judge's errors. Alone, p = 0.017.


def build(errors, others):
    judges = {"owl": errors} | {f"other{n}": np.resize([0.1, -0.1], 20) for n in range(others)}
    given = pd.concat(
        CELLS.assign(judge=name, score=0.5 + np.r_[left, np.zeros(20)], missing="")
        for name, left in judges.items()
    )
    data = ApprovalData("Study", CELLS, sides={"tax": ["left", "right"]}, judge_ratings=given)
    section = judge_section(ApprovalEvidence(data, AnalysisOptions()))
    row = section.tables["judge_agreement"].query("statistic == 'bias_difference' and judge == 'owl'").iloc[0]
    return row, drawn([section])


@pytest.mark.parametrize(("others", "named"), [(0, True), (4, False)])
def test_a_lean_is_named_only_if_it_stands_out_among_the_judges(others, named):
    row, page = build(LEFT, others)
    assert row["p_value"] == pytest.approx(stats.ttest_1samp(LEFT, 0).pvalue) and row["ci_low"] > 0
    assert row["clear"] == named == ("overstates" in page)


def test_a_lean_the_other_way_names_the_other_side():
    assert "approval of right relative to that of left, by 0.06 (0.01 to 0.11)" in build(-LEFT, 0)[1]


def test_a_difference_without_an_interval_names_nothing():
    row, page = build(np.full(20, 0.25), 0)
    assert not row["clear"] and "cannot tell" in page and "overstates" not in page
