import resource
import subprocess
from functools import partial

from tests.faults.sites import fill
from tests.migrated import migrated


def test_a_backup_that_runs_out_of_room_says_so_and_no_more(installation):
    fill(
        migrated(installation),
        "import io, random",
        "from evenhand.studies.storage.files import store_file",
        "store_file(make_study(), 'large', io.BytesIO(random.randbytes(5 * 10**6)))",
    )
    installation.run("backup", "whole")
    size = (installation.folder / "whole").stat().st_size
    # In the middle of a table, and in the archive's directory.
    for room in (10**5, size - 500):
        done = subprocess.run(
            [installation.executable, "backup", "cut"],
            env=installation.env,
            cwd=installation.folder,
            capture_output=True,
            text=True,
            preexec_fn=partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room)),
        )
        assert (done.returncode, done.stderr) == (
            1,
            "Cannot write cut (File too large). No backup was made.\n",
        )
    assert {path.name for path in installation.folder.iterdir()} <= {"home", "whole"}
