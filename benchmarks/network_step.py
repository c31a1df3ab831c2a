"""One step of FixMatch on one core, beside the usual loop and the bare network.

python -m benchmarks.network_step [--device cuda]

All three take the same passes: 32 labeled and 96 unlabeled images with gradient, and the 96 again without.
The usual loop makes the same kinds of view with Pillow, an image at a time, and trains in float32 and the
default layout. The bare network has our layout and precision, and takes inputs that are made already.
"""

import argparse
import copy
import random
import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageEnhance, ImageOps
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.support import processor
from selftrain.semi_supervised.algorithms.fixmatch import Fixmatch
from selftrain.semi_supervised.models.learner import Problem, TrainingSet, UnlabeledTerm
from selftrain.semi_supervised.neural.classifier import Classifier, build
from selftrain.semi_supervised.neural.networks import cnn
from selftrain.semi_supervised.neural.options import TRAINING, WITH_VIEWS, resolved
from selftrain.semi_supervised.neural.runtime import autocast, isolated
from selftrain.semi_supervised.neural.trainer import Hyperparameters, Training

LABELED, UNLABELED, ROWS, CLASSES = 32, 96, 5000, 10
CASES = (((28, 28, 1), 16), ((32, 32, 3), 24))  # a shape, and the width of `cnn`
Step = Callable[[], None]


def descend(
    network: Callable[[Tensor], Tensor], optimizer: torch.optim.SGD, y: Tensor, views: list[Tensor]
) -> None:
    labeled, weak, strong = views
    with torch.no_grad():
        confidence, guesses = network(weak).softmax(1).max(1)
    on_pool = functional.cross_entropy(network(strong), guesses, reduction="none") * (confidence >= 0.95)
    optimizer.zero_grad()
    (functional.cross_entropy(network(labeled), y) + on_pool.mean()).backward()
    optimizer.step()


def nesterov(network: nn.Module) -> torch.optim.SGD:
    return torch.optim.SGD(network.parameters(), 0.03, 0.9, weight_decay=5e-4, nesterov=True)


def weak_view(pixels: np.ndarray) -> Image.Image:
    image = Image.fromarray(pixels.squeeze())
    left, top = random.randint(0, 8), random.randint(0, 8)
    image = ImageOps.expand(image, 4).crop((left, top, left + image.width, top + image.height))
    return ImageOps.mirror(image) if random.random() < 0.5 else image


def strong_view(pixels: np.ndarray) -> Image.Image:
    image = weak_view(pixels)
    warp = np.array([1, 0, 0, 0, 1, 0]) + np.random.uniform(-0.2, 0.2, 6)
    image = image.transform(image.size, Image.Transform.AFFINE, warp.tolist(), Image.Resampling.BILINEAR)
    for enhancer in (ImageEnhance.Color, ImageEnhance.Contrast, ImageEnhance.Brightness):
        image = enhancer(image).enhance(random.uniform(0.5, 1.5))
    left, top, side = random.randrange(image.width), random.randrange(image.height), random.randrange(14)
    ImageDraw.Draw(image).rectangle((left, top, left + side, top + side), "gray")
    return image


def usual_loop(x: np.ndarray, y: np.ndarray, width: int, device: torch.device) -> Step:
    network = cnn(x.shape[1:], CLASSES, width).to(device)
    average, optimizer = copy.deepcopy(network), nesterov(network)

    def batch(view: Callable[[np.ndarray], Image.Image], rows: np.ndarray) -> Tensor:
        images = [torch.tensor(np.atleast_3d(np.asarray(view(x[row])))).permute(2, 0, 1) for row in rows]
        return torch.stack([(image.float() - 120) / 60 for image in images]).contiguous().to(device)

    def step() -> None:
        labeled, pool = np.split(np.random.randint(ROWS, size=LABELED + UNLABELED), [LABELED])
        halves = [batch(weak_view, labeled[: LABELED // 2]), batch(strong_view, labeled[LABELED // 2 :])]
        views = [torch.cat(halves), batch(weak_view, pool), batch(strong_view, pool)]
        descend(network, optimizer, torch.from_numpy(y[labeled]).to(device), views)
        with torch.no_grad():
            for averaged, latest in zip(average.parameters(), network.parameters(), strict=True):
                averaged.lerp_(latest, 0.01)

    return step


def bare_network(classifier: Classifier, x: np.ndarray, y: np.ndarray, device: torch.device) -> Step:
    optimizer = nesterov(classifier)
    inputs = classifier.standardized(torch.from_numpy(x[:UNLABELED]).to(device))
    labels = torch.from_numpy(y[:LABELED]).to(device)

    def network(view: Tensor) -> Tensor:
        with autocast(device, classifier.precision):
            return classifier.network(view).float()

    return lambda: descend(network, optimizer, labels, [inputs[:LABELED], inputs, inputs])


def contenders(shape: tuple[int, int, int], width: int, device: torch.device) -> dict[str, Step]:
    rng = np.random.default_rng(0)
    x, y = rng.integers(256, size=(ROWS, *shape), dtype=np.uint8), rng.integers(CLASSES, size=ROWS)
    options = resolved("cnn", {"width": width, "flip": True}, WITH_VIEWS)
    problem = Problem(shape, CLASSES, options, device.type, (120.0,) * shape[2], (60.0,) * shape[2])
    ours, bare = (build(problem, "cnn").placed_on(device, options) for _ in range(2))
    term = UnlabeledTerm("fixmatch", Fixmatch(algorithm="fixmatch"), UNLABELED // LABELED)
    rows = TrainingSet(x, y[:1000], 1000, unlabeled=term)
    recipe = Hyperparameters(**{name: options[name] for name in TRAINING})
    return {
        "ours": Training(ours, recipe, rows, torch.from_numpy(x).to(device), seed=0).descend,
        "usual": usual_loop(x, y, width, device),
        "bare": bare_network(bare, x, y, device),
    }


def milliseconds(steps: dict[str, Step], device: torch.device, rounds: int) -> dict[str, float]:
    """The median over rounds of 10 steps, in which the contenders take turns."""
    times: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(1 + rounds):
        for name, step in steps.items():
            start = time.perf_counter()
            for _ in range(10):
                step()
            if device.type == "cuda":
                torch.cuda.synchronize()
            times[name].append(100 * (time.perf_counter() - start))
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    device = torch.device(arguments.device)
    machine = torch.cuda.get_device_name() if device.type == "cuda" else processor()
    print(f"{machine}, torch {torch.__version__}.\n")
    print("| Images, width | Ours | Usual loop | Bare network | Over the usual | Of the bare rate |")
    print("|---" * 6 + "|")
    with isolated(0, device):
        for shape, width in CASES:
            ours, usual, bare = milliseconds(
                contenders(shape, width, device), device, arguments.rounds
            ).values()
            cells = [f"{each:.1f} ms" for each in (ours, usual, bare)]
            cells += [f"{usual / ours:.2f}×", f"{bare / ours:.0%}"]
            print(f"| {'×'.join(map(str, shape))}, {width} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
