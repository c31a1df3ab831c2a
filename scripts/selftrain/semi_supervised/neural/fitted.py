"""A trained network: its scores, its bytes and its export."""

import copy
import io
import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from selftrain.core.errors import UserError
from selftrain.semi_supervised.models.estimators import Calibration
from selftrain.semi_supervised.models.learner import Point, Problem
from selftrain.semi_supervised.neural.classifier import Classifier
from selftrain.semi_supervised.neural.residence import Residence, on_host, send
from selftrain.semi_supervised.neural.runtime import isolated
from selftrain.semi_supervised.neural.trainer import diverged


class _Calibrated(torch.nn.Module):
    """Logits whose softmax is `Calibration.probabilities`."""

    def __init__(self, classifier: Classifier, calibration: Calibration) -> None:
        super().__init__()
        self.classifier, self.calibration = classifier, calibration

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        power, doubt = self.calibration
        probabilities = (power * self.classifier(x)).softmax(1)
        return ((1 - doubt) * probabilities + doubt / probabilities.shape[1]).log()


@dataclass
class FittedNetwork:
    classifier: Classifier  # in evaluation mode, on the problem's device
    losses: list[float]
    problem: Problem
    residence: Residence
    history: list[Point] = field(default_factory=list)  # by epoch, if its training had a monitor

    def scores(self, x: np.ndarray, stretch: float = 1.0) -> np.ndarray:
        """Log-probabilities (rows, classes), all NaN if training diverged."""
        scores = np.full((len(x), self.problem.classes), np.nan, dtype=np.float32)
        if diverged(self.losses):
            return scores
        device = self.residence.device
        resident = self.residence.find(x)
        # Without gradients, a few batches need less memory than one training step did.
        size = max(2 * self.problem.options["batch_size"], min(4096, 2**16 // math.prod(self.problem.shape)))
        with isolated(0, device), torch.no_grad():
            for start in range(0, len(x), size):
                part = slice(start, start + size)
                rows = send(on_host(x[part]).contiguous(), device) if resident is None else resident[part]
                if device.type == "cuda":
                    logits = self.classifier.training_logits(rows, stretch)
                else:  # in float32, as its export computes
                    logits = self.classifier.network(self.classifier.standardized(rows).mul_(stretch))
                scores[part] = logits.float().log_softmax(1).cpu().numpy()
        return scores

    def dump(self) -> bytes:
        buffer = io.BytesIO()
        torch.save({"weights": self.classifier.state_dict(), "losses": self.losses}, buffer)
        return buffer.getvalue()

    def export(self, path: Path, calibration: Calibration) -> None:
        """Save a `torch.export` program for the CPU, from any number of the rows of `scores` to logits."""
        shape = self.problem.shape
        # Two rows, because export takes a dimension of 1 for a constant.
        example = torch.zeros((2, *shape), dtype=torch.uint8 if len(shape) == 3 else torch.float32)
        classifier = self.classifier
        if self.residence.device.type != "cpu" or classifier.layout == torch.channels_last:
            classifier = copy.deepcopy(classifier).cpu()
            for parameter in classifier.parameters():  # the archive expects contiguous weights
                parameter.data = parameter.data.contiguous()
        with isolated(0, torch.device("cpu")):
            try:
                rows = torch.export.Dim("rows")
                program = torch.export.export(
                    _Calibrated(classifier, calibration), (example,), dynamic_shapes=({0: rows},)
                )
            except Exception as error:
                raise UserError(
                    f"model: torch.export cannot trace {type(classifier.network).__name__}. "
                    f"Its forward must not branch on the values or the number of its rows.\n{error}"
                ) from error
        buffer = io.BytesIO()
        torch.export.save(program, buffer)
        path.write_bytes(buffer.getbuffer())
