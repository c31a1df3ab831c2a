"""Writes an archive."""

import errno
import hashlib
import io
import json
import os
import stat
import tempfile
import time
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, NamedTuple

from selftrain.core.errors import UserError
from selftrain.core.files import replacing
from selftrain.core.mappings import with_texts
from selftrain.pipeline.archive import copies
from selftrain.pipeline.archive.bag import tag_files
from selftrain.pipeline.archive.configs import config_files
from selftrain.pipeline.archive.contents import Payload, some_of
from selftrain.pipeline.archive.provenance import Provenance, read_provenance
from selftrain.pipeline.archive.readme import readme
from selftrain.pipeline.archive.requirements import pinned_requirements
from selftrain.pipeline.archive.sources import find_code
from selftrain.pipeline.archive.user_files import OwnFiles, own_files
from selftrain.pipeline.results.manifests import cube_folders, exhibits, stale_exhibit
from selftrain.pipeline.store.lock import locked

_BLOCK = 1 << 20
_WORTH_DEFLATING = 64e6  # bytes; larger files are floats, which deflate slowly and hardly shrink


class Packed(NamedTuple):
    experiments: list[str]
    warnings: list[str]
    left_out: list[str]


def write_archive(results: Path, out: Path, *, store: bool = False, force: bool = False) -> Packed:
    """Archive every published experiment. `out` appears whole or not at all."""
    if out.is_dir():
        raise UserError(f"{out}: is a folder. Name the file to write, such as {out / 'results.zip'}.")
    if os.path.lexists(out) and not force:
        raise _exists(out)
    if not cube_folders(results):
        raise UserError(f"{results}: holds no published cube to archive. Do `selftrain run` here first.")
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(results))
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EROFS):  # results that are read-only can be archived
                raise
        cubes = read_provenance(results)
        contents = Payload()
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="selftrain-")))
        payload = _payload(results, cubes, contents, store, scratch / "results")
        try:
            with replacing(out, os.replace if force else _rename_unless_taken) as new, new.open("xb") as file:
                _write_bag(file, payload)
        except OSError as error:
            if error.filename != str(out):
                raise
            raise UserError(
                f"{out}: cannot be written: {error.strerror}. Choose another place for it."
            ) from None
    return Packed(list(dict.fromkeys(cube.name for cube in cubes)), contents.warnings, contents.left_out)


def _payload(
    results: Path, cubes: list[Provenance], contents: Payload, store: bool, copy: Path
) -> dict[str, Path | bytes]:
    """Fill in `contents`, and return the archive's files. Those that are made anew go below `copy`."""
    warnings = contents.warnings
    warnings += [
        f"{c.folder}: the cube is partial; some of its trials are not computed yet."
        for c in cubes
        if c.partial
    ]
    own, redaction = own_files(results, cubes, warnings)
    if data := sorted({name for files in own.values() for name in files.data}):
        contents.left_out.append(f"the data, which a restored config looks for in {some_of(data)}")
    contents.left_out.append("logs and working files")
    contents.add_published(results)
    if store:
        contents.add_store(results)
    if not contents.groups:
        contents.left_out.append("the store")
    codes = find_code(results, cubes, warnings)
    sources = {folder: f"source/{code.digest}" for folder, code in codes.items()}
    specs = {
        exhibit: _restored_spec(redaction.value(manifest.read()["spec"]), own)
        for exhibit, manifest in exhibits(results).items()
        if not stale_exhibit(exhibit, results)
    }
    configs = config_files(cubes, {folder: files.settings for folder, files in own.items()}, specs, warnings)
    texts = configs | {
        "README.md": redaction.text(readme(cubes, sources, list(configs), contents)),
        "requirements.txt": pinned_requirements(cubes),
        "inputs.json": json.dumps({folder: files.data for folder, files in own.items()}, indent=2) + "\n",
    }
    payload: dict[str, Path | bytes] = {
        name: text.encode(errors="backslashreplace") for name, text in texts.items()
    }
    for folder, code in codes.items():
        payload |= {f"{sources[folder]}/{name}": content for name, content in code.files.items()}
    for files in own.values():
        payload |= files.code
    copied: dict[str, Path | bytes] = {**copies.published(results, contents.paths, own, redaction, copy)}
    for group in contents.groups:
        copied |= copies.stored(group, redaction, copy)
    payload |= {f"results/{name}": content for name, content in copied.items()}
    return payload


def _restored_spec(spec: dict[str, Any], own: dict[str, OwnFiles]) -> dict[str, Any]:
    """Where it picks a data set, that is named as the restored config names it."""
    moved = {old: new for name in spec["experiments"] for old, new in own[name].moved.items()}
    where = {
        name: with_texts(v, lambda text: moved.get(text, text)) for name, v in spec.get("where", {}).items()
    }
    return spec | {"where": where} if where else spec


def _write_bag(file: IO[bytes], payload: dict[str, Path | bytes]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        sums = {f"data/{name}": _add(archive, f"data/{name}", payload[name]) for name in sorted(payload)}
        total = sum(member.file_size for member in archive.infolist())
        for name, content in tag_files(sums, total).items():
            _add(archive, name, content)


def _add(archive: zipfile.ZipFile, name: str, content: Path | bytes) -> str:
    """Copy a member in blocks, and return the sum of exactly the bytes that were written."""
    member = zipfile.ZipInfo(name, max(time.localtime()[:6], (1980, 1, 1, 0, 0, 0)))
    digest = hashlib.sha256()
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


def _rename_unless_taken(temporary: Path, out: Path) -> None:
    try:
        os.link(temporary, out)  # unlike a rename, it fails if the name has been taken meanwhile
    except OSError:
        if os.path.lexists(out):
            raise _exists(out) from None
        os.replace(temporary, out)  # a file system without hard links


def _exists(out: Path) -> UserError:
    return UserError(f"{out}: already exists. Choose another name, or pass --force to overwrite it.")
