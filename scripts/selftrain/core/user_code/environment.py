"""The environment variables that a user's code reads. Only their digests are ever stored."""

import os
import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from selftrain.core.files import fingerprint

READERS = frozenset({"environ", "getenv", "expandvars"})  # code without these names reads none
# Set by schedulers, shells, Snakemake and libraries. They say where a job runs, and differ between jobs.
_OF_THE_JOB = re.compile(
    r"(SLURM|SBATCH|SRUN|PBS|SGE|LSB|LSF|OMPI|PMIX?|OMP|KMP|SNAKEMAKE|SSH)_\w+"
    r"|\w+_(NUM_THREADS|MAX(IMUM)?_THREADS|VISIBLE_DEVICES)|CUDA_DEVICE_ORDER|GPU_DEVICE_ORDINAL"
    r"|TMPDIR|TEMPDIR|TMP|TEMP|JOB_ID|JOB_NAME|NSLOTS|NCPUS|HOSTNAME|SELFTRAIN_RUN"
    r"|PWD|OLDPWD|SHLVL|_|PYTHONPATH|HDF5_USE_FILE_LOCKING|JE_ARROW_MALLOC_CONF"
)
_GO_BETWEENS = ("get", "getenv", "__contains__", "setdefault", "pop", "expandvars")
_STANDARD = ("os", "posixpath", "collections.abc")


def digest(name: str, variables: Mapping[str, str] = os.environ) -> str:
    """Of a variable's value; "" if it is not set."""
    return fingerprint([name, variables[name]]) if name in variables else ""


def named(strings: Collection[str]) -> dict[str, str]:
    """The digests, as "$NAME", of the variables that strings name whole, as in `$NAME`, or by `PREFIX_`."""
    names = {*strings, *re.findall(r"\$\{?(\w+)", " ".join(strings))}
    stems = [text.removesuffix("{}") for text in strings]
    prefixes = tuple(stem for stem in stems if re.fullmatch(r"\w\w+_", stem))
    return {
        f"${name}": digest(name)
        for name in sorted(os.environ)
        if (name in names or name.startswith(prefixes)) and not _OF_THE_JOB.fullmatch(name)
    }


@contextmanager
def observed(modules: Collection[str], on_read: Callable[[str, str], None]) -> Iterator[None]:
    """Report each variable that code in the files `modules` asks for, with its digest as the block began.

    A copy of the whole environment asks for none. What the block sets is undone.
    """
    before, plain = dict(os.environ), type(os.environ)
    listed: dict[str, str] = {}

    class Observed(plain):  # type: ignore[misc, valid-type]
        def __iter__(self) -> Iterator[str]:
            for name in super().__iter__():
                listed[name] = name
                yield name

        def __getitem__(self, name: str) -> str:
            frame: Any = sys._getframe(1)
            while frame.f_globals.get("__name__") in _STANDARD and frame.f_code.co_name in _GO_BETWEENS:
                frame = frame.f_back
            is_asked = frame.f_code.co_filename in modules and listed.get(name) is not name
            if is_asked and not _OF_THE_JOB.fullmatch(name):
                on_read(name, digest(name, before))
            return super().__getitem__(name)

    os.environ.__class__ = Observed
    try:
        yield
    finally:
        os.environ.__class__ = plain
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
