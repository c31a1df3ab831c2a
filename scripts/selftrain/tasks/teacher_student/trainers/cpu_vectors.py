"""Float32 vector arithmetic for this machine, written as LLVM instructions.

LLVM's own vectoriser does not keep a tile of a matrix product in registers, so the CPU kernel spells its
vectors out. Nothing here computes: each operation appends an instruction to the function being compiled.
The instructions are portable, so every width is correct on every machine, and the native one is fastest.
"""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from selftrain.core.errors import UserError
from selftrain.tasks.teacher_student.compiled import MACHINE

# Lanes in a vector, and vector registers.
INSTRUCTION_SETS = {"sse": (4, 16), "neon": (4, 32), "avx2": (8, 16), "avx512": (16, 32)}


def instruction_set(triple: str, features: str) -> str:
    """The widest of `INSTRUCTION_SETS` that a machine has, given LLVM's description of it."""
    if not triple.startswith("x86"):
        return "neon"
    present = features.split(",")
    if "+avx512f" in present:
        return "avx512"
    return "avx2" if "+avx" in present else "sse"


INSTRUCTION_SET = os.environ.get("SELFTRAIN_CPU_VECTORS") or instruction_set(MACHINE[0], MACHINE[2])
if INSTRUCTION_SET not in INSTRUCTION_SETS:
    raise UserError(f"SELFTRAIN_CPU_VECTORS = {INSTRUCTION_SET!r} is not one of {list(INSTRUCTION_SETS)}.")
LANES, REGISTERS = INSTRUCTION_SETS[INSTRUCTION_SET]
HALF = LANES // 2

FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(ir.IntType(32), LANES)

# Beyond this a sigmoid is within 5e-18 of its limit. Going on would breed denormals, which stall some CPUs.
SATURATION = 40.0
# ln 2 in two parts. The first has so few bits that its product with a small integer is exact.
LN2_HIGH = 0.693359375
LN2_LOW = math.log(2) - LN2_HIGH
# Adding this rounds a float32 to an integer, and leaves that integer in the low bits.
ROUNDER = 1.5 * 2**23


@dataclass(frozen=True)
class Vector:
    """`LANES` numbers in a register. Python floats mix with it."""

    builder: ir.IRBuilder
    value: ir.Value

    def like(self, other: "Vector | float") -> "Vector":
        return other if isinstance(other, Vector) else constant(self.builder, other)

    def __add__(self, other: "Vector | float") -> "Vector":
        return Vector(self.builder, self.builder.fadd(self.value, self.like(other).value))

    def __sub__(self, other: "Vector | float") -> "Vector":
        return Vector(self.builder, self.builder.fsub(self.value, self.like(other).value))

    def __rsub__(self, other: float) -> "Vector":
        return self.like(other) - self

    def __mul__(self, other: "Vector | float") -> "Vector":
        return Vector(self.builder, self.builder.fmul(self.value, self.like(other).value))

    def __truediv__(self, other: "Vector") -> "Vector":
        return Vector(self.builder, self.builder.fdiv(self.value, other.value))

    def __gt__(self, other: "Vector | float") -> "Vector":
        return Vector(self.builder, self.builder.fcmp_ordered(">", self.value, self.like(other).value))

    def __lt__(self, other: "Vector | float") -> "Vector":
        return self.like(other) > self

    def fma(self, factor: "Vector | float", term: "Vector | float") -> "Vector":
        """self · factor + term, in one instruction where the machine has it."""
        signature = ir.FunctionType(FLOATS, [FLOATS] * 3)
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.fmuladd.v{LANES}f32")
        operands = [self.value, self.like(factor).value, self.like(term).value]
        return Vector(self.builder, self.builder.call(function, operands))

    def shuffle(self, lanes: Sequence[int], other: "Vector | None" = None) -> "Vector":
        """The chosen lanes of `self` followed by `other`."""
        mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
        return Vector(self.builder, self.builder.shuffle_vector(self.value, (other or self).value, mask))


@dataclass(frozen=True)
class Pointer:
    """An address of float32 numbers. Adding an integer moves it by that many."""

    builder: ir.IRBuilder
    address: ir.Value

    def __add__(self, offset: ir.Value | int) -> "Pointer":
        return Pointer(self.builder, self.builder.gep(self.address, [index(offset)], inbounds=True))

    def skip(self, count: ir.Value | int, stride: ir.Value | int) -> "Pointer":
        return self + self.builder.mul(index(count), index(stride))

    def load(self, lanes: int = LANES) -> Vector:
        kind = ir.VectorType(ir.FloatType(), lanes)
        return Vector(self.builder, self.builder.load(self._cast(kind), align=4, typ=kind))

    def broadcast(self) -> Vector:
        """The one number at this address, in every lane."""
        return splat(self.builder, self.builder.load(self.address))

    def store(self, vector: Vector) -> None:
        self.builder.store(vector.value, self._cast(vector.value.type), align=4)

    def _cast(self, kind: ir.Type) -> ir.Value:
        return self.builder.bitcast(self.address, kind.as_pointer())


def index(value: ir.Value | int) -> ir.Value:
    return cgutils.intp_t(value) if isinstance(value, int) else value


def constant(builder: ir.IRBuilder, values: float | list[float]) -> Vector:
    return Vector(builder, ir.Constant(FLOATS, values if isinstance(values, list) else [values] * LANES))


def splat(builder: ir.IRBuilder, scalar: ir.Value) -> Vector:
    first = builder.insert_element(ir.Constant(FLOATS, ir.Undefined), scalar, cgutils.int32_t(0))
    return Vector(builder, first).shuffle([0] * LANES)


def where(condition: Vector, chosen: Vector, otherwise: Vector | float) -> Vector:
    builder = condition.builder
    return Vector(builder, builder.select(condition.value, chosen.value, chosen.like(otherwise).value))


def maximum(vector: Vector, floor: float) -> Vector:
    return where(vector > floor, vector, floor)


def minimum(vector: Vector, ceiling: float) -> Vector:
    return where(vector < ceiling, vector, ceiling)


def exp(x: Vector) -> Vector:
    """eˣ = 2ⁿeʳ with |r| ≤ ½ ln 2, where Taylor's series to r⁷ is good to 1e-8. Needs |x| < 87."""
    builder = x.builder
    shifted = x.fma(1 / math.log(2), ROUNDER)
    n = shifted - ROUNDER
    r = n.fma(-LN2_LOW, n.fma(-LN2_HIGH, x))
    series = constant(builder, 1 / math.factorial(7))
    for power in reversed(range(7)):
        series = series.fma(r, 1 / math.factorial(power))
    exponent = builder.shl(builder.bitcast(shifted.value, INTEGERS), ir.Constant(INTEGERS, [23] * LANES))
    return Vector(
        builder, builder.bitcast(builder.add(builder.bitcast(series.value, INTEGERS), exponent), FLOATS)
    )


def sigmoid(z: Vector) -> Vector:
    return z.like(1.0) / (exp(minimum(maximum(0.0 - z, -SATURATION), SATURATION)) + 1.0)


def half_sums(vectors: Sequence[Vector]) -> Vector:
    """The sums of the low and of the high half of each of one to four vectors, as one short vector.

    They are transposed as they are added, within groups of four lanes, where shuffles are cheapest.
    """

    def fold(a: Vector, b: Vector, pattern: list[int], gap: int) -> Vector:
        lanes = [group + lane for group in range(0, LANES, 4) for lane in pattern]
        return a.shuffle(lanes, b) + a.shuffle([lane + gap for lane in lanes], b)

    a, b, c, d = (vectors[min(i, len(vectors) - 1)] for i in range(4))
    if LANES == 4:
        return fold(a, b, [0, 2, 4, 6], 1).shuffle(range(2 * len(vectors)), fold(c, d, [0, 2, 4, 6], 1))
    left = fold(a, b, [0, LANES, 1, LANES + 1], 2)
    right = fold(c, d, [0, LANES, 1, LANES + 1], 2) if len(vectors) > 2 else left
    total = fold(left, right, [0, 1, LANES, LANES + 1], 2)
    order = [half + vector for vector in range(len(vectors)) for half in (0, HALF)]
    return reduce(add, (total.shuffle([lane + group for lane in order]) for group in range(0, HALF, 4)))


def accumulate(
    builder: ir.IRBuilder, count: ir.Value, size: int, body: Callable[[Any, list[Vector]], list[Vector]]
) -> list[Vector]:
    """A loop that keeps `size` sums in registers: from zero, sums = body(i, sums) for each i < count.

    `count` must be at least 1.
    """
    entry, loop, done = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(loop)
    builder.position_at_end(loop)
    i, carried = builder.phi(cgutils.intp_t), [builder.phi(FLOATS) for _ in range(size)]
    sums = body(i, [Vector(builder, value) for value in carried])
    following = builder.add(i, index(1))
    i.add_incoming(index(0), entry)
    i.add_incoming(following, builder.block)
    for value, total in zip(carried, sums, strict=True):
        value.add_incoming(constant(builder, 0.0).value, entry)
        value.add_incoming(total.value, builder.block)
    _forbid_unrolling(builder.cbranch(builder.icmp_signed("<", following, count), loop, done))
    builder.position_at_end(done)
    return sums


def _forbid_unrolling(branch: ir.Instruction) -> None:
    """A tile already fills the pipeline, and on loops this short unrolling costs more than it saves."""
    module = branch.module
    hint = module.add_metadata(["llvm.loop.unroll.disable"])
    # LLVM wants a loop's description to begin with itself, which llvmlite cannot build directly.
    description = module.add_metadata([f"loop {len(module.metadata)}", hint])
    description.operands = (description, hint)
    branch.set_metadata("llvm.loop", description)
