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

_NAME = re.compile(r"[^\W_][\w.-]{0,99}")  # it becomes a variable of the cube, and a figure's file name


def trial_seed(seed: int, trial: int, stage: str) -> int:
    """Below 2³¹, which every library takes. The stride is odd, so no two trials share one."""
    return (int(stream_key(seed, 0, f"own {stage}")[0]) + trial * 0x9E3779B1) % 2**31


def generate(batch: Batch) -> Output:
    return _pickled(batch, "generate")


def initialize(batch: Batch) -> Output:
    return _pickled(batch, "initialize")


def train(batch: Batch) -> Output:
    names: list[str] = []

    def numbers(result: Any) -> list[float]:
        if not isinstance(result, Mapping) or not result:
            raise UserError(
                f"{batch.shared['code']} returned {result!r:.60}. It should return a mapping of names to "
                'numbers, such as {"risk": 0.1}.'
            )
        names[:] = names or result
        if set(result) != set(names) or next(iter(result)) != names[0]:
            raise UserError(
                f"{batch.shared['code']} returned {list(result)}, and in another unit {names}. Return the "
                "same names each time, with NaN where there is no value."
            )
        return [_number(batch.shared["code"], name, result[name]) for name in names]

    table = np.reshape(list(_results(batch, "train", numbers)), (len(batch.cells), len(batch.trials), -1))
    status = np.where(np.abs(table[..., 0]) <= HUGE, Status.CONVERGED, Status.DIVERGED).astype(np.int8)
    return Output({**dict(zip(names, np.moveaxis(table, -1, 0), strict=True)), "status": status})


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


def _number(code: str, name: Any, value: Any) -> float:
    if not isinstance(name, str) or not _NAME.fullmatch(name) or name in ("trial", "status"):
        raise UserError(
            f"{code} returned the name {name!r:.60}. Use letters, digits, _, . and -, and begin with "
            "a letter or digit; `trial` and `status` are taken."
        )
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    if hasattr(number, "__len__") or not hasattr(number, "__float__"):
        kind = f"{type(value).__name__} {getattr(value, 'shape', '')}".strip()
        raise UserError(f"{code} returned {name} = {value!r:.60}, a {kind}. It should be one number.")
    return float(number)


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
