"""Compares an archive with its manifests, without unpacking it."""

import hashlib
from pathlib import Path

from selftrain.core.errors import UserError
from selftrain.pipeline.archive import bag
from selftrain.pipeline.archive.reader import DAMAGE, Archive, open_archive


def verify_archive(path: Path) -> int:
    """Return the number of files checked, or raise a UserError that names every faulty one."""
    with open_archive(path) as archive:
        check(archive)
        return len(archive.members) - 1  # nothing holds the tag manifest's sum


def check(archive: Archive) -> None:
    if faults := _faults(archive):
        lines = [f"  {bag.shown(name)}: {bag.shown(fault)}" for name, fault in sorted(faults.items())]
        raise UserError("\n".join([f"{archive.path}: is not intact.", *lines, "Use another copy of it."]))


def _faults(archive: Archive) -> dict[str, str]:
    faults = {name: f"refused ({reason})" for name, reason in archive.refused.items()}
    payload, tags = (_sums(archive, manifest, faults) for manifest in (bag.MANIFEST, bag.TAG_MANIFEST))
    for name in {*bag.TAG_FILES, *(payload or ()), *(tags or ())} - archive.members.keys():
        faults.setdefault(name, "missing")
    for name, member in archive.members.items():
        expected = payload if name.startswith("data/") else tags
        # Without its manifest, a file still has the zip's CRC to meet.
        listed = expected is not None and name != bag.TAG_MANIFEST
        if listed and name not in (expected or {}):
            faults.setdefault(name, "extra (in no manifest)")
            continue
        try:
            digest = hashlib.sha256()
            with archive.zipped.open(member) as file:
                while block := file.read(1 << 20):
                    digest.update(block)
        except DAMAGE as error:
            faults[name] = f"changed (the zip cannot give it back: {error})"
        else:
            if listed and expected and expected[name] != digest.hexdigest():
                faults.setdefault(name, "changed (its SHA-256 sum is not the manifest's)")
    return faults or _info_faults(archive)


def _sums(archive: Archive, manifest: str, faults: dict[str, str]) -> dict[str, str] | None:
    content = archive.tag_file(manifest)
    try:
        return None if content is None else bag.listed_sums(content)
    except ValueError as error:
        faults[manifest] = f"not a valid manifest ({error})"
        return None


def _info_faults(archive: Archive) -> dict[str, str]:
    info = archive.tag_file(bag.INFO) or b""
    sizes = [member.file_size for name, member in archive.members.items() if name.startswith("data/")]
    if not (bag.tag(info, bag.VERSION_TAG) or "").isdecimal():
        return {bag.INFO: f"has no valid {bag.VERSION_TAG}"}
    if bag.tag(info, "Payload-Oxum") != f"{sum(sizes)}.{len(sizes)}":
        return {bag.INFO: "its Payload-Oxum is not the payload's size"}
    return {}
