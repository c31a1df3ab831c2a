"""Runs that differ only in max_iterations share their work, and keep the numbers of a run from scratch."""

import in_process
import pytest
import xarray as xr
from samples import task

from selftrain.core.status import Status
from selftrain.semi_supervised.models.classical import ClassicalLearner
from selftrain.tasks.teacher_student.trainers import cpu

# Its trials converge between iterations 4 and 40, but for those that diverge at the larger step.
SWEEP = {"d": 5, "K": 2, "N": 60, "M": [0, 40], "lam": 0.5, "eta": [1, 30], "init": "near_truth"}
SWEEP |= {"tol": 0.003, "trials": 6}
BINARY = {"labels": "binary", "activation": "sigmoid", "inputs": "mixture", "pseudo_labels": "hard"}
VARIANTS = [
    {},
    {"history": True, "save_weights": True},
    {"relabel": False, "beta": 0.3},
    BINARY | {"warmup": 2},
]
CLASSIFIER = task("digits", N=30, M=[60, 200], trials=3, class_shares="free")


@pytest.fixture
def iterations(monkeypatch):
    """Those of each run that the kernel makes."""
    counts = []
    train = cpu.train

    def counted(*problem):
        outcome = train(*problem)
        counts.extend(outcome.iterations)
        return outcome

    monkeypatch.setattr(cpu, "train", counted)
    return counts


def assert_as_from_scratch(cube, folder, settings, limit):
    alone = in_process.cube(folder / f"scratch-{limit}", settings | {"max_iterations": limit})
    ours = cube.sel(max_iterations=limit) if "max_iterations" in cube.dims else cube
    for name, values in alone.data_vars.items():
        own = ours[name].sel({dim: values[dim] for dim in values.dims})
        xr.testing.assert_equal(own.reset_coords(drop=True), values.reset_coords(drop=True))
        assert own.count() == ours[name].count()


@pytest.mark.parametrize("variant", VARIANTS)
def test_an_axis_costs_its_largest_value(tmp_path, iterations, variant):
    settings = SWEEP | variant
    cube = in_process.cube(tmp_path, settings | {"max_iterations": [1, 7, 12]})
    of_axis = sum(iterations)
    assert_as_from_scratch(cube, tmp_path, settings, 12)
    assert of_axis == sum(iterations) - of_axis
    for limit in (1, 7):
        assert_as_from_scratch(cube, tmp_path, settings, limit)
    fewer = in_process.cube(tmp_path, settings | {"max_iterations": 12})
    assert_as_from_scratch(fewer, tmp_path, settings, 12)


@pytest.mark.parametrize("variant", VARIANTS[:3])
@pytest.mark.parametrize(("before", "after"), [([7, 14], 40), ([40], 14)])
def test_another_limit_keeps_the_trials_that_had_ended(tmp_path, iterations, variant, before, after):
    settings = SWEEP | variant
    stored = in_process.cube(tmp_path, settings | {"max_iterations": before}).isel(max_iterations=-1)
    is_kept = (stored.status != Status.HIT_MAX_ITERATIONS) & (stored.iterations <= after)
    assert set(stored.status.to_numpy()[is_kept.to_numpy()]) == {Status.CONVERGED, Status.DIVERGED}
    assert not is_kept.all()
    iterations.clear()
    edited = settings | {"max_iterations": after}
    plan = in_process.run(tmp_path, {"a": edited})
    assert len(iterations) == plan.totals["train"] == plan.pending["a"]["train"] == (~is_kept).sum()
    assert_as_from_scratch(xr.load_dataset(tmp_path / "results/a/cube.nc"), tmp_path, settings, after)
    assert not in_process.plan(tmp_path, {"a": edited}).shards
    again = in_process.plan(tmp_path, {"a": settings | {"max_iterations": 99}}, recompute="train")
    assert again.totals["train"] == is_kept.size


def test_nothing_is_trained_if_every_trial_had_ended(tmp_path, iterations):
    in_process.run(tmp_path, {"a": SWEEP})
    iterations.clear()
    cube = in_process.cube(tmp_path, SWEEP | {"max_iterations": 5000})
    assert not iterations and cube.backends == "fused"
    assert_as_from_scratch(cube, tmp_path, SWEEP, 5000)


def test_a_classifiers_rounds_are_fitted_once(tmp_path, monkeypatch):
    fits = []
    fit = ClassicalLearner.fit

    def counted(learner, rows, *others, **named):
        fits.append(len(rows.y) > rows.labeled)
        return fit(learner, rows, *others, **named)

    monkeypatch.setattr(ClassicalLearner, "fit", counted)
    cube = in_process.cube(tmp_path, CLASSIFIER | {"max_iterations": [1, 2, 4]})
    stored = cube.sel(max_iterations=4)
    is_open = stored.status == Status.HIT_MAX_ITERATIONS
    assert sum(fits) == stored.iterations.sum() and 0 < is_open.sum() < is_open.size
    fits.clear()
    raised = in_process.cube(tmp_path, CLASSIFIER | {"max_iterations": 9})
    assert sum(fits) == raised.iterations.to_numpy()[is_open.to_numpy()].sum()
    assert_as_from_scratch(cube, tmp_path, CLASSIFIER, 2)
    assert_as_from_scratch(raised, tmp_path, CLASSIFIER, 9)
