"""Opens an archive, and sorts its members into those that are safe to read and those that are not."""

import stat
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from selftrain.core.errors import UserError
from selftrain.pipeline.archive.bag import FORMAT_VERSION, INFO, TAG_FILES, VERSION_TAG, is_safe, tag

# What zipfile raises on damaged bytes. RuntimeError covers encryption and features that it lacks.
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, OverflowError)
MAX_TAG_BYTES = 256_000_000  # a manifest of over a million files
MAX_NAME = 1000


class Archive:
    """`members` and `refused` are by name inside the bag."""

    def __init__(self, path: Path, zipped: zipfile.ZipFile) -> None:
        self.path, self.zipped = path, zipped
        self.members: dict[str, zipfile.ZipInfo] = {}
        self.refused: dict[str, str] = {}
        files = [member for member in zipped.infolist() if not member.orig_filename.endswith("/")]
        top = _top_folder([member.orig_filename for member in files])
        names = [member.orig_filename.removeprefix(top) for member in files]
        counts = Counter(names)
        folders = {str(parent) for name in names for parent in PurePosixPath(name[:MAX_NAME]).parents}
        for name, member in zip(names, files, strict=True):
            if refusal := _refusal(name, member):
                self.refused[name] = refusal
            elif counts[name] > 1 or name in folders:
                self.refused[name] = "the name occurs more than once"
            else:
                self.members[name] = member

    def tag_file(self, name: str) -> bytes | None:
        """The content, or None if it is missing or damaged."""
        try:
            with self.zipped.open(self.members[name]) as file:
                return file.read(MAX_TAG_BYTES)
        except (KeyError, *DAMAGE):
            return None


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    """Refuses a file that is no archive, or whose format is newer than this release's."""
    if not path.is_file():
        raise UserError(f"{path}: no such file. Name a zip that `selftrain archive` wrote.")
    with path.open("rb") as file:
        begins_as_zip = file.read(4) == b"PK\x03\x04"
        try:
            zipped = zipfile.ZipFile(file)
        except DAMAGE:
            if begins_as_zip:
                raise UserError(
                    f"{path}: is truncated or damaged: the zip's table of contents cannot be read. "
                    "Copy or download it again."
                ) from None
            raise UserError(f"{path}: is not a zip file. Name one that `selftrain archive` wrote.") from None
        with zipped:
            archive = Archive(path, zipped)
            _check_version(archive)
            yield archive


def _check_version(archive: Archive) -> None:
    version = tag(archive.tag_file(INFO) or b"", VERSION_TAG)
    if version is None and not any(name.startswith("data/results/") for name in archive.members):
        raise UserError(f"{archive.path}: is a zip, but not one that `selftrain archive` wrote.")
    if version and version.isdecimal() and float(version) > FORMAT_VERSION:
        raise UserError(
            f"{archive.path}: has archive format {version[:20]}, which is newer than this release reads "
            f"(up to {FORMAT_VERSION}). Upgrade selftrain."
        )


def _top_folder(names: list[str]) -> str:
    """A bag that was unpacked and zipped again often lies in one folder."""
    top = names[0].partition("/")[0] if names else ""
    shared = is_safe(top) and top != "data" and all(name.startswith(f"{top}/") for name in names)
    return f"{top}/" if shared else ""


def _refusal(name: str, member: zipfile.ZipInfo) -> str | None:
    if not is_safe(name):
        return "the name could lead outside the target"
    if len(name) > MAX_NAME:
        return "the name is too long"
    if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG):
        return "a link or special file"
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "compressed by a method that cannot be unpacked in bounded memory"
    if name == "fetch.txt":
        return "an archive holds all its files, and nothing is downloaded"
    if name in TAG_FILES and member.file_size > MAX_TAG_BYTES:
        return "too large for a tag file"
    return None
