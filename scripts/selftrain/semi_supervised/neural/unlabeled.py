"""The unlabeled rows of one step, as an algorithm's loss sees them."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from selftrain.core.errors import UserError
from selftrain.semi_supervised.models.learner import UnlabeledTerm
from selftrain.semi_supervised.neural.classifier import Classifier
from selftrain.semi_supervised.neural.views import Views

LARGEST_LOGIT = 1e4  # beyond which the network is diverging, and no loss is to blame


class UnlabeledBatch:
    """Logits have the shape (rows, classes), and are computed when they are first read.

    `rows` are the positions in the pool. `progress` goes from 0 to 1 over the fit's `steps`.
    """

    def __init__(
        self,
        x: Tensor,
        rows: Tensor,
        *,
        network: Classifier,
        average: Classifier,
        views: Views,
        stretch: float,
        step: int,
        steps: int,
    ) -> None:
        self.rows, self.steps, self.progress = rows, steps, step / steps
        self._x, self._views, self._stretch = x, views, stretch
        self._network, self._average = network, average
        self._targets: tuple[Tensor, Tensor] | None = None

    @cached_property
    def _weak(self) -> Tensor:
        return self._views.weak(self._x)

    @cached_property
    @torch.no_grad()
    def weak_logits(self) -> Tensor:
        """Of the network on the weak view, without gradient."""
        return self._network.training_logits(self._weak, self._stretch)

    @cached_property
    @torch.no_grad()
    def average_logits(self) -> Tensor:
        """Of the network's moving average on the same view, without gradient."""
        return self._average.training_logits(self._weak, self._stretch)

    @cached_property
    @torch.enable_grad()  # a loss may first read it inside a block without gradient
    def strong_logits(self) -> Tensor:
        """Of the network on the view that `augment` names."""
        logits = self._network.training_logits(self._views.trained_on(self._x), self._stretch)
        logits.retain_grad()
        return logits

    def cross_entropy(self, labels: Tensor, weights: Tensor) -> Tensor:
        """The mean over the rows of `weights` × the cross-entropy of `strong_logits` to `labels`."""
        self._targets = labels, weights.detach()
        return (weights * functional.cross_entropy(self.strong_logits, labels, reduction="none")).mean()


def unlabeled_loss(term: UnlabeledTerm, batch: UnlabeledBatch) -> Tensor:
    loss = term.loss.unlabeled_loss(batch)
    if not isinstance(loss, Tensor):
        returned = f"{loss!r:.40}, a {type(loss).__name__}"
    elif loss.ndim:
        returned = f"a tensor of shape {tuple(loss.shape)}"
    elif not loss.is_floating_point():
        returned = f"a tensor of {loss.dtype}"
    else:
        return loss
    raise UserError(
        f"algorithm = {term.name}: unlabeled_loss returned {returned}. It should return a scalar tensor of "
        "floats, such as the mean over the rows."
    )


def _computed(batch: UnlabeledBatch) -> list[Tensor]:
    """The logits that the loss has read, those of a teacher first."""
    names = ("average_logits", "weak_logits", "strong_logits")
    return [vars(batch)[name].detach() for name in names if name in vars(batch)]


def is_faulty(loss: Tensor, labeled_loss: Tensor, batch: UnlabeledBatch) -> Tensor:
    """Whether the loss is not finite although the network is sound."""
    largest = torch.stack([values.abs().amax() for values in (labeled_loss.detach(), *_computed(batch))])
    return ~loss.isfinite() & (largest.amax() < LARGEST_LOGIT)


def pseudo_labels(batch: UnlabeledBatch) -> tuple[Tensor, Tensor]:
    """Each row's label and weight, after the backward pass.

    For a loss that did not use `cross_entropy`, they are the likeliest class, and whether it got a gradient.
    """
    if batch._targets is not None:
        return batch._targets
    strong = vars(batch).get("strong_logits")
    if strong is None or strong.grad is None:
        return torch.zeros_like(batch.rows), torch.zeros_like(batch.rows)
    return _computed(batch)[0].argmax(1), strong.grad.ne(0).any(1)
