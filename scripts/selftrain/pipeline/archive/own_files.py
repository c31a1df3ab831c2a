"""The user's own part in a cube: code, which an archive holds, and data, which it only names."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from selftrain.core import own_code
from selftrain.core.errors import UserError
from selftrain.pipeline.archive.provenance import Provenance
from selftrain.pipeline.config.tasks import built_in
from selftrain.pipeline.planning.source import digest_of, files_below
from selftrain.pipeline.publishing.stamps import OWN_CODE


class OwnFiles(NamedTuple):
    """Paths start from the folder that holds `results`, as those of the restored config do."""

    settings: dict[str, Any]
    code: dict[str, bytes]
    data: dict[str, str]  # SHA-256 sums


def own_files(results: Path, cube: Provenance, warnings: list[str]) -> OwnFiles:
    def moved(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(moved, value))
        stays = value not in cube.inputs or cube.config_folder == "." or value.startswith("~")
        return value if stays else os.path.normpath(os.path.join(cube.config_folder, value))

    task = built_in().get(cube.settings["task"])
    paths = cube.settings.keys() & (task.paths if task else ())  # an earlier release had fewer
    settings = cube.settings | {name: moved(cube.settings[name]) for name in paths}
    data = {moved(name): digest for name, digest in cube.inputs.items()}
    modules = _modules(results, cube, warnings)
    folder = f"results/{OWN_CODE}/{digest_of(modules)}"
    if modules:
        settings["code_folder"] = folder
    for name, digest in cube.user_files.items():
        if digest and not name.endswith(".py"):
            data[os.path.normpath(name if name.startswith("./") else os.path.join(folder, name))] = digest
    return OwnFiles(settings, {f"{folder}/{name}": text for name, text in modules.items()}, data)


def _modules(results: Path, cube: Provenance, warnings: list[str]) -> dict[str, bytes]:
    """The copy that the run kept, or else the code as it is now."""
    if cube.user_source:
        kept = files_below(results / OWN_CODE / cube.user_source)
        if (
            digest_of(kept := {name: text for name, text in kept.items() if name.endswith(".py")})
            == cube.user_source
        ):
            return kept
    modules: dict[str, bytes] = {}
    for reference, key in cube.user_code.items():
        try:
            code = own_code.find(
                reference, results.parent / cube.config_folder / cube.settings.get("code_folder", "")
            )
        except UserError as error:
            warnings.append(f"{cube.folder}: the code of {reference} is NOT in the archive: {error}")
            continue
        modules |= {name: path.read_bytes() for name, path in code.files.items()}
        if not code.files:
            warnings.append(
                f"{cube.folder}: {reference} is from an installed package, which is not archived."
            )
        elif code.key != key or cube.user_files:
            warnings.append(
                f"{cube.folder}: {reference} is archived as it is now, which may not be as it ran."
            )
    return modules
