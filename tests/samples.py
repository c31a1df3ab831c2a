"""Small data sets and models for the classification tests."""

import numpy as np
import pandas as pd

FAST = {"epochs": 4, "steps_per_epoch": 8, "batch_size": 16}
ESTIMATOR = """
from sklearn.neighbors import KNeighborsClassifier

def make(n_neighbors=3):
    return KNeighborsClassifier(n_neighbors)
"""
MODULE = """
from torch import nn

def make(n_features, n_classes, width=3):
    return nn.Sequential(nn.Linear(n_features, width), nn.Tanh(), nn.Linear(width, n_classes))
"""


def task(dataset="data.csv", **settings):
    return {"task": "classification", "dataset": dataset, "trials": 2, **settings}


def pets(rows=240, blank=0.5, seed=0):
    """A table with numbers, text, yes and no, missing values, and a share `blank` of empty labels."""
    rng = np.random.default_rng(seed)
    dog = rng.random(rows) < 0.45
    return pd.DataFrame(
        {
            "tag": [f"p{number}" for number in rng.permutation(rows)],
            "weight": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(5 + 3 * dog, 1.5).round(3)),
            "coat": np.where(
                rng.random(rows) < 0.1, None, np.where(rng.random(rows) < 0.2 + 0.6 * dog, "short", "long")
            ),
            "barks": np.where(rng.random(rows) < 0.3 + 0.4 * dog, "yes", "no"),
            "litters": rng.choice(["1", "2", "many"], rows),
            "height": rng.normal(20 + 4 * dog, 4).round(2),
            "label": np.where(np.arange(rows) % 10 < 10 * blank, None, np.where(dog, "dog", "cat")),
        }
    )


def write_pets(folder, name="data.csv", **options):
    table = pets(**options)
    folder.mkdir(parents=True, exist_ok=True)
    table.to_csv(folder / name, index=False)
    return table


def blobs(rows=600, positives=0.5, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) < round(positives * rows)).astype(int)
    x = rng.standard_normal((rows, 10)).astype(np.float32)
    x[:, 0] += 2 * y
    return x, y


def pictures(rows=80, side=8, classes=2, seed=0):
    """uint8 images whose brightness tells the class."""
    y = np.arange(rows) % classes
    noise = np.random.default_rng(seed).integers(0, 150, (rows, side, side, 3))
    return (noise + (100 * y // classes)[:, None, None, None]).astype(np.uint8), y
