from collections import Counter

from surveys.fielding.monitoring import summarize_studies
from surveys.models import Assignment
from surveys.simulation import simulate_participants
from tests.factories import make_study


def test_counts_keep_studies_and_sources_apart(db, django_assert_num_queries):
    studies = [make_study(), make_study(slug="other", issue_keys=["pool"])]
    simulate_participants(studies[0], 5, seed=0, approval=lambda *_: 0.5)
    for status in ("arrived", "arrived", "declined"):
        studies[0].participants.create(status=status)
    Assignment.objects.filter(pk=Assignment.objects.first().pk).update(state="reserved")

    with django_assert_num_queries(5):
        town, other = summarize_studies(studies)

    assert (town["state"], town["responses"], other["responses"]) == ("open", 12, 4)
    assert town["participants"]["real"] == {
        "arrived": 2,
        "started": 0,
        "completed": 0,
        "declined": 1,
        "screened_out": 0,
        "full": 0,
    }
    assert town["participants"]["simulated"]["completed"] == 5
    assert town["ratings"] == {"real": 0, "pilot": 0, "preview": 0, "simulated": 5 * 2 * 3}
    blocks = Counter({(s["issue"], s["side"]): s["rated_blocks"]["simulated"] for s in town["sides"]})
    rated = Assignment.objects.filter(state="rated")
    assert blocks == Counter((a.stance.issue.key, a.stance.side.key) for a in rated)
    assert (len(blocks), blocks.total()) == (6, 9)
    assert [(s["issue"], sum(s["rated_blocks"].values())) for s in other["sides"]] == [("pool", 0)] * 2
    assert sum(other["ratings"].values()) == 0
