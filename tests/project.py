"""A folder in which tests use the real `snakemake` and `selftrain` commands."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import forked
import in_process
import xarray as xr
import yaml

from selftrain.pipeline.config.yaml_file import read

ROOT = Path(__file__).resolve().parents[1]
TINY = {
    "d": 6,
    "K": 2,
    "M": [0, 40],
    "N": 30,
    "init": "near_truth",
    "max_iterations": 15,
    "trials": 3,
}

NO_FIGURES = ("--until", "aggregate")  # figures take most of a tiny run's time


def units(generate=0, initialize=0, train=0):
    return {"generate": generate, "initialize": initialize, "train": train}


def heed_interrupts():
    """For `preexec_fn`: where the tests run in the background, their processes would ignore SIGINT."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


class Project:
    def __init__(self, folder, checkout=ROOT):
        self.folder, self.checkout = Path(folder), checkout
        self.folder.mkdir(parents=True, exist_ok=True)
        self.results = self.folder / "results"

    def with_own_code(self):
        """Run from a copy of the checkout, which the test may edit."""
        self.checkout = self.folder / "checkout"
        for name in ("scripts", "workflow", "envs"):
            shutil.copytree(ROOT / name, self.checkout / name)
        shutil.copy(ROOT / "Snakefile", self.checkout)
        return self

    @property
    def env(self):
        paths = str(self.checkout / "scripts"), os.environ.get("PYTHONPATH")
        return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}

    def write(self, experiments=None, **top):
        """Write config.yaml. The default is one tiny experiment, `a`."""
        document = {"device": "cpu", **top, "experiments": experiments or {"a": TINY}}
        (self.folder / "config.yaml").write_text(yaml.safe_dump(document, sort_keys=False), encoding="utf-8")
        return self

    def call(self, *words, ok=True, own_traceback=False, cold=False, **options):
        """`python -m WORDS`. If `cold`, in a new interpreter, and with any `options` for `subprocess.run`."""
        words = list(map(str, words))
        if cold:
            options |= {"cwd": self.folder, "env": self.env, "capture_output": True, "text": True}
            done = subprocess.run([sys.executable, "-m", *words], timeout=600, **options)
        else:
            done = forked.run(words, self.folder, self.env)
        done.text = done.stdout + done.stderr
        assert (done.returncode == 0) == ok, done.text
        assert own_traceback or "Traceback" not in done.text, done.text
        return done

    def selftrain(self, *words, **options):
        return self.call("selftrain", *words, **options)

    def snakemake(self, *words, **options):
        return self.call("snakemake", "--snakefile", self.checkout / "Snakefile", *words, **options)

    def command(self, *words):
        """As `selftrain` for any command but `run`, in this process. A refusal is raised."""
        return in_process.command(self.folder, *words)

    def finish(self, only=in_process.TO_CUBE):
        """Do the config's jobs in this process, for a test that starts from their results."""
        top = read(self.folder / "config.yaml")
        with chdir(self.folder):
            in_process.run(self.folder, top.pop("experiments"), only=only, **top)
        return self

    def pending(self, *words):
        if self.checkout == ROOT:
            return in_process.pending(self.folder, *words)
        return json.loads(self.selftrain("plan", "--json", *words).stdout)["total"]

    def parts(self, stage="*"):
        return sorted(self.results.glob(f"store/{stage}/*/*.npz"))

    def written(self, action):
        """The units in the parts that `action` wrote, counted from the files themselves."""

        def state():
            return {(part, part.stat().st_ino, part.stat().st_mtime_ns) for part in self.parts()}

        before = state()
        self.last = action()
        counts = units()
        for part, *_ in state() - before:
            start, stop = map(int, re.match(r"(\d+)-(\d+)", part.name).groups())
            counts[part.parents[1].name] += (stop - start) * len(
                (part.parent / "keys.txt").read_text().split()
            )
        return counts

    def computed(self, *words):
        """Run Snakemake, and count the units that it computed."""
        return self.written(lambda: self.snakemake("--cores", 2, *words))

    def cube(self, name="a"):
        return xr.load_dataset(self.results / name / "cube.nc")
