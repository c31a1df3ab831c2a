import math

import numpy as np
import pytest
from scipy import stats

from selftrain.core.errors import UserError
from selftrain.core.streams import normal, permutation, stream_key, uniform

KEY = stream_key(0, 0, "x")


def test_streams_keep_their_golden_values():
    assert KEY.dtype == np.uint64
    assert KEY.tolist() == [10441689488428799946, 13330095612300895382]
    assert uniform(KEY, 3).tolist() == [0.9834834527766151, 0.561772082148193, 0.6874280451059617]
    assert permutation(KEY, 8).tolist() == [7, 5, 1, 2, 4, 6, 3, 0]
    # The last bit of a logarithm or tangent belongs to the platform's maths library.
    golden = [0.16893247395906977, 0.06907062687898637, -0.8458097529986861]
    np.testing.assert_allclose(normal(KEY, 3), golden, rtol=1e-14)


def test_every_seed_trial_and_purpose_has_its_own_key():
    seeds = (0, 1, 11, 2**64, 2**64 + 1, 10**5000)
    keys = [stream_key(s, t, p).tobytes() for s in seeds for t in (0, 1, 11) for p in ("", "1", "1/x", "x")]
    assert len(set(keys)) == len(keys)


def test_numpy_integers_give_the_same_key():
    assert (stream_key(np.uint64(7), np.int32(3), "x") == stream_key(7, 3, "x")).all()


def test_a_negative_seed_is_refused():
    with pytest.raises(UserError, match="seed = -1"):
        stream_key(-1, 0, "x")


@pytest.mark.parametrize("draw", [uniform, normal])
@pytest.mark.parametrize("rows", [0, 1, 2, 33, 1171, 2999])
def test_fewer_rows_are_an_exact_prefix(draw, rows):
    np.testing.assert_array_equal(draw(KEY, (rows, 7)), draw(KEY, (3000, 7))[:rows], strict=True)


def test_normals_are_the_textbook_box_muller_transform():
    expected = []
    for u, v in uniform(KEY, (5000, 2)):
        radius, angle = math.sqrt(-2 * math.log(u)), 2 * math.pi * (v - 0.5)
        expected += [radius * math.cos(angle), radius * math.sin(angle)]
    np.testing.assert_allclose(normal(KEY, 10_000), expected, rtol=0, atol=1e-14)


@pytest.mark.parametrize(("draw", "law"), [(uniform, "uniform"), (normal, "norm")])
def test_draws_are_independent_and_follow_their_law(draw, law):
    values = draw(KEY, 200_000)
    assert stats.kstest(values, law).pvalue > 1e-3
    assert abs(np.corrcoef(values[:-1] ** 2, values[1:] ** 2)[0, 1]) < 4 / math.sqrt(len(values))


def test_extreme_bits_stay_inside_the_open_interval(monkeypatch):
    extremes = np.array([0, 0, 2**64 - 1, 2**64 - 1], dtype=np.uint64)
    monkeypatch.setattr("selftrain.core.streams._bits", lambda key, count: extremes.copy())
    assert uniform(KEY, 4).tolist() == [2**-53, 2**-53, 1 - 2**-53, 1 - 2**-53]
    assert np.isfinite(normal(KEY, 4)).all()


def test_every_permutation_is_equally_likely():
    drawn = [permutation(stream_key(0, trial, "order"), 4) for trial in range(2400)]
    orders, counts = np.unique(drawn, axis=0, return_counts=True)
    assert len(orders) == 24
    assert (np.sort(orders) == np.arange(4)).all()
    assert stats.chisquare(counts).pvalue > 1e-3
