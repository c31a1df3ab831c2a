"""From experiments to the keys of their units."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from selftrain.core.errors import UserError
from selftrain.core.experiment import Experiment
from selftrain.core.files import Digests
from selftrain.core.mappings import texts_in
from selftrain.core.task import STAGES, Recipe
from selftrain.core.user_code import loader
from selftrain.pipeline.config.locations import RESULTS
from selftrain.pipeline.config.parser import Config
from selftrain.pipeline.plan.keyer import Keyer
from selftrain.pipeline.plan.named_inputs import Mentions
from selftrain.pipeline.plan.source import Source


class Step(NamedTuple):
    """One stage of one cell. With a trial, it is a unit."""

    recipe: Recipe
    family: str  # steps of one family can go in one batch
    upstream: dict[str, str]  # the keys of the earlier stages
    sweep: "Sweep"

    @property
    def limit(self) -> int:
        return self.recipe.own[self.recipe.limit] if self.recipe.limit else 0

    @property
    def series(self) -> tuple[str, ...]:
        """The same for steps that differ only in their `limit`, so that the longest passes all the others."""
        return self.family, repr(self.recipe.limited_to(None).own), *self.upstream.values()


@dataclass(frozen=True, eq=False)
class Sweep:
    """An experiment, with its keys."""

    experiment: Experiment[Any]
    seed: int
    cells: list[Any]
    inputs: dict[str, str]  # input file -> SHA-256
    keyer: Keyer
    steps: dict[str, dict[str, Step]] = field(default_factory=lambda: {stage: {} for stage in STAGES})
    keys: list[str] = field(default_factory=list)  # each cell's `train` key
    warnings: dict[str, None] = field(default_factory=dict)  # an ordered set

    @property
    def code(self) -> dict[str, str]:
        return self.keyer.code

    @property
    def own(self) -> dict[str, loader.UserCode]:
        return self.keyer.own

    @property
    def mentions(self) -> dict[str, Mentions]:
        return self.keyer.mentions

    @property
    def announced(self) -> list[str]:
        """The warnings that are printed before a run. The others follow its findings."""
        return list(self.warnings)[:3]

    def config(self) -> dict[str, Any]:
        """A config that holds just this experiment."""
        return {"seed": self.seed, "experiments": {self.experiment.name: self.experiment.resolved()}}

    def own_keys(self) -> dict[str, str]:
        return {reference: code.key for reference, code in self.own.items()}

    def own_files(self) -> dict[str, Path]:
        return {name: path for code in self.own.values() for name, path in code.files.items()}

    def own_inputs(self) -> dict[str, str]:
        """The digests of the files, folders and variables that the user's code and its settings name."""
        return {name: digest for named in self.mentions.values() for name, digest in named.inputs().items()}


def expand(config: Config, source: Source, digests: Digests, results: Path = RESULTS) -> list[Sweep]:
    """Check every cell of a config, and derive its keys."""
    sweeps = []
    for experiment in config.experiments:
        try:
            sweeps.append(_sweep(experiment, config.seed, source, digests, results))
        except UserError as error:
            raise UserError(f"{config.source}: experiments.{experiment.name}.{error}") from None
    return sweeps


def _sweep(experiment: Experiment[Any], seed: int, source: Source, digests: Digests, results: Path) -> Sweep:
    task = experiment.task
    experiment = task.prepare(experiment, digests)
    for name, path in experiment.files.items():
        if results.resolve().is_relative_to(path.resolve()):
            raise UserError(
                f"{' or '.join(_naming(experiment, name))} = {name} holds the results, which every run "
                "changes. Name the files or folders in it."
            )
    inputs = {name: digests(path) for name, path in experiment.files.items()}
    keyer = Keyer(experiment, seed, source, digests, results)
    sweep = Sweep(experiment, seed, list(experiment.cells()), inputs, keyer)
    for cell in sweep.cells:
        sweep.warnings.update(dict.fromkeys(task.check(cell, experiment)))
        upstream: dict[str, str] = {}
        for stage, recipe in task.recipes(cell, experiment).items():
            family, key = keyer.keys(stage, recipe, upstream)
            sweep.steps[stage].setdefault(key, Step(recipe, family, upstream, sweep))
            upstream = upstream | {stage: key}
        sweep.keys.append(upstream["train"])
    for named in sweep.mentions.values():
        sweep.warnings.update(dict.fromkeys(named.warnings))
    return sweep


def _naming(experiment: Experiment[Any], file: str) -> list[str]:
    return [name for name in experiment.task.paths if file in texts_in(experiment.values(name))]
