"""Accuracy beside scikit-learn's SelfTrainingClassifier, with the same learner, features and splits.

python -m benchmarks.classification
"""

import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.semi_supervised import SelfTrainingClassifier
from threadpoolctl import threadpool_limits

from benchmarks.support import cubes_of, machine
from selftrain.pipeline.jobs.replay import sweep_of, unit_batch
from selftrain.tasks.classification.report.answer.verdict import answer
from selftrain.tasks.classification.trials import draw_trial, model_of

TRIALS = 30
CASES: dict[str, tuple[dict[str, Any], list[int]]] = {
    "digits": ({"dataset": "digits", "model": "lda", "test_size": 500}, [20, 50, 300]),
    "breast_cancer": ({"dataset": "breast_cancer.csv", "model": "logistic"}, [10, 30, 100]),
    "wine": ({"dataset": "wine.csv", "model": "logistic"}, [6, 15, 45]),
}


def peer_accuracy(cube: Any, trial: int, folder: Path) -> float:
    """SelfTrainingClassifier at its defaults, on the rows of one of the cube's trials."""
    with unit_batch(sweep_of(cube, folder)[0], trial, {}) as batch:
        rows = draw_trial(batch, 0, cube["M"].item(), keep_images=False)
        learner: Any = model_of(batch).learner(rows)
    x, y = np.vstack([rows.labeled.x, rows.pool.x]), np.append(rows.labeled.y, np.full(len(rows.pool.y), -1))
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.filterwarnings("ignore", "Only one sample available")
        return SelfTrainingClassifier(learner.template).fit(x, y).score(*rows.test)


def points(differences: np.ndarray) -> str:
    return f"{100 * differences.mean():+.1f} ± {100 * differences.std(ddof=1) / len(differences) ** 0.5:.1f}"


def main() -> None:
    print(machine(), f"\nAccuracy; gains in points, ± one standard error over {TRIALS} splits.\n")
    print("| Data | Learner | N | M | Labeled only | Our gain | Its gain | Ours − its | Our verdict |")
    print("|---" * 9 + "|")
    experiments = {
        f"{name}-{N}": settings | {"N": N, "trials": TRIALS}
        for name, (settings, sizes) in CASES.items()
        for N in sizes
    }
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name in ("breast_cancer", "wine"):
            table = getattr(datasets, f"load_{name}")(as_frame=True).frame
            table.rename(columns={"target": "label"}).to_csv(folder / f"{name}.csv", index=False)
        for name, cube in cubes_of(folder, experiments).items():
            before, ours = (cube[score].to_numpy().ravel() for score in ("baseline_accuracy", "accuracy"))
            peer = np.array([peer_accuracy(cube, trial, folder) for trial in range(TRIALS)])
            print(
                f"| {name.partition('-')[0].replace('_', ' ')} | {experiments[name]['model']} "
                f"| {cube['N'].item()} | {cube['M'].item():,} | {before.mean():.1%} "
                f"| {points(ours - before)} | {points(peer - before)} | {points(ours - peer)} "
                f"| {answer(cube).verdict} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
