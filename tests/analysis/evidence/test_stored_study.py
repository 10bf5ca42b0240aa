from datetime import timedelta

import pytest
from django.utils import timezone

from analysis.evidence.stored_study import read_study
from evenhand.errors import InputError
from tests.analysis.evidence.rows import assign, person, rate, stored_study

pytestmark = pytest.mark.django_db


def test_scores_come_from_the_scale_and_are_reversed_once():
    study = stored_study()
    ann = person(study, "ann")
    rate(ann, "tax1-plain", good="Yes", biased="Yes")
    rate(ann, "guns1-even", good="Unsure", biased="No")
    data = read_study(study)
    assert data.ratings[["issue", "side", "condition", "item", "score"]].values.tolist() == [
        ["tax", "left", "plain", "good", 1.0],
        ["tax", "left", "plain", "biased", 0.0],
        ["guns", "right", "even", "good", 0.5],
        ["guns", "right", "even", "biased", 1.0],
    ]
    assert data.pool and not data.simulated
    assert data.side_texts["guns", "right"] == "For guns"


def test_sides_without_shared_labels_go_by_key_and_are_not_pooled():
    study = stored_study(labels=(None, None))
    rate(person(study, "ann"))
    data = read_study(study)
    assert set(data.ratings["side"]) == {"for"}
    assert not data.pool


def test_an_unfinished_participant_counts_and_is_stated():
    study = stored_study()
    rate(person(study, "ann"))
    rate(person(study, "bob", status="started"))
    data = read_study(study)
    assert set(data.ratings["participant"]) == {"ann", "bob"}
    assert data.sample_notes[0] == "2 real participants rated 2 blocks."
    assert data.sample_notes[1].startswith("1 of the participants have not finished")


@pytest.mark.parametrize(
    ("present", "is_demo", "asked", "counted"),
    [
        (["real", "pilot", "preview", "simulated"], False, None, "real"),
        (["pilot", "simulated"], False, None, "simulated"),
        (["real", "simulated"], True, None, "simulated"),
        (["real", "simulated"], True, "real", "real"),
        (["real", "pilot"], False, "pilot", "pilot"),
    ],
)
def test_sources_are_never_mixed(present, is_demo, asked, counted):
    study = stored_study()
    study.is_demo = is_demo
    for source in present:
        rate(person(study, source, source))
    data = read_study(study, asked)
    assert set(data.ratings["participant"]) == {counted}
    assert data.dropout["assigned"].sum() == 1
    assert data.simulated == (counted == "simulated")
    for other in set(present) - {counted, "preview"}:
        assert f"The ratings of 1 {other} participant are left out." in data.sample_notes


def test_simulated_responses_are_stated_though_the_raters_are_real():
    study = stored_study(simulated=True)
    rate(person(study, "ann"))
    data = read_study(study)
    assert data.sample_notes[0].startswith("Simulated responses, 8 of 8")
    assert data.title == "A small study (simulated responses)"


def test_dropout_counts_lapsed_reservations_but_not_live_ones():
    study = stored_study()
    now, hour = timezone.now(), timedelta(hours=1)
    rate(person(study, "rated"))
    assign(person(study, "swept"), "tax1-plain", state="expired")
    assign(person(study, "lapsed"), "tax2-plain", expires_at=now - hour)
    assign(person(study, "live"), "tax1-plain", expires_at=now + hour)
    assign(person(study, "other"), "guns1-even", state="expired")
    assert read_study(study).dropout.values.tolist() == [
        ["even", "right", 1, 0, 1],
        ["plain", "left", 3, 1, 2],
    ]


def test_no_ratings_names_the_remedy():
    study = stored_study()
    with pytest.raises(InputError, match="evenhand open small"):
        read_study(study)
    rate(person(study, "ann", "pilot"))
    with pytest.raises(InputError, match=r"no real ratings.*--source pilot"):
        read_study(study)


def test_another_study_stays_out_and_queries_are_few(django_assert_max_num_queries):
    study = stored_study()
    rate(person(stored_study(slug="other"), "stranger"))
    rate(person(study, "p0"))
    with django_assert_max_num_queries(27) as for_one:
        read_study(study)
    for number in range(1, 10):
        rate(person(study, f"p{number}"))
    with django_assert_max_num_queries(len(for_one)):
        assert len(read_study(study).ratings) == 20
