"""Installations with a study in them, and a look into their database from outside the server."""

import subprocess
import sys
from pathlib import Path

import httpx

from tests.annotation.labelling.sample_page import form_data
from tests.installed_database import query

ROOT = Path(__file__).resolve().parents[2]
PREAMBLE = """
import django
django.setup()
from evenhand.server.upgrades import prepare_database
prepare_database()
from tests.annotation_factories import make_campaign, make_judged_audit
from tests.factories import make_study
"""


def fill(installation, *statements):
    """One process for everything, where the commands would take several."""
    env = installation.env | {"DJANGO_SETTINGS_MODULE": "evenhand.settings"}
    command = [sys.executable, "-c", "\n".join([PREAMBLE, *statements])]
    done = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def connect(installation):
    # verify=False spares each client from loading certificates that plain HTTP never uses.
    return httpx.Client(base_url=installation.url, timeout=240, trust_env=False, verify=False)


def miscounted_cells(installation):
    """The cells whose counter differs from their assignments."""
    counters = "SELECT side_id, stimulus_id, filled FROM surveys_cell WHERE filled > 0"
    held = """SELECT s.side_id, a.stimulus_id, count(*) FROM surveys_assignment a
        JOIN surveys_stance s ON s.id = a.stance_id JOIN surveys_participant p ON p.id = a.participant_id
        WHERE a.state = 'reserved' OR a.state = 'rated' AND NOT p.places_freed GROUP BY 1, 2"""
    return set(query(installation, counters)) ^ set(query(installation, held))


def stored_ratings(installation):
    """(person, block, item's text, answer), sorted."""
    sql = """SELECT who.person, a.position, item.text, r.answer FROM surveys_rating r
        JOIN generation_item item ON item.id = r.item_id JOIN surveys_assignment a ON a.id = r.assignment_id
        JOIN surveys_recruiterid who ON who.participant_id = a.participant_id"""
    return sorted(query(installation, sql))


def ratings_in(person, form, answers):
    """What `stored_ratings` should hold once these answers to this page are saved."""
    if not form.heading.startswith("Response"):
        return []
    block = int(form.heading.split()[1])
    items = {name: q.label for name, q in form.choices.items() if not q.label.startswith("Choose")}
    return [(person, block, label, answers[name]) for name, label in items.items()]


def agreeing(html, justification=""):
    """An annotator's post from this page, for the starter rubric."""
    others = ["severity", "argument", "normative", "attribution"]
    framing = {"agreement": "unsure", "justification": justification}
    return form_data(html, framing=framing, **{key: {"agreement": "agree"} for key in others})
