"""One run's hold on the results folder: its lock, its work lists, its warm processes and its failures."""

import shutil
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack

from selftrain.core.errors import explain
from selftrain.core.files import check_writable
from selftrain.core.task import STAGES
from selftrain.pipeline.jobs.__main__ import WARM_ADDRESS
from selftrain.pipeline.jobs.warm import WarmStart
from selftrain.pipeline.jobs.watchdog import MARK, start_watchdog
from selftrain.pipeline.jobs.worklists import write_code, write_work
from selftrain.pipeline.plan.jobs import job_table
from selftrain.pipeline.plan.planner import Plan
from selftrain.pipeline.store.index import KEPT, scan
from selftrain.pipeline.store.lock import locked

_KILLED = (
    "The job was killed or crashed, most often for lack of memory. "
    "Run with fewer --cores, lower the sizes, or give the job more memory."
)
MOST_FAILURES = 5


class Launch:
    """It writes nothing until it is opened."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.jobs = job_table(plan)
        self.name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        self.work, self.logs = plan.results / ".work" / self.name, plan.results / "logs" / self.name
        self.say: Callable[[str], None] = lambda line: print(line, file=sys.stderr)
        self.shown: set[str] = set()  # the jobs' warnings
        self.held: ExitStack | None = None  # the lock, once it is open
        self.warm_start: WarmStart | None = None
        self.watchdog: subprocess.Popen[bytes] | None = None

    def open(self, jobs: Collection[str]) -> None:
        """Take the folder, write the work lists, and start loading what these of the jobs need."""
        if self.held:
            return
        self.held = ExitStack()
        self.held.enter_context(locked(self.plan.results))
        self.say(self.plan.announcement(jobs))
        for message in self.plan.warnings():
            self.say(f"warning: {message}")
        if "generate" in self.plan.replaced:
            self._drop_embeddings()
        due = {name: job for name, job in self.jobs.items() if name in jobs}
        write_code(self.plan, self.work)
        if self.plan.site.warm:
            preloads = [job.preload for job in due.values()]
            self.warm_start = WarmStart(self.work / "code", preloads, {MARK: self.name})
        write_work(self.plan, due, self.work)
        if not self.plan.site.cluster:  # whose jobs are the scheduler's
            self.watchdog = start_watchdog(self.name)

    def _drop_embeddings(self) -> None:
        """Remove the vectors of the config's encoders. Their folders' names begin with the digest."""
        for layout in self.plan.cubes.values():
            if digest := layout["attrs"].get("encoder"):
                for folder in (self.plan.results / "store" / KEPT).glob(f"{digest}*"):
                    shutil.rmtree(folder)

    def environment(self, job: str) -> dict[str, str]:
        """The variables by which a job finds its run, and its warm process."""
        if not self.warm_start:
            return {MARK: self.name}
        return {MARK: self.name, WARM_ADDRESS: self.warm_start.addresses.get(self.jobs[job].preload, "")}

    def is_due(self, job: str) -> bool:
        """Whether the plan has this job, and it has not been done."""
        return job in self.jobs and not (self.work / f"{job}.done").exists()

    def pass_on_warnings(self) -> None:
        """Say, once each, what jobs have left for the user."""
        for path in self.work.glob("*.warning"):
            line = path.read_text(encoding="utf-8")
            if line not in self.shown:
                self.shown.add(line)
                self.say(f"warning: {line}")

    def failures(self, failed: Mapping[str, str]) -> list[str]:
        """One message for each failed experiment. `failed` has what the executor said of each failed job."""
        try:
            check_writable(self.plan.results)
            otherwise = _KILLED
        except OSError as error:  # then no job could leave its cause
            otherwise = explain(error)
        messages: dict[str, str] = {}
        for name in filter(self.is_due, failed):
            path, log = self.work / f"{name}.failed", self.logs / f"{name}.log"
            cause = (path.is_file() and path.read_text(encoding="utf-8")) or failed[name] or otherwise
            who = ", ".join(self.jobs[name].experiments) or "the report"
            rule = name.partition("-")[0]
            messages.setdefault(
                who, f"error: {who} failed in {rule}: {cause}" + (f"\n(log: {log})" if log.exists() else "")
            )
        lines = list(messages.values())[:MOST_FAILURES]
        if others := list(messages)[MOST_FAILURES:]:
            lines.append(f"Also failed: {', '.join(others)}.")
        return lines

    def close(self) -> None:
        """Note which parts exist, so that the next plan need not read them and can name any that vanish."""
        if self.warm_start:
            self.warm_start.stop()
        if self.watchdog:
            if not any(self.work.glob("*.progress")):  # every job has come to its own end
                self.watchdog.kill()
            self.watchdog.communicate()
            self.watchdog = None
        if self.held:
            with self.held:
                self.pass_on_warnings()
                shutil.rmtree(self.work / "memo", ignore_errors=True)
                for stage in STAGES:
                    scan(self.plan.results / "store", stage, self.plan.digests)
                self.plan.digests.save()
