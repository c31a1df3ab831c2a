"""The archive format: its version, its names, and its tag files."""

import re
import tempfile
from datetime import date
from pathlib import Path

import bagit

FORMAT_VERSION = 1
VERSION_TAG = "Selftrain-Archive-Version"

DECLARATION = "bagit.txt"
INFO = "bag-info.txt"
MANIFEST = "manifest-sha256.txt"
TAG_MANIFEST = "tagmanifest-sha256.txt"
TAG_FILES = (DECLARATION, INFO, MANIFEST, TAG_MANIFEST)

_DECLARED = "BagIt-Version: 0.97\nTag-File-Character-Encoding: UTF-8\n"
# Backslashes and drive letters leave the folder on Windows; the rest would not survive a manifest's lines.
_UNSAFE = re.compile(r"[\\\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]|%0[AD]|^[A-Za-z]:|\s$")


def is_safe(name: str) -> bool:
    """Whether a name stays inside the bag on every system, and can be listed in a manifest."""
    return not _UNSAFE.search(name) and all(part not in ("", ".", "..") for part in name.split("/"))


def shown(name: str) -> str:
    """A name that cannot send control codes to a terminal."""
    return name if name.isprintable() else ascii(name)


def tag_files(sums: dict[str, str], total_bytes: int) -> dict[str, bytes]:
    """The files that make a bag of a payload with these SHA-256 sums.

    `bagit.make_bag` would need a copy of the payload in one folder, and a store can fill most of a disk.
    """
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, DECLARATION).write_text(_DECLARED)
        Path(folder, MANIFEST).write_bytes(
            "".join(f"{sums[name]}  {name}\n" for name in sorted(sums)).encode()
        )
        bag = bagit.Bag(folder)
        bag.info = {
            "Bag-Software-Agent": "selftrain",
            "Bagging-Date": date.today().isoformat(),
            "Payload-Oxum": f"{total_bytes}.{len(sums)}",
            VERSION_TAG: str(FORMAT_VERSION),
        }
        bag.save()
        return {name: Path(folder, name).read_bytes() for name in TAG_FILES}


def listed_sums(manifest: bytes) -> dict[str, str]:
    """The SHA-256 sums in a manifest, by name. Raises ValueError."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, DECLARATION).write_text(_DECLARED)
        Path(folder, MANIFEST).write_bytes(manifest)
        try:
            return {name: sums["sha256"].lower() for name, sums in bagit.Bag(folder).entries.items()}
        except bagit.BagError as error:
            raise ValueError(
                str(error).replace(f' in manifest "{Path(folder, MANIFEST)}"', "").removeprefix(f"{folder}: ")
            ) from None


def tag(info: bytes, name: str) -> str | None:
    """One value of bag-info.txt, which can be read even if the rest of that file is damaged."""
    match = re.search(rf"^{name}:[ \t]*(\S+)", info.decode(errors="replace"), re.MULTILINE)
    return match[1] if match else None
