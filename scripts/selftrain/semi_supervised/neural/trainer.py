"""Nesterov SGD with a cosine rate, for a number of steps that does not depend on the rows."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from selftrain.semi_supervised.models.learner import TrainingSet
from selftrain.semi_supervised.neural.batches import Batches, augmented
from selftrain.semi_supervised.neural.checkpoints import Checkpoint
from selftrain.semi_supervised.neural.classifier import Classifier
from selftrain.semi_supervised.neural.residence import on_host, send
from selftrain.semi_supervised.neural.runtime import autocast, precision, reseed


@dataclass(frozen=True)
class Hyperparameters:
    epochs: int
    steps_per_epoch: int
    batch_size: int
    learning_rate: float
    momentum: float
    weight_decay: float
    crop_padding: int
    flip: bool

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch

    def rate(self, step: int) -> float:
        return self.learning_rate * (1 + math.cos(math.pi * step / self.steps)) / 2


def diverged(losses: list[float]) -> bool:
    return bool(losses) and not math.isfinite(losses[-1])


class Training:
    """One fit of a classifier that is already on its device."""

    def __init__(self, classifier: Classifier, recipe: Hyperparameters) -> None:
        self.classifier, self.recipe = classifier, recipe
        self.device = classifier.centre.device
        self.step = 0
        self.losses: list[float] = []
        self._epoch_total = torch.zeros((), device=self.device)

        parameters = [parameter for parameter in classifier.parameters() if parameter.requires_grad]
        scaled = precision(self.device) == torch.float16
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

    def run(self, rows: TrainingSet, x: Tensor, seed: int, checkpoint: Checkpoint) -> None:
        """Take the remaining steps. `x` is `rows.x`, on the device or on the host."""
        recipe = self.recipe
        y = on_host(rows.y).to(x.device, torch.int64)
        batches = Batches(rows, recipe.batch_size, seed, x.device)
        self.classifier.train()
        while not self.finished:
            reseed(seed, self.device, self.step + 1)
            chosen, labeled = batches.at(self.step)
            batch = augmented(send(x[chosen], self.device), recipe.crop_padding, recipe.flip)
            inputs = self.classifier.standardized(batch)
            if rows.stretch != 1:
                inputs[labeled:] *= rows.stretch
            self._descend(inputs, send(y[chosen], self.device))
            if self.step % recipe.steps_per_epoch == 0:
                self.losses.append(self._epoch_total.item() / recipe.steps_per_epoch)
                self._epoch_total.zero_()
            if checkpoint.in_use if self.finished else checkpoint.due():
                checkpoint.write(self.state())
        self._optimizer.zero_grad()

    def _descend(self, inputs: Tensor, targets: Tensor) -> None:
        self._optimizer.param_groups[0]["lr"] = self.recipe.rate(self.step)
        self._optimizer.zero_grad()
        with autocast(self.device):
            logits = self.classifier.network(inputs)
        loss = functional.cross_entropy(logits.float(), targets)
        self._scaler.scale(loss).backward()
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._epoch_total += loss.detach()
        self.step += 1

    def state(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "losses": self.losses,
            "epoch_total": self._epoch_total,
            "weights": self.classifier.state_dict(),
            "momenta": self._momenta,
            "scaler": self._scaler.state_dict(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.step, self.losses = state["step"], state["losses"]
        self._epoch_total.copy_(state["epoch_total"])
        self.classifier.load_state_dict(state["weights"])
        for momentum, saved in zip(self._momenta, state["momenta"], strict=True):
            momentum.copy_(saved)
        if state["scaler"]:
            self._scaler.load_state_dict(state["scaler"])
