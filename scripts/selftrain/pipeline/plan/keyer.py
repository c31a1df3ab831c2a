"""The key of a step: a hash of its settings, its code, the seed, and the keys of the earlier stages."""

import json
from pathlib import Path
from typing import Any

from selftrain.core.experiment import Experiment
from selftrain.core.files import Digests, fingerprint
from selftrain.core.mappings import to_json, with_texts
from selftrain.core.task import Recipe
from selftrain.core.user_code import loader
from selftrain.core.user_code.paths import portable
from selftrain.pipeline.plan.named_inputs import Mentions
from selftrain.pipeline.plan.source import Source


class Keyer:
    """Keys the recipes of one experiment, and notes the code that it meets in them."""

    def __init__(
        self, experiment: Experiment[Any], seed: int, source: Source, digests: Digests, results: Path
    ) -> None:
        self.code: dict[str, str] = {}  # the keys of our code, by its reference
        self.own: dict[str, loader.UserCode] = {}  # the user's code, likewise
        self.mentions: dict[str, Mentions] = {}  # what it names, likewise
        self._experiment = experiment
        self._seed = seed
        self._source = source
        self._digests = digests
        self._results = results
        self._has_own_code = any(map(loader.is_user_code, loader.references(experiment.resolved())))
        # Most cells share their families and earlier stages. Settings are compared by repr, because
        # 1 == 1.0 == True, and a model's options may tell them apart.
        self._families: dict[str, str] = {}
        self._keys: dict[tuple[str, ...], str] = {}

    def keys(self, stage: str, recipe: Recipe, upstream: dict[str, str]) -> tuple[str, str]:
        """The step's family, whose steps can go in one batch, and its own key."""
        family = keyed_family = self._family(stage, recipe, recipe.shared)
        own = dict(recipe.own)
        if recipe.limit:  # stored keys have it among the shared settings
            keyed_family = self._family(stage, recipe, recipe.shared | {recipe.limit: own.pop(recipe.limit)})
        name = keyed_family, repr(own), *upstream.values()
        if name not in self._keys:
            self._keys[name] = fingerprint(
                [keyed_family, self._keyed(own, recipe), list(upstream.values()), *self._mentioned(recipe)]
            )
        return family, self._keys[name]

    def _family(self, stage: str, recipe: Recipe, shared: dict[str, Any]) -> str:
        name = repr([stage, recipe.function, recipe.uses, shared])
        if name not in self._families:
            uses = {role: self._code_key(reference) for role, reference in recipe.uses.items()}
            code = self._code_key(recipe.function)
            self._families[name] = fingerprint([stage, self._seed, code, self._keyed(shared, recipe), uses])
        return self._families[name]

    def _code_key(self, reference: str) -> str:
        if reference.startswith("selftrain."):
            return self.code.setdefault(reference, self._source.key(reference))
        if loader.is_user_code(reference) and reference not in self.own:
            own = self.own[reference] = loader.find(reference, self._experiment.code_folder)
            self.mentions[reference] = Mentions(
                reference, own, self._experiment, self._results, self._digests
            )
        return self.own[reference].key if reference in self.own else ""

    def _keyed(self, settings: dict[str, Any], recipe: Recipe) -> dict[str, Any]:
        added = self._experiment.task.added
        kept = {name: value for name, value in settings.items() if name not in added or added[name] != value}
        if not self.own.keys().isdisjoint(recipe.uses.values()):
            return kept | {name: _keyed_arguments(v) for name, v in kept.items() if isinstance(v, dict)}
        return to_json(kept) if self._has_own_code else kept

    def _mentioned(self, recipe: Recipe) -> list[dict[str, str]]:
        all_named = [self.mentions[name] for name in recipe.uses.values() if name in self.mentions]
        if not all_named:
            return []
        given = [list(v.values()) for v in (recipe.shared | recipe.own).values() if isinstance(v, dict)]
        return [digests for named in all_named if (digests := named.keyed(given))]


def _keyed_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """Arguments of a user's code, to which the order of a mapping and the types of its keys matter."""
    keyed = {}
    for name, value in arguments.items():
        value = to_json(with_texts(value, portable))
        text = json.dumps(value)
        keyed[name] = value if text == json.dumps(value, sort_keys=True) else {"!ordered": text}
    return keyed
