import numpy as np
import pytest
import torch
import yaml
from in_process import cube
from project import ROOT
from samples import blobs, task
from sklearn.linear_model import LogisticRegression

from selftrain import replay
from selftrain.semi_supervised.algorithms.weighted import Weighted
from selftrain.semi_supervised.base import Context
from selftrain.semi_supervised.neural import residence
from selftrain.tasks.classification.report.answer.verdict import answer


def test_digits_gain_four_and_a_half_points(tmp_path):
    study = yaml.safe_load((ROOT / "workflow/studies/digits.yaml").read_text())
    found = answer(cube(tmp_path, study["experiments"]["digits"] | {"M": 1200}, seed=study["seed"]))
    assert (found.cell["N"], found.verdict) == (50, "gain")
    assert found.gain.value >= 0.045


@pytest.mark.parametrize(("lam", "stretch"), [(0.8, 1), ("proportional", 1), (0.3, 2.5)])
def test_one_round_is_a_weighted_fit_on_the_stretched_pool(tmp_path, lam, stretch):
    np.savez(tmp_path / "data.npz", *blobs())
    settings = task("data.npz", N=40, M=200, class_shares="free", max_iterations=1, trials=1)
    found = cube(tmp_path, settings | {"lam": lam, "delta_tilde": stretch})
    unit = replay(found, trial=0)
    (x, y), pool = unit.rows.labeled, np.float32(stretch) * unit.rows.pool.x
    share = 40 / 240 if lam == "proportional" else lam
    expected = LogisticRegression().fit(
        np.vstack([x, pool]),
        np.append(y, LogisticRegression().fit(x, y).predict(pool)),
        sample_weight=240 * np.repeat([share / 40, (1 - share) / 200], [40, 200]),
    )
    np.testing.assert_allclose(unit.model.weights[:, 1], expected.coef_[0], atol=1e-3)
    assert found["lam_used"].item() == pytest.approx(share)


def test_no_pool_no_weight_on_it_and_no_confident_row_all_give_the_baseline(tmp_path):
    np.savez(tmp_path / "data.npz", *blobs())
    found = cube(tmp_path, task("data.npz", N=20, M=[0, 200], lam=[0.5, 1], threshold=[0, 1]))
    gain = found["accuracy"] - found["baseline_accuracy"]
    for cell in ({"M": 0}, {"lam": 1}, {"threshold": 1}):
        assert not gain.sel(cell).any()
        assert not found["iterations"].sel(cell).any()
    assert found["iterations"].sel(M=200, lam=0.5, threshold=0).all()


def test_class_shares_keep_a_rare_class_that_argmax_loses(tmp_path):
    np.savez(tmp_path / "data.npz", *blobs(2000, positives=0.08))
    kept, free = (
        cube(tmp_path, task("data.npz", N=50, class_shares=shares, trials=10))
        for shares in ("labeled", "free")
    )
    rare = {"class": 1}
    assert free["recall"].sel(rare).mean() < free["baseline_recall"].sel(rare).mean()
    assert kept["recall"].sel(rare).mean() >= kept["baseline_recall"].sel(rare).mean()
    assert answer(kept).metric == "balanced_accuracy"


@pytest.mark.parametrize("shares", ["free", "labeled"])
def test_a_class_without_pseudo_labels_gets_a_warning(tmp_path, shares):
    np.savez(tmp_path / "data.npz", *blobs(positives=0.08))
    # So strong a penalty leaves only the intercept, and argmax then names the majority for every row.
    found = cube(tmp_path, task("data.npz", N=50, class_shares=shares, model_options={"C": 1e-3}, trials=1))
    assert ("The class 1 collapsed" in found.attrs["notes"]) == (shares == "free")


def test_the_pool_is_scored_from_the_array_that_training_uploaded():
    held, reused = residence.Residence(torch.device("meta")), []

    class Model:
        def scores(self, x, stretch):
            reused.append(held.find(x) is not None)
            return np.log(np.full((len(x), 2), 0.5))

    def fit(rows, iteration):
        held.place(rows.x)
        return Model()

    x, y = blobs(30)
    algorithm = Weighted(class_shares="free", max_iterations=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(residence, "room", lambda device: 2**30)
        algorithm.fit(x[:10], y[:10], x[10:], Model(), Context(2, fit, stream=None, estimated_shares=None))
    assert reused == [False, True]
