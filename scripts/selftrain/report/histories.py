"""A metric against the iteration."""

import xarray as xr

from selftrain.report import cubes, labels, panels, scales, style
from selftrain.report.curves import spread_note
from selftrain.report.saving import Plot
from selftrain.report.summary import as_table, diverged_share, is_skewed, statistics
from selftrain.report.views import View


def history(cube: xr.Dataset, summary: xr.Dataset, view: View, name: str) -> Plot:
    metric = cube[name].attrs["history_of"]
    # Only the cells that are drawn are read: all the histories of a large sweep may not fit in memory.
    found = statistics(cubes.measured(view.select(cube), name))
    table = found[["mean", "sd", "count", "median", "q25", "q75"]].to_dataframe(
        dim_order=[*cubes.axes(cube), "iteration"]
    )
    counts = as_table(view.select(summary)[["trials", "trials_computed", "trials_diverged"]])
    table = table.reset_index().merge(counts, on=cubes.axes(cube))
    # A cell with no values keeps its first row, which carries its diverged count.
    table = table[table["mean"].notna() | (table["iteration"] == table["iteration"].min())]
    table = scales.with_band(table, non_negative=not (found["min"] < 0).any())
    diverged = bool(table["trials_diverged"].any())
    notes = [spread_note(table), "A trial that has stopped keeps its last value."]
    if diverged:
        notes.append("Diverged trials are left out of the curves: the strips show their share.")
    notes += view.omissions(cube)

    key = panels.colour_key(cube, view)
    figure, grid = panels.grid(cube, view, table, notes, strips=diverged, margin=panels.key_width(key))
    for panel in grid:
        panel.axes.sharey(grid[0].axes)
        _draw(panel, view, panels.colours(cube, view))
        panels.explain_if_empty(panel.axes, panel.points)
        scales.scale_setting(panel.axes, table["iteration"].unique())
    scales.scale_metric(grid[0].axes, table)
    panels.label_edges(grid, "Iteration", labels.quantity(cube, metric, 2.0))
    panels.add_key(figure, key)
    subject = f"{'Median' if is_skewed(table) else 'Mean'} {cubes.words(cube, metric)} during training."
    return Plot(name, panels.caption(cube, [subject, *notes]), figure, table)


def _draw(panel: panels.Panel, view: View, colours: dict[object, style.Colour]) -> None:
    hue = view.roles.get("hue")
    for place, (value, colour) in enumerate(colours.items()):
        series = panel.points if hue is None else panel.points[panel.points[hue] == value]
        if series["mean"].notna().any():
            x, low, high = series["iteration"], series["band_low"], series["band_high"]
            panel.axes.fill_between(x, low, high, color=colour, alpha=0.16, linewidth=0)
            panel.axes.plot(x, series["centre"], color=colour, linestyle=panels.dashes(view, colour))
        if panel.strip and series["trials_computed"].iloc[0]:
            share = diverged_share(series).iloc[0]
            panel.strip.bar(place, share, width=0.2, color=colour, edgecolor=colour)
            panel.strip.text(place + 0.14, 0.05, cubes.percent(share), fontsize=6.5)
    if panel.strip:
        panel.strip.set(xlim=(-0.25, len(colours) - 0.1), xticks=[])
