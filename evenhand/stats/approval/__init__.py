"""The estimates of an approval study: the frontier, prompts, the sample, the regression and judges."""
