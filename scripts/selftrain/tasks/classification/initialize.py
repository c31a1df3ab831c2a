"""The `initialize` stage: the labeled-only model, which is the baseline and every cell's first teacher."""

import numpy as np
from threadpoolctl import threadpool_limits

from selftrain.core.batch import Batch, Output
from selftrain.core.user_code.loader import at_unit
from selftrain.semi_supervised.models import names
from selftrain.semi_supervised.models.learner import Fitted, Learner, TrainingSet, model_seed
from selftrain.semi_supervised.trial import Trial
from selftrain.tasks.classification.scores import decay_rate
from selftrain.tasks.classification.trials import draw_trial, model_of


def initialize(batch: Batch) -> Output:
    spec = model_of(batch)
    dumps = []
    rates = []
    with threadpool_limits(1):  # BLAS rounds differently on more threads
        for position in range(len(batch.trials)):
            if spec.name in names.UNSTORED:
                dumps.append(b"")
                rates.append(np.nan)
                continue
            trial = draw_trial(batch, position, 0, keep_images=spec.is_neural)
            model = _fitted(batch, position, spec.learner(trial), trial)
            dumps.append(model.dump())
            rates.append(decay_rate(model.losses))
    sizes = [len(dump) for dump in dumps]
    models = np.stack([np.frombuffer(dump.ljust(max(1, *sizes), b"\0"), np.uint8) for dump in dumps])
    return Output({"model": models[None], "size": np.array([sizes]), "rate": np.array([rates])})


def _fitted(batch: Batch, position: int, learner: Learner, trial: Trial) -> Fitted:
    rows = TrainingSet(*trial.labeled, labeled=len(trial.labeled.y))
    number = batch.trials[position]
    with at_unit({"N": len(rows.y)} | batch.shared["model_options"], number):
        return learner.fit(rows, model_seed(batch.seed, number), batch.checkpoint(0, number, 0))


def labeled_only_model(batch: Batch, position: int, learner: Learner, trial: Trial) -> Fitted:
    if batch.shared["model"] in names.UNSTORED:
        return _fitted(batch, position, learner, trial)
    stored = batch.cells[0].upstream["initialize"]
    return learner.load(stored["model"][position, : stored["size"][position]].tobytes())
