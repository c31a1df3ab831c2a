"""The pseudo-label paper's Algorithm 1: label the pool, and train the next model on the pool alone."""

from typing import Any

from selftrain.core.errors import UserError
from selftrain.tasks.classification.algorithms import BOUNDING, LABELING, Algorithm
from selftrain.tasks.classification.models.learner import Fitted
from selftrain.tasks.classification.rounds import Ending, Setting


def run(setting: Setting, teacher: Fitted) -> tuple[Fitted, Ending]:
    from selftrain.tasks.classification.pool_only import pool_only

    return teacher, pool_only(setting, teacher, validation=None)


def check(cell: dict[str, Any]) -> None:
    if 0 < cell["M"] < cell["least_rows"]:
        raise UserError(
            f"M = {cell['M']} is too few to train on alone. Raise M to at least {cell['least_rows']}."
        )


ALGORITHM = Algorithm(run, (*LABELING, *BOUNDING, "epsilon"), lambda cell: cell["M"] == 0, check, bounds=True)
