"""From experiments to the keys of their units."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from selftrain.core import own_code
from selftrain.core.errors import UserError
from selftrain.core.experiment import Experiment
from selftrain.core.files import Digests, fingerprint
from selftrain.core.task import STAGES, Recipe
from selftrain.pipeline.config.parsing import Config
from selftrain.pipeline.planning.source import Source


class Step(NamedTuple):
    """One stage of one cell. With a trial, it is a unit."""

    recipe: Recipe
    family: str  # steps of one family can go in one batch
    upstream: dict[str, str]  # the keys of the earlier stages
    sweep: "Sweep"


@dataclass(frozen=True, eq=False)
class Sweep:
    """An experiment, with its keys."""

    experiment: Experiment[Any]
    seed: int
    cells: list[Any]
    inputs: dict[str, str]  # input file -> SHA-256
    steps: dict[str, dict[str, Step]] = field(default_factory=lambda: {stage: {} for stage in STAGES})
    keys: list[str] = field(default_factory=list)  # each cell's `train` key
    code: dict[str, str] = field(default_factory=dict)  # the keys of our code, by its reference
    own: dict[str, own_code.OwnCode] = field(default_factory=dict)  # the user's code, likewise
    cautions: dict[str, None] = field(default_factory=dict)  # an ordered set

    def config(self) -> dict[str, Any]:
        """A config that holds just this experiment."""
        return {"seed": self.seed, "experiments": {self.experiment.name: self.experiment.resolved()}}

    def own_keys(self) -> dict[str, str]:
        return {reference: code.key for reference, code in self.own.items()}

    def own_files(self) -> dict[str, Path]:
        return {name: path for code in self.own.values() for name, path in code.files.items()}


def expand(config: Config, source: Source, digests: Digests) -> list[Sweep]:
    """Check every cell of a config, and derive its keys."""
    sweeps = []
    for experiment in config.experiments:
        try:
            sweeps.append(_sweep(experiment, config.seed, source, digests))
        except UserError as error:
            raise UserError(f"{config.source}: experiments.{experiment.name}.{error}") from None
    return sweeps


def _sweep(experiment: Experiment[Any], seed: int, source: Source, digests: Digests) -> Sweep:
    task = experiment.task
    experiment = task.prepare(experiment, digests)
    inputs = {name: digests(path) for name, path in experiment.files.items()}
    sweep = Sweep(experiment, seed, list(experiment.cells()), inputs)

    def code_key(reference: str) -> str:
        if reference.startswith("selftrain."):
            return sweep.code.setdefault(reference, source.key(reference))
        if own_code.is_own(reference) and reference not in sweep.own:
            sweep.own[reference] = own_code.find(reference, experiment.code_folder)
        return sweep.own[reference].key if reference in sweep.own else ""

    def keyed(settings: dict[str, Any]) -> dict[str, Any]:
        return {name: v for name, v in settings.items() if name not in task.added or task.added[name] != v}

    # Neighbouring cells mostly share their families and earlier stages, which need no second hash.
    latest: dict[str, tuple[str, Step]] = {}
    for cell in sweep.cells:
        sweep.cautions.update(dict.fromkeys(task.check(cell, experiment)))
        upstream: dict[str, str] = {}
        for stage, recipe in task.recipes(cell, experiment).items():
            key, step = latest.get(stage, ("", None))
            if step is None or not _same_family(step.recipe, recipe):
                uses = {role: code_key(reference) for role, reference in recipe.uses.items()}
                family, step = (
                    fingerprint([stage, seed, code_key(recipe.function), keyed(recipe.shared), uses]),
                    None,
                )
            else:
                family = step.family
            if step is None or step.upstream != upstream or repr(step.recipe.own) != repr(recipe.own):
                key = fingerprint([family, keyed(recipe.own), list(upstream.values())])
                step = Step(recipe, family, upstream, sweep)
            latest[stage] = key, step
            sweep.steps[stage][key] = step
            upstream = upstream | {stage: key}
        sweep.keys.append(upstream["train"])
    return sweep


def _same_family(a: Recipe, b: Recipe) -> bool:
    # By repr, because 1 == 1.0 == True, and a model's options may tell them apart.
    return a.function == b.function and a.uses == b.uses and repr(a.shared) == repr(b.shared)
