"""The user's own part in the cubes: code, which an archive holds, and data, which it only names."""

import ast
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from selftrain.core import syntax as code
from selftrain.core.errors import UserError
from selftrain.core.mappings import texts_in, with_texts
from selftrain.core.user_code import loader
from selftrain.core.user_code.paths import portable
from selftrain.pipeline.archive.provenance import Provenance
from selftrain.pipeline.archive.redaction import Redaction, is_outside
from selftrain.pipeline.config.tasks import built_in
from selftrain.pipeline.plan.source import digest_of, files_below
from selftrain.pipeline.results.manifests import OWN_CODE, snapshot_name
from selftrain.pipeline.store.outputs import Outputs


class OwnFiles(NamedTuple):
    """Paths start from the folder that holds `results`, as those of the restored config do."""

    settings: dict[str, Any]
    code: dict[str, bytes]
    data: dict[str, str]  # digests
    moved: dict[str, str]  # the config's input files, by the names that the archive's cube has for them
    attrs: dict[str, Any]  # the cube's attributes that say where these are, as the archive has them


def own_files(
    results: Path, cubes: list[Provenance], warnings: list[str]
) -> tuple[dict[str, OwnFiles], Redaction]:
    """Those of each cube, by its folder, and what has been done to their paths."""
    modules = {cube.folder: _modules(results, cube, warnings) for cube in cubes}
    data = [name for cube in cubes for name in (*cube.inputs, *cube.user_inputs, *cube.user_files)]
    spelled = [text for cube in cubes for text in (*texts_in(cube.settings), *cube.inputs)]
    spelled += [text for files in modules.values() for source in files.values() for text in _strings(source)]
    code_folders = {Path(os.path.abspath(_code_folder(results, cube))) for cube in cubes}
    redaction = Redaction(results.absolute().parent, data, spelled, code_folders)
    own = {cube.folder: _of_cube(results, cube, modules[cube.folder], redaction, warnings) for cube in cubes}
    return own, redaction


def _of_cube(
    results: Path, cube: Provenance, modules: dict[str, bytes], redaction: Redaction, warnings: list[str]
) -> OwnFiles:
    config_folder = cube.config_folder
    if is_outside(f"{config_folder}/x"):
        config_folder = os.path.normpath(portable(f"{config_folder}/"))
    inputs = redaction.value(cube.inputs)
    settings = redaction.value(cube.settings)
    if is_outside(f"{cube.settings.get('code_folder', '.')}/x"):
        del settings["code_folder"]
    attrs = {"settings": dict(settings), "config_folder": config_folder}
    attrs["user_inputs"] = {redaction.name(name): digest for name, digest in cube.user_inputs.items()}
    attrs["user_files"] = {redaction.name(name): digest for name, digest in cube.user_files.items()}
    moved = {
        name: name if config_folder == "." else os.path.normpath(os.path.join(config_folder, name))
        for name in inputs
    }
    task = built_in().get(settings["task"])
    for name in settings.keys() & (task.paths if task else ["depends_on"]):  # an earlier release had fewer
        settings[name] = with_texts(settings[name], lambda text: moved.get(text, text))
    data = {moved[name]: digest for name, digest in inputs.items()}

    redacted = _redacted(cube, modules, redaction, warnings)
    folder = f"results/{OWN_CODE}/{digest_of(redacted)}"
    if redacted:
        settings["code_folder"] = folder
    if redacted != modules:
        attrs["user_source"] = digest_of(redacted)
    outputs = _digests_of_outputs(results, cube)
    named = {name: digest for name, digest in cube.user_inputs.items() if digest not in outputs}
    for old, digest in (named | cube.user_files).items():
        name = redaction.name(old)
        is_included = name == old and not is_outside(name) and snapshot_name(name) in redacted
        if digest and not name.startswith("$") and not is_included:
            data[os.path.normpath(name if name.startswith(("./", "~/")) else f"{folder}/{name}")] = digest
    return OwnFiles(
        settings, {f"{folder}/{name}": text for name, text in redacted.items()}, data, moved, attrs
    )


def _digests_of_outputs(results: Path, cube: Provenance) -> set[str]:
    """A log that was there before the code first ran is in its keys, but need not be put back."""
    digests: set[str] = set()
    for reference, key in cube.user_code.items():
        for parts in Outputs.of(results, reference.partition(":")[0], key).digests().values():
            digests.update(parts.values())
    return digests


def _redacted(
    cube: Provenance, modules: dict[str, bytes], redaction: Redaction, warnings: list[str]
) -> dict[str, bytes]:
    names = {
        snapshot_name(name): snapshot_name(redaction.name(name))
        for name in cube.user_files
        if is_outside(name)
    }
    redacted = {}
    for old, source in modules.items():
        name = names.get(old, old)
        text = source.decode(errors="surrogateescape")
        redacted[name] = redaction.text(text).encode(errors="surrogateescape")
        if redacted[name] != source:
            warnings.append(f"{cube.folder}: the archive's copy of {name} has other paths in place of yours.")
    return redacted


def _strings(source: bytes) -> Iterator[str]:
    with suppress(UserError):
        yield from code.words(source, "").strings
        for node in ast.walk(ast.parse(source)):  # also those that only a script would reach
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value


def _code_folder(results: Path, cube: Provenance) -> Path:
    return results.parent / cube.config_folder / os.path.expanduser(cube.settings.get("code_folder", ""))


def _modules(results: Path, cube: Provenance, warnings: list[str]) -> dict[str, bytes]:
    """The copy that the run kept, or else the code as it is now."""
    if cube.user_source:
        kept = files_below(results / OWN_CODE / cube.user_source)
        kept = {name: text for name, text in kept.items() if name.endswith(".py")}
        if digest_of(kept) == cube.user_source:
            return kept
    modules: dict[str, bytes] = {}
    for reference, key in cube.user_code.items():
        try:
            own = loader.find(reference, _code_folder(results, cube))
        except UserError as error:
            warnings.append(f"{cube.folder}: the code of {reference} is NOT in the archive: {error}")
            continue
        modules |= {name: path.read_bytes() for name, path in own.files.items()}
        if not own.files:
            warnings.append(
                f"{cube.folder}: {reference} is from an installed package, which is not archived."
            )
        elif own.key != key or cube.user_files:
            warnings.append(
                f"{cube.folder}: {reference} is archived as it is now, which may not be as it ran."
            )
    return modules
