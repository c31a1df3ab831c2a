"""Packs missing units into batches, each of which becomes a part, and batches into jobs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from selftrain.core.task import Runtime
from selftrain.pipeline.plan.placement import Missing
from selftrain.pipeline.plan.site import Site
from selftrain.pipeline.store.index import trial_ranges

MAX_CELLS = 1024  # in a batch
LONGEST_PART = 120.0  # seconds of work that a killed job may lose
BATCH_BYTES = {False: 128e6, True: 1e9}  # without and with a GPU, unless more is needed to fill the GPU
IN_FLIGHT = 3  # batches of a threaded GPU job: one on the GPU, one being prepared and one being measured
GPU_START_SECONDS = 1.5  # for a job to start CUDA and load its kernel
GPU_THREADS = 2  # on a cluster, where nodes may have few cores a GPU


@dataclass(eq=False)
class Bundle:
    """Cells of one family and one owner that lack the same trials."""

    name: str
    members: list[Missing]
    chunks: list["Chunk"] = field(default_factory=list)


@dataclass(eq=False)
class Chunk:
    """A bundle × a range of trials: one batch."""

    bundle: Bundle
    trials: range
    seconds: float
    memory: float
    job: str = ""


@dataclass
class Shard:
    """The batches of one job."""

    name: str
    stage: str
    gpu: bool
    runtime: Runtime
    threads: int
    opening: float  # seconds before its first batch
    chunks: list[Chunk] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def in_flight(self) -> int:
        return IN_FLIGHT if self.runtime.threaded else 1

    @property
    def memory(self) -> float:
        return sum(sorted(chunk.memory for chunk in self.chunks)[-self.in_flight :])


def shard_seconds(total: float, workers: int, opening: float, cluster: bool) -> float:
    """How long a job should be: long against its `opening`, yet so short that all workers end together."""
    if cluster:
        return min(max(total / workers, 300), max(1800, total / 2000))
    longest = max(30 * opening, min(total / (16 * workers), max(60, total / max(64, 8 * workers))))
    return max(2 * opening, total / (workers * math.ceil(total / (workers * longest))))


def pack(
    stage: str, missing: list[Missing], site: Site, minutes: float | None, earlier: dict[str, float]
) -> list[Shard]:
    """The jobs for a stage's missing units. `earlier` has each experiment's seconds in earlier stages.

    Experiments share a job only if none waits much longer for the others than a job takes to start, and
    none can make it fail for the others.
    """
    kinds: dict[tuple[bool, Runtime], list[Missing]] = {}
    for unit in missing:
        kinds.setdefault((unit.cost.gpu, unit.cost.runtime), []).append(unit)
    shards: list[Shard] = []
    for kind, ((gpu, runtime), units) in enumerate(kinds.items()):
        workers = min(site.gpus, site.workers) if gpu else site.workers
        threads = 1
        if gpu:
            threads = GPU_THREADS if site.cluster else site.workers // workers
        opening = site.job_seconds + GPU_START_SECONDS * gpu + (0 if site.warm else runtime.seconds)
        opening += max(unit.cost.opening for unit in units)
        # A first packing gives the total, which sets the length of jobs and batches for the second.
        total = sum(_seconds(members, members[0].trials.bit_count(), threads) for members in _bundled(units))
        length = minutes * 60 if minutes else shard_seconds(total, workers, opening, site.cluster)
        part_seconds = min(length, LONGEST_PART, max(length / 8, 1))
        owned: dict[tuple[str, ...], list[Chunk]] = {}
        for number, members in enumerate(_bundled(units, part_seconds, length)):
            bundle = Bundle(f"{stage}-{kind}-{number}", members)
            bundle.chunks += _chunks(bundle, part_seconds, site, threads)
            owned.setdefault(_company(members[0]), []).extend(bundle.chunks)

        patience = 0 if runtime.alone else 4 * opening
        spare = 0.0
        for (owner, *_), chunks in owned.items():
            wait = earlier.get(owner, 0) / site.workers + sum(chunk.seconds for chunk in chunks)
            if spare > 0 and shards[-1].seconds + wait > patience:
                spare = 0
            for chunk in chunks:
                if spare <= 0:
                    shards.append(Shard(f"{stage}-{len(shards)}", stage, gpu, runtime, threads, opening))
                    spare = max(spare, -length / 2) + length  # an overshoot is carried, to keep the count
                shard = shards[-1]
                shard.chunks.append(chunk)
                shard.seconds += chunk.seconds
                chunk.job = shard.name
                spare -= chunk.seconds * (1 + 1e-9)  # a job that is full but for rounding takes no more
    return shards


def _company(unit: Missing) -> tuple[str, ...]:
    return unit.users if unit.cost.runtime.alone else unit.users[:1]


def _bundled(
    units: list[Missing], part_seconds: float = math.inf, length: float = math.inf
) -> Iterator[list[Missing]]:
    """The steps of a series stay together, from the shortest to the longest."""
    alike: dict[tuple[tuple[str, ...], str, int], dict[object, list[Missing]]] = {}
    for unit in units:
        family = alike.setdefault((_company(unit), unit.step.family, unit.trials), {})
        family.setdefault(unit.step.series if unit.step.recipe.limit else unit.key, []).append(unit)
    for family in alike.values():
        members: list[Missing] = []
        seconds = 0.0
        for series in family.values():
            cost = series[0].cost
            added = sum(unit.cost.seconds for unit in series)
            longest = max(part_seconds, min(8 * cost.setup, length))  # each bundle sets a trial up anew
            is_full = seconds + added > longest and len(members) >= cost.lanes
            if is_full or len(members) >= MAX_CELLS:
                yield members
                members = []
                seconds = 0.0
            members += sorted(series, key=lambda unit: unit.step.limit)
            seconds += added
        yield members


def _seconds(members: list[Missing], trials: int, threads: int) -> float:
    """One batch. A GPU works in waves, and one that is part empty takes as long as a full one."""
    costs = [unit.cost for unit in members]
    lanes, block = costs[0].lanes, costs[0].block
    slots = math.ceil(len(costs) * math.ceil(trials / block) * block / lanes) * lanes
    work = slots * sum(cost.seconds for cost in costs) / len(costs)
    setup = trials * max(cost.setup for cost in costs) / threads
    return setup + max(work, lanes * max(cost.seconds for cost in costs))


def _chunks(bundle: Bundle, part_seconds: float, site: Site, threads: int) -> Iterator[Chunk]:
    costs = [unit.cost for unit in bundle.members]
    seconds = sum(cost.seconds for cost in costs) + max(cost.setup for cost in costs) / threads
    memory = max(cost.memory for cost in costs) + sum(4 * cost.disk + cost.working for cost in costs)
    overhead, block = max(cost.overhead for cost in costs), max(cost.block for cost in costs)
    size = min(part_seconds / seconds, BATCH_BYTES[costs[0].gpu] / memory)
    if costs[0].lanes > 1:
        room = min(site.gpu_memory, site.memory / (2 * IN_FLIGHT * min(site.gpus, 8))) / 2
        size = min(max(size, math.ceil(costs[0].lanes / len(costs))), room / memory)
    count = max(1, int(size) // block) * block
    for trials in trial_ranges(bundle.members[0].trials):
        for start in range(trials.start - trials.start % block, trials.stop, count):
            batch = range(max(start, trials.start), min(start + count, trials.stop))
            duration = _seconds(bundle.members, len(batch), threads)
            yield Chunk(bundle, batch, duration, overhead + memory * len(batch))
