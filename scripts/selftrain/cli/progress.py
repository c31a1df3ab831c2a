"""Shows how far a run has come: finished jobs from the scheduler, and batches from the jobs' files."""

import threading
import time
from collections.abc import Collection
from contextlib import suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from selftrain.core.text import duration
from selftrain.pipeline.jobs.launch import Launch
from selftrain.pipeline.plan.jobs import can_be_timed, seconds_left

SETTLING = 10.0  # seconds of a run that weigh as much as the estimates do, in judging this machine's pace


class Watcher:
    """A live bar on a terminal; elsewhere a line now and then, ever more rarely."""

    def __init__(self, launch: Launch, names: Collection[str], finished: list[str], console: Console) -> None:
        """`finished` is a list to which the scheduler adds, of these `names` of jobs."""
        self.launch, self.finished, self.console, self.site = launch, finished, console, launch.plan.site
        self.jobs = {name: job for name, job in launch.jobs.items() if name in names}
        self.timed = can_be_timed(self.jobs.values(), launch.plan)
        self.stopping, self.thread = threading.Event(), threading.Thread(target=self._watch, daemon=True)
        self.thread.start()

    def measure(self, elapsed: float) -> tuple[float, str]:
        """The share of the estimated work that is done, and the state of the run in words."""
        done = {name: self.jobs[name].seconds for name in self.finished[:]}
        for path in self.launch.work.glob("*.progress"):
            with suppress(OSError, ValueError):  # caught while being written
                done[path.stem] = float(path.read_text())
        share = sum(done.values()) / sum(job.seconds for job in self.jobs.values())
        text = f"{len(self.finished)}/{len(self.jobs)} jobs, {duration(elapsed)} elapsed"
        whole, left = (seconds_left(self.jobs, self.site.workers, state) for state in ({}, done))
        left *= (elapsed + SETTLING) / (max(whole - left, 0) + SETTLING)
        if self.timed and left > max(10, elapsed / 10):  # the last seconds cannot be foreseen
            text += f", about {duration(left)} left"
        return share, text

    def _watch(self) -> None:
        begun = time.monotonic()
        next_line = 5.0
        live = self.console.is_terminal
        columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
        with Progress(
            *columns,
            console=self.console,
            transient=True,
            disable=not live,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as bar:
            task = bar.add_task("starting", total=1)
            while not self.stopping.wait(10 if self.site.cluster else 0.5):
                with suppress(OSError):
                    self.launch.pass_on_warnings()
                    elapsed = time.monotonic() - begun
                    share, text = self.measure(elapsed)
                    bar.update(task, completed=share, description=text)
                    if not live and elapsed >= next_line:
                        self.console.print(f"{share:4.0%}  {text}")
                        next_line = elapsed + min(max(5, elapsed / 4), 600)

    def stop(self) -> None:
        self.stopping.set()
        self.thread.join()
