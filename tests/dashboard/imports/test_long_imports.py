import pytest

from dashboard.imports import long_imports
from evenhand.errors import InputError
from evenhand.studies.models import Study
from surveys.models import Rating
from tests.dashboard.imports.test_import_ratings import store
from tests.factories import make_study

pytestmark = pytest.mark.django_db


@pytest.mark.sqlite
@pytest.mark.parametrize("change", [{"state": "closed"}, {"is_demo": True}])
def test_a_long_import_waits_until_no_real_survey_is_open(tmp_path, monkeypatch, change):
    monkeypatch.setattr(long_imports, "MOST_RATINGS_BESIDE_A_SURVEY", 2)
    make_study()
    with pytest.raises(InputError, match=r"Importing 3 ratings .* are open"):
        store(tmp_path, scale=["No", "Unsure", "Yes"])
    assert Study.objects.count() == 1
    Study.objects.update(**change)
    store(tmp_path, scale=["No", "Unsure", "Yes"])
    assert Rating.objects.count() == 3
