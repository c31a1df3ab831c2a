"""A built-in network or a user's module, behind the standardization of its inputs."""

import copy
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import torch
from torch import Tensor, nn

from selftrain.core.errors import UserError
from selftrain.semi_supervised.models.learner import Problem
from selftrain.semi_supervised.neural import networks
from selftrain.semi_supervised.neural.runtime import autocast, precision

Model = str | Callable[[], nn.Module]


class Classifier(nn.Module):
    """Maps uint8 NHWC images, or float32 features, to logits."""

    centre: Tensor
    scale: Tensor

    def __init__(self, network: nn.Module, problem: Problem, layout: torch.memory_format) -> None:
        super().__init__()
        self.network = network.to(memory_format=layout) if layout == torch.channels_last else network  # type: ignore[call-overload]
        self.layout = layout
        self.precision = torch.float32  # of its training
        self.register_buffer("centre", torch.tensor(problem.centre or (0,), dtype=torch.float32))
        self.register_buffer("scale", torch.tensor(problem.scale or (255,), dtype=torch.float32))

    def standardized(self, x: Tensor) -> Tensor:
        """What the network takes. Always a new tensor, as a user's module may work in place."""
        if x.ndim == 2:
            return x.to(torch.float32, copy=True)
        images = (x.float() - self.centre) / self.scale
        return images.permute(0, 3, 1, 2).clone(memory_format=self.layout)

    def forward(self, x: Tensor) -> Tensor:
        return self.network(self.standardized(x))

    def training_logits(self, x: Tensor, stretch: float = 1.0, unstretched: int = 0) -> Tensor:
        """In float32, computed in its `precision`. `stretch` scales the inputs after the first few."""
        inputs = self.standardized(x)
        if stretch != 1:
            inputs[unstretched:] *= stretch
        with autocast(inputs.device, self.precision):
            return self.network(inputs).float()

    def placed_on(self, device: torch.device, options: dict[str, Any]) -> Self:
        if options["precision"] == "auto":
            self.precision = precision(device, convolves=self.layout == torch.channels_last)
        return self.to(device)


def build(problem: Problem, model: Model) -> Classifier:
    """A new classifier on the CPU, drawn from torch's global generator. The options are resolved."""
    shape, classes, options = problem.shape, problem.classes, problem.options
    if not isinstance(model, str):
        # Many modules flatten with `view`, which channels_last breaks.
        return Classifier(_checked(model(), problem), problem, torch.contiguous_format)
    if model == "mlp":
        return Classifier(networks.mlp(shape, classes, options["hidden"]), problem, torch.contiguous_format)
    if model == "cnn":
        return Classifier(networks.cnn(shape, classes, options["width"]), problem, torch.channels_last)
    return Classifier(networks.wrn_28_10(shape, classes), problem, torch.channels_last)


def _checked(module: object, problem: Problem) -> nn.Module:
    if not isinstance(module, nn.Module):
        raise UserError(f"model: the factory returned a {type(module).__name__}, not a torch.nn.Module.")
    # A factory may return one object every time, and the next fit must not start from this one's weights.
    with suppress(RuntimeError, TypeError):
        module = copy.deepcopy(module)
    name = f"model: {type(module).__name__}"
    rows = 2 if problem.classes == 3 else 3  # unlike the classes, so that a transposed output shows
    shape = (rows, problem.shape[-1], *problem.shape[:-1])
    axes = "(rows, channels, height, width)" if len(shape) == 4 else "(rows, features)"
    try:
        with torch.no_grad():  # this also gives lazy layers their weights
            logits = module.cpu().eval()(torch.zeros(shape))
    except Exception as error:
        raise UserError(f"{name} must take float32 {axes}, but failed on shape {shape}: {error}") from error
    if not isinstance(logits, Tensor) or logits.shape != (rows, problem.classes):
        if isinstance(logits, Tensor):
            returned = f"shape {tuple(logits.shape)}"
        else:
            returned = f"a {type(logits).__name__}"
        raise UserError(
            f"{name} returned {returned} for {rows} rows. "
            f"It must return logits of shape (rows, classes) = {(rows, problem.classes)}."
        )
    if not logits.is_floating_point():
        raise UserError(f"{name} returned {logits.dtype}. It must return logits, not classes.")
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise UserError(f"{name} has no parameter to train. Hold layers in attributes or an nn.ModuleList.")
    return module
