"""One run's hold on the results folder: its lock, its work lists and its warm processes."""

import shutil
import sys
import time
import uuid
from collections.abc import Callable, Collection

from selftrain.core.task import STAGES
from selftrain.pipeline.planning.jobs import job_table
from selftrain.pipeline.planning.plan import Plan
from selftrain.pipeline.running.warm import WarmStart
from selftrain.pipeline.running.worklists import write_work
from selftrain.pipeline.store.index import scan
from selftrain.pipeline.store.lock import Lock


class Launch:
    """It writes nothing until it is opened."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.jobs = plan, job_table(plan)
        self.name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        self.work = plan.results / ".work" / self.name
        self.say: Callable[[str], None] = lambda line: print(line, file=sys.stderr)
        self.said: set[str] = set()  # the jobs' notices
        self.lock: Lock | None = None
        self.warm_start: WarmStart | None = None

    def open(self, jobs: Collection[str]) -> None:
        """Take the folder, write the work lists, and start loading what these of the jobs need."""
        if self.lock:
            return
        self.lock = Lock(self.plan.results)
        self.say(self.plan.announcement(jobs))
        for notice in self.plan.notices():
            self.say(f"warning: {notice}")
        write_work(self.plan, self.jobs, self.work)
        if self.plan.site.warm:
            self.warm_start = WarmStart(self.work / "code", {self.jobs[name].preload for name in jobs})

    def pass_on_notices(self) -> None:
        """Say, once each, what jobs have left for the user."""
        for path in self.work.glob("*.notice"):
            if (line := path.read_text(encoding="utf-8")) not in self.said:
                self.said.add(line)
                self.say(f"warning: {line}")

    def close(self) -> None:
        """Note which parts exist, so that the next plan need not read them and can name any that vanish."""
        if self.warm_start:
            self.warm_start.stop()
        if self.lock:
            self.pass_on_notices()
            shutil.rmtree(self.work / "memo", ignore_errors=True)
            for stage in STAGES:
                scan(self.plan.results / "store", stage, self.plan.digests)
            self.plan.digests.save()
