"""Decides which experiment each missing unit is computed for, and on which device."""

from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from selftrain.core.gpus import has_driver
from selftrain.core.task import Cost
from selftrain.pipeline.plan.limits import Carried
from selftrain.pipeline.plan.site import ANY, Site
from selftrain.pipeline.plan.units import Step, Sweep

Lacking = dict[str, dict[str, int]]  # stage -> key -> the set of trials that one experiment lacks


class Missing(NamedTuple):
    key: str
    step: Step
    trials: int  # a set
    cost: Cost
    users: tuple[str, ...]  # the experiments that need it, from the one that will be ready first
    carried: Carried

    @property
    def computed(self) -> int:
        """The set of trials that are not carried over."""
        return self.trials & ~self.carried.trials

    @property
    def owner(self) -> str:
        return self.users[0]

    @property
    def seconds(self) -> float:
        return self.cost.seconds * self.trials.bit_count()


def place(
    sweeps: list[Sweep], lacking: dict[str, Lacking], carried: dict[str, dict[str, Carried]], site: Site
) -> tuple[list[list[Missing]], Site]:
    """Each stage's missing units, the quickest experiment's first, and the site as it was found."""

    def costed(*, gpu: bool) -> dict[str, list[list[Missing]]]:
        by_name = {sweep.experiment.name: sweep for sweep in sweeps}
        return {
            name: [
                _costed(sweep, stage, lacks, carried[name], gpu=gpu) for stage, lacks in lacking[name].items()
            ]
            for name, sweep in by_name.items()
        }

    wanted = costed(gpu=False)
    if site.gpus and site.survey is None and site.device == "auto" and not has_driver():
        site = site.surveyed()  # which is then quick, and spares costing every unit twice
    # A user's code that asks for GPUs gets them without a comparison, and on a cluster without an offer.
    asking = [name for name, stages in wanted.items() if any(u.cost.runtime.gpus for u in chain(*stages))]
    asks_cluster = bool(asking) and site.cluster and site.device != "cpu"
    if site.gpus or asks_cluster:
        offered = costed(gpu=True)
        capable = [name for name, stages in offered.items() if any(u.cost.gpu for u in chain(*stages))]
        site = site.surveyed() if capable else site
        chosen = _faster_on_gpu([name for name in capable if name not in asking], wanted, offered, site)
        if asks_cluster and not site.gpus:
            site = replace(site, gpus=ANY)
        wanted |= {name: offered[name] for name in [*chosen, *asking] if site.gpus}

    order = sorted(wanted, key=lambda name: sum(unit.seconds for units in wanted[name] for unit in units))
    merged: list[dict[str, Missing]] = [{} for _ in next(iter(wanted.values()))]
    for name in order:
        for units, owned in zip(wanted[name], merged, strict=True):
            for unit in units:
                first = owned.get(unit.key, unit._replace(users=()))
                more = unit if unit.trials > first.trials else first  # its trials hold the other's
                owned[unit.key] = first._replace(
                    trials=first.trials | unit.trials, users=(*first.users, name), carried=more.carried
                )
    return [list(owned.values()) for owned in merged], site


def _costed(
    sweep: Sweep, stage: str, lacking: dict[str, int], carried: dict[str, Carried], *, gpu: bool
) -> list[Missing]:
    """A step costs no iteration if a longer one passes its limit, or if all its trials are carried over."""
    steps = sweep.steps[stage]
    by_limit = sorted((key for key in lacking if steps[key].recipe.limit), key=lambda key: steps[key].limit)
    longest = set({(steps[key].series, lacking[key]): key for key in by_limit}.values())
    units = []
    for key, trials in lacking.items():
        step = steps[key]
        taken_over = carried.get(key, Carried())
        iterates = key in longest and trials != taken_over.trials
        cost = sweep.experiment.task.cost(stage, step.recipe if iterates else step.recipe.limited_to(0), gpu)
        units.append(Missing(key, step, trials, cost, (sweep.experiment.name,), taken_over))
    return units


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
