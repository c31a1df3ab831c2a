"""One cell of an experiment, with what follows from its data, its model and its algorithm."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from selftrain.core.experiment import Experiment
from selftrain.semi_supervised import sizes
from selftrain.semi_supervised.models import names
from selftrain.semi_supervised.models.class_options import shares_in_order
from selftrain.semi_supervised.neural.options import resolved, split_options
from selftrain.tasks.classification import resolution
from selftrain.tasks.classification.metadata import DataSummary
from selftrain.tasks.classification.preparation import GAUSSIANS, InputMetadata, checked_options
from selftrain.tasks.classification.settings import ClassificationSettings as Cell

if TYPE_CHECKING:
    from selftrain.semi_supervised.base import Algorithm

IMBALANCED = 1.5  # the largest class against the smallest


def is_imbalanced(experiment: Experiment[Cell]) -> bool:
    data = experiment.metadata.data.values()
    return any(are_uneven(each.counts if each.own_counts is None else each.own_counts) for each in data)


def are_uneven(counts: list[int]) -> bool:
    """Judged on the data's own labels, so that no round of labeling changes the metric."""
    return any(counts) and max(counts) >= IMBALANCED * min(filter(None, counts))


class Setup:
    """`N` and `M` are the numbers of rows that the cell gets, and `asked` those that it asks for."""

    def __init__(self, cell: Cell, experiment: Experiment[Cell]) -> None:
        self.cell, self.experiment = cell, experiment
        self.inputs: InputMetadata = experiment.metadata
        self.summary: DataSummary = self.inputs.data[cell.dataset]
        self.is_drawn = self.summary is GAUSSIANS
        self.estimator = self.inputs.estimator(cell.algorithm)
        self.asked = resolution.labels_for(cell.N, self.summary), int(cell.M)
        self.N, self.M = self._within_its_data(*self.asked)

        self.model = self.estimator.own_model or cell.model
        if self.model == "auto":
            self.model = resolution.default_model(experiment, cell.dataset)
        self.uses_torch = self.inputs.uses_torch(self.model)

    def _within_its_data(self, N: int, M: int) -> tuple[int, int]:
        """Cut to what its data set has, if a larger one of the experiment has that many."""
        if len(self.inputs.data) == 1 or self.is_drawn:
            return N, M
        experiment, data = self.experiment, self.inputs.data.values()
        if any(resolution.most_labeled(experiment, other) >= N for other in data):
            N = min(N, max(resolution.most_labeled(experiment, self.summary), 1))
        if any(resolution.most_unlabeled(experiment, other) >= M for other in data):
            M = min(M, resolution.most_unlabeled(experiment, self.summary))
        return N, M

    @property
    def held_out(self) -> int:
        """The test rows that a trial takes out of the labeled ones, or draws."""
        test_size = self.cell.test_size
        if self.is_drawn:
            return sizes.GAUSSIAN_TEST if test_size < 1 else int(test_size)
        return 0 if self.summary.test else self.summary.test_rows(test_size)

    @cached_property
    def model_options(self) -> dict[str, Any]:
        options = self.cell.model_options
        if self.model in names.NEURAL:
            options = resolved(self.model, options, self.estimator.network_defaults)
        metric = self.experiment.common.get("metric")
        is_balanced = metric == "balanced_accuracy" if metric else is_imbalanced(self.experiment)
        return self.estimator.choose_model(self.model, options, balanced=is_balanced)[1]

    @property
    def network_defaults(self) -> dict[str, Any]:
        """The algorithm's, for a user's module. A built-in network has them in its `model_options`."""
        if not self.uses_torch or self.model in names.NEURAL:
            return {}
        return dict(self.estimator.network_defaults)

    @cached_property
    def algorithm(self) -> "Algorithm":
        """With its settings as it reads them. A `lam` of None stands for equal weights on all rows."""
        cell = self.cell
        settings = vars(cell) | checked_options(self.estimator, cell.algorithm_options)
        if self.M == 0 or cell.lam in ("proportional", self.N / (self.N + self.M)):
            settings["lam"] = None
        if isinstance(cell.class_shares, dict):
            settings["class_shares"] = shares_in_order(cell.class_shares, self.summary.classes)
        if signature := self.inputs.signatures.get(cell.algorithm):
            has_threshold = signature.is_class and cell.threshold is not None
            offered = {"threshold": cell.threshold} if has_threshold else {}
            settings["options"] = signature.options_among(offered | cell.algorithm_options)
        return self.estimator.from_settings(settings)

    @property
    def rounds(self) -> int:
        return self.cell.max_iterations if "max_iterations" in self.estimator.setting_names() else 1

    @property
    def counts_epochs(self) -> bool:
        return self.estimator.counts_epochs and self.uses_torch

    @property
    def history(self) -> int:
        """The last iteration of its history, or 0 for none."""
        if not self.cell.history:
            return 0
        return split_options(self.model_options)[0]["epochs"] if self.counts_epochs else self.rounds

    @property
    def known_shares(self) -> list[float] | None:
        """The pool's class shares, if the config gives them in one way."""
        given = [rule for rule in self.experiment.values("class_shares") if isinstance(rule, dict)]
        return shares_in_order(given[0], self.summary.classes) if len(given) == 1 else None
