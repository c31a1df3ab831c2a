import errno
import fcntl
import os
import resource

import in_process
import numpy as np
import pytest
import xarray as xr
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from project import TINY, units

from selftrain.core.errors import UserError
from selftrain.core.files import Digests
from selftrain.pipeline.store.index import scan
from selftrain.pipeline.store.lock import locked
from selftrain.pipeline.store.parts import read_part
from selftrain.pipeline.store.prune import find_waste


def some_of(*values):
    return st.lists(st.sampled_from(values), min_size=1, max_size=2, unique=True)


EDITS = st.tuples(
    st.fixed_dictionaries(
        {"M": some_of(0, 13, 40), "N": some_of(25, 31), "trials": st.integers(1, 12)},
        optional={
            "init": some_of("tensor", "near_truth", "supervised"),
            "lam": some_of(0.4, 0.9),
            "delta_tilde": some_of(0.7, 1.0),
            "history": st.just(True),
        },
    ),
    st.fixed_dictionaries(
        {"cores": st.integers(1, 8), "shard_minutes": st.sampled_from(["auto", 1e-5, 1e-3])}
    ),
    st.sampled_from(["nothing", "nothing", "prune", "recompute", "stop early"]),
)


@seed(0)
@settings(max_examples=6, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.lists(EDITS, min_size=2, max_size=4))
def test_any_sequence_of_edits_ends_in_the_cube_of_a_run_from_scratch(tmp_path_factory, edits):
    folder = tmp_path_factory.mktemp("edited")
    for changes, options, extra in edits:
        experiment = TINY | {"init_rounds": 1} | changes
        if extra == "stop early":
            in_process.run(folder, {"a": experiment | {"trials": 14}}, only=("generate", "initialize"))
        if extra == "prune":
            for waste in find_waste(folder / "results", [], Digests(folder / "results")):
                waste.free()
        recompute = "initialize" if extra == "recompute" else None
        edited = in_process.cube(folder, experiment, recompute=recompute, **options)
    xr.testing.assert_equal(edited, in_process.cube(tmp_path_factory.mktemp("scratch"), experiment))


def test_a_unit_of_two_experiments_counts_once(tmp_path):
    plan = in_process.plan(tmp_path, {"a": TINY, "b": TINY | {"M": [40, 50], "trials": 5}})
    assert plan.pending == {"a": units(3, 3, 6), "b": units(5, 5, 10)}
    assert plan.totals == units(5, 5, 13)


def test_recompute_really_replaces_stored_values(tmp_path, monkeypatch):
    from selftrain.tasks.teacher_student import predictions

    with monkeypatch.context() as patch:  # as a faulty library would, it changes no key
        patch.setattr(predictions, "generalization_error", lambda w, *_, **__: np.full(len(w), -1.0))
        assert (in_process.cube(tmp_path, TINY | {"trials": 5}).generalization_error == -1).all()
    assert (in_process.cube(tmp_path, TINY, recompute="train").generalization_error > 0).all()
    assert in_process.plan(tmp_path, {"a": TINY | {"trials": 5}}).totals == units()


@pytest.mark.parametrize("pattern", ["train/*/*.npz", "train/*/keys.txt"])
def test_a_flipped_bit_is_found_whatever_the_files_date(tmp_path, pattern):
    good = in_process.cube(tmp_path, TINY)
    (path,) = tmp_path.glob(f"results/store/{pattern}")
    content, dates = bytearray(path.read_bytes()), path.stat()
    content[40] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(dates.st_atime_ns, dates.st_mtime_ns))
    assert in_process.plan(tmp_path, {"a": TINY}).totals == units(train=6)
    xr.testing.assert_identical(in_process.cube(tmp_path, TINY), good)


def test_a_part_that_rots_after_planning_is_never_read(tmp_path):
    in_process.cube(tmp_path, TINY)
    (part,) = scan(tmp_path / "results/store", "train").groups[0].parts
    with open(part.path, "ab") as file:
        file.write(b"0")
    with pytest.raises(UserError, match="damaged"):
        read_part(part)
    assert not os.path.exists(part.path)


def test_more_parts_than_may_be_open_aggregate(tmp_path):
    experiment = TINY | {"M": list(range(10, 110)), "trials": 4, "max_iterations": 1}
    in_process.run(tmp_path, {"a": experiment}, only=("generate", "initialize", "train"), shard_minutes=1e-7)
    assert len(list(tmp_path.glob("results/store/train/*/*.npz"))) == 400
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        assert in_process.cube(tmp_path, experiment).error.notnull().all()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_file_system_without_locks_still_keeps_two_runs_apart(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with locked(tmp_path), pytest.raises(UserError, match="already using"), locked(tmp_path):
        pass
    with locked(tmp_path):
        pass


def test_a_batch_does_not_grow_with_the_number_of_trials(tmp_path):
    def peak(trials):
        experiment = {"M": [0, 1000], "N": 300, "init": "near_truth", "trials": trials}
        return max(shard.memory for shard in in_process.plan(tmp_path, {"a": experiment}).shards)

    assert peak(1_000_000) < 200e6


def test_only_work_that_uses_a_gpu_asks_for_one(tmp_path):
    plan = in_process.plan(tmp_path, {"a": TINY | {"init": ["tensor", "random"]}}, gpus=2, cores=4)
    asked = {(s.chunks[0].bundle.members[0].step.recipe.function.split(":")[1], s.gpu) for s in plan.shards}
    assert asked == {("generate", False), ("random", False), ("tensor", False), ("train", True)}


def test_equal_trials_are_shared_among_the_cores(tmp_path):
    experiment = {"M": 100_000, "N": 300, "init": "random", "trials": 2}
    plan = in_process.plan(tmp_path, {"a": experiment | {"max_iterations": 2000, "tol": 0}}, cores=2)
    assert [len(shard.chunks) for shard in plan.shards if shard.stage == "train"] == [1, 1]
