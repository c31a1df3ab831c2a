"""Finds and frees what no published cube and no named config uses."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from selftrain.core.files import Digests
from selftrain.core.task import STAGES
from selftrain.pipeline.config.parsing import Config
from selftrain.pipeline.planning.source import Source
from selftrain.pipeline.planning.units import expand
from selftrain.pipeline.publishing.cube import unit_keys
from selftrain.pipeline.publishing.opening import open_cube
from selftrain.pipeline.publishing.stamps import CUBE, SNAPSHOTS, cube_folders
from selftrain.pipeline.store.index import Group, Part, scan
from selftrain.pipeline.store.parts import remove_part, trim


@dataclass(frozen=True)
class Waste:
    """A file of the store that is not needed, or not all of it."""

    path: Path
    share: float = 1.0  # of its bytes
    part: tuple[Group, Part, list[range]] | None = None  # with the trials to keep of each key

    def free(self) -> None:
        if self.part:
            trim(*self.part)
        elif self.path.suffix == ".npz":
            remove_part(str(self.path))
        else:
            self.path.unlink()


def find_waste(results: Path, configs: Sequence[Config], digests: Digests) -> list[Waste]:
    used, sources = _in_use(results, configs, digests)
    store, waste = results / "store", []
    for stage in STAGES:
        index = scan(store, stage, digests)
        waste += [Waste(Path(path)) for path in index.damaged]
        for group in index.groups:
            kept = [range(used.get(key, 0)) for key in group.keys]
            for part in group.parts:
                needed = sum(len(range(part.start, min(part.stop, trials.stop))) for trials in kept)
                if share := 1 - needed / (len(kept) * (part.stop - part.start)):
                    waste.append(Waste(Path(part.path), share, (group, part, kept)))
    waste += [Waste(path) for path in sorted(results.glob(f"{SNAPSHOTS}/*.zip")) if path.stem not in sources]
    return waste + [Waste(path) for path in sorted(store.glob("checkpoints/*")) if path.name[:32] not in used]


def _in_use(results: Path, configs: Sequence[Config], digests: Digests) -> tuple[dict[str, int], set[str]]:
    """How many trials of each key are used, and which snapshots of the source."""
    source = Source()
    uses = [
        (list(steps), sweep.experiment.trials)
        for config in configs
        for sweep in expand(config, source, digests)
        for steps in sweep.steps.values()
    ]
    sources = {source.digest()} if configs else set()
    for folder in cube_folders(results):
        with open_cube(folder / CUBE) as cube:
            trials = cube.sizes["trial"]
            sources.add(cube.attrs["source"])
        uses += [(keys, trials) for keys in unit_keys(folder / CUBE).values()]
    used: dict[str, int] = {}
    for keys, trials in uses:
        used |= {key: max(trials, used.get(key, 0)) for key in keys}
    return used, sources
