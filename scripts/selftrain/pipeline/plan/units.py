"""From experiments to the keys of their units."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from selftrain.core.errors import UserError
from selftrain.core.experiment import Experiment
from selftrain.core.files import Digests, fingerprint
from selftrain.core.mappings import texts_in, to_json, with_texts
from selftrain.core.task import STAGES, Recipe
from selftrain.core.user_code import loader
from selftrain.core.user_code.paths import portable
from selftrain.pipeline.config.locations import RESULTS
from selftrain.pipeline.config.parser import Config
from selftrain.pipeline.plan.named_inputs import Mentions
from selftrain.pipeline.plan.source import Source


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
    own: dict[str, loader.UserCode] = field(default_factory=dict)  # the user's code, likewise
    mentions: dict[str, Mentions] = field(default_factory=dict)  # what it names, likewise
    warnings: dict[str, None] = field(default_factory=dict)  # an ordered set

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
    sweep = Sweep(experiment, seed, list(experiment.cells()), inputs)

    def code_key(reference: str) -> str:
        if reference.startswith("selftrain."):
            return sweep.code.setdefault(reference, source.key(reference))
        if loader.is_user_code(reference) and reference not in sweep.own:
            sweep.own[reference] = own = loader.find(reference, experiment.code_folder)
            sweep.mentions[reference] = Mentions(reference, own, experiment, results, digests)
        return sweep.own[reference].key if reference in sweep.own else ""

    def keyed(settings: dict[str, Any], recipe: Recipe) -> dict[str, Any]:
        kept = {name: v for name, v in settings.items() if name not in task.added or task.added[name] != v}
        if not sweep.own.keys().isdisjoint(recipe.uses.values()):
            return kept | {name: _keyed_arguments(v) for name, v in kept.items() if isinstance(v, dict)}
        return to_json(kept) if has_own_code else kept

    def mentioned(recipe: Recipe) -> list[dict[str, str]]:
        all_named = [sweep.mentions[name] for name in recipe.uses.values() if name in sweep.mentions]
        if not all_named:
            return []
        given = [list(v.values()) for v in (recipe.shared | recipe.own).values() if isinstance(v, dict)]
        return [digests for named in all_named if (digests := named.keyed(given))]

    has_own_code = any(map(loader.is_user_code, loader.references(experiment.resolved())))
    # Neighbouring cells mostly share their families and earlier stages, which need no second hash.
    latest: dict[str, tuple[str, Step]] = {}
    for cell in sweep.cells:
        sweep.warnings.update(dict.fromkeys(task.check(cell, experiment)))
        upstream: dict[str, str] = {}
        for stage, recipe in task.recipes(cell, experiment).items():
            key, step = latest.get(stage, ("", None))
            if step is None or not _same_family(step.recipe, recipe):
                uses = {role: code_key(reference) for role, reference in recipe.uses.items()}
                family = fingerprint(
                    [stage, seed, code_key(recipe.function), keyed(recipe.shared, recipe), uses]
                )
                step = None
            else:
                family = step.family
            if step is None or step.upstream != upstream or repr(step.recipe.own) != repr(recipe.own):
                key = fingerprint(
                    [family, keyed(recipe.own, recipe), list(upstream.values()), *mentioned(recipe)]
                )
                step = Step(recipe, family, upstream, sweep)
            latest[stage] = key, step
            sweep.steps[stage][key] = step
            upstream = upstream | {stage: key}
        sweep.keys.append(upstream["train"])
    for named in sweep.mentions.values():
        sweep.warnings.update(dict.fromkeys(named.warnings))
    return sweep


def _naming(experiment: Experiment[Any], file: str) -> list[str]:
    return [name for name in experiment.task.paths if file in texts_in(experiment.values(name))]


def _keyed_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """Arguments of a user's code, to which the order of a mapping and the types of its keys matter."""
    keyed = {}
    for name, value in arguments.items():
        value = to_json(with_texts(value, portable))
        text = json.dumps(value)
        keyed[name] = value if text == json.dumps(value, sort_keys=True) else {"!ordered": text}
    return keyed


def _same_family(a: Recipe, b: Recipe) -> bool:
    # By repr, because 1 == 1.0 == True, and a model's options may tell them apart.
    return a.function == b.function and a.uses == b.uses and repr(a.shared) == repr(b.shared)
