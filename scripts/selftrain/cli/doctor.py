"""`selftrain doctor`."""

import json
import platform
import warnings
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import Any, NamedTuple

from selftrain.core import gpus
from selftrain.core.errors import first_line
from selftrain.core.parallel import available_cores
from selftrain.core.text import size
from selftrain.tasks.teacher_student.trainers import cpu, cpu_vectors, probes, proof, reference
from selftrain.tasks.teacher_student.trainers.problem import Options

SIZE = (50, 10)  # the paper's d and K
VARIANTS = (
    Options(),
    Options(activation="sigmoid", labels="binary", relabel=False),
    Options(activation="sigmoid", labels="binary", pseudo_labels="hard"),
)


class Check(NamedTuple):
    trainer: str
    result: str  # "agrees", "wrong" or "unavailable"
    detail: str


def examine_machine(*, as_json: bool) -> int:
    """Say what this machine will compute on. The exit status is 1 only if something gives wrong numbers."""
    survey = gpus.survey(remembered=False) if _has_cuda() or gpus.has_driver() else gpus.Survey()
    checks = [_checked(f"fused CPU kernel ({cpu_vectors.INSTRUCTION_SET})", partial(_agreeing, cpu.train))]
    usable = False
    for gpu in survey.usable_gpus:
        place, name = f"cuda:{gpu.index}", f"GPU {gpu.index}"
        plain = partial(_agreeing, partial(reference.train, device=place))
        checks += [_checked(f"reference trainer on {name}", plain)]
        checks += [_checked(f"fused GPU kernel on {name}", partial(_proven, place))]
        usable |= checks[-1].result == "agrees"

    if usable:
        reason = "The GPU kernel agrees with the reference. `device: auto` uses it where it is faster."
    elif survey.usable_gpus:
        reason = "The GPU kernel is not usable, so `device: auto` keeps a GPU for networks only."
    else:
        reason = survey.problem or "No NVIDIA driver is installed, so there is no GPU to use."
    report: dict[str, Any] = {
        "device": "cuda" if usable else "cpu",
        "reason": reason,
        "cores": available_cores(),
        "cards": list(map(asdict, survey.usable_gpus)),
        "problems": [survey.problem] if survey.usable_gpus and survey.problem else [],
        "checks": [check._asdict() for check in checks],
        "versions": {"python": platform.python_version(), **dict(map(_version, _PACKAGES))},
    }
    print(json.dumps(report, indent=2) if as_json else _in_words(report))
    return int(any(check.result == "wrong" for check in checks))


_PACKAGES = ("selftrain", "snakemake", "numba", "torch", "triton")


def _version(package: str) -> tuple[str, str | None]:
    try:
        return package, version(package)
    except PackageNotFoundError:
        return package, None


def _has_cuda() -> bool:
    import torch

    with warnings.catch_warnings(action="ignore"):  # the survey says the same, with its remedy
        return torch.cuda.is_available()


def _checked(trainer: str, check: Callable[[], str]) -> Check:
    try:
        return Check(trainer, "agrees", check())
    except proof.WrongNumbers as failure:
        return Check(trainer, "wrong", str(failure))
    except Exception as error:  # a doctor reports whatever it meets
        return Check(trainer, "unavailable", first_line(error))


def _agreeing(trainer: Any) -> str:
    for variant in VARIANTS:
        if fault := probes.disagreement(trainer, *SIZE, variant):
            raise proof.WrongNumbers(f"{fault}. Do not trust its results; reinstall, and report it.")
    return ""


def _proven(device: str) -> str:
    tilings = [proof.proven_tiling(*SIZE, variant, device, remembered=False) for variant in VARIANTS]
    rows, warps = tilings[0]
    return f"fastest with {rows} rows a tile and {warps} warps"


def _in_words(report: dict[str, Any]) -> str:
    lines = [f"Device: {report['device']}. {report['reason']}", "", f"CPU: {report['cores']} cores"]
    for gpu in report["cards"]:
        capability = f"{gpu['capability'] / 10:.1f}"
        lines.append(f"GPU {gpu['index']}: {gpu['name']}, capability {capability}, {size(gpu['free'])} free")
    lines += [*report["problems"], "", "Against the reference trainer on the CPU:"]
    for check in report["checks"]:
        lines.append(f"  {check['trainer']}: {': '.join(filter(None, (check['result'], check['detail'])))}")
    versions = ", ".join(f"{name} {number or 'not installed'}" for name, number in report["versions"].items())
    return "\n".join([*lines, "", versions])
