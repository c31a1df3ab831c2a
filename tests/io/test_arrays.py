"""NPZ, pickles, IDX and CIFAR-10, on small files in the true layouts."""

import gzip
import os
import pickle
import struct
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from selftrain.core.errors import UserError
from selftrain.io.arrays.pickles import load_pickle
from selftrain.io.formats import ReadOptions, companions
from selftrain.io.loader import load_dataset

X = np.random.default_rng(0).normal(size=(12, 5)).astype(np.float32)
Y = np.arange(12, dtype=np.uint8) % 3
IMAGES = np.random.default_rng(0).integers(0, 256, (12, 32, 32, 3), dtype=np.uint8)


@pytest.fixture
def npz(tmp_path):
    def npz(name="a.npz", **arrays):
        np.savez(tmp_path / name, **arrays)
        return tmp_path / name

    return npz


def test_digits():
    data = load_dataset(ReadOptions("digits"))
    assert (data.kind, data.x.shape, data.x.dtype) == ("vectors", (1797, 64), np.float32)
    assert data.classes == list(range(10))


@pytest.mark.parametrize(
    ("arrays", "target"),
    [
        ({"X": X.astype(">f8"), "y": Y.astype(">i4")}, "label"),
        ({"embeddings": X, "labels": Y[:, None].astype(float)}, "label"),
        ({"anything": X, "kind": Y.astype(str)}, "kind"),
        ({"features": X, "y": np.eye(3)[Y]}, "label"),
    ],
)
def test_usual_names_and_types_of_arrays(npz, arrays, target):
    data = load_dataset(ReadOptions(npz(**arrays), target=target))
    assert_array_equal(data.x, X, strict=True)
    assert_array_equal(data.y, Y.astype(np.int32), strict=True)
    assert data.classes == [0, 1, 2]


def test_splits_inside_a_file_and_a_bare_array_come_in_order(npz, tmp_path):
    np.save(tmp_path / "more.npy", X[8:9])
    path = npz(x_test=X[9:], y_test=Y[9:], x_train=X[:6], y_train=Y[:6], x_unlabeled=X[6:8])
    data = load_dataset(ReadOptions(path, unlabeled=tmp_path / "more.npy"))
    assert_array_equal(data.x, X)
    assert data.y.tolist() == [0, 1, 2, 0, 1, 2, -1, -1, -1, 0, 1, 2]
    assert data.is_test.tolist() == [False] * 9 + [True] * 3


@pytest.mark.parametrize("stored", [IMAGES, IMAGES.transpose(0, 3, 1, 2), IMAGES / 255])
def test_image_arrays_become_uint8_with_channels_last(npz, stored):
    assert_array_equal(load_dataset(ReadOptions(npz(x=stored, y=Y))).x, IMAGES, strict=True)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X}, "no array holds labels"),
        ({"x": X, "y": Y[1:]}, "12 rows"),
        ({"x": X, "y": X[:, 0]}, "continuous"),
        ({"x": X, "y": Y.astype(object)}, "Python objects"),
        ({"x": np.where(X[2, 3] == X, np.inf, X), "y": Y}, "row 3, column 4: inf"),
        ({"x": X, "y": Y, "x_unlabeled": X[:, :4]}, "rows of 4 numbers.*rows of 5"),
        ({"a": X, "b": X, "y": Y}, "which of 'a', 'b'"),
    ],
)
def test_a_fault_in_arrays_is_named(npz, arrays, message):
    with pytest.raises(UserError, match=message):
        load_dataset(ReadOptions(npz(**arrays)))


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickles_of_every_protocol(tmp_path, protocol):
    arrays = {"c": IMAGES, "f": np.asfortranarray(X), "big": X.astype(">f8"), "text": Y.astype("U2")}
    arrays |= {"turned": IMAGES.transpose(0, 3, 1, 2), "empty": X[:0], "scalars": list(Y)}
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(arrays | {"set": {1}}, protocol))
    loaded = load_pickle(tmp_path / "a.pkl")
    for name, array in arrays.items():
        assert_array_equal(loaded[name], array)


def test_a_pickle_from_python_2_and_numpy_1(tmp_path):
    (tmp_path / "a.pkl").write_bytes(
        b"\x80\x02}U\x04datacnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
        b"(K\x01K\x02\x85cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xff"
        b"K\x00tb\x89U\x02\x07\xfftbs."
    )
    assert load_pickle(tmp_path / "a.pkl")["data"].tolist() == [7, 255]


def test_a_pickle_that_names_a_function_or_holds_objects_is_refused_unrun(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for content in (MakesFolder(), np.array([MakesFolder()]), np.array([1], dtype=object)):
        (tmp_path / "a.pkl").write_bytes(pickle.dumps({"x": content}))
        with pytest.raises(UserError, match="refused without running"):
            load_dataset(ReadOptions(tmp_path / "a.pkl"))
    assert not (tmp_path / "ran").exists()


@pytest.fixture(params=["python", "binary"])
def cifar(tmp_path, request):
    names = ["ship", "cat", "dog"]
    planes = IMAGES.transpose(0, 3, 1, 2).reshape(12, -1)
    for index, name in enumerate([*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]):
        rows = slice(2 * index, 2 * index + 2)
        if request.param == "python":
            (tmp_path / name).write_bytes(pickle.dumps({b"data": planes[rows], b"labels": Y[rows].tolist()}))
        else:
            np.column_stack([Y[rows], planes[rows]]).tofile(tmp_path / f"{name}.bin")
    if request.param == "python":
        (tmp_path / "batches.meta").write_bytes(pickle.dumps({b"label_names": [n.encode() for n in names]}))
    else:
        (tmp_path / "batches.meta.txt").write_text("\n".join(names) + "\n\n")
    return tmp_path


def test_cifar_with_carmons_unlabeled_file(cifar):
    (cifar / "ti.pickle").write_bytes(pickle.dumps({"data": IMAGES[:3], "extrapolated_targets": Y[:3]}))
    data = load_dataset(ReadOptions(cifar, unlabeled=cifar / "ti.pickle"))
    assert_array_equal(data.x, IMAGES[[*range(10), 0, 1, 2, 10, 11]])
    assert data.classes == ["cat", "dog", "ship"]
    assert data.y.tolist() == [2, 0, 1, 2, 0, 1, 2, 0, 1, 2, -1, -1, -1, 0, 1]
    assert data.is_test.tolist() == [False] * 13 + [True] * 2


def test_a_truncated_cifar_batch_is_named(cifar):
    batch = next(cifar.glob("data_batch_3*"))
    assert companions(batch) == list(cifar.glob("batches.meta*"))
    batch.write_bytes(batch.read_bytes()[:-9])
    with pytest.raises(UserError, match=r"data_batch_3.*cut short"):
        load_dataset(ReadOptions(cifar))


@pytest.fixture
def mnist(tmp_path):
    for name, rows, pack, end in (
        ("train", slice(9), gzip.compress, ".gz"),
        ("t10k", slice(9, 12), bytes, ""),
    ):
        for kind, array in (("images-idx3", IMAGES[rows, :, :20, 0]), ("labels-idx1", Y[rows])):
            header = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape)
            (tmp_path / f"{name}-{kind}-ubyte{end}").write_bytes(pack(header + array.tobytes()))
    return tmp_path


def test_idx_as_a_folder_or_as_files(mnist):
    train, test = mnist / "train-images-idx3-ubyte.gz", mnist / "t10k-images-idx3-ubyte"
    for data in (load_dataset(ReadOptions(mnist)), load_dataset(ReadOptions(train, test=test))):
        assert_array_equal(data.x, IMAGES[:, :, :20, :1])
        assert_array_equal(data.y, Y)
        assert data.is_test.tolist() == [False] * 9 + [True] * 3
    assert companions(train) == [mnist / "train-labels-idx1-ubyte.gz"]
    assert companions(mnist) == []


@pytest.mark.parametrize("name", ["train-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte", "a.npz"])
def test_a_truncated_file_is_named(mnist, npz, name):
    archive = npz(x=X, y=Y)
    (mnist / name).write_bytes((mnist / name).read_bytes()[:-2])
    with pytest.raises(UserError, match=f"{name}.*cut short"):
        load_dataset(ReadOptions(archive if name == "a.npz" else mnist))


def test_planning_imports_no_numerical_library_and_reading_no_torch(npz):
    code = (
        "import sys, pathlib, selftrain.io.formats\n"
        "assert not {'numpy', 'pandas'} & set(sys.modules)\n"
        "from selftrain.tasks.classification.starter import starter_config\n"
        "starter_config(pathlib.Path(sys.argv[1]), None)\n"
        "assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code, npz(x=X, y=Y)]).returncode == 0


def test_a_small_pickle_cannot_ask_for_much_memory(tmp_path):
    nested = [0.5]
    for _ in range(7):
        nested = [nested] * 100
    for content, message in [
        (pickle.dumps({"x": nested}), "repeat each other"),
        (pickle.dumps({"x": np.eye(2), "y": [{}, {}]}), "more than numbers and text"),
        (b"\x80\x05\x96" + (1 << 36).to_bytes(8, "little"), "damaged"),
        (b"\x80\x04Nr\xff\xff\xff\x7f.", "holds a NoneType"),
    ]:
        (tmp_path / "a.pkl").write_bytes(content)
        with pytest.raises(UserError, match=message):
            load_dataset(ReadOptions(tmp_path / "a.pkl"))


@pytest.mark.parametrize("y", [np.array([97, 0x110000], "<u4").view("<U1"), np.arange(2).view("M8")])
def test_labels_that_cannot_be_written_as_text_are_damage(tmp_path, y):
    np.savez(tmp_path / "a.npz", x=np.eye(2), y=y)
    with pytest.raises(UserError, match="'y' is cut short, damaged"):
        load_dataset(ReadOptions(tmp_path / "a.npz"))
