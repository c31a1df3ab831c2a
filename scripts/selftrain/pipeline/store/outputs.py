"""What a user's code has been seen to write, of the files that its strings name.

    store/outputs/MODULE/CODE/ran            a job has run the code with the key CODE
    store/outputs/MODULE/CODE/NAME.json      it writes this file or folder, which had this digest in its keys

An output keeps that digest, whatever it holds later, so that writing a log outdates no unit.
"""

from pathlib import Path

from selftrain.core.files import fingerprint, read_record, write_bytes, write_json

OUTPUTS = "outputs"


class Outputs:
    """Those of one version of some code. Each is a `part` of what the string `name` names."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def of(cls, results: Path, module: str, key: str) -> "Outputs":
        return cls(results / "store" / OUTPUTS / fingerprint(module) / key)

    def digests(self) -> dict[str, dict[str, str]]:
        """By name and part. Code that has not run yet is expected to write what its earlier versions did."""
        digests: dict[str, dict[str, str]] = {}
        earlier = [] if (self.folder / "ran").exists() else list(self.folder.parent.glob("*/*.json"))
        for path in (*earlier, *self.folder.glob("*.json")):
            match read_record(path):
                case {"name": str(name), "part": str(part), "digest": str(digest)}:
                    digests.setdefault(name, {})[part] = digest if path.parent == self.folder else ""
        return digests

    def has(self, name: str, part: str) -> bool:
        return self._path(name, part).exists()

    def add(self, name: str, part: str, digest: str) -> None:
        if not self.has(name, part):
            write_json(self._path(name, part), {"name": name, "part": part, "digest": digest})

    def note_run(self) -> None:
        if not (self.folder / "ran").exists():
            write_bytes(self.folder / "ran", b"")

    def _path(self, name: str, part: str) -> Path:
        return self.folder / f"{fingerprint([name, part])}.json"
