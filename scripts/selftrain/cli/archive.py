"""The commands `archive`, `verify`, `restore` and `merge`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from selftrain.core.errors import warn
from selftrain.core.files import read_record
from selftrain.core.text import size

ArchiveFile = Annotated[Path, typer.Argument(metavar="FILE", help="A zip that `selftrain archive` wrote.")]


def archive(
    out: Annotated[Path, typer.Argument(metavar="OUT.zip", help="The file to write.")],
    store: Annotated[
        bool, typer.Option("--store", help="Include the store, so that the sweep can be extended.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite OUT.zip if it exists.")] = False,
) -> None:
    """Pack ./results, with its config, source and requirements, into one checksummed zip."""
    from selftrain.pipeline.archive.pack import write_archive

    packed = write_archive(Path("results"), out, store=store, force=force)
    for warning in packed.warnings:
        warn(warning)
    print(f"Wrote {out} ({size(out.stat().st_size)}): {', '.join(packed.experiments)}.")
    print(f"Left out: {'; '.join(packed.left_out)}.")
    if not store:
        print("To be able to extend the sweep from the archive, pass --store.")


def verify(file: ArchiveFile) -> None:
    """Check an archive, and name every changed, missing or extra file."""
    from selftrain.pipeline.archive.verify import verify_archive

    print(f"{file} is intact: {verify_archive(file):,} files match their SHA-256 sums.")


def restore(
    file: ArchiveFile,
    to: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder that receives results/ and config.yaml.")
    ] = Path("."),
    force: Annotated[
        bool, typer.Option("--force", help="Replace files that exist. Those not by selftrain are set aside.")
    ] = False,
    trust: Annotated[
        bool, typer.Option("--trust", help="Let the archive's own Python run, also after an earlier restore.")
    ] = False,
) -> None:
    """Check an archive, then unpack it into ./results, with config.yaml beside it."""
    from selftrain.pipeline.archive.contents import some_of
    from selftrain.pipeline.archive.restore import restore_archive, untrusted_record
    from selftrain.pipeline.results.manifests import RESTORED

    if trust and not force and (record := untrusted_record(file, to)):
        record.unlink()
        print(f"{file} is restored already, and its code may now run.")
        return
    configs = restore_archive(file, to, force=force, trust=trust)
    print(f"Restored {', '.join(map(str, [to / 'results', *configs]))}.")
    inputs = read_record(to / "results" / RESTORED / "inputs.json").values()
    paths = sorted(
        {to / os.path.expanduser(name) for files in inputs if isinstance(files, dict) for name in files}
    )
    if absent := [str(path) for path in paths if not os.path.exists(path)]:
        print(f"To compute or export, first put the data back: {some_of(absent)}.")
    if untrusted_record(file, to):
        print(
            "The archive holds or names code, which will not run until you repeat this command with --trust."
        )
    print(f"{to / 'results' / RESTORED / 'README.md'} says how to redraw, check and extend these results.")


def merge(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="SOURCE...", help="Results folders, or archives made with --store."),
    ],
) -> None:
    """Check the stored units of others, and add those that ./results lacks. Changes no config and no cube."""
    from selftrain.pipeline.archive import merge as merging

    for merged in merging.merge(Path("results"), sources):
        added = ", ".join(f"{count:,} {stage}" for stage, count in merged.added.items())
        print(f"{merged.source}: added {added} units; {merged.known:,} were here already.")
        if merged.differing:
            warn(
                f"{merged.differing:,} trained units of {merged.source} differ from those here "
                "by over 1%, as another machine's rounding can cause. The ones here are kept."
            )
    print("`selftrain plan` shows what a config still needs.")
