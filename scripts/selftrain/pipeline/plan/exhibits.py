"""Checks the config's figures and tables against the cubes that the run will make, and finds those due."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from selftrain.core.errors import UserError
from selftrain.core.experiment import Experiment
from selftrain.pipeline.config.parser import Config, respelled
from selftrain.pipeline.plan.source import Source
from selftrain.pipeline.results.keys import exhibit_key
from selftrain.pipeline.results.manifests import CUBE, Digest, Exhibit
from selftrain.plots.configured.settings import FigureSpec, Outline, Selection, check_style, sliced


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


def exhibits_due(
    config: Config,
    outlines: Mapping[str, Outline],
    forced: Collection[Exhibit],
    results: Path,
    source: Source,
    digest: Digest,
) -> dict[Exhibit, dict[str, Any]]:
    """With their specs. Those that are `forced` cannot be current."""
    due = {}
    for exhibit, spec in config.exhibits.items():
        own = {experiment: outlines[experiment] for experiment in spec.experiments}
        try:
            spec = _respelled(spec, {key for each in own.values() for key in each.settings})
            if not _is_of_unknown_curve(spec, own):
                sliced(spec, own)
            given = spec.model_dump(mode="json", exclude_defaults=True)
            if exhibit not in forced:
                digests = {experiment: digest(results / experiment / CUBE) for experiment in own}
                if exhibit.manifest(results).is_current(exhibit_key(exhibit, given, digests, source), digest):
                    continue
            if isinstance(spec, FigureSpec):
                check_style(spec.style)
        except UserError as error:
            raise UserError(f"{config.source}: {exhibit.place}.{error}") from None
        due[exhibit] = given
    return due


def _is_of_unknown_curve(spec: Selection, outlines: Mapping[str, Outline]) -> bool:
    """The steps of a curve that a user's code returns are known only once it has run."""
    is_open = any(each.variables is None for each in outlines.values())
    return is_open and f"{spec.y}_step" in (*spec.roles.values(), *spec.where)


def _respelled(spec: Selection, known: set[str]) -> Selection:
    roles = {role: next(iter(respelled({name: None}, known))) for role, name in spec.roles.items()}
    return spec.model_copy(update=roles | {"where": respelled(spec.where, known, "where.")})
