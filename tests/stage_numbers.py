"""What each stage computes over every setting, to compare with what the first release computed."""

from pathlib import Path

from selftrain.batch import Batch, Cell
from selftrain.pipeline.config import load_config
from selftrain.pipeline.files import Digests
from selftrain.task import STAGES, get_task, load

RELEASE = Path(__file__).parent / "fixtures" / "release-0.1.0"
SERIALIZED = ("model", "size")  # a fitted model's bytes, which are judged by the scores that they give


def computed():
    """{"FUNCTION EXPERIMENT CELL ARRAY": values of shape (trials, …)}."""
    config, numbers = load_config([RELEASE / "every_setting.yaml"]), {}
    for experiment in config.experiments:
        task = get_task(experiment.task)
        experiment = task.prepare(experiment, RELEASE, Digests(RELEASE / "results"))
        for place, cell in enumerate(experiment.cells()):
            upstream = {}
            for stage, recipe in zip(STAGES, task.recipes(cell, experiment), strict=True):
                files = {role: experiment.files[name] for role, name in recipe.files.items()}
                cells = [Cell(recipe.own, dict(upstream))]
                batch = Batch(config.seed, range(experiment.trials), "cpu", recipe.shared, cells, files)
                upstream[stage] = {
                    name: array[0] for name, array in load(recipe.function)(batch).arrays.items()
                }
                for name in upstream[stage].keys() - SERIALIZED:
                    numbers[f"{recipe.function} {experiment.name} {place} {name}"] = upstream[stage][name]
    return numbers
