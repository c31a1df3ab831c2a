import numpy as np
import pytest
import torch

from selftrain.semi_supervised.neural import runtime, views
from selftrain.semi_supervised.neural.views import Views


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_weak_view_gives_every_crop_and_mirror_image_and_nothing_else():
    image = np.arange(1, 41, dtype=np.uint8).reshape(4, 5, 2)
    padded = np.pad(image, ((1, 1), (1, 1), (0, 0)))
    crops = [padded[top : top + 4, left : left + 5] for top in range(3) for left in range(3)]
    found = Views("strong", 1, True).weak(torch.from_numpy(image).expand(400, -1, -1, -1)).numpy()
    assert {one.tobytes() for one in found} == {c[:, ::way].tobytes() for c in crops for way in (1, -1)}


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("flip", "mirrored"), [(False, 0), (True, 0.5)])
def test_the_strong_view_mirrors_only_if_asked_and_changes_no_input(channels, flip, mirrored):
    images = torch.zeros(400, 16, 24, channels, dtype=torch.uint8)
    images[:, :, :12] = 255
    before = images.clone()
    view = Views("strong", None, flip).trained_on(images)
    is_mirrored = view[:, :, :12].mean((1, 2, 3)) < view[:, :, 12:].mean((1, 2, 3))
    assert is_mirrored.float().mean().item() == pytest.approx(mirrored, abs=0.2 * mirrored)
    assert view.shape == images.shape and 0 <= view.min() < view.max() <= 255 and images.equal(before)
    assert len(view.flatten(1).unique(dim=0)) == 400
    assert (view == views.GREY).flatten(1).any(1).float().mean() > 0.7


def test_a_strong_view_of_no_strength_is_the_image(monkeypatch):
    for name in ("ROTATION", "DISTORTION", "CONTRAST", "BRIGHTNESS", "SATURATION", "SQUARE"):
        monkeypatch.setattr(views, name, 0)
    images = torch.randint(256, (5, 7, 10, 3), dtype=torch.uint8)
    np.testing.assert_allclose(Views("strong", 0, False).trained_on(images), images, atol=0.01)


def test_views_of_features_follow_each_columns_scale():
    x = torch.randn(20_000, 3) * torch.tensor([1, 100, 0]) + 5
    weak, strong = Views("strong", None, False).weak(x), Views("strong", None, False).trained_on(x)
    np.testing.assert_allclose((weak - x).std(0), [views.WEAK_NOISE, 100 * views.WEAK_NOISE, 0], rtol=0.05)
    assert (strong[:, 1] == x.mean(0)[1]).float().mean().item() == pytest.approx(views.MASKED, abs=0.02)
    assert Views("none", 3, True).trained_on(x) is x


@pytest.mark.parametrize(
    ("has_instructions", "convolves", "dtype"),
    [(True, True, torch.bfloat16), (True, False, torch.float32), (False, True, torch.float32)],
)
def test_a_cpu_trains_in_bfloat16_only_where_that_pays(monkeypatch, has_instructions, convolves, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_instructions})
    assert runtime.precision(torch.device("cpu"), convolves=convolves) == dtype
