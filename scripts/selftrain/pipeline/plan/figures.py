"""Checks the config's figures against the cubes that the run will make, and finds those to draw."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from selftrain.core.errors import UserError
from selftrain.core.experiment import Experiment
from selftrain.pipeline.config.parser import Config, respelled
from selftrain.pipeline.plan.source import Source
from selftrain.pipeline.results.keys import own_figure_key
from selftrain.pipeline.results.manifests import CUBE, Digest, figure_manifest
from selftrain.plots.configured.settings import FigureSpec, Outline, check_style, sliced


def outline(experiment: Experiment[Any], layout: dict[str, Any]) -> Outline:
    axes, labels = (
        {name: entry["values"] for name, entry in layout[kind].items()} for kind in ("axes", "labels")
    )
    variables = {
        name: list(entry["dims"]) for name, entry in layout["variables"].items() if not entry["note"]
    }
    return Outline(
        experiment.resolved(),
        axes,
        labels,
        None if layout["open"] else variables,
        next(iter(layout["metrics"]), None),
        experiment.tuned if experiment.task.tunable else None,
    )


def figures_to_draw(
    config: Config,
    outlines: Mapping[str, Outline],
    forced: Collection[str],
    results: Path,
    source: Source,
    digest: Digest,
) -> dict[str, dict[str, Any]]:
    """Their specs, by name. Those that are `forced` cannot be current."""
    due = {}
    for name, spec in config.figures.items():
        own = {experiment: outlines[experiment] for experiment in spec.experiments}
        try:
            spec = _respelled(spec, {key for each in own.values() for key in each.settings})
            sliced(spec, own)
            given = spec.model_dump(mode="json", exclude_defaults=True)
            if name not in forced:
                digests = {experiment: digest(results / experiment / CUBE) for experiment in own}
                if figure_manifest(results, name).is_current(own_figure_key(given, digests, source), digest):
                    continue
            check_style(spec.style)
        except UserError as error:
            raise UserError(f"{config.source}: figures.{name}.{error}") from None
        due[name] = given
    return due


def _respelled(spec: FigureSpec, known: set[str]) -> FigureSpec:
    roles = {role: next(iter(respelled({name: None}, known))) for role, name in spec.roles.items()}
    return spec.model_copy(update=roles | {"where": respelled(spec.where, known, "where.")})
