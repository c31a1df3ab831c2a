"""The data sets that a config may name. Each is downloaded once, into the user's cache."""

import os
import shutil
import sys
import tarfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from selftrain.core import caches
from selftrain.core.errors import UserError, first_line, warn
from selftrain.core.files import staged


class Published(NamedTuple):
    address: str
    checksums: dict[str, str]  # by file, as its publisher gives them
    unpacked: str = ""  # the folder that its one file holds, if that is an archive


DATASETS = {
    "mnist": Published(
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        {
            "train-images-idx3-ubyte.gz": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "train-labels-idx1-ubyte.gz": "md5:d53e105ee54ea40749a09fcbcd1e9432",
            "t10k-images-idx3-ubyte.gz": "md5:9fb629c4189551a2d022fa330f9573f3",
            "t10k-labels-idx1-ubyte.gz": "md5:ec29112dd5afa0611ce80d1b7f02629c",
        },
    ),
    "fashion-mnist": Published(
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        {
            "train-images-idx3-ubyte.gz": "md5:8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "train-labels-idx1-ubyte.gz": "md5:25c81989df183df01b3e8a0aad5dffbe",
            "t10k-images-idx3-ubyte.gz": "md5:bef4ecab320f06d8554ea6380940ec79",
            "t10k-labels-idx1-ubyte.gz": "md5:bb300cfdad3c16e7a12a480ee83cd310",
        },
    ),
    "cifar10": Published(
        "https://www.cs.toronto.edu/~kriz/",
        {"cifar-10-binary.tar.gz": "md5:c32a1d4ab5d03f1284b67883e8d87530"},
        unpacked="cifar-10-batches-bin",
    ),
}


def downloaded(name: str) -> Path:
    """The folder with the files of one of the `DATASETS`."""
    published, cache = DATASETS[name], caches.folder()
    if cache is None:
        raise UserError(f"dataset = {name}: there is no home folder to keep it in. Set SELFTRAIN_CACHE.")
    folder = cache.absolute() / "datasets" / name
    if published.unpacked and (folder / published.unpacked).is_dir():
        return folder / published.unpacked
    for file in published.checksums:
        _fetch(name, file, folder)
    if published.unpacked:
        _unpack(folder / next(iter(published.checksums)), published.unpacked)
    return folder / published.unpacked


def _fetch(name: str, file: str, folder: Path) -> None:
    import pooch

    published = DATASETS[name]
    checksum = published.checksums[file]
    if (folder / file).exists():  # a download that fails leaves none, so any other file is the user's
        if f"md5:{pooch.file_hash(str(folder / file), 'md5')}" != checksum:
            warn(f"{folder / file} is not the published file of {name}, and is used as it is.")
        return
    print(f"Downloading {published.address}{file} to {folder}", file=sys.stderr, flush=True)
    pooch.get_logger().setLevel("WARNING")
    try:
        folder.parents[1].mkdir(mode=0o700, parents=True, exist_ok=True)
        pooch.retrieve(published.address + file, checksum, fname=file, path=folder)
    except (OSError, ValueError) as error:  # pooch raises the latter for a wrong checksum
        cause = "it does not have the published checksum" if type(error) is ValueError else first_line(error)
        raise UserError(
            f"dataset = {name}: {file} could not be downloaded: {cause[:200]}\n"
            f"Fetch {', '.join(published.checksums)} from {published.address} and put them in {folder}. "
            "Or set dataset to a folder that holds the data."
        ) from None


def _unpack(archive: Path, inner: str) -> None:
    """Another process sees the whole of the folder `inner`, or none of it."""
    with staged(archive.parent) as staging:
        try:
            shutil.unpack_archive(archive, staging, filter="data")
        except (shutil.ReadError, tarfile.TarError, EOFError, zlib.error) as error:
            raise UserError(f"{archive} is damaged: {first_line(error)}. Delete it, and run again.") from None
        if not (staging / inner).is_dir():
            raise UserError(f"{archive} does not hold {inner}. Delete it, and run again.")
        with suppress(OSError):  # another process may have been quicker
            os.rename(staging / inner, archive.parent / inner)
