"""The built-in architectures. Each maps standardized (rows, features) or NCHW images to logits."""

import math
from itertools import pairwise

from torch import Tensor, nn


def mlp(shape: tuple[int, ...], classes: int, hidden: list[int]) -> nn.Module:
    widths = [math.prod(shape), *hidden]
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(widths[-1], classes))


def cnn(shape: tuple[int, ...], classes: int, width: int) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise([shape[2], width, 2 * width, 4 * width]):
        # Pooling first leaves a quarter of the pixels to normalize.
        layers += [
            _convolution(inputs, outputs),
            nn.MaxPool2d(2, ceil_mode=True),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
        ]
    # A coarse grid keeps where a feature is, which a network this shallow cannot otherwise tell.
    grid = [min(3, math.ceil(side / 8)) for side in shape[:2]]
    head = nn.Linear(4 * width * math.prod(grid), classes)
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d((grid[0], grid[1])), nn.Flatten(), head)


def wrn_28_10(shape: tuple[int, ...], classes: int) -> nn.Module:
    """Zagoruyko and Komodakis's wide residual network, without dropout."""
    layers: list[nn.Module] = [_convolution(shape[2], 16)]
    for inputs, outputs, stride in ((16, 160, 1), (160, 320, 2), (320, 640, 2)):
        layers += [_Block(inputs, outputs, stride), *(_Block(outputs, outputs, 1) for _ in range(3))]
    layers += [nn.BatchNorm2d(640), nn.ReLU(inplace=True), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    network = nn.Sequential(*layers, nn.Linear(640, classes))
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return network


class _Block(nn.Module):
    """A pre-activation residual block."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.activate = nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(inplace=True))
        self.residual = nn.Sequential(
            _convolution(inputs, outputs, stride),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
            _convolution(outputs, outputs),
        )
        self.project = None if inputs == outputs else nn.Conv2d(inputs, outputs, 1, stride, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        activated = self.activate(x)
        return self.residual(activated) + (x if self.project is None else self.project(activated))


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
