"""Decides which experiment each missing unit is computed for, and on which device."""

from itertools import chain
from typing import NamedTuple

from selftrain.core.gpus import has_driver
from selftrain.core.task import Cost
from selftrain.pipeline.plan.site import Site
from selftrain.pipeline.plan.units import Step, Sweep

Lacking = dict[str, dict[str, int]]  # stage -> key -> the set of trials that one experiment lacks


class Missing(NamedTuple):
    key: str
    step: Step
    trials: int  # a set
    cost: Cost
    users: tuple[str, ...]  # the experiments that need it, from the one that will be ready first

    @property
    def owner(self) -> str:
        return self.users[0]

    @property
    def seconds(self) -> float:
        return self.cost.seconds * self.trials.bit_count()


def place(sweeps: list[Sweep], lacking: dict[str, Lacking], site: Site) -> tuple[list[list[Missing]], Site]:
    """Each stage's missing units, the quickest experiment's first, and the site as it was found."""
    wanted = {sweep.experiment.name: _costed(sweep, lacking, gpu=False) for sweep in sweeps}
    if site.gpus and site.survey is None and site.device == "auto" and not has_driver():
        site = site.surveyed()  # which is then quick, and spares costing every unit twice
    if site.gpus:
        offered = {sweep.experiment.name: _costed(sweep, lacking, gpu=True) for sweep in sweeps}
        capable = [name for name, stages in offered.items() if any(u.cost.gpu for s in stages for u in s)]
        site = site.surveyed() if capable else site
        wanted |= {name: offered[name] for name in _faster_on_gpu(capable, wanted, offered, site)}

    order = sorted(wanted, key=lambda name: sum(unit.seconds for units in wanted[name] for unit in units))
    merged: list[dict[str, Missing]] = [{} for _ in next(iter(wanted.values()))]
    for name in order:
        for units, owned in zip(wanted[name], merged, strict=True):
            for unit in units:
                first = owned.get(unit.key, unit._replace(users=()))
                owned[unit.key] = first._replace(
                    trials=first.trials | unit.trials, users=(*first.users, name)
                )
    return [list(owned.values()) for owned in merged], site


def _costed(sweep: Sweep, lacking: dict[str, Lacking], *, gpu: bool) -> list[list[Missing]]:
    name, cost = sweep.experiment.name, sweep.experiment.task.cost
    return [
        [
            Missing(key, steps[key], t, cost(stage, steps[key].recipe, gpu), (name,))
            for key, t in lacks.items()
        ]
        for (stage, steps), lacks in zip(sweep.steps.items(), lacking[name].values(), strict=True)
    ]


def _faster_on_gpu(
    capable: list[str],
    on_cpu: dict[str, list[list[Missing]]],
    on_gpu: dict[str, list[list[Missing]]],
    site: Site,
) -> list[str]:
    """Under `auto`, the experiments that a GPU would finish sooner.

    An experiment's stages go together, so that a network and its baseline are trained alike.
    """
    if site.device == "cuda" or not site.gpus:
        return capable if site.gpus else []
    # A cluster has cores and GPUs to spare, so there a job on a GPU is set against a job on one core.
    cores, gpu_count = (1, 1) if site.cluster else (site.workers, site.gpus)
    saved = {}
    start = 0.0
    for name in capable:
        both = zip(chain(*on_cpu[name]), chain(*on_gpu[name]), strict=True)
        here, there = zip(*((cpu, gpu) for cpu, gpu in both if gpu.cost.gpu), strict=True)
        if site.survey and site.survey.triton and any(unit.cost.runtime.triton for unit in there):
            continue
        cpu = max(sum(unit.seconds for unit in here) / cores, max(unit.cost.seconds for unit in here))
        wave = 0 if site.cluster else max(unit.cost.seconds * unit.cost.lanes for unit in there)
        gpu = max(sum(unit.seconds for unit in there) / gpu_count, wave)
        # An encoder's work belongs to no trial, and is all in the opening.
        sooner = max(unit.cost.opening for unit in here) - max(unit.cost.opening for unit in there)
        gain = cpu - gpu + sooner
        if gain > 0:
            saved[name], start = gain, max(start, there[0].cost.runtime.seconds)
    return list(saved) if site.cluster or sum(saved.values()) > start else []
