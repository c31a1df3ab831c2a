"""How often the report's 95% interval covers the true gain, on simulated data with 8% positives.

    python -m benchmarks.coverage

The true gain is the mean over many independent training sets, each scored on a large fresh test set. It is
computed without the pipeline's splits, scores or intervals.
"""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.support import cubes_of, machine
from selftrain.tasks.classification.report.answer.verdict import answer, through

DATA_SETS, TRIALS, FRESH_SETS = 100, 10, 400
N, M, TEST = 100, 1000, 400
FEATURES, DISTANCE, POSITIVES = 10, 2.0, 0.08
SHARES = ["free", "labeled"]


def draw(rng: np.random.Generator, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Two unit Gaussians whose means are `DISTANCE` apart."""
    y = rng.permutation(np.arange(rows) < round(POSITIVES * rows)).astype(int)
    x = rng.standard_normal((rows, FEATURES))
    x[:, 0] += DISTANCE * y
    return x, y


def fresh_gains(rng: np.random.Generator) -> list[float]:
    """The gain in balanced accuracy on new rows, for each of `SHARES`, by self-training written out."""
    (x, y), (pool, _), (test, truth) = draw(rng, N), draw(rng, M), draw(rng, 10_000)
    scaler = StandardScaler().fit(np.vstack([x, pool]))
    x, pool, test = ((rows - scaler.mean_) / np.sqrt(scaler.var_.mean()) for rows in (x, pool, test))
    teacher = LogisticRegression(max_iter=300).fit(x, y)
    gains = []
    for shares in SHARES:
        model, labels = teacher, None
        for _ in range(10):
            margin = model.decision_function(pool)
            latest = margin > (np.quantile(margin, 1 - y.mean()) if shares == "labeled" else 0)
            if labels is not None and (latest == labels).all():
                break
            labels = latest
            model = LogisticRegression(max_iter=300).fit(np.vstack([x, pool]), np.append(y, labels))
        before, after = (balanced_accuracy_score(truth, each.predict(test)) for each in (teacher, model))
        gains.append(after - before)
    return gains


def reported(seed: int) -> list[list[float]]:
    """For each of `SHARES`: the interval's ends, and minority recall without and with unlabeled rows."""
    x, y = draw(np.random.default_rng([0, seed]), N + M + TEST)
    settings = {"dataset": "data.npz", "N": N, "M": M, "test_size": TEST, "trials": TRIALS}
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "data.npz"), x=x, y=y)
        cube = cubes_of(Path(folder), {"a": settings | {"class_shares": SHARES}}, seed)["a"]
    rows = []
    for shares in SHARES:
        part = through(cube, {"class_shares": shares})
        found, minority = answer(part), part.sel({"class": 1})
        recalls = [minority[name].mean().item() for name in ("baseline_recall", "recall")]
        rows.append([found.gain.low, found.gain.high, *recalls])
    return rows


def main() -> None:
    print(machine(), f"\n{DATA_SETS} data sets, N = {N}, M = {M}, {TEST} test rows, {TRIALS} trials each.\n")
    rng = np.random.default_rng(1)
    with threadpool_limits(1):
        gains = np.array([fresh_gains(rng) for _ in range(FRESH_SETS)])
    found = np.array([reported(seed) for seed in range(DATA_SETS)])
    print("| `class_shares` | True gain, points | Covered | Mean width, points | Minority recall |")
    print("|---|---|---|---|---|")
    for index, shares in enumerate(SHARES):
        low, high, before, after = found[:, index].T
        truth, error = gains[:, index].mean(), gains[:, index].std(ddof=1) / np.sqrt(FRESH_SETS)
        print(
            f"| `{shares}` | {100 * truth:+.1f} ± {100 * error:.1f} "
            f"| {np.count_nonzero((low <= truth) & (truth <= high))} of {DATA_SETS} "
            f"| {100 * np.mean(high - low):.1f} | {before.mean():.2f} → {after.mean():.2f} |"
        )


if __name__ == "__main__":
    main()
