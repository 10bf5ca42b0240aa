from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from evenhand.studies.models import User
from evenhand.studies.storage.transactions import snapshot


def test_nested_snapshots_see_one_moment_and_hold_up_no_writer(transactional_db):
    def write():
        User.objects.create(username="late")
        connection.close()

    with snapshot(), ThreadPoolExecutor(1) as pool:
        with snapshot():
            assert User.objects.count() == 0
        pool.submit(write).result()
        assert User.objects.count() == 0
    assert User.objects.count() == 1
