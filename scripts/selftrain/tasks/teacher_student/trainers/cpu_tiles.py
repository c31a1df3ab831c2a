"""The inner loops of the CPU kernel, as numba intrinsics.

A vector holds one quantity for `LANES` rows of data, so that odd values of d and K waste little:

    x   (vectors, ≥ d, LANES)   the inputs
    z   (vectors, K′, LANES)    wⱼ·x for the chunk of rows in hand, and later the loss's derivative by it
    g   (vectors, LANES)        the network's output for those rows
    w   (d, K′)                 K′ is K rounded up to an even number

A tile is the part of a matrix product that fits in registers. Forward, it is `height` neurons by `width`
vectors of rows. Backward, it is `height` pairs of neurons by `width` features, and each vector holds half as
many rows for two neurons: summing across lanes is slow, and this halves the number of such sums.
Every size of tile is compiled once, and chosen as the kernel runs.
"""

from collections.abc import Callable, Iterator
from functools import wraps
from inspect import signature
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from selftrain.tasks.teacher_student.trainers.cpu_vectors import (
    HALF,
    LANES,
    REGISTERS,
    Pointer,
    Vector,
    accumulate,
    constant,
    half_sums,
    index,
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


def _tiles(builder: ir.IRBuilder, height: ir.Value, columns: ir.Value) -> Iterator[tuple[int, int, ir.Value]]:
    """Cover `columns` with the widest tiles that fit. Yields each height, width and first column, with the
    builder inside the loop that runs for them."""
    # Inlined into the whole kernel, these loops would lose their address registers to the stack.
    builder.function.attributes.add("noinline")
    done = builder.append_basic_block()
    switch = builder.switch(height, done)
    for tall in range(1, TALLEST + 1):
        branch = builder.append_basic_block()
        switch.add_case(index(tall), branch)
        builder.position_at_end(branch)
        widest = WIDTHS[tall]
        rest = builder.urem(columns, index(widest))
        covered = builder.sub(columns, rest)
        with cgutils.for_range_slice(builder, index(0), covered, index(widest)) as (first, _):
            yield tall, widest, first
        for wide in range(1, widest):
            with builder.if_then(builder.icmp_signed("==", rest, index(wide))):
                yield tall, wide, covered
        builder.branch(done)
    builder.position_at_end(done)


def _add_products(columns: list[Vector], factors: Iterator[Vector], sums: list[Vector]) -> list[Vector]:
    """Add an outer product to a tile, stored factor by factor. A factor is loaded only when it is needed."""
    remaining = iter(sums)
    return [column.fma(factor, next(remaining)) for factor in factors for column in columns]


@emitter
def forward_panel(
    builder: ir.IRBuilder, x: Array, w: Array, v: Array, z: Array, g: Array, neuron: Any, height: Any
) -> None:
    """zⱼ = x·wⱼ for `height` neurons from `neuron` on. Also sums a ReLU's g, which costs nothing here."""
    continued = Vector(builder, builder.icmp_signed(">", neuron, index(0)))

    def tile(tall: int, wide: int, at: ir.Value) -> None:
        def add_feature(i: ir.Value, sums: list[Vector]) -> list[Vector]:
            inputs = [x[at].skip(c, x.stride).skip(i, LANES).load() for c in range(wide)]
            return _add_products(inputs, ((w[i] + neuron + j).broadcast() for j in range(tall)), sums)

        sums = accumulate(builder, w.length, tall * wide, add_feature)
        for c in range(wide):
            output = where(continued, (g[at] + c * LANES).load(), 0.0)
            for j, total in enumerate(sums[c::wide]):
                (z[at].skip(c, z.stride).skip(neuron, LANES) + j * LANES).store(total)
                output = maximum(total, 0.0).fma((v[neuron] + j).broadcast(), output)
            (g[at] + c * LANES).store(output)

    for place in _tiles(builder, height, x.length):
        tile(*place)


@emitter
def backward_panel(
    builder: ir.IRBuilder, x: Array, gradient: Array, z: Array, pair: Any, height: Any
) -> None:
    """gradient += xᵀ·z for `height` pairs of neurons from `pair` on."""

    def tile(tall: int, wide: int, feature: ir.Value) -> None:
        def add_rows(i: ir.Value, sums: list[Vector]) -> list[Vector]:
            for half in (0, 1):
                row, pairs = x[i].skip(feature, LANES) + half * HALF, z[i].skip(pair, 2 * LANES)
                inputs = [(row + c * LANES).load(HALF).shuffle([*range(HALF)] * 2) for c in range(wide)]
                sums = _add_products(
                    inputs, ((pairs + (2 * j + half) * LANES).load() for j in range(tall)), sums
                )
            return sums

        sums = accumulate(builder, x.length, tall * wide, add_rows)
        for c in range(wide):
            for j in range(0, tall, 4):
                group = sums[c::wide][j : j + 4]
                target = gradient[feature].skip(c, gradient.stride).skip(pair, 2) + 2 * j
                target.store(target.load(2 * len(group)) + half_sums(group))

    for place in _tiles(builder, height, gradient.length):
        tile(*place)


@emitter
def apply_sigmoid(builder: ir.IRBuilder, z: Array, v: Array, g: Array, at: Any) -> None:
    """Replace z[at] by φ(z[at]), from which the slope follows, and set g[at] = Σⱼ vⱼφ(z[at, j])."""

    def add_neuron(j: ir.Value, sums: list[Vector]) -> list[Vector]:
        hidden = sigmoid(z[at].skip(j, LANES).load())
        z[at].skip(j, LANES).store(hidden)
        return [hidden.fma(v[j].broadcast(), sums[0])]

    g[at].store(accumulate(builder, v.length, 1, add_neuron)[0])


def _first_lanes(builder: ir.IRBuilder, count: ir.Value) -> Vector:
    lane = constant(builder, [float(lane) for lane in range(LANES)])
    return lane < splat(builder, builder.sitofp(count, ir.FloatType()))


@emitter
def pseudo_label(builder: ir.IRBuilder, g: Array, y: Array, at: Any, rows: Any, hard: Any) -> None:
    """y[at] = g[at], rounded if `hard`, in the first `rows` lanes. The others hold true labels."""
    output = g[at].load()
    label = where(Vector(builder, hard), where(output > 0.5, output.like(1.0), 0.0), output)
    y[at].store(where(_first_lanes(builder, rows), label, y[at].load()))


@emitter
def weigh_by_confidence(
    builder: ir.IRBuilder, g: Array, share: Array, at: Any, rows: Any, threshold: Any, weight: Any
) -> None:
    """In the first `rows` lanes, share[at] = `weight`, or 0 where max(g, 1 − g) is below `threshold`."""
    output = g[at].load()
    doubtful = where(output > 0.5, output, 1.0 - output) < splat(builder, threshold)
    weights = where(doubtful, output.like(0.0), splat(builder, weight))
    share[at].store(where(_first_lanes(builder, rows), weights, share[at].load()))


@emitter
def differentiate(
    builder: ir.IRBuilder,
    z: Array,
    g: Array,
    y: Array,
    share: Array,
    K: Any,
    at: Any,
    smooth: Any,
    binary: Any,
) -> None:
    """z[at, j] = share · ∂loss/∂g · φ′, in pairs of neurons. The factor vⱼ is left to the update."""

    def scale(derivative: Callable[[Vector], Vector]) -> None:
        with cgutils.for_range_slice(builder, index(0), K, index(2)) as (j, _):
            first = z[at].skip(j, LANES)
            # The last of an odd number of neurons is paired with itself.
            paired = builder.icmp_signed("<", builder.add(j, index(1)), K)
            second = first.skip(builder.zext(paired, cgutils.intp_t), LANES)
            a, b = derivative(first.load()), derivative(second.load())
            first.store(a.shuffle([*range(HALF), *range(LANES, LANES + HALF)], b))
            (first + LANES).store(a.shuffle([*range(HALF, LANES), *range(LANES + HALF, 2 * LANES)], b))

    output = g[at].load()
    residual = (output - y[at].load()) * share[at].load()
    with builder.if_else(smooth) as (if_sigmoid, if_relu):
        with if_sigmoid:
            variance = where(Vector(builder, binary), maximum(output * (1.0 - output), VARIANCE_FLOOR), 1.0)
            weighted = residual / variance
            scale(lambda hidden: weighted * hidden * (1.0 - hidden))
        with if_relu:
            scale(lambda preactivation: where(preactivation > 0.0, residual, 0.0))
