"""Charts as they are drawn."""

from selftrain.plots.render import render
from selftrain.plots.style import styled


def built(builders):
    """The charts of these builders, by name."""
    with styled():
        return {chart.name: chart for build in builders if (chart := build())}


def figure_of(chart):
    with styled():
        return render(chart)
