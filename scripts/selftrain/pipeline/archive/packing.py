"""Writes an archive."""

import errno
import hashlib
import io
import json
import os
import stat
import time
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO, NamedTuple

from selftrain.core.errors import UserError
from selftrain.core.files import Digests, temporary_beside
from selftrain.pipeline.archive.bag import tag_files
from selftrain.pipeline.archive.configs import config_files
from selftrain.pipeline.archive.contents import published_files, store_files
from selftrain.pipeline.archive.provenance import Provenance, read_provenance
from selftrain.pipeline.archive.readme import readme
from selftrain.pipeline.archive.requirements import pinned_requirements
from selftrain.pipeline.archive.sources import find_code
from selftrain.pipeline.publishing.stamps import CUBE, Stamp, cube_folders
from selftrain.pipeline.store.lock import Lock

_BLOCK = 1 << 20
_WORTH_DEFLATING = 64e6  # bytes; larger files are floats, which deflate slowly and hardly shrink


class Packed(NamedTuple):
    experiments: list[str]
    warnings: list[str]


def write_archive(results: Path, out: Path, *, store: bool = False, force: bool = False) -> Packed:
    """Archive every published experiment. `out` appears whole or not at all."""
    if out.is_dir():
        raise UserError(f"{out}: is a folder. Name the file to write, such as {out / 'results.zip'}.")
    if os.path.lexists(out) and not force:
        raise _exists(out)
    if not cube_folders(results):
        raise UserError(f"{results}: holds no published cube to archive. Do `selftrain run` here first.")
    with _locked(results):
        cubes = read_provenance(results)
        warnings = _doubts(results, cubes)
        paths = published_files(results, warnings)
        parts = store_files(results, warnings) if store else []
        payload: dict[str, Path | bytes] = {
            f"results/{path.relative_to(results).as_posix()}": path
            for path in (*paths, *parts)
            if not (out.exists() and path.samefile(out))
        }
        payload |= _accompanying(results, cubes, bool(parts), warnings)
        with _new_file(out, force) as file:
            _write_bag(file, payload)
    return Packed(list(dict.fromkeys(cube.name for cube in cubes)), warnings)


def _locked(results: Path) -> AbstractContextManager[object]:
    try:
        return Lock(results)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EROFS):
            raise
        return nullcontext()  # results that are read-only can still be archived


def _doubts(results: Path, cubes: list[Provenance]) -> list[str]:
    doubts, digests = [], Digests(results)
    for cube in cubes:
        folder = results / cube.folder
        if cube.partial:
            doubts.append(f"{cube.folder}: the cube is partial; some of its trials are not computed yet.")
        stamped = Stamp(folder, "cube").read().get("files", {}).get(CUBE)
        if stamped and stamped != digests(folder / CUBE):
            doubts.append(f"{cube.folder}: {CUBE} has changed since it was published, and may be damaged.")
    return doubts


def _accompanying(
    results: Path, cubes: list[Provenance], store: bool, warnings: list[str]
) -> dict[str, bytes]:
    """All of the payload but the results."""
    codes = find_code(results, cubes, warnings)
    sources = {folder: f"source/{code.digest}" for folder, code in codes.items()}
    configs = config_files(cubes)
    texts = configs | {
        "README.md": readme(cubes, sources, list(configs), store, warnings),
        "requirements.txt": pinned_requirements(cubes),
        "inputs.json": json.dumps({cube.folder: cube.inputs for cube in cubes}, indent=2) + "\n",
    }
    files = {name: text.encode() for name, text in texts.items()}
    for folder, code in codes.items():
        files |= {f"{sources[folder]}/{name}": content for name, content in code.files.items()}
    return files


def _write_bag(file: IO[bytes], payload: dict[str, Path | bytes]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        sums = {f"data/{name}": _add(archive, f"data/{name}", payload[name]) for name in sorted(payload)}
        total = sum(member.file_size for member in archive.infolist())
        for name, content in tag_files(sums, total).items():
            _add(archive, name, content)


def _add(archive: zipfile.ZipFile, name: str, content: Path | bytes) -> str:
    """Copy a member in blocks, and return the sum of exactly the bytes that were written."""
    member, digest = zipfile.ZipInfo(name, max(time.localtime()[:6], (1980, 1, 1, 0, 0, 0))), hashlib.sha256()
    member.external_attr = (stat.S_IFREG | 0o644) << 16
    # From the size, zipfile knows whether the member needs ZIP64.
    member.file_size = len(content) if isinstance(content, bytes) else content.stat().st_size
    if member.file_size < _WORTH_DEFLATING:
        member.compress_type = zipfile.ZIP_DEFLATED
    with (
        io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as reader,
        archive.open(member, "w") as writer,
    ):
        while block := reader.read(_BLOCK):
            digest.update(block)
            writer.write(block)
    return digest.hexdigest()


@contextmanager
def _new_file(out: Path, force: bool) -> Iterator[IO[bytes]]:
    out.parent.mkdir(parents=True, exist_ok=True)
    temporary = temporary_beside(out)
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if force:
            os.replace(temporary, out)
        else:
            _rename_unless_taken(temporary, out)
    except OSError as error:
        if error.filename not in (None, str(temporary)):
            raise
        raise UserError(f"{out}: cannot be written: {error.strerror}. Choose another place for it.") from None
    finally:
        temporary.unlink(missing_ok=True)


def _rename_unless_taken(temporary: Path, out: Path) -> None:
    try:
        os.link(temporary, out)  # unlike a rename, it fails if the name has been taken meanwhile
    except OSError:
        if os.path.lexists(out):
            raise _exists(out) from None
        os.replace(temporary, out)  # a file system without hard links


def _exists(out: Path) -> UserError:
    return UserError(f"{out}: already exists. Choose another name, or pass --force to overwrite it.")
