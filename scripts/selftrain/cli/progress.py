"""Shows how far a run has come, from the files that its jobs leave."""

import os
import threading
import time
from contextlib import suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from selftrain.messages import duration
from selftrain.pipeline.workflow import Request, Run


def measure(run: Run) -> tuple[float, int]:
    """The share of the estimated work that is done, and the number of finished jobs."""
    names, seconds, finished = set(os.listdir(run.work)), 0.0, 0
    for name, job in run.jobs.items():
        if f"{name}.done" in names:
            seconds, finished = seconds + job["seconds"], finished + 1
        elif f"{name}.progress" in names:
            with suppress(ValueError):  # caught while being written
                seconds += float((run.work / f"{name}.progress").read_text())
    return seconds / sum(job["seconds"] for job in run.jobs.values()), finished


class Watcher(threading.Thread):
    """A live bar on a terminal; elsewhere a line now and then, ever more rarely."""

    def __init__(self, request: Request, console: Console) -> None:
        super().__init__(daemon=True)
        self.request, self.console = request, console
        self.stopping = threading.Event()

    def run(self) -> None:
        while not ((run := self.request.run) and run.started):
            if self.stopping.wait(0.1):
                return
        begun, next_line = time.monotonic(), 5.0
        interval = 10 if run.plan and run.plan.site.cluster else 0.5
        columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
        live = self.console.is_terminal
        with Progress(
            *columns,
            console=self.console,
            transient=True,
            disable=not live,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as bar:
            task = bar.add_task("starting", total=1)
            while not self.stopping.wait(interval):
                with suppress(OSError):
                    share, finished = measure(run)
                    elapsed = time.monotonic() - begun
                    left = (
                        f"about {duration(elapsed * (1 - share) / share)} left"
                        if share
                        else "estimating time left"
                    )
                    text = f"{finished}/{len(run.jobs)} jobs, {duration(elapsed)} elapsed, {left}"
                    bar.update(task, completed=share, description=text)
                    if not live and elapsed >= next_line:
                        self.console.print(f"{share:4.0%}  {text}")
                        next_line = elapsed + min(max(5, elapsed / 4), 600)

    def stop(self) -> None:
        self.stopping.set()
        self.join()
