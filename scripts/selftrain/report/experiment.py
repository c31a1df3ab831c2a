"""Everything that is said and drawn about one cube."""

import json
from collections.abc import Callable
from pathlib import Path

import xarray as xr

from selftrain.io.csv_file import write_csv
from selftrain.plots.files import save_all
from selftrain.plots.fonts import provide_for
from selftrain.plots.previews import Previews
from selftrain.plots.style import styled
from selftrain.report import general
from selftrain.report.sections import Narrative, Section
from selftrain.stats import cubes
from selftrain.stats.axis_names import without_clashes
from selftrain.stats.summary import as_table, summarize

SMALL = 20e6  # bytes; a larger cube is read a variable at a time, whenever one is needed


def describe(
    cube: xr.Dataset,
    folder: Path,
    section: Callable[[xr.Dataset, xr.Dataset], Section] = general.section,
    workers: int = 1,
    previews: Previews | None = None,
) -> Narrative:
    """Write the tables and figures/ into the existing `folder`, and return what is said."""
    opened = cube
    cube = without_clashes(cubes.given(cube))
    cube = cube.compute() if cube.nbytes < SMALL else cube
    summary = summarize(cube)
    write_csv(as_table(summary), folder / "summary.csv")
    with styled():
        words = [cube.attrs.get("title", ""), *cube.variables]
        words += [text for axis in cube.indexes.values() if axis.dtype.kind == "O" for text in axis]
        lacking = provide_for("".join(map(str, words)))
        content = section(cube, summary)
        opened.close()  # each process that needs the file then opens it for itself
        save_all(content.figures, folder / "figures", workers, previews)
    for name, table in content.tables.items():
        write_csv(table, folder / f"{name}.csv")
    for name, record in content.records.items():
        strict = json.loads(json.dumps(record), parse_constant=lambda _: None)  # JSON has no NaN
        (folder / f"{name}.json").write_text(json.dumps(strict, indent=2) + "\n")
    return Narrative.of(vars(content + Section(warnings=lacking)))
