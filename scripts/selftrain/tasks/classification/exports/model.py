"""An export, ready to be applied. Format 1 has no schema.json, so its schema is pieced together.

Formats 1 and 2 have no unusual.joblib.
"""

import json
import os
import re
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from selftrain.core.errors import UserError, first_line
from selftrain.io.columns.column import Column
from selftrain.io.columns.frames import Table
from selftrain.io.schema import Schema
from selftrain.io.tables.assembly import NUMBER_OR_DATE
from selftrain.semi_supervised.features import CHUNK
from selftrain.semi_supervised.models.estimators import log_probabilities, predictions
from selftrain.semi_supervised.unusual import UnusualRows

FORMAT = 3
SCHEMA, UNUSUAL = "schema.json", "unusual.joblib"


def write_schema(
    folder: Path,
    schema: Schema,
    classes: list[Any],
    spellings: list[str],
    id: str | None,
    encoder: dict[str, Any] | None,
) -> None:
    record = {
        "format": FORMAT,
        "classes": classes,
        "spellings": spellings,
        "id": id,
        "encoder": encoder,
        **asdict(schema),
    }
    (folder / SCHEMA).write_text(json.dumps(record, indent=1) + "\n")


class Export:
    def __init__(self, path: Path) -> None:
        """`path` is the export's folder, or the model's file in it."""
        folder = path.parent if path.is_file() else path
        file = path if path.suffix in (".joblib", ".pt2") and path.is_file() else None
        file = file or next((f for f in (folder / "model.joblib", folder / "model.pt2") if f.is_file()), None)
        if file is None:
            raise UserError(
                f"{path} is no export: it has no model.joblib or model.pt2. `selftrain export` writes one."
            )
        try:
            self._load(folder, folder / "model.pt2" if file.name == "preprocessing.joblib" else file)
        except (UserError, MemoryError):
            raise
        except Exception as error:  # A damaged pickle can raise nearly anything.
            raise UserError(
                f"{path} cannot be loaded ({type(error).__name__}: {first_line(error)}). It is damaged, or "
                "needs the library versions and any module of yours that its README.md names."
            ) from None

    def _load(self, folder: Path, file: Path) -> None:
        record = json.loads((folder / SCHEMA).read_bytes()) if (folder / SCHEMA).exists() else {}
        if record.get("format", 1) > FORMAT:
            raise UserError(
                f"{folder} is an export of format {record['format']}. Upgrade selftrain to use it."
            )
        self._program: Callable[[Any], Any] | None = None
        if file.suffix == ".pt2":
            import torch

            self._program = torch.export.load(file).module()
            preprocessing = folder / "preprocessing.joblib"
            steps = joblib.load(preprocessing) if preprocessing.exists() else None
            self.classes = json.loads((folder / "classes.json").read_bytes())
        else:
            sys.path.append(os.getcwd())  # for classes of the user's own
            pipeline = joblib.load(file)
            steps, self._estimator = pipeline[0], pipeline[-1]
            self.classes = record.get("classes") or self._estimator.classes_.tolist()
        # The earlier steps clean a DataFrame, which the reader has done already.
        self._transformer = steps[-1] if isinstance(steps, Pipeline) else steps
        self.spellings: list[str] = record.get("spellings") or [*map(str, self.classes)]
        self.encoder: dict[str, Any] | None = record.get("encoder")
        self.embedder = steps[-2].func if self.encoder and steps is not None else None
        self.unusual = UnusualRows(**joblib.load(folder / UNUSUAL)) if (folder / UNUSUAL).exists() else None
        self.id: str | None = record.get("id")
        if record:
            table = record["table"] and Table.of(record["table"])
            self.schema = Schema(record["kind"], tuple(record["shape"]), record["bits"], table)
        else:
            self.schema = _pieced_together(folder, steps)

    def apply(self, x: pd.DataFrame | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's position in `classes`, and its probabilities (rows, classes)."""
        labels = np.zeros(len(x), int)
        probabilities = np.zeros((len(x), len(self.classes)), np.float32)
        size = max(1, min(4096, CHUNK // int(np.prod(x.shape[1:])) // (16 if self._program else 1)))
        position = {name: index for index, name in enumerate(self.classes)}
        for part in (slice(start, start + size) for start in range(0, len(x), size)):
            rows = x[part]
            if self._transformer is not None:
                if isinstance(rows, np.ndarray):
                    flat = rows.reshape(len(rows), -1).astype(np.float32)
                else:
                    flat = rows
                rows = self._transformer.transform(flat).astype(np.float32)
            if self._program:
                import torch

                with torch.no_grad():
                    probabilities[part] = self._program(torch.from_numpy(rows)).softmax(1).numpy()
                labels[part] = probabilities[part].argmax(axis=1)
                continue
            try:
                known = [position[name] for name in self._estimator.classes_.tolist()]
                probabilities[part, known] = np.exp(log_probabilities(self._estimator, rows))
                labels[part] = [position[name] for name in predictions(self._estimator, rows).tolist()]
            except ValueError as error:
                raise UserError(f"The model could not predict: {error}") from error
        return labels, probabilities


def _pieced_together(folder: Path, steps: Any) -> Schema:
    if isinstance(steps, Pipeline):
        if record := getattr(getattr(steps[0], "func", None), "record", None):  # a model without its folder
            return Schema("table", table=Table.of(record))
        (_, _, numeric), (_, encoding, categorical) = steps[-1].transformers_[:2]
        columns = [Column(name, NUMBER_OR_DATE, truths=True) for name in numeric]
        for name, known in zip(categorical, encoding[0].categories_ if categorical else (), strict=True):
            columns.append(Column(name, "category", categories=[c for c in known if isinstance(c, str)]))
        return Schema("table", table=Table([column.name for column in columns], "", columns=columns))
    readme = (folder / "README.md").read_text("utf-8") if (folder / "README.md").exists() else ""
    if images := re.search(r"(?:of images \(|uint8 array \(rows, )(\d+), (\d+), (\d+)\)", readme):
        return Schema("images", tuple(map(int, images.groups())), bits=16)
    return Schema("vectors", (steps.n_features_in_,))
