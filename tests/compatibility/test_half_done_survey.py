"""Someone who had a block open when 0.1.0 was upgraded finishes the survey."""

import sqlite3
from contextlib import closing

import pytest
from django.db import connection

from surveys.models import PageTime, Participant, Rating
from tests.compatibility import releases
from tests.importing.reports import run
from tests.visitor import Visitor

# Takes the first participant back to their second block, in the tables of 0.1.0.
REWIND = """
CREATE TEMP TABLE unsaved AS SELECT id FROM surveys_assignment WHERE participant_id = 1 AND position >= 2;
DELETE FROM surveys_rating WHERE assignment_id IN unsaved;
DELETE FROM surveys_checkanswer WHERE assignment_id IN unsaved;
DELETE FROM analysis_textreview WHERE assignment_id IN unsaved;
DELETE FROM surveys_assignment WHERE participant_id = 1 AND position > 2;
UPDATE surveys_assignment SET state = 'reserved', expires_at = '2999-01-01 00:00:00', seconds = NULL,
    feedback = '' WHERE id IN unsaved;
DELETE FROM surveys_demographicanswer WHERE participant_id = 1;
UPDATE surveys_participant SET token = 'halfway', status = 'started', page = 'block', finished_at = NULL,
    step = 1 + (SELECT MIN(step) FROM surveys_pagetime WHERE participant_id = 1 AND page = 'block')
    WHERE id = 1;
DELETE FROM surveys_pagetime
    WHERE participant_id = 1 AND step >= (SELECT step FROM surveys_participant WHERE id = 1);
"""


@pytest.mark.slow
def test_they_finish_and_nothing_is_recorded_that_they_were_not_told_of(switch, client):
    switch("sqlite")
    releases.unpack_database(releases.FOLDER / "0.1.0", path := connection.settings_dict["NAME"])
    with closing(sqlite3.connect(path)) as database:
        database.executescript(REWIND)
    run("status")
    ratings = Rating.objects.filter(assignment__participant=1).order_by("pk")
    saved = list(ratings.values())

    visitor = Visitor(client, 0).open("/s/demo-approval/p/halfway/")
    assert "2 of 4" in visitor.form.heading and "behaviour" not in visitor.form.html
    for _ in range(3):
        visitor.advance(feedback="Clear enough")
    visitor.finish()

    assert Participant.objects.get(pk=1).status == "completed"
    assert list(ratings.values()[: len(saved)]) == saved and ratings.count() == 4 * len(saved) > 0
    assert not PageTime.objects.exclude(tab_switches=None).exists()
