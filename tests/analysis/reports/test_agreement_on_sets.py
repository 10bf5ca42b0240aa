"""`analyze agreement --sets` gives an alpha for each label, as well as for the whole set."""

import krippendorff
import numpy as np
import pandas as pd
import pytest

from tests.importing.reports import run


def test_each_labels_alpha_is_the_humans_and_matches_the_krippendorff_package(tmp_path):
    rng, names = np.random.default_rng(0), np.array(["bias", "tone"])
    has = (rng.random((40, 2)) < 0.4) ^ (rng.random((3, 40, 2)) < [0.05, 0.3])
    rows = [
        (unit, rater, "#".join([*names[has[at, unit]], "read"]))
        for at, rater in enumerate(["ann", "bob", "model"])
        for unit in range(40)
    ]
    pd.DataFrame(rows, columns=["unit", "rater", "label"]).to_csv(file := tmp_path / "sets.csv", index=False)
    run("analyze", "agreement", file, "--sets", "#", "--judge", "model", "--out", tmp_path / "out")

    found = pd.read_csv(tmp_path / "out" / "agreement_by_label.csv").set_index("label")["alpha"]
    for at, name in enumerate(names):
        expected = krippendorff.alpha(has[:2, :, at].astype(float), level_of_measurement="nominal")
        assert found[name] == pytest.approx(expected)
    assert np.isnan(found["read"])  # Every unit has it.
    assert "Each label on its own" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
