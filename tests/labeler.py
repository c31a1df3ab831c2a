"""Somebody who labels rows, for the tests of `selftrain label`."""

import json

import in_process
import numpy as np
import pandas as pd

CLASSES = np.array(["cat", "dog", "eel"])


def clusters(rows=300, shares=(1, 1, 1), seed=0):
    """A table whose column `x0` is unique, and the class of each row."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), rows, p=np.divide(shares, sum(shares)))
    x = 2.5 * np.eye(4)[y] + rng.normal(size=(rows, 4))
    return pd.DataFrame(x.round(6)).add_prefix("x"), CLASSES[y]


class Labeler:
    """Works in `folder` on the experiment d. It knows each row's class by the cell `by`, wherever it is."""

    def __init__(self, folder, table, truth, by="x0", **settings):
        self.folder, self.by = folder, by
        self.truth = dict(zip(table[by].astype(str), truth, strict=True))
        self.save_data(table)
        entry = {"task": "classification", "dataset": "d.csv", "algorithm": "auto", "trials": 2} | settings
        self.configure(entry)

    def configure(self, entry):
        self.entry = entry
        (self.folder / "config.yaml").write_text(json.dumps({"experiments": {"d": entry}}))

    def save_data(self, table):
        table.to_csv(self.folder / "d.csv", index=False)

    def read(self, name):
        return pd.read_csv(self.folder / f"d.{name}.csv", dtype=str, keep_default_na=False)

    def write(self, name, table, **options):
        table.to_csv(self.folder / f"d.{name}.csv", index=False, **options)

    def filled(self):
        asked = self.read("to_label")
        return asked.assign(label=asked[self.by].map(self.truth))

    def label(self, *words):
        """The JSON of one round, with its `warnings`."""
        result = in_process.invoked(self.folder, ["label", "--json", *words])
        return json.loads(result.stdout) | {"warnings": result.stderr}

    def answer(self, *words):
        self.write("to_label", self.filled())
        return self.label(*words)

    def loop(self, rounds, *words):
        self.label(*words)
        return [self.answer(*words) for _ in range(rounds)]
