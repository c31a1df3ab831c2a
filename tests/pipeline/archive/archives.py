"""Ways to look at archives, and to damage them."""

import hashlib
import warnings
import zipfile
from pathlib import Path

FIXTURES = Path(__file__).parents[2] / "fixtures" / "format-1"


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(path, files, extra=()):
    with zipfile.ZipFile(path, "w") as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of duplicate names
        for name, content in (*files.items(), *extra):
            archive.writestr(name, content)
    return path


def resealed(files):
    """The same files with correct sums, so that only what they say can be at fault."""

    def manifest(names):
        return "".join(f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in names).encode()

    files = dict(files)
    payload = [name for name in files if name.startswith("data/")]
    oxum = f"Payload-Oxum: {sum(len(files[name]) for name in payload)}.{len(payload)}\n".encode()
    info = [line for line in files["bag-info.txt"].splitlines(True) if b"Oxum" not in line]
    files["bag-info.txt"] = b"".join([*info, oxum])
    files["manifest-sha256.txt"] = manifest(payload)
    files["tagmanifest-sha256.txt"] = manifest(files.keys() - {*payload, "tagmanifest-sha256.txt"})
    return files


def tree(folder):
    """Every name below a folder, with each file's content."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }
