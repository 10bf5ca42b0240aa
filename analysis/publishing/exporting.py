from analysis.publishing.writing import zip_dataset  # noqa: F401
