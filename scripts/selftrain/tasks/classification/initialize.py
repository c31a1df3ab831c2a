"""The `initialize` stage: the labeled-only model, which is the baseline and every cell's first teacher."""

import numpy as np
from threadpoolctl import threadpool_limits

from selftrain.core.batch import Batch, Output
from selftrain.core.own_code import at_unit
from selftrain.core.streams import stream_key
from selftrain.tasks.classification.models.choice import Choice
from selftrain.tasks.classification.models.learner import Fitted, Learner, TrainingSet
from selftrain.tasks.classification.scoring import decay_rate
from selftrain.tasks.classification.trials import draw_trial


def model_seed(seed: int, trial: int) -> int:
    """One for all of a trial's fits, so that baseline and student begin with the same weights."""
    return int(stream_key(seed, trial, "model")[0] % 2**31)


def initialize(batch: Batch) -> Output:
    choice, dumps, rates = Choice.of(batch), [], []
    with threadpool_limits(1):  # BLAS rounds differently on more threads
        for position, number in enumerate(batch.trials):
            trial = draw_trial(batch, position, 0, keep_images=choice.is_neural)
            rows = TrainingSet(*trial.labeled, labeled=len(trial.labeled.y))
            with at_unit({"N": len(rows.y)} | batch.shared["model_options"], number):
                learner = choice.learner(trial)
                model = learner.fit(rows, model_seed(batch.seed, number), batch.checkpoint(0, number, 0))
            dumps.append(model.dump())
            rates.append(decay_rate(model.losses))
    sizes = [len(dump) for dump in dumps]
    models = np.stack([np.frombuffer(dump.ljust(max(sizes), b"\0"), np.uint8) for dump in dumps])
    return Output({"model": models[None], "size": np.array([sizes]), "rate": np.array([rates])})


def stored_model(batch: Batch, position: int, learner: Learner) -> Fitted:
    stored = batch.cells[0].upstream["initialize"]
    return learner.load(stored["model"][position, : stored["size"][position]].tobytes())
