"""Gathers an experiment's parts into a NetCDF cube."""

import json
import math
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

from selftrain.core.errors import UserError
from selftrain.core.status import Status
from selftrain.io.cube_file import FORMAT_VERSION, CubeFile
from selftrain.pipeline.store.index import Index
from selftrain.pipeline.store.parts import GONE, PartSlice, pieces

UNITS_GROUP = "units"
IN_MEMORY = 256e6  # bytes; a larger variable is gathered in a scratch file

_MIXED = (
    "Its models were trained on different devices, whose precision and random numbers differ, so cells "
    "of one trial are different random runs. To train them all on one, run with --recompute initialize."
)
_OLDER = (
    "Some units were stored before selftrain measured {0}, which is NaN for them. "
    "Run with --recompute train to fill it in."
)
_STATUS = {
    "dims": [],
    "dtype": "int8",
    "attrs": {
        "long_name": "how the trial ended",
        "flag_values": np.array(list(Status), np.int8),
        "flag_meanings": " ".join(status.name.lower() for status in Status),
    },
}


def write_cube(
    path: Path,
    layout: dict[str, Any],
    index: Index,
    earlier: Iterable[dict[str, Any]],
    *,
    partial: bool = False,
) -> int:
    """Write the cube that `layout` describes, and return how many of its units are not computed yet.

    `earlier` are records of the earlier stages' parts.
    """
    variables, metrics = layout["variables"], layout["metrics"]
    if layout["open"]:
        variables, steps = _discovered(layout, index)
        layout = layout | {"labels": steps}
        metrics = [*metrics, *(name for name, entry in variables.items() if not entry["dims"])]
    variables = variables | {"status": _STATUS}
    labels = {name: entry["values"] for name, entry in layout["labels"].items()}
    flat = (len(layout["cells"]), layout["trials"])
    arrays = {
        name: _blank((*flat, *(len(labels[dim]) for dim in entry["dims"])), entry["dtype"], path.parent)
        for name, entry in variables.items()
    }
    arrays["status"][...] = Status.NOT_COMPUTED
    records: dict[str, dict[str, Any]] = {}
    # A run of an earlier release may have left the layout.
    fixed = layout.get("fixed", {})
    later = {name: set(at) for name, at in layout.get("later", {}).items()}
    lacking: set[str] = set()
    for piece in pieces(index, layout["cells"], range(layout["trials"])):
        lacking |= {
            name for name in later.keys() - piece.arrays if not later[name].isdisjoint(piece.positions)
        }
        records[json.dumps(piece.record)] = piece.record
        if layout["open"] and (
            piece.arrays.keys() != variables.keys() or next(iter(piece.arrays)) != next(iter(variables))
        ):
            one, other = ([name for name in names if name != "status"] for names in (variables, piece.arrays))
            raise UserError(
                f"Some units returned {one}, and others {other}. Return the same names each time, "
                "with NaN where there is no value."
            )
        for name in variables.keys() & piece.arrays.keys():
            if piece.arrays[name].ndim != arrays[name].ndim:
                raise UserError(f"Some units returned {name} as a list, and others as a number.")
            _fill(arrays[name], piece, name, {dim: labels[dim] for dim in variables[name]["dims"]})
    absent = int(np.count_nonzero(arrays["status"] == Status.NOT_COMPUTED))
    if absent and not partial:
        raise UserError(f"A part with {absent:,} units {GONE}")
    notes = [*layout["notes"], *map(_OLDER.format, sorted(lacking))]
    for name in [name for name, entry in variables.items() if entry.get("note")]:
        flag = variables.pop(name)
        raised = np.flatnonzero(arrays.pop(name).any(axis=(0, 1)))
        notes += [flag["note"].format(labels[flag["dims"][0]][place]) for place in raised]

    axes = tuple(layout["axes"])
    trial = {"values": np.arange(layout["trials"]), "attrs": {"long_name": "trial"}}
    with CubeFile(path, "w") as file:
        for name, entry in (layout["axes"] | {"trial": trial} | layout["labels"]).items():
            file.createDimension(name, len(entry["values"]))
            _put(file, name, (name,), np.asarray(entry["values"]), entry["attrs"])
        for name, entry in variables.items():
            _put(file, name, (*axes, "trial", *entry["dims"]), arrays.pop(name), entry["attrs"])
        for name, entry in layout["constants"].items():
            _put(file, name, axes, np.array(entry["values"], float), entry["attrs"])
        for name, entry in fixed.items():
            _put(file, name, (), np.asarray(entry["values"]), entry["attrs"] | {"swept": 0})
        attrs = {"format_version": FORMAT_VERSION, **layout["attrs"], "partial": int(absent > 0)}
        if fixed:
            attrs["coordinates"] = " ".join(fixed)
        attrs |= {
            "metrics": " ".join(dict.fromkeys(metrics)),
            **_provenance(list(records.values()), earlier, notes),
        }
        # A path may hold bytes that are not UTF-8.
        file.setncatts(
            {
                k: v.encode(errors="backslashreplace").decode() if isinstance(v, str) else v
                for k, v in attrs.items()
            }
        )
        # A user's setting or result may have the name, which a group cannot share.
        units = file.createGroup(f"_{UNITS_GROUP}" if UNITS_GROUP in file.variables else UNITS_GROUP)
        for stage, keys in layout["units"].items():
            units.setncattr(stage, " ".join(keys))
    return absent


def _discovered(layout: dict[str, Any], index: Index) -> tuple[dict[str, Any], dict[str, Any]]:
    """The variables of a task that cannot name them beforehand, and the steps of those that are curves.

    By default, lower is better.
    """
    piece = next(pieces(index, layout["cells"], range(layout["trials"])), None)
    wanted = [*layout["metrics"], *layout["variables"]]
    names = [name for name in piece.arrays if name != "status"] if piece else wanted or ["result"]
    if unknown := [name for name in wanted if name not in names]:
        raise UserError(f"The config names the result {unknown[0]}, but the results are: {', '.join(names)}.")
    if swept := [name for name in names if name in layout["axes"]]:
        raise UserError(f"{swept[0]} is both a result and a swept setting. Rename one.")
    variables = {}
    steps = {}
    for name in names:
        attrs = layout["variables"].get(name, {}).get("attrs", {"long_name": name, "better": "lower"})
        variables[name] = {"dims": [], "dtype": "float64", "attrs": attrs}
        if piece and piece.arrays[name].ndim == 3:
            dim = f"{name}_step"
            if dim in (*names, *layout["axes"]):
                raise UserError(f"{dim} names the steps of the curve {name}. Rename the other {dim}.")
            if name in layout["metrics"]:
                raise UserError(f"metric = {name} is a curve. The headline should be one number.")
            variables[name] |= {"dims": [dim], "attrs": attrs | {"history_of": name}}
            steps[dim] = {"values": range(_longest(layout, index, name)), "attrs": {"long_name": "step"}}
    return variables, steps


def _longest(layout: dict[str, Any], index: Index, name: str) -> int:
    """The steps of a curve up to its last number in any unit. A part may be padded for other units."""
    longest = 1
    for piece in pieces(index, layout["cells"], range(layout["trials"])):
        if name in piece.arrays and piece.arrays[name].ndim == 3:
            has_number = ~np.isnan(piece.arrays[name]).all(axis=(0, 1))
            longest = max(longest, 1 + int(np.flatnonzero(has_number).max(initial=0)))
    return longest


def _blank(shape: tuple[int, ...], dtype: str, scratch: Path) -> np.ndarray:
    if math.prod(shape) * np.dtype(dtype).itemsize <= IN_MEMORY:
        array = np.empty(shape, dtype)
    else:
        with tempfile.TemporaryFile(dir=scratch) as file:
            array = np.memmap(file, dtype, "w+", shape=shape)
    array[...] = np.nan if array.dtype.kind == "f" else 0
    return array


def _fill(array: np.ndarray, piece: PartSlice, name: str, labels: dict[str, list[Any]]) -> None:
    """Cells may differ along the last dimensions, which are matched by their `labels`.

    A part may also have labels that only its other cells use.
    """
    values = piece.arrays[name]
    if not labels:
        array[piece.positions, piece.trials] = values
        return
    places = []
    for axis, (dim, wanted) in enumerate(labels.items(), 2):
        positions = {str(label): position for position, label in enumerate(wanted)}
        stored = [str(label) for label in piece.record["labels"][dim]]
        values = values.compress([label in positions for label in stored], axis)
        places.append([positions[label] for label in stored if label in positions])
    array[np.ix_(piece.positions, range(piece.trials.start, piece.trials.stop), *places)] = values


def _put(
    file: netCDF4.Dataset, name: str, dims: tuple[str, ...], values: np.ndarray, attrs: dict[str, Any]
) -> None:
    if values.dtype.kind == "b":  # xarray's convention, since NetCDF has no booleans
        values = values.astype(np.int8)
        attrs = attrs | {"dtype": "bool"}
    text = values.dtype.kind == "U"
    has_gaps = values.dtype.kind == "f" and dims not in ((name,), ())
    variable = file.createVariable(
        name, str if text else values.dtype, dims, fill_value=np.nan if has_gaps else False
    )
    variable.setncatts(attrs)
    variable[...] = (values.astype(object) if text else values).reshape(variable.shape)


def _provenance(
    records: list[dict[str, Any]], earlier: Iterable[dict[str, Any]], notes: list[str]
) -> dict[str, str]:
    versions: dict[str, set[str]] = {}
    for record in (*records, *earlier):
        for package, version in record.get("versions", {}).items():
            versions.setdefault(package, set()).add(version)
    if len({record["device"] for record in records if record.get("bound_to_device")}) > 1:
        notes = [*notes, _MIXED]
    return {
        "devices": ", ".join(sorted({record["device"] for record in records})),
        "backends": ", ".join(sorted({record["backend"] for record in records} - {""})),
        "versions": json.dumps(
            {name: ", ".join(sorted(seen)) for name, seen in versions.items()}, sort_keys=True
        ),
        "notes": json.dumps([*notes, *sorted({note for record in records for note in record["notes"]})]),
    }


def unit_keys(path: Path) -> dict[str, list[str]]:
    """The keys, by stage, of the units from which a cube was made."""
    with CubeFile(path) as file:
        units = file.groups.get(UNITS_GROUP) or file.groups[f"_{UNITS_GROUP}"]
        return {stage: units.getncattr(stage).split() for stage in units.ncattrs()}
