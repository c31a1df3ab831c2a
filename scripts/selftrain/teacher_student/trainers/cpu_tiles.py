"""The inner loops of the CPU kernel, as numba intrinsics.

A vector holds one quantity for `LANES` rows of data, so neither d nor K is padded:

    x   (vectors, ≥ d, LANES)   the inputs
    z   (vectors, K, LANES)     wⱼ·x for the chunk of rows in hand, and later the loss's derivative by it
    w   (d·K,)                  panels of a few neurons, one after another, each (d, neurons)

A tile is the part of a matrix product that fits in registers: the `height` neurons of one panel, by `width`
vectors of rows (forward) or features (backward). Every size is compiled once, and chosen as the kernel runs.
"""

from collections.abc import Callable, Iterator
from functools import wraps
from inspect import signature
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from selftrain.teacher_student.trainers.cpu_vectors import (
    LANES,
    REGISTERS,
    Pointer,
    Vector,
    accumulate,
    constant,
    index,
    lane_sums,
    maximum,
    sigmoid,
    splat,
    where,
)

VARIANCE_FLOOR = 1e-6  # of g(1 − g), in the cross-entropy's gradient
TALLEST = 6
WIDEST = 4
# By height. Beside its sums, a tile needs a register for each column and one for the neuron in hand.
WIDTHS = tuple(min(WIDEST, (REGISTERS - 1) // (height + 1)) for height in range(TALLEST + 1))


class Array:
    """A contiguous float32 array, as compiled code sees it. Indexing its first axis gives an address."""

    def __init__(self, builder: ir.IRBuilder, fields: Any) -> None:
        self.start = Pointer(builder, fields.data)
        self.length, *inner = cgutils.unpack_tuple(builder, fields.shape)
        self.stride = index(1)
        for size in inner:
            self.stride = builder.mul(self.stride, size)

    def __getitem__(self, position: ir.Value | int) -> Pointer:
        return self.start.skip(position, self.stride)


def emitter(emit: Callable[..., None]) -> Any:
    """Make `emit(builder, *arguments)` callable from numba code, without its first argument."""

    def generate(context: Any, builder: ir.IRBuilder, call: Any, values: list[ir.Value]) -> None:
        arguments = [
            Array(builder, context.make_array(kind)(context, builder, value))
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(call.args, values, strict=True)
        ]
        emit(builder, *arguments)

    @wraps(emit)
    def declare(_: Any, *kinds: types.Type) -> tuple[Any, Any]:
        return types.void(*map(types.unliteral, kinds)), generate

    declare.__signature__ = signature(emit)  # type: ignore[attr-defined]
    return intrinsic(declare)


def _sizes(builder: ir.IRBuilder, height: ir.Value, width: ir.Value) -> Iterator[tuple[int, int]]:
    """Yield every tile size, with the builder inside the branch that runs for that size."""
    done = builder.append_basic_block()
    switch = builder.switch(builder.add(builder.mul(height, index(WIDEST)), width), done)
    for tall in range(1, TALLEST + 1):
        for wide in range(1, WIDTHS[tall] + 1):
            branch = builder.append_basic_block()
            switch.add_case(index(tall * WIDEST + wide), branch)
            builder.position_at_end(branch)
            yield tall, wide
            builder.branch(done)
    builder.position_at_end(done)


def _outer_products(
    count: ir.Value,
    x: Pointer,
    x_step: Any,
    columns: list[Any],
    neuron: Callable[[Any, int], Vector],
    height: int,
) -> list[list[Vector]]:
    """tile[c][j] = Σᵢ x[i·x_step + columns[c]] · neuron(i, j), lane by lane."""
    width = len(columns)

    def add_products(i: ir.Value, sums: list[Vector]) -> list[Vector]:
        inputs = [(x.skip(i, x_step) + column).load() for column in columns]
        updated = []
        for j in range(height):
            factor = neuron(i, j)
            updated += [inputs[c].fma(factor, sums[j * width + c]) for c in range(width)]
        return updated

    sums = accumulate(x.builder, count, height * width, add_products)
    return [sums[c::width] for c in range(width)]


@emitter
def forward_tile(
    builder: ir.IRBuilder, x: Array, w: Array, z: Array, d: Any, at: Any, neuron: Any, height: Any, width: Any
) -> None:
    """z[at + c, neuron + j] = x[at + c] · w[neuron + j], for c < width and j < height."""
    panel = w.start.skip(neuron, d)

    def emit(tall: int, wide: int) -> None:
        columns = [builder.mul(index(c), x.stride) for c in range(wide)]
        tile = _outer_products(
            d, x[at], LANES, columns, lambda i, j: (panel.skip(i, tall) + j).broadcast(), tall
        )
        for c, column in enumerate(tile):
            for j, total in enumerate(column):
                (z[at].skip(c, z.stride).skip(neuron, LANES) + j * LANES).store(total)

    for size in _sizes(builder, height, width):
        emit(*size)


@emitter
def backward_tile(
    builder: ir.IRBuilder,
    x: Array,
    gradient: Array,
    z: Array,
    d: Any,
    feature: Any,
    neuron: Any,
    height: Any,
    width: Any,
) -> None:
    """gradient[feature + c, neuron + j] += Σ over the rows of x[feature + c] · z[neuron + j]."""
    inputs, derivatives = x.start.skip(feature, LANES), z.start.skip(neuron, LANES)

    def derivative(i: ir.Value, j: int) -> Vector:
        return (derivatives.skip(i, z.stride) + j * LANES).load()

    for tall, wide in _sizes(builder, height, width):
        tile = _outer_products(x.length, inputs, x.stride, [c * LANES for c in range(wide)], derivative, tall)
        sums = [total for column in tile for total in column]
        target = gradient.start.skip(neuron, d).skip(feature, tall)
        for first in range(0, len(sums), 4):
            group = sums[first : first + 4]
            (target + first).store((target + first).load(len(group)) + lane_sums(group))


def _activations(builder: ir.IRBuilder, smooth: ir.Value) -> Iterator[bool]:
    """Yield True inside the branch for the sigmoid, and False inside the one for ReLU."""
    with builder.if_else(smooth) as branches:
        for is_sigmoid, branch in zip((True, False), branches, strict=True):
            with branch:
                yield is_sigmoid


def _output(z: Pointer, v: Array, is_sigmoid: bool) -> Vector:
    """g = Σⱼ vⱼφ(zⱼ). A sigmoid replaces z, since its slope is computed from it."""

    def add_neuron(j: ir.Value, sums: list[Vector]) -> list[Vector]:
        place = z.skip(j, LANES)
        hidden = sigmoid(place.load()) if is_sigmoid else maximum(place.load(), 0.0)
        if is_sigmoid:
            place.store(hidden)
        return [hidden.fma(v[j].broadcast(), sums[0])]

    return accumulate(z.builder, v.length, 1, add_neuron)[0]


@emitter
def pseudo_label(
    builder: ir.IRBuilder, z: Array, v: Array, y: Array, at: Any, rows: Any, smooth: Any
) -> None:
    """y[at] = g(z[at]) in the first `rows` lanes. The others hold true labels."""
    lane = constant(builder, [float(lane) for lane in range(LANES)])
    unlabeled = lane < splat(builder, builder.sitofp(rows, ir.FloatType()))
    for is_sigmoid in _activations(builder, smooth):
        y[at].store(where(unlabeled, _output(z[at], v, is_sigmoid), y[at].load()))


@emitter
def differentiate(
    builder: ir.IRBuilder, z: Array, v: Array, y: Array, share: Array, at: Any, smooth: Any, binary: Any
) -> None:
    """z[at, j] = share · ∂loss/∂g · φ′(z[at, j]). The factor vⱼ is left to the update."""
    for is_sigmoid in _activations(builder, smooth):
        g = _output(z[at], v, is_sigmoid)
        residual = (g - y[at].load()) * share[at].load()
        if is_sigmoid:
            residual = where(
                Vector(builder, binary), residual / maximum(g * (1.0 - g), VARIANCE_FLOOR), residual
            )
        with cgutils.for_range(builder, v.length) as neuron:
            place = z[at].skip(neuron.index, LANES)
            held = place.load()
            place.store(residual * held * (1.0 - held) if is_sigmoid else where(held > 0.0, residual, 0.0))
