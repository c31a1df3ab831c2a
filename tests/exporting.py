"""Exports and their use, without the pipeline around them."""

import io
from contextlib import chdir

import joblib
import numpy as np
import pandas as pd
from in_process import plan
from samples import task

from selftrain.io.formats import ReadOptions
from selftrain.io.parts import Log
from selftrain.pipeline.jobs.replay import unit_batch
from selftrain.tasks.classification.exports import predictions, writer


def export(folder, dataset="data.csv", out="model", **settings):
    """Export the one cell of these settings, self-trained unless M is 0, and return its folder."""
    (folder / out).mkdir(exist_ok=True)
    with chdir(folder):
        (sweep,) = plan(folder, {"a": task(str(dataset), **{"M": 0} | settings)}, device="cpu").sweeps
        with unit_batch(sweep, 0, {}, earlier_stages=False) as batch:
            writer.export(batch, folder / out, "Exporting the model.", labeled_only=not settings.get("M"))
    return folder / out


def predict(model, data, **settings):
    """The table of `selftrain predict`, with its warnings in `attrs`."""
    table = predictions.predict(model, data, ReadOptions(**settings), log := Log())
    table.attrs["warnings"] = " ".join(log.warnings)
    return table


def as_text(csv):
    return pd.read_csv(io.StringIO(csv) if isinstance(csv, str) else csv, dtype=str, keep_default_na=False)


def assert_bare_model_agrees(model, frame, predicted):
    bare = joblib.load(model / "model.joblib")
    np.testing.assert_allclose(bare.predict_proba(frame), predicted.iloc[:, 3:-1], atol=1e-5)
    assert [str(label) for label in bare.predict(frame)] == predicted["label"].tolist()
