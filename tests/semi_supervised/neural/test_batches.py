import numpy as np
import pytest
import torch

from selftrain.semi_supervised.models.learner import TrainingSet
from selftrain.semi_supervised.neural import residence
from selftrain.semi_supervised.neural.batches import Batches

CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("labeled", "lam", "share"),
    [(10, 0.7, 0.7), (10, 0.01, 0.01), (10, 1.0, 1), (10, None, 0.2), (0, 0.5, 0), (50, 0.5, 1)],
)
def test_rows_are_drawn_in_proportion_to_their_weights(labeled, lam, share):
    batches = Batches(TrainingSet(np.zeros((50, 1)), np.zeros(50), labeled, lam), 48, 0, CPU)
    drawn = [batches.at(step) for step in range(800)]
    assert all(len(rows) == 48 and (rows[:n] < labeled).all() for rows, n in drawn)
    assert all((rows[n:] >= labeled).all() for rows, n in drawn)
    weights = np.where(np.arange(50) < labeled, share / max(labeled, 1), (1 - share) / max(50 - labeled, 1))
    counts = np.bincount(torch.cat([rows for rows, _ in drawn]), minlength=50)
    np.testing.assert_allclose(counts, weights * 48 * 800, atol=1.1)


def test_an_array_is_uploaded_once_and_only_if_it_fits(monkeypatch):
    monkeypatch.setattr(residence, "room", lambda device: 100)
    place = residence.Residence(torch.device("meta"))
    x = np.zeros((10, 4), np.uint8)
    uploaded = place.place(x)
    assert uploaded.is_meta and place.place(x) is uploaded
    assert (place.find(x[3:8]).storage_offset(), len(place.find(x[3:8]))) == (12, 5)
    assert all(place.find(other) is None for other in (x.copy(), x[::2], x[:, :2]))
    assert place.place(np.zeros((30, 4), np.uint8)).is_cpu
