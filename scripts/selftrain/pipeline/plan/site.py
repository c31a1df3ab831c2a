"""Where the jobs of a run will execute."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from selftrain.core.devices import no_gpu
from selftrain.core.gpus import Gpu, Survey, has_driver, survey

LARGEST_NODE = 4e12  # bytes; a cluster's nodes cannot be seen from where the plan is made
UNSEEN_GPU = 16e9  # bytes, likewise
ANY = 1024  # GPUs


@dataclass(frozen=True)
class Site:
    workers: int  # jobs at a time
    gpus: int  # GPU jobs at a time; 0 keeps all work on CPUs
    memory: float  # the most bytes that one job can have
    cluster: bool = False
    device: str = "auto"  # as configured
    warm: bool = True  # whether jobs start from a process that has loaded their libraries
    survey: Survey | None = field(default_factory=Survey)  # None until `surveyed` has looked
    why_cpu: str = ""  # why `device: auto` has no GPU
    hypothetical: bool = False  # the plan is only shown, perhaps on a machine that will not run it

    @property
    def job_seconds(self) -> float:
        """What it takes to start a job, apart from its libraries."""
        return 0.1 if self.warm else 1.0

    @property
    def gpu_memory(self) -> float:
        return min((gpu.free for gpu in self.usable_gpus), default=UNSEEN_GPU)

    @property
    def usable_gpus(self) -> tuple[Gpu, ...]:
        return self.survey.usable_gpus[: self.gpus] if self.survey else ()

    def surveyed(self) -> "Site":
        """The site once its GPUs have been tried. That can take seconds, so it waits until there is work."""
        if self.survey is not None:
            return self
        result = survey() if self.device == "cuda" or has_driver() else Survey()
        if result.usable_gpus:
            return replace(self, gpus=min(self.gpus, len(result.usable_gpus)), survey=result)
        if self.device == "cuda" and not self.hypothetical:
            raise no_gpu(result.problem)
        why = "no usable GPU" if result.problem else "no GPU found"
        return replace(self, gpus=int(self.device == "cuda"), survey=result, why_cpu=why)

    def description(self, on_gpu: bool) -> str:
        where = "cpu"
        names = ", ".join(dict.fromkeys(gpu.name for gpu in self.usable_gpus))
        if on_gpu:
            where = f"cuda ({len(self.usable_gpus)} × {names})" if names else "cuda"
        elif self.device == "auto" and self.survey is not None:
            where += f" (auto: {self.why_cpu or 'a GPU would not be faster for this work'})"
        jobs = "cluster jobs" if self.cluster else "jobs"
        return f"device {where}, up to {self.workers} {jobs} at a time"


def local_site(
    device: str, cores: int, gpu_budget: int | None = None, *, warm: bool = True, hypothetical: bool = False
) -> Site:
    """This machine. Snakemake's `--resources gpu=N` limits the GPUs that are used."""
    if device == "cuda" and gpu_budget == 0:
        raise no_gpu("--resources gpu=0 allows none. Raise it.")
    site = Site(cores, 0, _memory_limit(), device=device, warm=warm, hypothetical=hypothetical)
    if device == "cpu" or gpu_budget == 0:
        return replace(site, why_cpu="--resources gpu=0")
    return replace(site, gpus=gpu_budget or ANY, survey=None)


def cluster_site(device: str, jobs: int, gpu_budget: int | None) -> Site:
    """A cluster, whose profile offers GPUs through Snakemake's `resources: gpu=N`."""
    gpus = {"cpu": 0, "cuda": gpu_budget or jobs, "auto": gpu_budget or 0}[device]
    why = "" if gpus else "the profile offers no GPU"
    return Site(min(jobs, 1000), gpus, LARGEST_NODE, cluster=True, device=device, warm=False, why_cpu=why)


def _memory_limit() -> float:
    try:
        container = float(Path("/sys/fs/cgroup/memory.max").read_text())
    except (OSError, ValueError):
        container = float("inf")
    return min(container, psutil.virtual_memory().total)
