"""Calls the user's code once a unit, and checks what it returns."""

import pickle
import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from selftrain.core.batch import HUGE, Batch, Output
from selftrain.core.errors import UserError
from selftrain.core.status import Status
from selftrain.core.streams import stream_key
from selftrain.core.user_code import loader

MOST_STEPS = 100_000  # of a curve
_NAME = re.compile(r"[^\W_][\w.-]{0,99}")  # it becomes a variable of the cube, and a figure's file name


def trial_seed(seed: int, trial: int, stage: str) -> int:
    """Below 2³¹, which every library takes. The stride is odd, so no two trials share one."""
    return (int(stream_key(seed, 0, f"own {stage}")[0]) + trial * 0x9E3779B1) % 2**31


def generate(batch: Batch) -> Output:
    return _pickled(batch, "generate")


def initialize(batch: Batch) -> Output:
    return _pickled(batch, "initialize")


def train(batch: Batch) -> Output:
    """A list of numbers is a curve. Shorter ones are padded with NaN."""
    code = batch.shared["code"]
    is_curve: dict[str, bool] = {}

    def checked(result: Any) -> dict[str, np.ndarray]:
        if not isinstance(result, Mapping) or not result:
            raise UserError(
                f"{code} returned {result!r:.60}. It should return a mapping of names to "
                'numbers, such as {"risk": 0.1}.'
            )
        values = {name: _numbers(code, name, value) for name, value in result.items()}
        if not is_curve:
            is_curve.update({name: array.ndim == 1 for name, array in values.items()})
        if values.keys() != is_curve.keys() or next(iter(values)) != next(iter(is_curve)):
            raise UserError(
                f"{code} returned {list(result)}, and in another unit {list(is_curve)}. Return the "
                "same names each time, with NaN where there is no value."
            )
        for name, array in values.items():
            if is_curve[name] != (array.ndim == 1):
                raise UserError(f"{code} returned {name} as a list in one unit, and as a number in another.")
        if all(is_curve.values()):
            raise UserError(
                f"{code} returned only lists. Add one number, such as a last value, as the headline."
            )
        return values

    results = list(_results(batch, "train", checked))
    arrays = {}
    labels = {}
    for name in is_curve:
        values = [result[name] for result in results]
        if is_curve[name]:
            steps = max(1, *map(len, values))
            values = [np.pad(curve, (0, steps - len(curve)), constant_values=np.nan) for curve in values]
            labels[f"{name}_step"] = list(range(steps))
        arrays[name] = np.reshape(values, (len(batch.cells), len(batch.trials), *values[0].shape))
    headline = next(array for array in arrays.values() if array.ndim == 2)
    status = np.where(np.abs(headline) <= HUGE, Status.CONVERGED, Status.DIVERGED).astype(np.int8)
    return Output({**arrays, "status": status}, labels)


def _results(batch: Batch, stage: str, convert: Any) -> Iterator[Any]:
    for cell in batch.cells:
        settings = (batch.shared | cell.settings)["settings"]
        for position, trial in enumerate(batch.trials):
            loader.seed_libraries(trial_seed(batch.seed, trial, "instance"))  # alike in all its stages
            function = loader.load(batch.shared["code"])
            seed = trial_seed(batch.seed, trial, stage)
            handed = {
                name: seed if what == "seed" else pickle.loads(cell.upstream[what]["pickle"][position])
                for name, what in batch.shared["handed"].items()
            }
            loader.seed_libraries(seed)
            with loader.at_unit(settings | {"seed": seed}, trial):
                result = convert(function(**handed, **deepcopy(settings)))
            yield result


def _numbers(code: str, name: Any, value: Any) -> np.ndarray:
    """Of shape () for one number, and (steps,) for a curve."""
    if not isinstance(name, str) or not _NAME.fullmatch(name) or name in ("trial", "status"):
        raise UserError(
            f"{code} returned the name {name!r:.60}. Use letters, digits, _, . and -, and begin with "
            "a letter or digit; `trial` and `status` are taken."
        )
    is_curve = isinstance(value, list | tuple) or getattr(value, "ndim", None) == 1
    if is_curve and len(value) > MOST_STEPS:
        raise UserError(
            f"{code} returned {len(value):,} numbers as {name}. The limit is {MOST_STEPS:,}: thin it."
        )
    numbers = [
        each.item() if getattr(each, "ndim", None) == 0 else each for each in (value if is_curve else [value])
    ]
    if any(hasattr(number, "__len__") or not hasattr(number, "__float__") for number in numbers):
        kind = f"{type(value).__name__} {getattr(value, 'shape', '')}".strip()
        raise UserError(
            f"{code} returned {name} = {value!r:.60}, a {kind}. It should be a number or a list of numbers."
        )
    return np.array(list(map(float, numbers))).reshape(-1 if is_curve else ())


def _pickled(batch: Batch, stage: str) -> Output:
    def dumped(result: Any) -> bytes:
        try:
            return pickle.dumps(result)
        except Exception as error:
            raise UserError(f"{batch.shared['code']} returned what pickle cannot store: {error}") from None

    dumps = list(_results(batch, stage, dumped))
    longest = max(map(len, dumps))  # pickle ignores the padding
    rows = np.stack([np.frombuffer(dump.ljust(longest, b"\0"), np.uint8) for dump in dumps])
    return Output({"pickle": rows.reshape(len(batch.cells), len(batch.trials), -1)})
