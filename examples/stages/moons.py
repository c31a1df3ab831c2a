"""Self-training on two moons. Every M of a trial shares its rows and its labeled ones."""

import numpy as np
from sklearn.datasets import make_moons
from sklearn.neighbors import KNeighborsClassifier

Rows = tuple[np.ndarray, np.ndarray]


class Moons:
    def generate(self, seed: int, noise: float = 0.1) -> dict[str, Rows]:
        x, y = make_moons(1500, noise=noise, random_state=seed)
        return {
            "labeled": (x[:100], y[:100]),
            "pool": (x[100:1000], y[100:1000]),
            "test": (x[1000:], y[1000:]),
        }

    def initialize(self, data: dict[str, Rows], N: int) -> Rows:
        """N labeled rows, half of each class."""
        x, y = data["labeled"]
        chosen = np.concatenate([np.flatnonzero(y == label)[: N // 2] for label in (0, 1)])
        return x[chosen], y[chosen]

    def train(self, data: dict[str, Rows], start: Rows, M: int, reach: float = 0.15) -> dict[str, float]:
        """Each round labels the pool's rows that lie within `reach` of a labeled one."""
        (x, y), pool = start, data["pool"][0][:M]
        model = KNeighborsClassifier(1).fit(x, y)
        while len(pool) and (near := model.kneighbors(pool)[0][:, 0] < reach).any():
            x, y = np.vstack([x, pool[near]]), np.append(y, model.predict(pool[near]))
            model, pool = KNeighborsClassifier(1).fit(x, y), pool[~near]
        return {"accuracy": model.score(*data["test"]), "pseudo_labels": len(y) - len(start[1])}
