"""All that the pipeline knows of a task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple

from selftrain.core.batch import Batch
from selftrain.core.experiment import Experiment, S

STAGES = ("generate", "initialize", "train")


class Recipe(NamedTuple):
    """How one stage of one cell is computed. With the code and the earlier stages, it is the unit's key.

    Where it `uses` a user's code, each mapping in `shared` and `own` holds arguments of that code, by name.
    """

    function: str  # "module:name" of a Callable[[Batch], Output]; its import closure is the stage's code
    shared: dict[str, Any]  # cells that agree in these can go in one batch
    own: dict[str, Any]
    uses: Mapping[str, str] = {}  # role -> "module:name" of more code, ours or the user's, loaded by name
    unkeyed: Mapping[str, Any] = {}  # joins `shared` in a batch, and must change no number
    limit: str = ""  # the setting in `own`, if any, that does nothing but stop the unit's `iterations`

    def limited_to(self, iterations: int | None) -> "Recipe":
        return self._replace(own=self.own | {self.limit: iterations}) if self.limit else self


class Runtime(NamedTuple):
    """What a process must load before it can compute a kind of unit. Local jobs inherit it ready."""

    preload: tuple[str, ...] = ()  # modules to import, and "module:function"s to call; none may start CUDA
    seconds: float = 0.0  # that this takes
    timed: bool = True  # whether its units' costs were fitted to measurements, and may be shown
    threaded: bool = False  # whether batches may run at once in threads, using the GPU through `on_gpu`
    triton: bool = False  # whether the cost is that of a Triton kernel
    alone: bool = False  # whether a user's code or data can make it fail, so that it shares no job
    gpus: int = 0  # that a user's code asks for in each job, and uses as it likes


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
    lanes: int = 1  # units that a GPU runs side by side; fewer take as long
    runtime: Runtime = Runtime()


@dataclass(frozen=True)
class Variable:
    """A variable of the cube, or what labels one of its dimensions."""

    long_name: str
    symbol: str = ""  # mathtext
    dims: tuple[str, ...] = ()  # after `trial`
    dtype: str = "float64"
    attrs: dict[str, Any] = field(default_factory=dict)
    note: str = ""  # makes it a flag: the cube holds not it, but this note, with {0} for each label flagged

    def attributes(self) -> dict[str, Any]:
        return {"long_name": self.long_name, **({"symbol": self.symbol} if self.symbol else {}), **self.attrs}


SELF_TRAINING_AXES = {
    "M": Variable("unlabeled samples M", "$M$"),
    "N": Variable("labeled samples N", "$N$"),
    "lam": Variable("weight of the labeled term λ", r"$\lambda$"),
    "delta_tilde": Variable("scale of the unlabeled inputs δ̃", r"$\tilde{\delta}$"),
}


@dataclass(frozen=True)
class Contents:
    """What an experiment's cube holds, beside `status`."""

    variables: list[str] | None  # arrays of the `train` stage; None for all, of which the first leads
    described: Mapping[str, Variable]  # the variables, and the dimensions that deserve words or a symbol
    metrics: Sequence[str] = ()  # the variables to plot, the headline one first
    labels: Mapping[str, list[Any]] = field(default_factory=dict)  # along the dimensions after `trial`
    constants: Sequence[dict[str, float]] = ()  # for each cell, what is the same in all its trials
    attrs: Mapping[str, Any] = field(default_factory=dict)
    fixed: Mapping[str, Any] = field(default_factory=dict)  # settings that become scalar coordinates
    later: Mapping[str, list[int]] = field(default_factory=dict)  # variables that old units lack, by cell


class Study(NamedTuple):
    """The claims that are judged from the experiments of `workflow/studies/NAME.yaml`, named NAME-ROLE."""

    title: str
    module: str  # has `ROLES`, and `prepare(cubes by role, cores)`, which gives the judge and the drawings


class Task(Generic[S]):
    """Importing a task must load neither torch, numba nor matplotlib, since every plan does it."""

    name: str
    settings: type[S]  # of one cell
    trials: int  # by default
    never_axes: frozenset[str] = frozenset()
    always_axes: tuple[str, ...] = ()  # the cube's last dimensions before `trial`, even with one value
    rules: tuple[str, ...] = ()  # the settings whose axes may hold both numbers and rules
    tunable = True  # whether trials are independent, as tuning on some and scoring on the others needs
    uses_gpu = True  # whether `device` can place its units on one
    paths: tuple[str, ...] = ()  # the settings that may name input files
    added: ClassVar[Mapping[str, Any]] = {}  # later settings, each with the value that is left out of keys
    section = "selftrain.report.general:section"  # (cube, summary) -> its findings, tables and figures
    retired: ClassVar[Mapping[str, str]] = {}  # former settings, each with what takes its place
    studies: ClassVar[Mapping[str, Study]] = {}

    def prepare(self, experiment: Experiment[S], digest: Callable[[Path], str]) -> Experiment[S]:
        """Find the input files, and settle the settings that depend on them."""
        return experiment

    def check(self, cell: S, experiment: Experiment[S]) -> list[str]:
        """Return warnings for the user, or raise a UserError that begins with the setting at fault."""
        return []

    def recipes(self, cell: S, experiment: Experiment[S]) -> dict[str, Recipe]:
        """A recipe for "train", after any for the earlier `STAGES`."""
        raise NotImplementedError

    def cost(self, stage: str, recipe: Recipe, gpu: bool) -> Cost:
        """What a unit costs on one core, or with `gpu` on a GPU if the stage can use one."""
        raise NotImplementedError

    def contents(self, experiment: Experiment[S], cells: list[S]) -> Contents:
        raise NotImplementedError

    def replay(self, batch: Batch) -> Any:
        """Run the `train` stage on a batch of one unit, and keep everything worth a look."""
        raise NotImplementedError
