import errno
import shutil
from types import SimpleNamespace

import netCDF4
import pytest
from pipeline.archive.archives import FIXTURES, members, resealed, tree, zipped

from selftrain.core.errors import UserError
from selftrain.pipeline.archive.restore import restore_archive
from selftrain.pipeline.store.lock import locked

ARCHIVE = FIXTURES / "archive.zip"


@pytest.fixture
def target(tmp_path):
    (tmp_path / "target").mkdir()
    return tmp_path / "target"


def refusal(target, archive=ARCHIVE, **options):
    """The message of a restore that must change nothing, in the target or beside it."""
    before = tree(target.parent)
    with pytest.raises(UserError) as error:
        restore_archive(archive, target, **options)
    assert tree(target.parent) == before
    return str(error.value)


def put(target, name):
    (target / name).parent.mkdir(parents=True, exist_ok=True)
    (target / name).write_text("mine")


def test_only_results_and_config_appear(target):
    assert restore_archive(ARCHIVE, target) == [target / "config.yaml"]
    assert sorted(path.name for path in target.iterdir()) == ["config.yaml", "results"]
    assert not list(target.rglob(".tmp-*"))
    for name, content in members(ARCHIVE).items():
        if name.startswith("data/results/"):
            assert (target / name.removeprefix("data/")).read_bytes() == content


@pytest.mark.parametrize("name", ["config.yaml", "results/tiny/cube.nc"])
def test_a_file_is_overwritten_only_when_asked(target, name):
    put(target, name)
    put(target, "results/other/cube.nc")
    message = refusal(target)
    assert name in message and "--force" in message
    restore_archive(ARCHIVE, target, force=True)
    assert (target / name).read_bytes() == members(ARCHIVE)[f"data/{name}"]
    assert (target / "results/other/cube.nc").read_text() == "mine"


@pytest.mark.parametrize(
    "name", ["results", "results/tiny", "results/.work", "results/.work/lock", "config.yaml"]
)
@pytest.mark.parametrize("dangling", [False, True])
def test_nothing_is_written_through_a_link(target, tmp_path, name, dangling):
    if not dangling:
        (tmp_path / "outside").mkdir()
    (target / name).parent.mkdir(parents=True, exist_ok=True)
    (target / name).symlink_to(tmp_path / "outside")
    assert f"{name}: is a symbolic link" in refusal(target, force=True)


@pytest.mark.parametrize("name", ["config.yaml/precious", "results/tiny"])
def test_files_and_folders_never_replace_each_other(target, name):
    put(target, name)
    assert "is in the way" in refusal(target, force=True)


def test_an_archive_that_would_not_fit_is_refused(target, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=ARCHIVE.stat().st_size))
    assert "Free some space" in refusal(target)


@pytest.mark.parametrize("occupied", [False, True])
def test_a_failure_half_way_is_undone(target, monkeypatch, occupied):
    def move(source, destination, move=shutil.move):
        if destination.name == "summary.csv":
            raise OSError(errno.ENOSPC, "No space left on device")
        move(source, destination)

    if occupied:
        put(target, "config.yaml")
        put(target, "results/tiny/cube.nc")
    else:
        target.rmdir()
    monkeypatch.setattr(shutil, "move", move)
    assert "No space left on device" in refusal(target, force=True)


def test_an_active_run_is_refused(target):
    with locked(target / "results"):
        assert "already using this folder" in refusal(target)


def test_a_newer_cube_inside_is_refused(target, tmp_path):
    path = shutil.copy(FIXTURES / "cube.nc", tmp_path / "newer.nc")
    with netCDF4.Dataset(path, "a") as cube:
        cube.format_version = 3
    files = resealed(members(ARCHIVE) | {"data/results/tiny/cube.nc": path.read_bytes()})
    message = refusal(target, zipped(tmp_path / "x.zip", files))
    assert "x.zip: data/results/tiny/cube.nc: has format_version = 3" in message


def test_an_archive_cannot_plant_working_files(target, tmp_path):
    files = resealed(members(ARCHIVE) | {"data/results/.work/digests.json": b"{}"})
    assert ".work/digests.json" in refusal(target, zipped(tmp_path / "x.zip", files))
