"""Folders of images."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from selftrain.core.errors import UserError
from selftrain.core.files import Digests
from selftrain.io.formats import ReadOptions
from selftrain.io.loader import load_dataset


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
    data = load_dataset(ReadOptions(tmp_path))
    assert labels(data) == expected
    assert data.x.shape == (4, 8, 8, 1)


def test_train_and_test_folders(tmp_path, save):
    expected = {"train/2/a.png": 2, "train/10/a.png": 10, "unlabeled/a.png": None, "test/10/b.png": 10}
    for name in expected:
        save(name)
    data = load_dataset(ReadOptions(tmp_path))
    assert (labels(data), data.classes) == (expected, [2, 10])
    assert data.ids[data.is_test].tolist() == ["test/10/b.png"]


def test_modes_and_sizes_are_brought_to_one_bounded_shape(tmp_path, save):
    size = (256, 128)
    save("a/1.png", Image.new("RGB", size, (200, 10, 30)))
    save("a/2.png", Image.new("I;16", size, 0x8000))
    save("b/3.png", Image.new("RGBA", (9, 9), (0, 0, 0, 0)))
    save("b/4.gif", Image.new("RGB", size, (0, 255, 0)))
    data = load_dataset(ReadOptions(tmp_path))
    assert data.x.shape == (4, 32, 64, 3)
    assert data.x[:, 5, 5].tolist() == [[200, 10, 30], [128] * 3, [255] * 3, [0, 255, 0]]
    assert any("64 × 32" in note for note in data.notes)


def test_a_photo_is_turned_upright(tmp_path, save):
    upright = np.arange(24, dtype=np.uint8).reshape(6, 4)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    save("a/1.png", Image.fromarray(np.rot90(upright)), exif=exif)
    save("b/1.png", Image.fromarray(upright))
    np.testing.assert_array_equal(load_dataset(ReadOptions(tmp_path)).x[..., 0], [upright, upright])


def test_a_separate_folder_takes_the_datasets_shape(tmp_path, save):
    save("data/a/1.png")
    save("data/b/1.png")
    save("more/1.png", Image.new("RGB", (20, 30)))
    data = load_dataset(ReadOptions(tmp_path / "data", unlabeled=tmp_path / "more"))
    assert (data.x.shape, data.y.tolist()) == ((3, 8, 8, 1), [0, 1, -1])


def test_an_empty_folder_and_a_damaged_image_are_named(tmp_path, save):
    with pytest.raises(UserError, match="no images"):
        load_dataset(ReadOptions(tmp_path))
    save("a/1.png")
    (tmp_path / "a/2.png").write_bytes((tmp_path / "a/1.png").read_bytes()[:44])
    with pytest.raises(UserError, match=r"2\.png"):
        load_dataset(ReadOptions(tmp_path))


@pytest.mark.parametrize(
    ("train", "test", "pool"),
    [
        ("training_set", "test_set", "unlabeled"),
        ("labeled", "Test", "unlabelled/images"),
        ("seg_train/seg_train", "seg_test/seg_test", "seg_pred/seg_pred"),
        ("pets/Train Images", "pets/testing", "pets/val/images"),
    ],
)
def test_folders_that_are_splits_are_no_classes(tmp_path, save, train, test, pool):
    expected = {f"{split}/{name}/a.png": name for split in (train, test) for name in ("cat", "dog")}
    for name in (*expected, f"{pool}/b.png"):
        save(name)
    data = load_dataset(ReadOptions(tmp_path))
    assert labels(data) == expected | {f"{pool}/b.png": None}
    assert data.ids[data.is_test].tolist() == [f"{test}/cat/a.png", f"{test}/dog/a.png"]


def test_folders_that_may_be_splits_under_other_names_get_a_warning(tmp_path, save):
    for name in ("2023/cat", "2023/dog", "2024/cat", "2024/dog"):
        save(f"{name}/a.png")
    assert "share the subfolders 'cat', 'dog'" in " ".join(load_dataset(ReadOptions(tmp_path)).warnings)


def test_splits_without_class_folders_are_refused(tmp_path, save):
    for name in ("train/cat.0.png", "train/dog.0.png", "test/0.png"):
        save(name)
    with pytest.raises(UserError, match="no class folders"):
        load_dataset(ReadOptions(tmp_path))


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_deep_images_keep_the_range_that_they_use_also_in_other_folders(tmp_path, save, bits):
    for name, level in (("data/a/1.tif", 250), ("data/b/1.tif", 3), ("more/1.tif", 100)):
        save(name, Image.new("I;16", (8, 8), level << (bits - 8)))
    data = load_dataset(ReadOptions(tmp_path / "data", unlabeled=tmp_path / "more"))
    assert data.x[:, 0, 0, 0].tolist() == [250, 3, 100]
    assert any(f"{bits}-bit" in warning for warning in data.warnings) == (bits > 8)


def test_frames_that_are_not_read_are_counted(tmp_path, save):
    save("a/1.tif", save_all=True, append_images=[Image.new("L", (8, 8), 9)])
    save("b/1.png")
    assert "of 1 image, only the first frame" in " ".join(load_dataset(ReadOptions(tmp_path)).warnings)


def test_links_are_followed_but_not_in_circles(tmp_path, save):
    save("data/a/1.png")
    save("elsewhere/0/1.png")
    (tmp_path / "data/b").symlink_to("../elsewhere/0")
    (tmp_path / "data/a/up").symlink_to("..")
    for depth in range(30):  # two ways to each next folder
        (tmp_path / f"elsewhere/{depth + 1}").mkdir()
        for link in "xy":
            (tmp_path / f"elsewhere/{depth}/{link}").symlink_to(f"../{depth + 1}")
    assert labels(load_dataset(ReadOptions(tmp_path / "data"))) == {"a/1.png": "a", "b/1.png": "b"}
    before = Digests(tmp_path)(tmp_path / "data")
    save("elsewhere/0/2.png")
    assert Digests(tmp_path)(tmp_path / "data") != before


def test_an_image_past_the_limit_is_refused_before_it_is_decoded(tmp_path):
    for side in (13_000, 60_000):
        (tmp_path / "huge.pgm").write_bytes(f"P5 {side} {side} 255\n".encode())
        with pytest.raises(UserError, match="past the limit"):
            load_dataset(ReadOptions(tmp_path))
