"""What a path holds, told by names alone. Planning imports this, so it loads neither NumPy nor pandas."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from selftrain.core.files import walk

if TYPE_CHECKING:
    from selftrain.io.tables.sheet import Sheet

IDX_IMAGES = re.compile(r"(?P<part>.*)images(?P<mark>[-._])idx3(?P<rest>[-._]ubyte)?(\.gz)?", re.IGNORECASE)
CIFAR_BATCH = re.compile(r"(data_batch_\d+|test_batch)(\.bin)?")
_UCI = (".data", ".all-data", ".train", ".test", ".tra", ".tes", ".trn", ".tst")
FORMATS = {
    "text": (".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", *_UCI),
    "parquet": (".parquet", ".pq"),
    "xlsx": (".xlsx", ".xlsm"),
    "json": (".json", ".jsonl", ".ndjson", ".json.gz", ".jsonl.gz", ".ndjson.gz"),
    "arff": (".arff", ".arff.gz"),
    "stata": (".dta",),
    "libsvm": (".libsvm", ".svm", ".svmlight", ".libsvm.gz", ".svm.gz", ".svmlight.gz"),
    "numpy": (".npz", ".npy"),
    "pickle": (".pickle", ".pkl"),
    "idx": ("ubyte", "ubyte.gz", ".idx", ".idx.gz"),
    "archive": (".zip", ".tar", ".tar.gz", ".tgz"),
}
KINDS = ("number", "category", "date", "text")
TABLES = ("text", "parquet", "xlsx", "json", "arff", "stata", "libsvm", "texts")
TEXT_ENDING = ".txt"  # of the files in a folder of texts
# Pillow knows these, but has no decoder, or runs another program on them.
_NO_PICTURES = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}


@dataclass(frozen=True)
class ReadOptions:
    """The settings that decide how data is read."""

    dataset: "Path | Sheet | Literal['digits']" = "digits"
    unlabeled: Path | None = None
    test: Path | None = None
    target: str = "label"
    id: str | None = None
    ignore: tuple[str, ...] = ()
    minus_one: str = "auto"  # the label −1 is "unlabeled" or a "class"; "auto" refuses where that is unclear
    decimal: str = "auto"  # or "." or ","
    encoding: str = "auto"  # or the name of a codec
    header: bool | Literal["auto"] = "auto"
    date_order: str = "auto"  # or "dmy", "mdy" or "ymd"
    types: tuple[tuple[str, str], ...] = ()  # columns, each with one of KINDS
    groups: str | None = None  # a column that is read for the split, and is no feature
    time: str | None = None  # likewise, unless `types` names it
    labels_file: Path | None = None  # of `selftrain label`
    pixels_folder: Path | None = None  # where decoded images are kept for the next reading
    merge_labels: bool = False  # whether labels that differ only in spelling are one class, however common

    @classmethod
    def of(cls, settings: dict[str, Any]) -> Self:
        """From settings as a config or JSON holds them."""
        types = settings.get("types", "auto")
        pairs = () if types == "auto" else tuple(sorted(types.items()))
        tuples: dict[str, Any] = {"ignore": tuple(settings.get("ignore", ())), "types": pairs}
        return cls(**settings | tuples)


def companions(path: Path) -> list[Path]:
    """The files, other than `path` and the contents of a folder, that reading `path` opens."""
    if not path.is_file():
        return []
    other = cifar_names(path) if CIFAR_BATCH.fullmatch(path.name) else idx_labels(path) or array_labels(path)
    return [other] if other else []


def format_of(path: Path) -> str | None:
    """A key of FORMATS, or "cifar", "images" or "texts"; None if the name does not tell."""
    if cifar_batches(path):
        return "cifar"
    if idx_images(path):
        return "idx"
    if path.is_dir():
        return "parquet" if parquet_parts(path) else _folder_format(path)
    name = path.name.lower()
    known = next((kind for kind, endings in FORMATS.items() if name.endswith(endings)), None)
    if known or name.endswith(".gz"):
        return known or "text"
    return "images" if path.suffix.lower() in picture_formats() else None


def _folder_format(folder: Path) -> str:
    """Pictures often come with a text each, so texts must outnumber them well."""
    endings = [Path(name).suffix.lower() for name in islice(walk(folder), 5000)]
    pictures = sum(ending in picture_formats() for ending in endings)
    return "texts" if endings.count(TEXT_ENDING) > 3 * pictures else "images"


@cache
def picture_formats() -> dict[str, str]:
    """Pillow's name of each format that it can open, by the file's ending."""
    from PIL import Image

    formats = Image.registered_extensions().items()
    return {ending: name for ending, name in formats if name in Image.OPEN and name not in _NO_PICTURES}


def parquet_parts(folder: Path) -> list[Path]:
    """The files of a folder as Spark and Dask write it; none if it holds anything else."""
    parts = []
    for name in walk(folder):
        if not any(part.startswith((".", "_")) and "=" not in part for part in Path(name).parts):
            if not name.lower().endswith(FORMATS["parquet"]):
                return []
            parts.append(folder / name)
    return parts


def array_labels(inputs: Path) -> Path | None:
    """For a lone matrix: y_train.npy beside X_train.npz, or NAME_labels.npy beside NAME.npz."""
    renamed = re.sub(r"(?<![A-Za-z])[Xx](?![A-Za-z])", "y", inputs.stem)
    names = [f"{inputs.stem}_labels", *([renamed] if renamed != inputs.stem else [])]
    beside = (inputs.with_name(f"{name}.npy") for name in names if inputs.suffix.lower() in FORMATS["numpy"])
    return next((path for path in beside if path.is_file()), None)


def idx_images(path: Path) -> list[Path]:
    """The IDX images files that `path` is or holds; of a file and its gzipped copy, only the first."""
    files = {file for file in _entries(path) if IDX_IMAGES.fullmatch(file.name) and file.is_file()}
    return sorted(file for file in files if file.suffix != ".gz" or file.with_suffix("") not in files)


def idx_labels(images: Path) -> Path | None:
    """The labels file beside an IDX images file, plain or gzipped, if there is one."""
    match = IDX_IMAGES.fullmatch(images.name)
    if not match:
        return None
    name = f"{match['part']}labels{match['mark']}idx1{match['rest'] or ''}"
    candidates = images.with_name(name), images.with_name(f"{name}.gz")
    return next(filter(Path.is_file, candidates), None)


def cifar_batches(path: Path) -> list[Path]:
    """The CIFAR-10 batches that `path` is or holds, also inside the folder that the download unpacks to."""
    for folder in (path, path / "cifar-10-batches-py", path / "cifar-10-batches-bin"):
        files = [file for file in _entries(folder) if CIFAR_BATCH.fullmatch(file.name) and file.is_file()]
        if files:
            return sorted([file for file in files if file.suffix == ".bin"] or files)
    return []


def cifar_names(batch: Path) -> Path | None:
    """The file of class names beside a CIFAR-10 batch, if there is one."""
    names = batch.with_name("batches.meta.txt" if batch.suffix == ".bin" else "batches.meta")
    return names if names.is_file() else None


def _entries(path: Path) -> list[Path]:
    return [entry for entry in path.iterdir() if not entry.name.startswith(".")] if path.is_dir() else [path]
