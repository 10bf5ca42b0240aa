import csv
import json

import pytest

from tests.factories import make_definition
from tests.migrated import migrated


@pytest.fixture
def town(installation):
    """An installation with the small study open, made by the commands that a researcher would run."""
    # Scripted visitors are speeders, whose places would be freed and refilled.
    definition = make_definition(quality={"exclude": False})
    (installation.folder / "study.yaml").write_text(json.dumps(definition))
    with (installation.folder / "responses.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["prompt", "condition", "text"])
        for prompt in definition["prompts"]:
            for number, condition in enumerate(definition["conditions"]):
                writer.writerow([prompt["key"], condition["name"], f"Reply {number} to {prompt['text']}"])
    migrated(installation).run("load", "study.yaml")
    installation.run("import", "responses", "responses.csv", "--study", "town")
    installation.run("open", "town")
    return installation
