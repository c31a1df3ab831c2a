"""Rough costs of classification units."""

import math
from typing import Any

from selftrain.core.syntax import load
from selftrain.core.task import Cost, Runtime
from selftrain.semi_supervised.models import names
from selftrain.semi_supervised.neural.costs import estimate
from selftrain.semi_supervised.sizes import MOST_CONFUSED

TYPICAL_ROUNDS = 8  # before the pseudo-labels stop changing

_TRAIN = (
    "pandas",
    "selftrain.tasks.classification.train",
    "selftrain.tasks.classification.data",
)
_CLASSICAL = Runtime(
    (*_TRAIN, "selftrain.semi_supervised.models.blend", "selftrain.semi_supervised.models.label_spreading"),
    1.2,
    alone=True,
)
# An optimizer imports torch._dynamo, which takes as long as torch.
_NEURAL = Runtime(
    (*_TRAIN, "selftrain.semi_supervised.neural.learner", "torch._dynamo"),
    4.0,
    timed=False,
    alone=True,
)


def cost(stage: str, settings: dict[str, Any], gpu: bool) -> Cost:
    if stage == "generate" and "encoder" in settings:
        embedding = settings["rows"] * settings["encoder"]["seconds"]
        seconds = 10 + embedding / 50 if gpu else 5 + embedding  # starting CUDA takes time too
        return Cost(
            1e-4, 100, 64, gpu, overhead=2e9, opening=seconds, runtime=Runtime(timed=False, alone=True)
        )
    if stage == "generate":
        return Cost(1e-4, 100, 64)
    model = settings["model"]
    shape = tuple(settings["shape"])
    k = settings["classes"]
    width = math.prod(shape)
    M = settings.get("M", 0)
    rows = settings["N"] + M
    neural = settings["uses_torch"]
    if neural:
        options = settings["network_defaults"] | settings["model_options"]
        ratio = settings.get("unlabeled_ratio", 0)
        fit, a_row, dump, working = estimate(model, options, shape, gpu, ratio)
    else:
        a_row = 1e-9 * width * k + 3e-7 * k
        dump = 4 * (width + 2) * k + 600
        fit = 0.004 + rows * width * (2e-10 * width + 1e-8 if model != "logistic" else 3e-8 * k)
        fit += 1e-9 * width**3 * (model != "logistic")
        working = 8 * width * (rows + 3 * width * (model != "logistic"))
        if model in names.UNSTORED:
            fit = 0.1 + rows * (1e-4 + 2e-6 * min(width, 300) + 1e-5 * k)
            a_row = 3e-5
            working = 8 * rows * min(width, 300) + 16 * min(rows, 6000) * 30 * k + 2e8
    rounds = 1 if stage == "initialize" else min(settings["max_iterations"], TYPICAL_ROUNDS) * (M > 0)
    if stage == "train" and load(settings["estimator"]).records_bounds:  # one more fit measures ε
        rounds = 1 + settings["max_iterations"] * (M > 0)
    if settings.get("history") and load(settings["estimator"]).counts_epochs:  # `supervised` trains again
        rounds = 1
    baseline = 0.0
    if model in names.UNSTORED:  # `train` fits the labeled-only model
        rounds = 0 if stage == "initialize" else rounds
        baseline = (stage == "train") * (0.3 + 2e-3 * min(settings["N"], 3000))
    estimating = 0.01 + 1e-5 * min(M, 5000)  # the pool's class shares
    stored = settings["rows"] or rows  # `two_gaussians` draws only the rows that it needs
    preparing = stored * width * (1e-8 if len(shape) == 3 else 1e-7)  # a table is parsed and imputed
    seconds = 0.002 + rounds * (fit + M * a_row) + settings["held_out"] * a_row
    seconds += estimating * (M > 0 and settings.get("class_shares") == "estimated")
    item = 1 if neural and len(shape) == 3 else 4
    # Trials are run one after another, so their rows count once.
    data = width * (stored * (1.5 if len(shape) == 3 else 16) + 3 * item * rows) + 48 * M * k
    disk = dump if stage == "initialize" else 100 + 16 * k + 8 * k * k * (k <= MOST_CONFUSED)
    is_timed = model in (*names.LINEAR, names.BLEND) and "options" not in settings
    return Cost(
        seconds=seconds,
        memory=2 * dump,
        disk=disk,
        gpu=gpu and neural,
        overhead=data + working + 3e8,
        setup=0.005 + preparing + baseline,
        opening=preparing,
        runtime=_NEURAL if neural else _CLASSICAL._replace(timed=is_timed),
    )
