"""Rates of labels that people checked on a sample, and how far the judges and the people can be trusted."""
