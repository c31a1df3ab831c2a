"""What a round takes from its experiment: the files, the metric, the encoder and the algorithm."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from selftrain.core.batch import Batch
from selftrain.core.devices import on_device
from selftrain.core.errors import UserError
from selftrain.core.experiment import Experiment
from selftrain.core.files import Digests
from selftrain.io.dataset import Dataset
from selftrain.io.formats import ReadOptions
from selftrain.io.labeling.paths import LabelPaths, default_name
from selftrain.semi_supervised.algorithms.auto import Auto
from selftrain.semi_supervised.encoders.lookup import find_encoder
from selftrain.semi_supervised.models.class_options import shares_in_order
from selftrain.tasks.classification import preparation
from selftrain.tasks.classification.cell_setup import are_uneven
from selftrain.tasks.classification.data import as_learnt_from
from selftrain.tasks.classification.settings import ClassificationSettings as Cell


@dataclass(frozen=True)
class RoundSetup:
    experiment: Experiment[Cell]
    seed: int
    device: str
    digests: Digests
    embeddings: Path  # the store's folder for them
    pixels: Path  # a folder for decoded images, which may be deleted at any time

    @property
    def paths(self) -> LabelPaths:
        name = self.experiment.base.labels_file or default_name(self.experiment.name)
        return LabelPaths.of(self.experiment.folder / Path(name).expanduser())

    def read_options(self) -> ReadOptions:
        """The labels file need not exist yet."""
        experiment, base = self.experiment, self.experiment.base
        if len(experiment.values("dataset")) > 1 or base.dataset == "two_gaussians":
            raise UserError(f"{experiment.name} should have one `dataset`: the file or folder to label.")
        without_labels = replace(experiment, base=experiment.cell({"labels_file": None}))
        roles = preparation.input_files(without_labels, base.dataset)[0]
        if {path.resolve() for path in roles.values()} & {path.resolve() for path in self.paths}:
            raise UserError(
                f"{experiment.name} has a label file for its data. Set `labels_file` to a new name."
            )
        how = {name: getattr(base, name) for name in preparation.READING}
        return ReadOptions.of(roles | how | {"labels_file": self.paths.labels, "pixels_folder": self.pixels})

    def metric(self, data: Dataset) -> str:
        """As a run has it."""
        given = self.experiment.common.get("metric")
        own_counts = np.bincount(data.y[data.is_own_label]).tolist()
        is_balanced = given == "balanced_accuracy" if given else are_uneven(own_counts)
        return "balanced_accuracy" if is_balanced else "accuracy"

    def encoded(self, data: Dataset) -> Dataset:
        """Through any encoder, whose vectors a run then finds stored."""
        name = self.experiment.base.encoder
        if not name:
            return data
        encoder = find_encoder(name, self.experiment.folder, self.digests)
        preparation.check_encoder(encoder, data.kind, len(data.texts), f"encoder = {name}")

        def work(device: str, or_cpu: bool) -> Dataset:
            shared = {"encoder": encoder, "content": ""}
            return as_learnt_from(data, Batch(self.seed, range(1), device, shared, [], kept=self.embeddings))

        return on_device(self.device, work)

    def algorithm(self, data: Dataset) -> Auto:
        shares = self.experiment.base.class_shares
        if isinstance(shares, str):
            return Auto(class_shares=shares)
        if len(shares) != len(data.classes):  # some class is yet to be found
            return Auto()
        return Auto(class_shares=shares_in_order(shares, data.classes))
