"""The tables of other statistical programs: Weka's ARFF, Stata's and libsvm's. A library reads each."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from selftrain.core.errors import UserError, first_line
from selftrain.io import limits
from selftrain.io.columns.frames import Table
from selftrain.io.formats import ReadOptions
from selftrain.io.label_words import only_label
from selftrain.io.parts import Log
from selftrain.io.tables.in_memory import open_frame
from selftrain.io.tables.sheet import Sheet, column_names
from selftrain.io.text_file import read_text

_DATE = re.compile(r"""^(\s*@attribute\s+('[^']*'|"[^"]*"|\S+)\s+)date\b.*""", re.IGNORECASE | re.MULTILINE)


@contextmanager
def _as_format(path: Path, name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (UserError, MemoryError):
        raise
    except Exception as error:  # A damaged file can make a parser raise nearly anything.
        raise UserError(f"{path} cannot be read as {name}: {first_line(error)}") from None


def open_arff(path: Path, reading: ReadOptions, log: Log, like: Table | None) -> Sheet:
    import arff

    # The library has no dates, and the schema reads them from text.
    text = _DATE.sub(r"\1string", "\n".join(re.split(r"\r\n?|\n", read_text(path, reading.encoding))))
    with _as_format(path, "ARFF"):
        width = len(arff.loads(text, return_type=arff.DENSE_GEN)["attributes"])  # which reads no row
        limits.check_table(text.count("\n") - width, width, path)
        content = arff.loads(text)
    names = column_names([name for name, _ in content["attributes"]], str(path))
    frame = pd.DataFrame(content["data"], columns=names)
    for name, (_, kind) in zip(names, content["attributes"], strict=True):
        if isinstance(kind, list) and all(re.fullmatch("0|-?[1-9][0-9]{0,8}", code or "") for code in kind):
            frame[name] = frame[name].astype("Int64").astype("category")  # or it would be read as a number
    return open_frame(frame, str(path), reading)


def open_stata(path: Path, reading: ReadOptions, log: Log, like: Table | None) -> Sheet:
    """A value's label takes its place."""
    limits.BYTES.check(path.stat().st_size, path)
    with _as_format(path, "a Stata file"):
        frame = pd.read_stata(path)
    limits.check_table(len(frame), len(frame.columns), path)
    return open_frame(frame, str(path), reading)


def open_libsvm(path: Path, reading: ReadOptions, log: Log, like: Table | None) -> Sheet:
    """The column of index 3 is feature_3. An index that the training file never used is dropped."""
    from sklearn.datasets import load_svmlight_file

    lines = "\n".join(read_text(path, reading.encoding).splitlines())
    with _as_format(path, "libsvm's lines"):
        x, lists = load_svmlight_file(io.BytesIO(lines.encode()), multilabel=True, zero_based=True)
    used, columns = np.unique(x.indices, return_inverse=True)
    limits.check_table(x.shape[0], len(used), path)
    values = np.zeros((x.shape[0], len(used)))
    values[np.repeat(np.arange(x.shape[0]), np.diff(x.indptr)), columns] = x.data
    frame = pd.DataFrame(values, columns=[f"feature_{index}" for index in used], copy=False)
    target = like.target if like else reading.target
    if like:
        frame = frame.reindex(columns=[name for name in like.names if name != target], fill_value=0.0)
    labels = [only_label(list(each), f"{path}, row {row}") for row, each in enumerate(lists, 1)]
    return open_frame(pd.concat([frame, pd.Series(labels, name=target, dtype=float)], axis=1), str(path))
