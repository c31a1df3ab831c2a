"""The README inside an archive."""

from selftrain.pipeline.archive.bag import FORMAT_VERSION
from selftrain.pipeline.archive.contents import Payload
from selftrain.pipeline.archive.provenance import Provenance

_TEXT = """\
# A selftrain archive (format {version})

| Cube | Seed | Source |
|---|---|---|
{rows}

Each `results/EXPERIMENT/cube.nc` is NetCDF-4, and opens with `xarray.open_dataset` alone.
The archive holds no data. `inputs.json` says where to put any files back, from the folder of the restored
config, and gives their digests. One in `results/_data/` was a DataFrame, which `to_parquet` writes again.
Any code of the user's own is in `results/_code/`, and runs only if `restore` is given `--trust`.

Left out: {left_out}.

## Install the code that made it

In the folder of this README, in a new virtual environment:

    pip install -r requirements.txt{source}

## Use it

In an empty folder, where ARCHIVE.zip is the archive's path:

    selftrain verify ARCHIVE.zip     # without selftrain: unzip, then sha256sum -c manifest-sha256.txt
    selftrain restore ARCHIVE.zip    # writes results/ and {configs}
    selftrain report                 # redraws the figures from the cubes

To compute one trial again, first put any data back. Then, in Python:

    import selftrain, xarray
    cube = xarray.open_dataset("results/{first}/cube.nc")
    cell = cube.isel({{axis: 0 for axis in cube.status.dims if axis != "trial"}})
    trial = selftrain.replay(cell, trial=0)

{store}
"""
_WITH_STORE = (
    "The store is included: add values or trials to the config, and `selftrain run` computes only those."
)
_WITHOUT_STORE = "The store is not included, so `selftrain run` would compute every trial again."


def readme(cubes: list[Provenance], sources: dict[str, str], configs: list[str], contents: Payload) -> str:
    """`sources` gives the source's folder for each cube's folder."""
    rows = [f"| {cube.folder} | {cube.seed} | {sources.get(cube.folder, 'missing')} |" for cube in cubes]
    text = _TEXT.format(
        left_out="; ".join(contents.left_out),
        version=FORMAT_VERSION,
        rows="\n".join(rows),
        source=f" ./{next(iter(sources.values()))}" if sources else "",
        configs=", ".join(configs),
        first=cubes[0].folder,
        store=_WITH_STORE if contents.groups else _WITHOUT_STORE,
    )
    if contents.warnings:
        text += "\n## Warnings when it was written\n\n" + "".join(f"- {line}\n" for line in contents.warnings)
    return text
