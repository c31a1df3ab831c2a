"""Charts as they are drawn."""

from selftrain.plots.render import render
from selftrain.plots.style import styled


def built(builders):
    """The charts of these builders, by name."""
    with styled():
        return {chart.name: chart for chart in (build() for build in builders)}


def figure_of(chart):
    with styled():
        return render(chart)
