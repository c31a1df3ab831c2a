"""From experiments to the keys of their units."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from selftrain.core.errors import UserError
from selftrain.core.experiment import Experiment
from selftrain.core.files import Digests, fingerprint
from selftrain.core.task import STAGES, Recipe, Task, get_task
from selftrain.pipeline.config.parsing import Config
from selftrain.pipeline.planning.source import Source


class Step(NamedTuple):
    """One stage of one cell. With a trial, it is a unit."""

    recipe: Recipe
    family: str  # steps of one family can go in one batch
    upstream: tuple[str, ...]  # the keys of the earlier stages
    experiment: Experiment[Any]


@dataclass(frozen=True)
class Sweep:
    """An experiment, with its keys."""

    experiment: Experiment[Any]
    seed: int
    cells: list[Any]
    steps: dict[str, dict[str, Step]]  # stage -> key -> step
    keys: list[str]  # each cell's `train` key
    code: dict[str, str]  # function -> code key
    inputs: dict[str, str]  # input file -> SHA-256
    cautions: list[str]

    @property
    def task(self) -> Task[Any]:
        return get_task(self.experiment.task)

    def config(self) -> dict[str, Any]:
        """A config that holds just this experiment."""
        return {"seed": self.seed, "experiments": {self.experiment.name: self.experiment.resolved()}}


def expand(config: Config, source: Source, digests: Digests) -> list[Sweep]:
    """Check every cell of a config, and derive its keys."""
    sweeps = []
    for experiment in config.experiments:
        try:
            sweeps.append(_sweep(experiment, config.seed, config.folder, source, digests))
        except UserError as error:
            raise UserError(f"{config.source}: experiments.{experiment.name}.{error}") from None
    return sweeps


def _sweep(experiment: Experiment[Any], seed: int, folder: Path, source: Source, digests: Digests) -> Sweep:
    task = get_task(experiment.task)
    experiment = task.prepare(experiment, folder, digests)
    inputs = {name: digests(path) for name, path in experiment.files.items()}
    cells = list(experiment.cells())
    steps: dict[str, dict[str, Step]] = {stage: {} for stage in STAGES}
    keys, code, cautions = [], {}, {}
    # Neighbouring cells mostly share their families and earlier stages, which need no second hash.
    latest: dict[str, tuple[str, Step]] = {}
    for cell in cells:
        if refusal := task.refusal(cell, experiment):
            raise UserError(refusal)
        cautions.update(dict.fromkeys(task.cautions(cell, experiment)))
        upstream: tuple[str, ...] = ()
        for stage, recipe in zip(STAGES, task.recipes(cell, experiment), strict=True):
            key, step = latest.get(stage, ("", None))
            if step is None or not _same_family(step.recipe, recipe):
                code[recipe.function] = source.key(recipe.function)
                files = {role: inputs[name] for role, name in recipe.files.items()}
                family, step = fingerprint([stage, seed, code[recipe.function], recipe.shared, files]), None
            else:
                family = step.family
            if step is None or step.upstream != upstream or repr(step.recipe.own) != repr(recipe.own):
                key, step = (
                    fingerprint([family, recipe.own, upstream]),
                    Step(recipe, family, upstream, experiment),
                )
            latest[stage] = key, step
            steps[stage][key] = step
            upstream += (key,)
        keys.append(upstream[-1])
    return Sweep(experiment, seed, cells, steps, keys, code, inputs, list(cautions))


def _same_family(a: Recipe, b: Recipe) -> bool:
    # By repr, because 1 == 1.0 == True, and a model's options may tell them apart.
    return a.function == b.function and a.files == b.files and repr(a.shared) == repr(b.shared)
