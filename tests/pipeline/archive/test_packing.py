import errno
import json
import os
import re
import shutil
import subprocess
import sys
import tracemalloc
import zipfile

import bagit
import in_process
import netCDF4
import pytest
import xarray as xr
import yaml
from pipeline.archive.archives import members, tree
from project import TINY, units

import selftrain
from selftrain.core.errors import UserError
from selftrain.pipeline.archive import pack
from selftrain.pipeline.archive.pack import write_archive
from selftrain.pipeline.archive.restore import restore_archive
from selftrain.pipeline.config.parser import load_config
from selftrain.pipeline.plan.planner import make_plan
from selftrain.pipeline.plan.site import Site
from selftrain.pipeline.plan.source import Source
from selftrain.pipeline.results.manifests import Manifest
from selftrain.pipeline.store.lock import locked

pytestmark = pytest.mark.usefixtures("blank_figures", "rough_shares")

SEED = 2**100


@pytest.fixture(scope="module")
def computed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("computed")
    in_process.run(folder, {"a": TINY | {"title": "1e3"}, "010": TINY | {"lam": [0.5], "tol": 1e-5}})
    in_process.run(folder, {"c": TINY | {"title": "δ̃: <b>\x85$"}}, seed=SEED)
    return folder / "results"


@pytest.fixture
def results(computed, tmp_path):
    return shutil.copytree(computed, tmp_path / "mon étude" / "results")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out" / "x.zip"


def set_attributes(results, name, **attributes):
    with netCDF4.Dataset(results / name / "cube.nc", "a") as cube:
        cube.setncatts(attributes)
    (results / name / ".cube.json").unlink()


def put(results, *names):
    for name in names:
        (results / name).parent.mkdir(parents=True, exist_ok=True)
        (results / name).write_text("x")


def below(files, prefix):
    return {name.removeprefix(prefix): content for name, content in files.items() if name.startswith(prefix)}


def test_the_unzipped_archive_is_a_valid_bag(results, out, tmp_path):
    (results / "c").rename(results / "été 100%")
    assert write_archive(results, out, store=True) == (["010", "a", "c"], [], ["logs and working files"])
    shutil.unpack_archive(out, tmp_path / "bag")
    bag = bagit.Bag(str(tmp_path / "bag"))
    assert bag.validate()
    assert bag.algorithms == ["sha256"]
    assert not any(str(tmp_path).encode() in content for content in members(out).values())


def test_only_what_selftrain_published_goes_in_and_the_rest_is_named(results, out):
    strays = ["_replaced/x/summary.csv", "a/notes.csv", "model/predictions.csv", "older.zip"]
    put(results, *strays, "logs/r/x.log", ".tmp-1", "a/.tmp-2/f.png", "store/checkpoints/k")
    os.mkfifo(results / "a" / "pipe")
    left_out = write_archive(results, out).left_out[1].replace(f"{results}/", "")
    assert left_out.endswith(": _replaced, a/notes.csv, a/pipe, model, older.zip")
    cubes = [f"{name}/{file}" for name in ("a", "010", "c") for file in ("cube.nc", ".cube.json")]
    assert set(below(members(out), "data/results/")) == set(cubes)


def test_files_that_a_bag_cannot_hold_are_named(results, out):
    (results / "a").rename(results / "two\nlines")
    assert r"two\nlines/cube.nc" in write_archive(results, out).warnings[1]


def test_a_damaged_part_is_named_and_left_out(results, out):
    part, *others = results.glob("store/*/*/*.npz")
    part.write_bytes(b"cut")
    assert write_archive(results, out, store=True).warnings == [f"{part} is damaged, and is left out."]
    assert sum(name.endswith(".npz") for name in members(out)) == len(others)


def test_a_changed_cube_is_named(results, out):
    with netCDF4.Dataset(results / "a" / "cube.nc", "a") as cube:
        cube["error"][...] = 0
    (warning,) = write_archive(results, out).warnings
    assert "a/cube.nc has changed" in warning


def test_restored_configs_have_nothing_pending_and_can_be_extended(results, out, tmp_path):
    write_archive(results, out, store=True)
    new = tmp_path / "new"
    paths = restore_archive(out, new)
    configs = {path.name: load_config([path]) for path in paths}
    assert {name: (c.seed, [e.title for e in c.experiments]) for name, c in configs.items()} == {
        "config.yaml": (0, ["010", "1e3"]),
        f"config-seed-{SEED}.yaml": (SEED, ["δ̃: <b>\x85$"]),
    }
    for config in configs.values():
        plan = make_plan(config, new / "results", Site(1, 0, 16e9))
        assert (plan.totals, plan.cubes) == (units(), {})

    settings = yaml.safe_load((new / "config.yaml").read_text())["experiments"]["a"]
    assert in_process.run(new, {"a": settings | {"M": [0, 40, 80]}}).totals == units(train=3)
    before, after = (xr.load_dataset(folder / "a" / "cube.nc") for folder in (results, new / "results"))
    xr.testing.assert_equal(after.error.sel(M=[0, 40]), before.error)


def test_a_restored_trial_replays_as_the_readme_says(results, out, tmp_path, monkeypatch):
    write_archive(results, out)
    restore_archive(out, tmp_path / "new")
    monkeypatch.chdir(tmp_path / "new")
    readme = (tmp_path / "new/results/_archive/README.md").read_text()
    found = {}
    exec(re.search(r"import selftrain.*trial=0\)", readme, re.S)[0].replace("\n    ", "\n"), found)
    assert found["trial"].error == found["cell"].error.sel(trial=0).item()
    assert selftrain.replay("results/a/cube.nc", trial=2, M=40).iterations == 15


def test_versions_and_input_sums_come_from_the_cubes(results, out):
    for name, torch in (("a", "2.9.0+cu128, 2.10.1+cu128"), ("010", "2.9.0+cu128"), ("c", "2.9.0+cu128")):
        versions = {"python": "3.12.1", "torch": torch, "sklearn": "1.5.0", "numba": "0.61.0"}
        set_attributes(results, name, versions=json.dumps(versions), inputs=json.dumps({"d.csv": name}))
    write_archive(results, out)
    files = members(out)
    lines = [line.partition("#")[0].strip() for line in files["data/requirements.txt"].decode().splitlines()]
    assert all(re.fullmatch(r"[a-z0-9-]+==[\w.]+", line) for line in lines if line)
    assert {"torch==2.10.1", "scikit-learn==1.5.0", f"xarray=={xr.__version__}"} <= set(lines)
    # The installed llvmlite would not suit the older numba.
    assert not any(line.startswith(("llvmlite", "selftrain", "python=", "pytest")) for line in lines)
    assert json.loads(files["data/inputs.json"])["c"] == {"d.csv": "c"}


def test_older_source_is_archived_and_survives_a_second_archive(results, out, tmp_path):
    old = Source()
    old.files["selftrain/core/streams.py"] += b"\nOLD = 1\n"
    old.keep_zipped(results / "_source" / f"{old.digest()}.zip", {})
    set_attributes(results, "a", source=old.digest(), code_keys=json.dumps({"selftrain.core.streams:x": "0"}))
    assert write_archive(results, out).warnings == []
    project = below(members(out), f"data/source/{old.digest()}/")
    assert old.files.items() <= project.items()
    assert {"pyproject.toml", "selftrain/_project/Snakefile"} <= project.keys()

    restore_archive(out, tmp_path / "new")
    assert write_archive(tmp_path / "new" / "results", tmp_path / "again.zip").warnings == []
    assert below(members(tmp_path / "again.zip"), "data/source/") == below(members(out), "data/source/")


def test_source_that_is_gone_is_replaced_only_by_the_same_numerical_code(results, out):
    (results / "_source" / "abc.zip").write_bytes(b"damaged")
    set_attributes(results, "a", source="abc")
    set_attributes(results, "c", source="abc", code_keys=json.dumps({"selftrain.gone:f": "0"}))
    same, gone = write_archive(results, out).warnings
    assert same.startswith("a: ") and "numerical code is the same" in same
    assert gone.startswith("c: ") and "NOT in the archive" in gone
    assert gone in members(out)["data/README.md"].decode()


def test_an_existing_file_is_overwritten_only_when_asked(results, out):
    put(out.parent, out.name)
    with pytest.raises(UserError, match=r"x\.zip: already exists.*--force"):
        write_archive(results, out)
    assert out.read_text() == "x"
    write_archive(results, out, force=True)
    assert zipfile.is_zipfile(out) and os.listdir(out.parent) == [out.name]


def test_a_file_that_appears_during_the_writing_is_kept(results, out, monkeypatch):
    monkeypatch.setattr(pack, "_write_bag", lambda *_: out.write_text("theirs"))
    with pytest.raises(UserError, match="already exists"):
        write_archive(results, out)
    assert tree(out.parent) == {out.name: b"theirs"}


def test_a_full_disk_leaves_the_former_archive(results, out, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    put(out.parent, out.name)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UserError, match=r"x\.zip: cannot be written: No space"):
        write_archive(results, out, force=True)
    assert tree(out.parent) == {out.name: b"x"}


def test_an_active_run_is_refused(results, out):
    with locked(results), pytest.raises(UserError, match="already using this folder"):
        write_archive(results, out)
    assert not out.exists()


def test_a_folder_without_cubes_is_refused(tmp_path, out):
    with pytest.raises(UserError, match="no published cube"):
        write_archive(tmp_path / "results", out)
    assert tree(tmp_path) == {}


def test_a_newer_cube_is_refused(results, out):
    set_attributes(results, "a", format_version=3)
    with pytest.raises(UserError, match=r"cube\.nc: has format_version = 3.*Upgrade"):
        write_archive(results, out)


def test_large_files_are_streamed(results, out, tmp_path):
    with (results / "a" / "large.bin").open("wb") as file:
        file.truncate(80_000_000)
    Manifest(results / "a", "figures").adopt(["large.bin"])
    tracemalloc.start()
    try:
        write_archive(results, out)
        restore_archive(out, tmp_path / "new")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 30e6
    assert (tmp_path / "new/results/a/large.bin").stat().st_size == 80_000_000


def test_the_commands_load_no_heavy_library_for_help():
    code = "import sys, selftrain.cli.archive; print({'bagit', 'numpy', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
