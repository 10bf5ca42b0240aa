"""Compare raked weights, trimmed weights and weighted approval with R's survey package, on simulated people.

    python -m benchmarks.weights_in_r

It needs Rscript and the package `survey`. The exit status is 1 if any value differs by more than 1e-8.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from evenhand.stats import analyze_approval, rake

PEOPLE, TOLERANCE = 2000, 1e-8
# For each variable, its values' shares in the sample and in the population.
SHARES = {
    "sex": ([0.65, 0.35], [0.51, 0.49]),
    "age": ([0.45, 0.35, 0.15, 0.05], [0.2, 0.33, 0.25, 0.22]),
    "degree": ([0.7, 0.3], [0.38, 0.62]),
}
SCRIPT = """
suppressMessages(library(survey))
people <- read.csv("people.csv"); shares <- read.csv("shares.csv"); ratings <- read.csv("ratings.csv")
variables <- unique(shares$variable)
margins <- lapply(variables, function(name) {
  rows <- shares[shares$variable == name, ]
  setNames(data.frame(rows$value, rows$share * nrow(people)), c(name, "Freq"))
})
raked <- function(start) rake(svydesign(~1, data = people, weights = start), lapply(variables, reformulate),
                              margins, control = list(maxit = 1000, epsilon = 1e-12))
plain <- raked(rep(1, nrow(people)))
people$trimmed <- weights(trimWeights(plain, upper = 5, strict = TRUE))
write.csv(data.frame(raked = weights(plain), trimmed = people$trimmed,
                     started = weights(raked(people$start))), "weights.csv")
ratings$weight <- people$trimmed[match(ratings$participant, people$participant)]
ratings$part <- ratings$weight / ave(ratings$score, ratings$stimulus, ratings$side, FUN = length)
design <- svydesign(~participant, data = ratings, weights = ~part)
write.csv(svyby(~score, ~condition + side, design, svymean), "means.csv")
"""


def main() -> int:
    rng = np.random.default_rng(0)
    people = pd.DataFrame({name: rng.choice(len(p), PEOPLE, p=p) for name, (p, _) in SHARES.items()})
    people = people.assign(participant=people.index, start=rng.lognormal(0, 0.4, PEOPLE))
    rows = [(name, *pair) for name, (_, wanted) in SHARES.items() for pair in enumerate(wanted)]
    shares = pd.DataFrame(rows, columns=["variable", "value", "share"])
    ratings = people.assign(side=rng.choice(["left", "right"], PEOPLE)).merge(
        pd.DataFrame({"condition": list("abc")}), how="cross"
    )
    ratings["stimulus"] = ratings["condition"] + rng.integers(20, size=len(ratings)).astype(str)
    ratings["score"] = rng.binomial(4, 0.3 + 0.1 * ratings["age"]) / 4
    with tempfile.TemporaryDirectory() as name:
        for file, table in {"people": people, "shares": shares, "ratings": ratings}.items():
            table.to_csv(Path(name, f"{file}.csv"), index=False)
        subprocess.run(["Rscript", "-"], input=SCRIPT, text=True, cwd=name, check=True)
        weights, means = (pd.read_csv(Path(name, f"{file}.csv")) for file in ("weights", "means"))

    trimmed = rake(people, shares)
    weighted = ratings.assign(weight=trimmed.weights.to_numpy()[ratings["participant"]])
    approval = analyze_approval(weighted).approval.merge(means, on=["condition", "side"])
    pairs = {
        "Raked weights": (rake(people, shares, trim=np.inf).weights, weights["raked"]),
        f"Trimmed weights ({trimmed.trimmed} cut)": (trimmed.weights, weights["trimmed"]),
        "Raked from given weights": (
            rake(people, shares, trim=np.inf, start="start").weights,
            weights["started"],
        ),
        "Weighted approval": (approval["mean"], approval["score"]),
    }
    misses = {
        what: np.abs(ours.to_numpy() - theirs.to_numpy()).max() for what, (ours, theirs) in pairs.items()
    }
    for what, miss in misses.items():
        print(f"{what}: at most {miss:.1e} from R")
    return int(not max(misses.values()) <= TOLERANCE)


if __name__ == "__main__":
    raise SystemExit(main())
