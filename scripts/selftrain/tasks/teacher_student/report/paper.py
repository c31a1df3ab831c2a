"""The `paper` and `paper-quick` studies."""

from functools import partial

from selftrain.report.studies import Cubes, Work
from selftrain.tasks.teacher_student.report import claims, figures, study

ROLES = study.ROLES


def prepare(cubes: Cubes, workers: int) -> Work:
    paper = study.PaperCubes(cubes, study.landscape(next(iter(cubes.values())), workers))
    return partial(claims.claims, paper), figures.figures(paper)
