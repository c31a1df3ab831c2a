"""The pseudo-label paper's Algorithm 2: train on the pool alone, with some of its labels made random."""

from typing import Any

from selftrain.core.errors import UserError
from selftrain.tasks.classification.algorithms import pseudo_label
from selftrain.tasks.classification.models.learner import Fitted, TrainingSet
from selftrain.tasks.classification.rounds import Ending, Setting
from selftrain.tasks.classification.sizes import GAUSSIAN_TEST, held_out


def run(setting: Setting, teacher: Fitted) -> tuple[Fitted, Ending]:
    from selftrain.tasks.classification import gaussians
    from selftrain.tasks.classification.pool_only import pool_only
    from selftrain.tasks.classification.trials import Rows

    size, validation = setting.cell["validation_size"], None
    if setting.trial.features is None:
        count = GAUSSIAN_TEST if size < 1 else int(size)
        validation = Rows(*gaussians.draw(setting.stream("validation"), count))
    elif setting.cell["M"]:
        # The rows that estimate the teacher's risk come out of the same N labels, and it must not see them.
        x, y = setting.trial.labeled
        seen = len(y) - held_out(len(y), size)
        validation = Rows(x[seen:], y[seen:])
        teacher = setting.fit(TrainingSet(x[:seen], y[:seen], seen), -1)
    return teacher, pool_only(setting, teacher, validation)


def check(cell: dict[str, Any]) -> None:
    seen = cell["N"] - held_out(cell["N"], cell["validation_size"])
    if seen < cell["least_rows"] and not cell["draws_rows"]:
        raise UserError(
            f"validation_size = {cell['validation_size']:g} leaves {max(seen, 0)} of the N = {cell['N']} "
            f"labeled rows for the first teacher, which needs {cell['least_rows']}. Lower it, or raise N."
        )
    pseudo_label.check(cell)


ALGORITHM = pseudo_label.ALGORITHM._replace(
    run=run, reads=(*pseudo_label.ALGORITHM.reads, "validation_size"), check=check
)
