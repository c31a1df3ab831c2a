"""Unpacks an archive: all of it or nothing, and only inside the target."""

import os
import re
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path

import bagit

from selftrain.core.errors import UserError, warn
from selftrain.core.files import file_digest, temporary_beside, write_json
from selftrain.core.text import size
from selftrain.io.cube_file import open_cube
from selftrain.pipeline.archive.bag import MANIFEST, TAG_FILES, shown
from selftrain.pipeline.archive.configs import migrate
from selftrain.pipeline.archive.inspection import runnable
from selftrain.pipeline.archive.reader import Archive, open_archive
from selftrain.pipeline.archive.verify import check
from selftrain.pipeline.config.trust import UNTRUSTED
from selftrain.pipeline.results.manifests import (
    CUBE,
    PARTIAL,
    PENDING,
    RESTORED,
    Manifest,
    cube_folders,
    exhibits,
    set_aside,
)
from selftrain.pipeline.store.index import checksum
from selftrain.pipeline.store.lock import locked
from selftrain.pipeline.store.parts import may_hold_pickles

_CONFIG = re.compile(r"config(-seed-\d+)?\.yaml")
_LOCK = Path("results", ".work", "lock")
_DISK_BLOCK = 4096


def restore_archive(path: Path, target: Path, *, force: bool = False, trust: bool = False) -> list[Path]:
    """Write `target`/results and the configs beside it, and return the configs' paths.

    Without `trust`, a record there keeps the archive's code from running, and its pickles are left out.
    """
    with open_archive(path) as archive:
        check_space(archive, target)  # first, because checking a huge archive takes long
        check(archive)
        places = {name: _place(archive, name) for name in archive.members if name.startswith("data/")}
        _check_target(target, [*places.values(), _record_of(archive)], force)
        try:
            _unpack(archive, target, places, force, trust)
        except OSError as error:
            raise UserError(
                f"{path}: cannot be restored into {target.absolute()}: {error.strerror or error}. "
                "Nothing has changed there. Choose another folder with --to."
            ) from None
    return [target / place for place in places.values() if len(place.parts) == 1]


def untrusted_record(path: Path, target: Path) -> Path | None:
    """The file that keeps this archive's code from running in `target`, if there is one."""
    with open_archive(path) as archive:
        record = target / _record_of(archive)
    return record if record.is_file() else None


def _record_of(archive: Archive) -> Path:
    return Path("results", UNTRUSTED, f"{checksum(archive.tag_file(MANIFEST) or b'')}.json")


def _place(archive: Archive, member: str) -> Path:
    """Where a payload file goes, relative to the target."""
    name = member.removeprefix("data/")
    if _CONFIG.fullmatch(name):
        return Path(name)
    if not name.startswith("results/"):
        return Path("results", RESTORED, name)
    parts = name.lower().split("/")
    if parts[1] in (".work", RESTORED, UNTRUSTED) or parts[-1] == PENDING:
        raise UserError(f"{archive.path}: holds {shown(member)}, which `selftrain archive` never writes.")
    return Path(name)


def check_space(archive: Archive, target: Path) -> None:
    # zipfile never gives more of a member than its declared size.
    needed = sum(member.file_size + _DISK_BLOCK for member in archive.members.values())
    results = target.absolute() / "results"
    free = shutil.disk_usage(next(path for path in (results, *results.parents) if path.exists())).free
    if needed > free:
        raise UserError(
            f"{archive.path}: unpacks to {size(needed)}, and {target.absolute()} has {size(free)} free. "
            "Free some space, or choose another disk with --to."
        )


def _check_target(target: Path, places: list[Path], force: bool) -> None:
    if os.path.lexists(target) and not target.is_dir():
        raise UserError(f"{target}: is not a folder. Choose another with --to.")
    files = {*places, _LOCK}
    folders = {parent for place in files for parent in place.parents[:-1]}
    for place in sorted(files | folders):
        path = target / place
        if path.is_symlink():
            raise UserError(
                f"{path}: is a symbolic link, and restoring never writes through one. "
                "Remove it, or choose another folder with --to."
            )
        if path.exists() and path.is_dir() != (place in folders):
            raise UserError(
                f"{path}: is in the way of a {'folder' if place in folders else 'file'} of that name. "
                "Move it away, or choose another folder with --to."
            )
    taken = [str(target / place) for place in places if (target / place).exists()]
    if taken and not force:
        taken.sort(key=lambda name: (RESTORED in name, UNTRUSTED in name, name))
        names = ", ".join(taken[:5]) + (f" and {len(taken) - 5:,} more" if len(taken) > 5 else "")
        raise UserError(
            f"Restoring would overwrite {names}.\nChoose another folder with --to, or pass --force."
        )


def _unpack(archive: Archive, target: Path, places: dict[str, Path], force: bool, trust: bool) -> None:
    # `tidy` unwinds in any case, but `undo` only on failure. Files go back while the lock is still held.
    with ExitStack() as undo_folders, ExitStack() as tidy, ExitStack() as undo:
        lock = target / _LOCK
        _make_folders(lock.parent, undo_folders)
        is_new = not lock.exists()
        tidy.enter_context(locked(target / "results"))
        if is_new:
            undo.callback(lock.unlink)
        # On the same disk as its destination, and under a name that the next run clears after a kill.
        staging = temporary_beside(lock.parent)
        tidy.callback(shutil.rmtree, staging, ignore_errors=True)
        _stage(archive, staging / "bag")
        for name in (name for name, place in places.items() if len(place.parts) == 1):
            migrate(staging / "bag" / name)
        _check_target(target, list(places.values()), force)  # it may have changed during a long unpacking
        record = target / _record_of(archive)
        if not trust:
            places = _without_pickles(places, staging / "bag")
            _distrust(archive, places, staging / "bag", record, undo)
        ours = _superseded(target, list(places.values()))
        for number, path in enumerate(sorted(ours)):
            shutil.move(path, staging / str(number))
            undo.callback(shutil.move, staging / str(number), path)
        for name, place in places.items():
            path = target / place
            new = staging / "bag" / name
            _make_folders(path.parent, undo)
            if path.exists():
                if file_digest(path) == file_digest(new):
                    continue
                undo.callback(_put_back, set_aside(path, target / "results"), path)
            undo.callback(path.unlink, missing_ok=True)
            shutil.move(new, path)
        if trust:
            record.unlink(missing_ok=True)
        undo.pop_all()
        undo_folders.pop_all()


def _without_pickles(places: dict[str, Path], bag: Path) -> dict[str, Path]:
    """Only earlier releases archived them. Any code of the user's own could load one from the store."""
    pickles = [name for name in places if name.endswith(".npz") and may_hold_pickles(bag / name)]
    if pickles:
        warn(
            f"Without --trust, the store's {len(pickles):,} parts that are pickles are left out. "
            "They are computed again when a new unit needs one."
        )
    return {name: place for name, place in places.items() if name not in pickles}


def _distrust(archive: Archive, places: dict[str, Path], bag: Path, record: Path, undo: ExitStack) -> None:
    """Write the record, if the archive needs one. It comes first, so no kill leaves code without it."""
    try:
        code_named = runnable(
            bag / "data", [bag / name for name, place in places.items() if len(place.parts) == 1]
        )
    except (UserError, ValueError) as error:
        raise UserError(
            f"{archive.path}: cannot be checked for code: {str(error).replace(f'{bag}/', '')}\n"
            "Nothing was restored. If you trust it, pass --trust."
        ) from None
    if code_named is not None and not record.exists():
        _make_folders(record.parent, undo)
        undo.callback(record.unlink, missing_ok=True)
        write_json(record, {"archive": os.path.abspath(archive.path), **code_named})


def _superseded(target: Path, places: list[Path]) -> set[Path]:
    """Our files that describe what the archive replaces, whether or not it has files of their names."""
    results = target / "results"
    folders = [target / place.parent for place in places if place.name == CUBE]
    study_manifests = [
        Manifest(folder / inner, kind)
        for folder in folders
        for inner in ("", PARTIAL)
        for kind in ("cube", "figures")
    ]
    study_manifests.append(Manifest(results, "report"))
    study_manifests += [
        manifest for manifest in exhibits(results).values() if manifest.path.relative_to(target) in places
    ]
    paths = {path for manifest in study_manifests for path in (*manifest.ours(), manifest.path)}
    paths |= {folder / PENDING for folder in folders}
    paths |= {target / place for place in places if place.parts[1:2] in ((RESTORED,), ("store",))}
    return {path for path in paths if path.is_file()}


def _put_back(kept: Path, path: Path) -> None:
    kept.rename(path)
    with suppress(OSError):
        os.removedirs(kept.parent)


def _make_folders(folder: Path, undo: ExitStack) -> None:
    if not folder.is_dir():
        _make_folders(folder.parent, undo)
        folder.mkdir(exist_ok=True)
        undo.callback(_remove_if_empty, folder)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _stage(archive: Archive, folder: Path) -> None:
    """Unpack the bag, and check what has reached the disk."""
    for name, member in archive.members.items():
        if name.startswith("data/") or name in TAG_FILES:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with archive.zipped.open(member) as reader, (folder / name).open("xb") as writer:
                shutil.copyfileobj(reader, writer, 1 << 20)
    try:
        bagit.Bag(str(folder)).validate()
        for cube in cube_folders(folder / "data" / "results"):
            open_cube(cube / CUBE).close()
    except (bagit.BagError, UserError, ValueError) as error:
        raise UserError(f"{archive.path}: {str(error).replace(f'{folder}/', '')}") from None
