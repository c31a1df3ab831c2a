"""Packs missing units into batches, each of which becomes a part, and batches into jobs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from selftrain.pipeline.site import Site
from selftrain.pipeline.store import trial_ranges
from selftrain.pipeline.units import Step
from selftrain.task import Cost

MAX_CELLS = 1024  # in a batch
LONGEST_PART = 120.0  # seconds of work that a killed job may lose
BATCH_BYTES = {False: 128e6, True: 1e9}  # without and with a GPU


class Missing(NamedTuple):
    key: str
    step: Step
    trials: int  # a set
    cost: Cost


@dataclass(eq=False)
class Bundle:
    """Cells of one family that lack the same trials."""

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
    chunks: list[Chunk] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def memory(self) -> float:
        return max(chunk.memory for chunk in self.chunks)


def shard_seconds(total: float, workers: int, cluster: bool) -> float:
    """How long a job should be: long against its start-up, yet short enough to keep all workers busy."""
    if cluster:
        return min(max(total / workers, 300), max(1800, total / 2000))
    longest = max(60, total / max(64, 8 * workers))
    return max(3, total / (workers * math.ceil(total / (workers * longest))))


def pack(stage: str, missing: list[Missing], site: Site, minutes: float | None) -> list[Shard]:
    """The jobs that compute a stage's missing units."""
    shards: list[Shard] = []
    for gpu in (False, True):
        units = [unit for unit in missing if unit.cost.gpu == gpu]
        if not units:
            continue
        total = sum(unit.cost.seconds * unit.trials.bit_count() for unit in units)
        workers = min(site.gpus, site.workers) if gpu else site.workers
        length = minutes * 60 if minutes else shard_seconds(total, workers, site.cluster)
        part_seconds = min(length, LONGEST_PART, max(length / 8, 1))
        spare = 0.0
        for number, members in enumerate(_bundled(units, part_seconds)):
            bundle = Bundle(f"{stage}-{'gpu' if gpu else 'cpu'}-{number}", members)
            bundle.chunks += _chunks(bundle, part_seconds, BATCH_BYTES[gpu])
            for chunk in bundle.chunks:
                if spare <= 0:
                    shards.append(Shard(f"{stage}-{len(shards)}", stage, gpu))
                    spare = max(spare, -length / 2) + length  # an overshoot is carried, to keep the count
                shard = shards[-1]
                shard.chunks.append(chunk)
                shard.seconds += chunk.seconds
                chunk.job = shard.name
                spare -= chunk.seconds * (1 + 1e-9)  # a job that is full but for rounding takes no more
    return shards


def _bundled(units: list[Missing], part_seconds: float) -> Iterator[list[Missing]]:
    alike: dict[tuple[str, int], list[Missing]] = {}
    for unit in units:
        alike.setdefault((unit.step.family, unit.trials), []).append(unit)
    for family in alike.values():
        members: list[Missing] = []
        seconds = 0.0
        for unit in family:
            if members and (len(members) == MAX_CELLS or seconds + unit.cost.seconds > part_seconds):
                yield members
                members, seconds = [], 0.0
            members.append(unit)
            seconds += unit.cost.seconds
        yield members


def _chunks(bundle: Bundle, part_seconds: float, budget: float) -> Iterator[Chunk]:
    costs = [unit.cost for unit in bundle.members]
    seconds = sum(cost.seconds for cost in costs)
    memory = max(cost.memory for cost in costs) + sum(4 * cost.disk + cost.working for cost in costs)
    overhead, block = max(cost.overhead for cost in costs), max(cost.block for cost in costs)
    size = max(1, int(min(part_seconds / seconds, budget / memory)) // block) * block
    for trials in trial_ranges(bundle.members[0].trials):
        for start in range(trials.start - trials.start % block, trials.stop, size):
            batch = range(max(start, trials.start), min(start + size, trials.stop))
            yield Chunk(bundle, batch, seconds * len(batch), overhead + memory * len(batch))
