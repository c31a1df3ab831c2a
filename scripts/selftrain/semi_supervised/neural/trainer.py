"""The one training loop: Nesterov SGD with a cosine rate, for a number of steps that the rows do not change.

Its loss is the cross-entropy of a batch of rows that have labels, plus any algorithm's loss on the pool.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim import swa_utils

from selftrain.core.errors import UserError
from selftrain.semi_supervised.models.learner import Point, TrainingSet
from selftrain.semi_supervised.neural import checkpoints, unlabeled
from selftrain.semi_supervised.neural.batches import Batches, Passes
from selftrain.semi_supervised.neural.classifier import Classifier
from selftrain.semi_supervised.neural.residence import on_host, send
from selftrain.semi_supervised.neural.runtime import reseed
from selftrain.semi_supervised.neural.views import Views

PLAIN_BATCHES = 16  # that give a finished network the statistics of its batch normalization


@dataclass(frozen=True)
class Hyperparameters:
    epochs: int
    steps_per_epoch: int
    batch_size: int
    learning_rate: float
    momentum: float
    weight_decay: float
    average: float
    augment: str
    crop_padding: int | None
    flip: bool
    precision: str

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch

    def rate(self, step: int) -> float:
        return self.learning_rate * (1 + math.cos(math.pi * step / self.steps)) / 2


def diverged(losses: list[float]) -> bool:
    return bool(losses) and not math.isfinite(losses[-1])


class Training:
    """One fit of a classifier that is already on its device. `x` is `rows.x`, there or on the host."""

    def __init__(
        self, classifier: Classifier, recipe: Hyperparameters, rows: TrainingSet, x: Tensor, seed: int
    ) -> None:
        self.classifier, self.recipe = classifier.train(), recipe
        self.device = classifier.centre.device
        self.step = 0
        self.losses: list[float] = []
        self.history: list[Point] = []

        self._rows, self._x, self._seed = rows, x, seed
        self._y = on_host(rows.y).to(x.device, torch.int64)
        self._weights = None
        if rows.weights is not None:
            self._weights = on_host(rows.weights / rows.weights.mean()).to(x.device, torch.float32)
        self._batches = Batches(rows, recipe.batch_size, seed, x.device)
        self._pool = Passes(range(len(x) - len(rows.y)), (seed, 3), x.device)
        self._pool_labels = on_host(rows.monitor.pool_labels).to(self.device) if rows.monitor else None
        self._views = Views(recipe.augment, recipe.crop_padding, recipe.flip)
        self._average = copy.deepcopy(classifier).to(self.device) if recipe.average else classifier
        # Sums over the epoch. They stay on the device, so that no step waits for it.
        names = ("loss", "faulty_steps", "kept", "kept_with_label", "kept_rightly")
        self._totals = {name: torch.zeros((), device=self.device) for name in names}

        parameters = [parameter for parameter in classifier.parameters() if parameter.requires_grad]
        scaled = classifier.precision == torch.float16
        self._scaler = torch.amp.GradScaler(self.device.type, enabled=scaled)
        self._optimizer = torch.optim.SGD(
            parameters,
            lr=recipe.learning_rate,
            momentum=recipe.momentum,
            weight_decay=recipe.weight_decay,
            nesterov=recipe.momentum > 0,
            fused=scaled or None,  # only the fused step skips an overflow without asking the host
        )
        # Made here because a fused first step that is skipped would leave them uninitialized.
        self._momenta = [torch.zeros_like(parameter) for parameter in parameters]
        for parameter, momentum in zip(parameters, self._momenta, strict=True):
            self._optimizer.state[parameter]["momentum_buffer"] = momentum

    @property
    def finished(self) -> bool:
        return self.step == self.recipe.steps or diverged(self.losses)

    def run(self, checkpoint: checkpoints.Checkpoint, accuracy: Callable[[Classifier], float] | None) -> None:
        """Take the remaining steps. With `accuracy`, record the `history`."""
        if accuracy and not self.history:
            self.history.append(Point(accuracy(self.result())))
        while not self.finished:
            self.descend()
            if self.step % self.recipe.steps_per_epoch == 0:
                self._end_epoch(accuracy)
            if checkpoint.in_use if self.finished else checkpoint.due():
                checkpoint.write(self.state())
        self._optimizer.zero_grad()

    def descend(self) -> None:
        """Take one step."""
        reseed(self._seed, self.device, self.step + 1)
        self._optimizer.param_groups[0]["lr"] = self.recipe.rate(self.step)
        self._optimizer.zero_grad()
        loss = self._labeled_loss()
        term, batch = self._rows.unlabeled, None
        if term:
            batch = self._unlabeled_batch(term.ratio * self.recipe.batch_size)
            added = unlabeled.unlabeled_loss(term, batch)
            self._totals["faulty_steps"] += unlabeled.is_faulty(added, loss, batch)
            loss = loss + added
        self._scaler.scale(loss).backward()
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._totals["loss"] += loss.detach()
        if batch and self._pool_labels is not None:
            self._count(*unlabeled.pseudo_labels(batch), self._pool_labels[batch.rows])
        self.step += 1
        if self.recipe.average:
            self._move_average()

    def _labeled_loss(self) -> Tensor:
        chosen, labeled = self._batches.at(self.step)
        view = self._views.labeled(send(self._x[chosen], self.device))
        logits = self.classifier.training_logits(view, self._rows.stretch, labeled)
        targets = send(self._y[chosen], self.device)
        if self._weights is None:
            return functional.cross_entropy(logits, targets)
        weights = send(self._weights[chosen], self.device)
        return (weights * functional.cross_entropy(logits, targets, reduction="none")).mean()

    def _unlabeled_batch(self, size: int) -> unlabeled.UnlabeledBatch:
        rows = torch.cat(self._pool.between(self.step * size, (self.step + 1) * size))
        return unlabeled.UnlabeledBatch(
            send(self._x[len(self._y) :].index_select(0, rows), self.device),
            send(rows, self.device),
            network=self.classifier,
            average=self._average,
            views=self._views,
            stretch=self._rows.stretch,
            step=self.step,
            steps=self.recipe.steps,
        )

    def _count(self, labels: Tensor, weights: Tensor, truth: Tensor) -> None:
        self._totals["kept"] += weights.float().mean()
        self._totals["kept_with_label"] += (weights * (truth >= 0)).sum()
        self._totals["kept_rightly"] += (weights * (truth == labels)).sum()

    @torch.no_grad()
    def _move_average(self) -> None:
        """Its decay starts lower, or a short fit's average would be mostly the random start."""
        decay = min(self.recipe.average, self.step / (self.step + 9))
        for averaged, latest in zip(self._average.parameters(), self.classifier.parameters(), strict=True):
            averaged.lerp_(latest, 1 - decay)

    def _end_epoch(self, accuracy: Callable[[Classifier], float] | None) -> None:
        totals = {name: total.item() for name, total in self._totals.items()}
        for total in self._totals.values():
            total.zero_()
        term = self._rows.unlabeled
        if term and totals["faulty_steps"]:
            raise UserError(
                f"algorithm = {term.name}: unlabeled_loss returned NaN or infinity in epoch "
                f"{len(self.losses) + 1}, from finite logits. It should be finite, also when it keeps no "
                "row: the mean of an empty selection is NaN."
            )
        self.losses.append(totals["loss"] / self.recipe.steps_per_epoch)
        if accuracy:
            right = totals["kept_rightly"] / (totals["kept_with_label"] or math.nan)
            kept = totals["kept"] / self.recipe.steps_per_epoch if term else math.nan
            self.history.append(Point(accuracy(self.result()), right, kept))

    def result(self) -> Classifier:
        """What is scored: the moving average, or without one the network."""
        # A user's module may allow no copy, so the finished network is handed over itself.
        result = self._average if self.finished else copy.deepcopy(self._average).to(self.device)
        for averaged, latest in zip(result.buffers(), self.classifier.buffers(), strict=True):
            averaged.copy_(latest)
        # Statistics gathered from other weights, or from strong views, do not suit the plain rows.
        if self.recipe.average or self.recipe.augment == "strong":
            reseed(self._seed, self.device)
            size = 2 * self.recipe.batch_size
            draws = np.random.default_rng([self._seed, 4]).integers(len(self._y), size=(PLAIN_BATCHES, size))
            chosen = send(torch.from_numpy(draws), self._x.device)
            swa_utils.update_bn((send(self._x[rows], self.device) for rows in chosen), result)
        return result.eval()

    def state(self) -> dict[str, Any] | None:
        """None if the algorithm holds what a checkpoint cannot."""
        term = self._rows.unlabeled
        of_algorithm = checkpoints.attributes_of(term.loss) if term else {}
        if of_algorithm is None:
            return None
        return {
            "step": self.step,
            "losses": self.losses,
            "history": [list(map(float, point)) for point in self.history],
            "totals": self._totals,
            "weights": self.classifier.state_dict(),
            "average": self._average.state_dict(),
            "momenta": self._momenta,
            "scaler": self._scaler.state_dict(),
            "algorithm": of_algorithm,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.step, self.losses = state["step"], state["losses"]
        self.history = [Point(*point) for point in state["history"]]
        for name, total in self._totals.items():
            total.copy_(state["totals"][name])
        self.classifier.load_state_dict(state["weights"])
        self._average.load_state_dict(state["average"])
        for momentum, saved in zip(self._momenta, state["momenta"], strict=True):
            momentum.copy_(saved)
        if state["scaler"]:
            self._scaler.load_state_dict(state["scaler"])
        if self._rows.unlabeled:
            checkpoints.restore_attributes(self._rows.unlabeled.loss, state["algorithm"], self.device)
