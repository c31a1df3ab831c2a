"""A killed command's temporary goes at the next write beside it, and a live command's stays."""

import os
import subprocess
import sys
import time

import pytest
from project import Project

from selftrain.core.files import TEMPORARY, staged, write_bytes
from selftrain.core.user_code import tracker

WRITER = """
import sys
from pathlib import Path
from selftrain.core.files import replacing, staged

with staged(Path()) as folder, replacing(Path("out.csv")) as file:
    (folder / "model").write_text("half")
    file.write_text("half")
    print(flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("is_reaped", [True, False])
def test_temporaries_last_as_long_as_their_process(tmp_path, is_reaped):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", WRITER], cwd=tmp_path, env=Project(tmp_path).env, **pipes
    ) as writer:
        writer.stdout.readline()
        write_bytes(tmp_path / "config.yaml", b"")
        assert len(list(tmp_path.glob(TEMPORARY))) == 2
        writer.kill()
        os.waitid(os.P_PID, writer.pid, os.WEXITED | (0 if is_reaped else os.WNOWAIT))
        with staged(tmp_path) as ours:
            assert list(tmp_path.glob(TEMPORARY)) == [ours]


def test_another_machines_temporary_stays_until_it_is_old_and_the_users_files_for_ever(tmp_path):
    recent, old, users = (tmp_path / f".tmp-{end}" for end in ("a" * 32, "b" * 32, "notes"))
    for path in (recent, old, users):
        path.touch()
    for path in (old, users):
        os.utime(path, (time.time() - 30 * 86400,) * 2)
    write_bytes(tmp_path / "config.yaml", b"")
    assert set(tmp_path.glob(".tmp-*")) == {recent, users}


def test_a_folder_that_we_write_to_is_no_input_of_the_users_code(tmp_path):
    (tmp_path / "checkpoints").mkdir()
    with tracker.watched(tmp_path) as record:
        write_bytes(tmp_path / "checkpoints" / "a", b"")
    assert not [name for name in record.loaded if name.endswith("checkpoints")]
