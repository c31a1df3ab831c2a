"""Folders of images."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from selftrain.core.errors import UserError
from selftrain.data.inputs import Reading
from selftrain.tasks.classification.reading import read


@pytest.fixture
def save(tmp_path):
    def save(name, image=None, **options):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (image or Image.new("L", (8, 8))).save(tmp_path / name, **options)

    return save


def labels(data):
    return {name: data.classes[y] if y >= 0 else None for name, y in zip(data.ids, data.y, strict=True)}


def test_subfolders_are_classes_and_other_images_are_unlabeled(tmp_path, save):
    expected = {"car/a.png": "car", "train/b.JPG": "train", "c.png": None, "unlabeled/d.png": None}
    for name in (*expected, ".cache/e.png", "car/._a.png", "__MACOSX/f.png"):
        save(name)
    data = read(Reading(tmp_path))
    assert labels(data) == expected
    assert data.x.shape == (4, 8, 8, 1)


def test_train_and_test_folders(tmp_path, save):
    expected = {"train/2/a.png": 2, "train/10/a.png": 10, "unlabeled/a.png": None, "test/10/b.png": 10}
    for name in expected:
        save(name)
    data = read(Reading(tmp_path))
    assert (labels(data), data.classes) == (expected, [2, 10])
    assert data.ids[data.is_test].tolist() == ["test/10/b.png"]


def test_modes_and_sizes_are_brought_to_one_bounded_shape(tmp_path, save):
    size = (256, 128)
    save("a/1.png", Image.new("RGB", size, (200, 10, 30)))
    save("a/2.png", Image.new("I;16", size, 0x8000))
    save("b/3.png", Image.new("RGBA", (9, 9), (0, 0, 0, 0)))
    save("b/4.gif", Image.new("RGB", size, (0, 255, 0)))
    data = read(Reading(tmp_path))
    assert data.x.shape == (4, 32, 64, 3)
    assert data.x[:, 5, 5].tolist() == [[200, 10, 30], [128] * 3, [255] * 3, [0, 255, 0]]
    assert any("64 × 32" in note for note in data.notes)


def test_a_photo_is_turned_upright(tmp_path, save):
    upright = np.arange(24, dtype=np.uint8).reshape(6, 4)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    save("a/1.png", Image.fromarray(np.rot90(upright)), exif=exif)
    save("b/1.png", Image.fromarray(upright))
    np.testing.assert_array_equal(read(Reading(tmp_path)).x[..., 0], [upright, upright])


def test_a_separate_folder_takes_the_datasets_shape(tmp_path, save):
    save("data/a/1.png")
    save("data/b/1.png")
    save("more/1.png", Image.new("RGB", (20, 30)))
    data = read(Reading(tmp_path / "data", unlabeled=tmp_path / "more"))
    assert (data.x.shape, data.y.tolist()) == ((3, 8, 8, 1), [0, 1, -1])


def test_an_empty_folder_and_a_damaged_image_are_named(tmp_path, save):
    with pytest.raises(UserError, match="no images"):
        read(Reading(tmp_path))
    save("a/1.png")
    (tmp_path / "a/2.png").write_bytes((tmp_path / "a/1.png").read_bytes()[:44])
    with pytest.raises(UserError, match=r"2\.png"):
        read(Reading(tmp_path))
