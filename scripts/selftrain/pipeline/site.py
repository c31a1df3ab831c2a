"""Where the jobs of a run will execute."""

from dataclasses import dataclass
from pathlib import Path

import psutil

from selftrain.devices import resolve_device, visible_gpus

LARGEST_NODE = 4e12  # bytes; a cluster's nodes cannot be seen from where the plan is made


@dataclass(frozen=True)
class Site:
    workers: int  # jobs at a time
    gpus: int  # GPU jobs at a time; 0 keeps all work on CPUs
    memory: float  # the most bytes that one job can have
    cluster: bool = False
    device: str = "auto"  # as configured

    @property
    def description(self) -> str:
        where = "cuda" if self.gpus else "cpu"
        if self.device == "auto" and not self.gpus:
            where += " (auto: the profile offers no GPU)" if self.cluster else " (auto: no GPU found)"
        return f"device {where}, up to {self.workers} {'cluster ' * self.cluster}jobs at a time"


def local_site(device: str, cores: int, *, check: bool = True) -> Site:
    """This machine. With `check`, asking for a GPU that it lacks is an error."""
    gpus = 0 if device == "cpu" else len(visible_gpus())
    if device == "cuda" and not gpus:
        gpus = int(not check or resolve_device(device) == "cuda")  # torch may see what nvidia-smi does not
    return Site(cores, gpus, _memory_limit(), device=device)


def cluster_site(device: str, jobs: int, gpu_budget: int) -> Site:
    """A cluster, whose profile offers GPUs through Snakemake's `resources: gpu=N`."""
    gpus = {"cpu": 0, "cuda": gpu_budget or jobs, "auto": gpu_budget}[device]
    return Site(jobs, gpus, LARGEST_NODE, cluster=True, device=device)


def _memory_limit() -> float:
    try:
        container = float(Path("/sys/fs/cgroup/memory.max").read_text())
    except (OSError, ValueError):
        container = float("inf")
    return min(container, psutil.virtual_memory().total)
