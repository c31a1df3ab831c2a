"""When not to trust a prediction: `unusual` rows, and the rows that a confidence would accept."""

import exporting
import in_process
import numpy as np
import pandas as pd
import pytest
import samples
from labeler import clusters

from selftrain.semi_supervised import inputs
from selftrain.semi_supervised.features import fit_features
from selftrain.semi_supervised.sizes import CONFIDENCES
from selftrain.semi_supervised.unusual import UnusualRows
from selftrain.tasks.classification.scores import Score, acceptance

pytestmark = pytest.mark.usefixtures("rough_shares", "alike_pools", "one_fold")


def rule(X):
    read = inputs.from_frame if isinstance(X, pd.DataFrame) else inputs.from_array
    data = read(X, np.full(len(X), -1), [])
    return UnusualRows.of(fit_features(data, np.arange(len(X)), keep_images=False))


def test_predict_marks_far_rows_and_agrees_with_the_export(tmp_path):
    table, truth = clusters(400)
    table.assign(label=np.where(table.index < 40, truth, "")).to_csv(tmp_path / "data.csv", index=False)
    model = exporting.export(tmp_path, model="lda")
    own = exporting.predict(model, tmp_path / "data.csv")
    assert list(own)[-1] == "unusual" and own.unusual.mean() == pytest.approx(0.05, abs=0.005)
    assert own.unusual[40:].tolist() == pd.read_csv(model / "predictions.csv").unusual.tolist()

    new = clusters(400, seed=1)[0]
    pd.concat([new, new.assign(x3=new.x3 + 7)]).to_csv(tmp_path / "new.csv", index=False)
    for _ in range(2):  # its own predictions may be replaced
        assert "are `unusual`" in in_process.command(tmp_path, "predict", model, "new.csv", "--out", "p.csv")
    marked = pd.read_csv(tmp_path / "p.csv").unusual
    assert marked[:400].mean() < 0.09 and marked[400:].mean() > 0.95


@pytest.mark.parametrize("width", [3, 400])
def test_duplicates_in_training_make_no_new_row_unusual(width):
    x = np.random.default_rng(0).normal(size=(800, width)).astype(np.float32)
    new = x[400:] if width > 3 else pd.DataFrame(x[400:], columns=list("012"))
    assert rule(np.tile(x[:400], (3, 1))).among(new).mean() < 0.1


def test_words_that_were_never_seen_count():
    rng = np.random.default_rng(0)

    def texts(first):
        words = first + rng.zipf(1.5, (300, 8)) % 200
        return pd.DataFrame({"text": [" ".join(f"w{word}" for word in row) for row in words]})

    unusual = rule(texts(0))
    assert unusual.among(texts(0)).mean() < 0.1 and unusual.among(texts(1000)).mean() > 0.9


def test_a_network_on_pictures_marks_them_too(tmp_path):
    x, y = samples.pictures(60)
    np.savez(tmp_path / "data.npz", x=x, y=np.where(np.arange(60) < 20, y, np.nan))
    model = exporting.export(tmp_path, "data.npz", model="mlp", model_options={"epochs": 1})
    np.save(
        tmp_path / "new.npy",
        np.concatenate([x[:20], np.full_like(x[:3], 255) * (np.arange(8) % 2 == 0)[:, None]]),
    )
    marked = exporting.predict(model, tmp_path / "new.npy").unusual
    assert marked[20:].all() and marked[:20].sum() <= 3


def test_overconfident_scores_are_calibrated_before_rows_are_accepted():
    rng = np.random.default_rng(0)
    chance = rng.uniform(0.5, 1, 20_000)
    y = (rng.random(20_000) > chance).astype(int)
    scores = 3 * np.log(np.c_[chance, 1 - chance])
    counts = acceptance(Score(np.mean(y == 0), 0, np.zeros(2), np.zeros(20_000, int), scores), y)
    lowest = np.maximum(CONFIDENCES, 0.5)
    np.testing.assert_allclose(counts["accepted"] / 20_000, 2 * (1 - lowest), atol=0.06)
    np.testing.assert_allclose(counts["accepted_right"] / counts["accepted"], (1 + lowest) / 2, atol=0.02)
