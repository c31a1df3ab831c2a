"""Tries a user's sampler of inputs while the run is planned."""

import inspect
from pathlib import Path

import numpy as np

from selftrain.core.errors import UserError
from selftrain.core.streams import stream_key
from selftrain.core.user_code import loader
from selftrain.tasks.teacher_student.generate import draw_network
from selftrain.tasks.teacher_student.inputs import BLOCK, sample

ROWS = 16 * BLOCK


def largest_variance(reference: str, folder: Path, network: dict) -> float:
    """The largest E(x·v)² over unit v, for one teacher. Two digits are the same on every machine."""
    teacher = draw_network(0, 0, "teacher", network)[0].astype(np.float64)
    with loader.inspected(reference, folder) as sampler:
        try:
            inspect.signature(sampler).bind("rng", "rows", "teacher")
        except (TypeError, ValueError):
            raise UserError("it should be a function of three arguments: rng, rows and teacher.") from None
        try:
            x = sample(sampler, stream_key(0, 0, "trial of the sampler"), ROWS, teacher)
        except UserError:
            raise
        except (Exception, SystemExit) as error:
            cause = loader.user_traceback(error) or f"{type(error).__name__}: {error}"
            raise UserError(f"it failed at d = {network['d']}:\n{cause}") from error
    if not x.any():
        raise UserError("it returned only zeros.")
    return float(f"{np.linalg.eigvalsh(x.T @ x / ROWS)[-1]:.2g}")
