"""Whether the rows without a label resemble those with one."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from selftrain.io.dataset import CHOSEN, UNLABELED, Dataset
from selftrain.io.parts import quoted
from selftrain.semi_supervised.features import fit_features
from selftrain.semi_supervised.models.forest import Forest

LEVEL = 0.003
FOLDS = 6
FEWEST, MOST = 8, 1500  # rows of each side
WIDEST = 256  # features; more are projected at random


class PoolComparison:
    """Samples of the labeled rows and of the pool, in one space."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        rng = np.random.default_rng(0)
        known = data.is_labeled
        self.labeled = rng.permutation(np.flatnonzero(known & ~data.was_drawn(CHOSEN)))[:MOST]
        pool = rng.permutation(np.flatnonzero(data.y == UNLABELED))[:MOST]
        self.rows = np.concatenate([self.labeled, pool])
        self.features = fit_features(data, self.rows, keep_images=False)
        width = self.features.of(self.rows[:1]).shape[1]
        self.projection = rng.standard_normal((width, WIDEST), np.float32) if width > WIDEST else None

    def placed(self, rows: np.ndarray) -> np.ndarray:
        parts = (self.features.of(rows[start : start + MOST]) for start in range(0, len(rows), MOST))
        return np.concatenate([x if self.projection is None else x @ self.projection for x in parts])

    def differ(self) -> bool:
        """Whether trees tell the sides apart on rows that they have not seen. A group counts once.

        Each fold is scored by trees from the earlier ones alone, so the folds' rank tests are independent.
        In cross-validation they are not, and false alarms are ten times as common as the level says.
        """
        groups = self.rows if self.data.split_groups is None else self.data.split_groups[self.rows]
        table = pd.DataFrame({"group": groups, "pool": np.arange(len(self.rows)) >= len(self.labeled)})
        firsts = table.drop_duplicates("group")
        if min(table[table["pool"] == side]["group"].nunique() for side in (False, True)) < FEWEST:
            return False
        folds = (
            table["group"]
            .map(dict(zip(firsts["group"], np.arange(len(firsts)) % FOLDS, strict=True)))
            .to_numpy()
        )
        x = self.placed(self.rows)
        side = table["pool"].to_numpy()
        excess = variance = 0.0
        for fold in range(1, FOLDS):
            seen = folds < fold
            out = folds == fold
            trees = Forest(50, seed=0).fit(x[seen], side[seen])
            scored = table[out].assign(score=trees.predict_proba(x[out])[:, -1])
            scores = scored.groupby(["pool", "group"])["score"].mean()
            ranks = scores.rank(pct=True).to_numpy()
            pooled = scores.index.get_level_values("pool").to_numpy()
            weight = np.sqrt(fold)  # later trees have seen more
            excess += weight * (ranks[pooled] - ranks.mean()).sum()
            variance += weight**2 * ranks.var() * pooled.sum() * (~pooled).sum() / max(len(ranks) - 1, 1)
        return bool(excess > ndtri(1 - LEVEL) * np.sqrt(variance) + 1e-9)

    def columns(self) -> list[str]:
        """Those that differ on their own, the most first."""
        from scipy.stats import chi2_contingency

        if isinstance(self.data.x, np.ndarray):
            return []
        table = self.data.x.iloc[self.rows]
        side = np.arange(len(self.rows)) >= len(self.labeled)
        chances = {}
        for name in table.columns.difference(self.data.texts):
            values = table[name]
            if values.dtype.kind == "f":
                values = pd.Series(np.searchsorted(values.quantile([0.2, 0.4, 0.6, 0.8]), values)).where(
                    values.notna().to_numpy()
                )
            codes = pd.factorize(values, use_na_sentinel=False)[0]
            codes = np.where(np.bincount(codes)[codes] >= 20, codes, -1)  # rare values go together
            test = chi2_contingency(pd.crosstab(side, codes))
            chances[str(name)] = test.pvalue, -test.statistic
        return sorted(
            (name for name in chances if chances[name][0] < 0.01 / len(chances)), key=chances.__getitem__
        )


def difference(data: Dataset) -> str:
    """Sentences on how the pool differs from the labeled rows, or nothing."""
    if np.count_nonzero(data.y == UNLABELED) < FEWEST or len(data.scoring_rows):
        return ""
    comparison = PoolComparison(data)
    if not comparison.differ():
        return ""
    where = ", though no single column does" if data.kind == "table" else ""
    if columns := comparison.columns():
        where = f", most in {quoted(columns, 5)}"
    return (
        f"The unlabeled rows differ from the labeled ones{where}. Scores are measured on labeled rows, so "
        "they may not hold there, and the pool may have classes of its own. `selftrain label` scores on rows "
        "of the pool itself."
    )
