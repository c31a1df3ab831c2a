"""Made-up cubes in the published format, for tests that must not train."""

import json

import numpy as np
import xarray as xr

from selftrain.core.status import Status

ALWAYS = {"M": [1000], "N": [300], "lam": [0.5], "delta_tilde": [1.0]}
DEMO = {"init": ["tensor", "random"], "M": [0, 400, 1600], "N": [200, 300, 400], "lam": [0.5, 0.8]}
ITERATIONS = [0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000]
NAMES = {
    "M": {"long_name": "unlabeled samples", "symbol": "$M$"},
    "N": {"long_name": "labeled samples", "symbol": "$N$"},
    "lam": {"long_name": "weight of the labeled loss", "symbol": r"$\lambda$"},
    "delta_tilde": {"long_name": "s.d. of unlabeled inputs", "symbol": r"$\tilde{\delta}$"},
    "init": {"long_name": "initialization"},
}


def teacher_student(*, trials=8, history=False, title="A made-up sweep", seed=0, **axes):
    """A cube over the given axes, in which the error falls along each of them and every trial converges."""
    cube, size, random = _frame(axes, trials, title, seed)
    error = 0.8 * size * random.lognormal(0, 0.3, size.shape)
    cube["error"] = error.assign_attrs(long_name="relative error", better="lower")
    cube["initial_error"] = xr.full_like(size, 0.9).assign_attrs(long_name="initial relative error")
    cube["generalization_error"] = (3 * error**2).assign_attrs(
        long_name="generalization error", better="lower"
    )
    iterations = (100 + 400 * size * random.uniform(0.5, 1.5, size.shape)).astype(np.int32)
    cube["iterations"] = iterations.assign_attrs(long_name="iterations")
    cube["rate"] = (1e-3 ** (1 / iterations)).assign_attrs(long_name="convergence rate", better="lower")
    for name, value in {"lam_used": 0.5, "lam_hat": 0.5, "eta_used": 2.0}.items():
        cube[name] = xr.full_like(size.isel(trial=0, drop=True), value)
    if history:
        iteration = xr.DataArray(ITERATIONS, coords={"iteration": ITERATIONS})
        path = error + (0.9 - error) * np.exp(-iteration / 30)
        cube["error_history"] = path.assign_attrs(long_name="relative error", history_of="error")
    return _named(cube, task="teacher_student", metrics="error generalization_error iterations rate")


def classification(*, trials=8, title="A made-up classifier", seed=0, **axes):
    """A cube in which the accuracy rises along each axis."""
    cube, size, random = _frame(axes, trials, title, seed)
    accuracy = 1 - 0.3 * size * random.uniform(0.8, 1.2, size.shape)
    cube["accuracy"] = accuracy.assign_attrs(long_name="test accuracy", better="higher")
    cube["recall"] = accuracy * xr.DataArray([1.0, 0.9], coords={"class": ["cat", "dog"]})
    return _named(cube, task="classification", metrics="accuracy")


def self_trained(
    gain=0.05,
    *,
    baseline=0.8,
    spread=0.005,
    row_error=0.004,
    test_ratio=0.3,
    fixed_test=0,
    classes=("cat", "dog"),
    imbalanced=False,
    trials=10,
    seed=0,
    **axes,
):
    """A classification cube with baselines. `gain` and `baseline` are numbers or functions of the cube.

    In each cell with M > 0 the trials' gains have exactly the mean `gain` and the s.d. `spread`.
    """
    cube, size, random = _frame(axes, trials, "A made-up classifier", seed)
    zero, cells = xr.zeros_like(size), xr.zeros_like(size.isel(trial=0, drop=True))
    gain, baseline = (value(cube) if callable(value) else value for value in (gain, baseline))

    def noise(like):
        draws = like.copy(data=random.normal(size=like.shape))
        return (draws - draws.mean("trial")) / draws.std("trial", ddof=1) if trials > 1 else 0 * draws

    before = zero + baseline + 0.01 * noise(cube["trial"])
    after = before + (zero + gain + spread * noise(zero)).where(cube["M"] > 0, 0)
    offsets = xr.DataArray(np.linspace(0.02, -0.02, len(classes)), coords={"class": list(classes)})
    for name, offset in {"accuracy": 0, "balanced_accuracy": 0, "recall": offsets}.items():
        attrs = {"long_name": name.replace("_", " "), "better": "higher", "valid_max": 1}
        cube[name] = (after + offset).clip(0, 1).assign_attrs(attrs, baseline=f"baseline_{name}")
        cube[f"baseline_{name}"] = (before + offset).clip(0, 1)
    cube["teacher_accuracy"] = before
    cube["accuracy_gain_se"], cube["balanced_accuracy_gain_se"] = zero + row_error, zero + row_error
    cube["iterations"], cube["rate"] = (zero + 3).astype(np.int32), zero + np.nan
    cube["lam_used"], cube["test_ratio"] = cells + 0.5, cells + test_ratio
    cube["fixed_test"] = cells + fixed_test
    metrics = "balanced_accuracy accuracy" if imbalanced else "accuracy balanced_accuracy"
    return _named(cube, task="classification", metrics=f"{metrics} rate")


def with_status(cube, status, **where):
    """A copy in which the trials at the positions `where` ended with `status`."""
    cube = cube.copy(deep=True)
    cube["status"][where] = status
    if status in (Status.DIVERGED, Status.NOT_COMPUTED):
        for variable in cube.data_vars.values():
            if "trial" in variable.dims and variable.name != "status":
                variable[where] = np.nan if variable.dtype.kind == "f" else -1
    cube.attrs["partial"] = int((cube["status"] == Status.NOT_COMPUTED).any())
    return cube


def _frame(axes, trials, title, seed):
    others = {name: axes[name] for name in sorted(axes) if name not in ALWAYS}
    coords = {**others, **{name: axes.get(name, default) for name, default in ALWAYS.items()}}
    shape = [len(levels) for levels in coords.values()]
    size = np.ones([*shape, trials])
    for order, position in enumerate(np.indices([*shape, 1], sparse=True)[:-1]):
        size = size * np.exp(-2.0 * position / shape[order] * 2 / (1 + order))
    size = xr.DataArray(size, coords={**coords, "trial": np.arange(trials)})
    cube = xr.Dataset({"status": xr.zeros_like(size, dtype=np.int8)})
    config = {"seed": seed, "experiments": {"made_up": {**coords, "trials": trials}}}
    cube.attrs = {"format_version": 1, "name": "made_up", "title": title, "partial": 0}
    cube.attrs |= {"config": json.dumps(config), "devices": "cpu", "backends": "reference"}
    return cube, size, np.random.default_rng(seed)


def _named(cube, **attrs):
    for axis in cube["status"].dims[:-1]:
        cube[axis].attrs = dict(NAMES.get(axis, {"long_name": axis.replace("_", " ")}))
    return cube.assign_attrs(attrs)
