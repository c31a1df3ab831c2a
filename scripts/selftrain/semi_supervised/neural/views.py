"""Random views of a batch, made for all its rows at once on the device that holds them."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

ROTATION = math.radians(15)
DISTORTION = 0.12  # of scale and of shear
CONTRAST = 0.5
BRIGHTNESS = 50  # of 255
SATURATION = 0.4
SQUARE = 0.45  # the largest side of the grey square, as a share of the image's
GREY = 127.0

WEAK_NOISE, STRONG_NOISE = 0.1, 0.3  # in standard deviations of a feature
MASKED = 0.2  # the share of a row's features that a strong view hides


@dataclass(frozen=True)
class Views:
    """Each takes uint8 images (rows, height, width, channels) or float32 features, and keeps their shape."""

    augment: str  # "none", "weak" or "strong"
    crop_padding: int | None
    flip: bool

    def weak(self, x: Tensor) -> Tensor:
        if self.augment == "none":
            return x
        if x.ndim == 2:
            return _noisy(x, WEAK_NOISE)
        return shifted(x, self._padding(x), self.flip)

    def trained_on(self, x: Tensor) -> Tensor:
        """The view that `augment` names."""
        if self.augment != "strong":
            return self.weak(x)
        if x.ndim == 2:
            is_masked = torch.rand_like(x) < MASKED
            return torch.where(is_masked, x.mean(0), _noisy(x, STRONG_NOISE))
        images = _warped(x, self._padding(x), self.flip)
        return _with_grey_square(_relit(images)).permute(0, 2, 3, 1)

    def labeled(self, x: Tensor) -> Tensor:
        """Under "strong", every other row stays weak, as the pool is labeled on weak views."""
        view = self.trained_on(x)
        if self.augment == "strong":
            view[::2] = self.weak(x)[::2]
        return view

    def _padding(self, images: Tensor) -> int:
        return min(images.shape[1:3]) // 8 if self.crop_padding is None else self.crop_padding


def _noisy(x: Tensor, scale: float) -> Tensor:
    return x + scale * x.std(0) * torch.randn_like(x)


def shifted(images: Tensor, padding: int, flip: bool) -> Tensor:
    """Each image cropped at random from a black border, and mirrored half the time, in one gather."""
    if not padding and not flip:
        return images
    count, height, width, _ = images.shape
    device = images.device
    top, left = torch.randint(2 * padding + 1, (2, count, 1), device=device)
    down = top + torch.arange(height, device=device)
    across = left + torch.arange(width, device=device)
    if flip:
        across = torch.where(torch.rand(count, 1, device=device) < 0.5, across.flip(1), across)
    padded = functional.pad(images, (0, 0, padding, padding, padding, padding))
    return padded[torch.arange(count, device=device)[:, None, None], down[:, :, None], across[:, None, :]]


def _signed(count: int, images: Tensor) -> Tensor:
    """(count, rows) numbers, uniform from −1 to 1."""
    return torch.empty(count, len(images), device=images.device).uniform_(-1, 1)


def _warped(images: Tensor, padding: int, flip: bool) -> Tensor:
    """Rotated, scaled, sheared, shifted and perhaps mirrored, as float32 (rows, channels, height, width)."""
    count, height, width, _ = images.shape
    turn, zoom, shear, right, down, side = _signed(6, images)
    scale = 1 + DISTORTION * zoom
    cos, sin = scale * (ROTATION * turn).cos(), scale * (ROTATION * turn).sin()
    mirror = torch.where(side < 0, -1.0, 1.0) if flip else 1.0
    # The grid runs from −1 to 1 along both sides, however long they are.
    to_x = [mirror * cos, (DISTORTION * shear - sin) * (height / width), right * (2 * padding / width)]
    to_y = [mirror * sin * (width / height), cos, down * (2 * padding / height)]
    maps = torch.stack([*to_x, *to_y], dim=1).view(count, 2, 3)
    grid = functional.affine_grid(maps, [count, 1, height, width], align_corners=False)
    return functional.grid_sample(images.permute(0, 3, 1, 2).float(), grid, align_corners=False)


def _relit(images: Tensor) -> Tensor:
    """With another saturation, contrast and brightness."""
    saturation, contrast, brightness = _signed(3, images)[..., None, None, None]
    if images.shape[1] == 3:
        images.lerp_(images.mean(1, keepdim=True), SATURATION * saturation)
    offset = BRIGHTNESS * brightness - CONTRAST * contrast * images.mean((1, 2, 3), keepdim=True)
    return images.mul_(1 + CONTRAST * contrast).add_(offset).clamp_(0, 255)


def _with_grey_square(images: Tensor) -> Tensor:
    height, width = images.shape[2:]
    size, row, column = torch.rand(3, len(images), 1, device=images.device)
    reach = size * (SQUARE * min(height, width) / 2)
    in_rows = (torch.arange(height, device=images.device) - row * height).abs() < reach
    in_columns = (torch.arange(width, device=images.device) - column * width).abs() < reach
    return images.masked_fill_(in_rows[:, None, :, None] & in_columns[:, None, None, :], GREY)
