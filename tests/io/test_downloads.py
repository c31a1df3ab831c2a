"""Data by name, from a server of the test's own."""

import functools
import gzip
import hashlib
import http.server
import json
import struct
import tarfile
import threading
import warnings

import in_process
import numpy as np
import pytest
from samples import task

from selftrain.core.errors import UserError
from selftrain.io import downloads


def write_idx(folder):
    for part, rows in (("train", 40), ("t10k", 12)):
        y = np.arange(rows, dtype=np.uint8) % 2
        x = (
            np.random.default_rng(rows).integers(99, size=(rows, 4, 4), dtype=np.uint8)
            + 99 * y[:, None, None]
        )
        images, labels = struct.pack(">4I", 0x803, *x.shape), struct.pack(">2I", 0x801, rows)
        (folder / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images + x.tobytes()))
        (folder / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels + y.tobytes()))


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Has every data set's files in `folder`, and notes the `requests`."""
    folder, requests = tmp_path / "served", []
    (batches := tmp_path / "cifar-10-batches-bin").mkdir()
    (batches / "test_batch.bin").write_bytes(bytes(3073))
    folder.mkdir()
    write_idx(folder)
    with tarfile.open(folder / "cifar-10-binary.tar.gz", "w:gz") as archive:
        archive.add(batches, batches.name)

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as served:
        for name, published in downloads.DATASETS.items():
            sums = {
                f: f"md5:{hashlib.md5((folder / f).read_bytes()).hexdigest()}" for f in published.checksums
            }
            address = f"http://127.0.0.1:{served.server_port}/"
            monkeypatch.setitem(downloads.DATASETS, name, published._replace(address=address, checksums=sums))
        monkeypatch.setenv("SELFTRAIN_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=served.serve_forever, args=[0.01]).start()
        served.folder, served.requests = folder, requests
        yield served
        served.shutdown()


SETTINGS = task("mnist", N=10, model="logistic", class_shares="free", max_iterations=1)


def test_a_name_is_downloaded_once_by_the_plan_and_is_no_input_of_the_users(server, tmp_path):
    in_process.plan(tmp_path, {"a": SETTINGS})
    assert len(server.requests) == 4
    cube = in_process.cube(tmp_path, SETTINGS)
    assert len(server.requests) == 4 and cube.accuracy.min() > 0.9 and cube.confusion.sum() == 2 * 12
    assert json.loads(cube.inputs) == {} and str(tmp_path) not in str(cube.attrs)


def test_a_folder_of_that_name_wins(server, tmp_path):
    (tmp_path / "mnist").mkdir()
    write_idx(tmp_path / "mnist")
    in_process.plan(tmp_path, {"a": SETTINGS})
    assert not server.requests


def test_an_archive_is_unpacked_and_then_not_needed(server):
    folder = downloads.downloaded("cifar10")
    assert (folder / "test_batch.bin").stat().st_size == 3073
    (folder.parent / "cifar-10-binary.tar.gz").unlink()
    assert downloads.downloaded("cifar10") == folder and len(server.requests) == 1


def test_a_file_with_another_checksum_is_refused_and_not_kept(server, tmp_path):
    (server.folder / "train-images-idx3-ubyte.gz").write_text("<html>Please sign in</html>")
    with pytest.raises(UserError, match="does not have the published checksum"):
        downloads.downloaded("mnist")
    assert not list((tmp_path / "cache/datasets/mnist").iterdir())


def test_offline_the_error_says_where_to_put_the_files(server, tmp_path):
    server.shutdown()
    server.server_close()
    folder = tmp_path / "cache/datasets/fashion-mnist"
    with pytest.raises(UserError, match=f"t10k-labels-idx1-ubyte.gz from .* put them in {folder}"):
        downloads.downloaded("fashion-mnist")
    for file in server.folder.glob("*ubyte.gz"):
        file.rename(folder / file.name)
    with warnings.catch_warnings(action="error"):
        assert downloads.downloaded("fashion-mnist") == folder
    (folder / "train-labels-idx1-ubyte.gz").write_bytes(b"another")
    with pytest.warns(UserWarning, match="not the published file"):
        downloads.downloaded("fashion-mnist")


def test_an_archive_that_was_cut_short_is_named(server, tmp_path):
    (folder := tmp_path / "cache/datasets/cifar10").mkdir(parents=True)
    (folder / "cifar-10-binary.tar.gz").write_bytes(
        (server.folder / "cifar-10-binary.tar.gz").read_bytes()[:99]
    )
    with pytest.raises(UserError, match="is damaged"), pytest.warns(UserWarning, match="not the published"):
        downloads.downloaded("cifar10")
