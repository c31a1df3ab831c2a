"""The protocol through which the pipeline knows a task, and the registry of tasks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple

from selftrain.core.batch import Batch
from selftrain.core.experiment import Experiment, S

STAGES = ("generate", "initialize", "train")

TASKS = {
    "classification": "selftrain.tasks.classification.task:Classification",
    "teacher_student": "selftrain.tasks.teacher_student.task:TeacherStudent",
}


class Recipe(NamedTuple):
    """How one stage of one cell is computed. With the code and the earlier stages, it is the unit's key."""

    function: str  # "module:name" of a Callable[[Batch], Output]; its import closure is the stage's code
    shared: dict[str, Any]  # cells that agree in these and in `files` can go in one batch
    own: dict[str, Any]
    files: Mapping[str, str] = {}  # role -> a name in `Experiment.files`; its content is in the key


class Runtime(NamedTuple):
    """What a process must load before it can compute a kind of unit. Local jobs inherit it ready."""

    preload: tuple[str, ...] = ()  # modules to import, and "module:function"s to call; none may start CUDA
    seconds: float = 0.0  # that this takes
    timed: bool = True  # whether its units' costs were fitted to measurements, and may be shown
    threaded: bool = False  # whether batches may run at once in threads, using the card through `on_card`
    triton: bool = False  # whether the cost is that of a Triton kernel


class Cost(NamedTuple):
    """A rough estimate for one unit. It sizes jobs, and never changes a result."""

    seconds: float
    memory: float  # bytes that a trial needs; the cells of a batch share them
    disk: float  # bytes
    gpu: bool = False  # whether the unit uses a GPU when offered one
    block: int = 1  # trials are cheapest in aligned blocks of this many
    overhead: float = 0  # bytes that a job needs however many trials it holds, such as a data set
    working: float = 0  # bytes that each unit of a batch needs, beyond its results
    setup: float = 0  # seconds that a trial needs on the host; the cells of a batch share them
    opening: float = 0  # seconds that a job needs however many trials it holds
    lanes: int = 1  # units that a card runs side by side; fewer take as long
    runtime: Runtime = Runtime()


@dataclass(frozen=True)
class Variable:
    """A variable of the cube, or what labels one of its dimensions."""

    long_name: str
    symbol: str = ""  # mathtext
    dims: tuple[str, ...] = ()  # after `trial`
    dtype: str = "float64"
    attrs: dict[str, Any] = field(default_factory=dict)

    def attributes(self) -> dict[str, Any]:
        return {"long_name": self.long_name, **({"symbol": self.symbol} if self.symbol else {}), **self.attrs}


class Task(Generic[S]):
    """All that the pipeline asks of a task. Importing one must load neither torch nor numba."""

    settings: type[S]  # one cell
    trials: ClassVar[int]  # by default
    never_axes: ClassVar[frozenset[str]]
    described: ClassVar[dict[str, Variable]]  # the variables, and the dimensions that deserve a symbol

    def prepare(
        self, experiment: Experiment[S], folder: Path, digest: Callable[[Path], str]
    ) -> Experiment[S]:
        """Find the input files under `folder`, and settle the settings that depend on them."""
        return experiment

    def refusal(self, cell: S, experiment: Experiment[S]) -> str | None:
        """Why the cell cannot run, beginning with the name of the setting at fault."""
        raise NotImplementedError

    def cautions(self, cell: S, experiment: Experiment[S]) -> list[str]:
        """What the user should know before trusting the cell."""
        raise NotImplementedError

    def recipes(self, cell: S, experiment: Experiment[S]) -> tuple[Recipe, Recipe, Recipe]:
        """One recipe for each of `STAGES`."""
        raise NotImplementedError

    def cost(self, stage: str, recipe: Recipe, gpu: bool) -> Cost:
        """What a unit costs on one core, or with `gpu` on a card if the stage can use one."""
        raise NotImplementedError

    def variables(self, experiment: Experiment[S]) -> list[str]:
        """The arrays of the `train` stage that go in the cube, but for `status`."""
        raise NotImplementedError

    def attributes(self, experiment: Experiment[S]) -> dict[str, Any]:
        """Attributes for the cube. `metrics` names the variables to plot, the headline one first."""
        raise NotImplementedError

    def constants(self, cell: S, experiment: Experiment[S]) -> dict[str, float]:
        """The cube's variables that are the same in all of a cell's trials."""
        raise NotImplementedError

    def labels(self, experiment: Experiment[S]) -> dict[str, list[Any]]:
        """The coordinates of the dimensions after `trial`."""
        raise NotImplementedError

    def replay(self, batch: Batch) -> Any:
        """Run the `train` stage on a batch of one unit, and keep everything worth a look."""
        raise NotImplementedError


def load(reference: str) -> Any:
    """The object that "module:name" refers to."""
    module, name = reference.split(":")
    return getattr(import_module(module), name)


@cache
def get_task(name: str) -> Task[Any]:
    return load(TASKS[name])()
