"""Find out what unlabeled data does in self-training."""

from importlib import import_module
from typing import Any

# Loaded on first use: planning and `--help` must not wait for torch or numba.
_EXPORTS = {
    "SNAKEFILE": "selftrain.pipeline.config.locations",
    "SelfTrainer": "selftrain.semi_supervised.self_trainer",
    "best_lam": "selftrain.stats.sweeps",
    "compare": "selftrain.stats.comparison",
    "paired_gain": "selftrain.stats.sweeps",
    "phase_boundary": "selftrain.tasks.teacher_student.report.boundary",
    "scaling_fit": "selftrain.stats.sweeps",
    "relative_error": "selftrain.tasks.teacher_student.metrics",
    "replay": "selftrain.pipeline.jobs.replay",
    "rows_to_label": "selftrain.semi_supervised.rows_to_label",
    "run": "selftrain.cli.notebook",
    "self_train": "selftrain.tasks.teacher_student.trainers.api",
    "tuned_gain": "selftrain.stats.tuned",
    "tensor_init": "selftrain.tasks.teacher_student.tensor.api",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name == "bounds":
        return import_module("selftrain.bounds")
    if name not in _EXPORTS:
        raise AttributeError(f"module 'selftrain' has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_EXPORTS})
