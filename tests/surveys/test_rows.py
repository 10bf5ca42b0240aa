from django.forms import model_to_dict
from django.utils import timezone

from evenhand.studies.storage import rows
from surveys import queries
from surveys.models import Participant
from tests.factories import make_study


def test_instances_are_stored_and_read_as_the_orm_does_it(db):
    given = {"earlier_wording": {"consent": 'é "%s"'}, "overruled": False, "places_freed": True}
    person = rows.insert(Participant(study=make_study(), **given))
    assert model_to_dict(Participant.objects.get()) == model_to_dict(person)

    person.finished_at, person.overruled, person.page = timezone.now(), None, "not stored"
    rows.update(person, ["finished_at", "overruled"])
    found, stored = queries.find_participant("town", person.token), Participant.objects.get()
    assert (stored.finished_at, stored.overruled, stored.page) == (person.finished_at, None, "consent")
    assert repr(model_to_dict(found)) == repr(model_to_dict(stored))
