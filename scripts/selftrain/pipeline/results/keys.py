"""The keys of published files. Planning imports this, so it loads nothing heavy."""

from pathlib import Path
from typing import Any

from selftrain.core.files import fingerprint
from selftrain.pipeline.config.locations import PROJECT
from selftrain.pipeline.config.tasks import built_in
from selftrain.pipeline.plan.source import Source
from selftrain.pipeline.results.manifests import Digest, Exhibit, shown

WRITING = "selftrain.pipeline.results.cube:write_cube"
DRAWING = "selftrain.report.experiment:describe"
EXHIBITING = {
    "figure": "selftrain.plots.configured.figure:draw",
    "tabulate": "selftrain.plots.configured.table:write",
}
ASSESSING = "selftrain.report.studies:assess"
RENDERING = "selftrain.report.page.render:render"


def _rule(name: str) -> str:
    """An edit to a rule makes its files again, as in any workflow."""
    return (PROJECT / "workflow" / "rules" / f"{name}.smk").read_text(encoding="utf-8")


def cube_key(layout: dict[str, Any], source: Source) -> str:
    """Its manifest also has the checksums of the cube's parts."""
    return fingerprint([layout, source.key(WRITING), _rule("aggregate")])


def drawing_code(source: Source) -> list[str]:
    return [source.key(function) for function in (DRAWING, *(task.section for task in built_in().values()))]


def reporting_code(source: Source) -> list[str]:
    studies = [study.module for task in built_in().values() for study in task.studies.values()]
    templates = [
        text.decode() for name, text in sorted(source.files.items()) if name.endswith((".html", ".css"))
    ]
    return [*map(source.key, (RENDERING, ASSESSING, *studies)), *templates]


def figures_key(cube_digest: str, source: Source) -> str:
    return fingerprint([cube_digest, drawing_code(source), _rule("plot")])


def exhibit_key(exhibit: Exhibit, spec: dict[str, Any], cube_digests: dict[str, str], source: Source) -> str:
    return fingerprint([spec, cube_digests, source.key(EXHIBITING[exhibit.rule]), _rule(exhibit.rule)])


def report_key(results: Path, source: Source, digest: Digest) -> str:
    return fingerprint([shown(results, digest), reporting_code(source), _rule("report")])
