"""What -F, -R and -f mean for a plan. Stored units are no rule's output, so Snakemake cannot force them."""

import os
from argparse import Namespace

from selftrain.core.errors import UserError
from selftrain.core.task import STAGES
from selftrain.pipeline.config.locations import RESULTS
from selftrain.pipeline.config.parser import Config
from selftrain.pipeline.plan.jobs import published_file, publishing_jobs


def forced_work(options: Namespace | None, config: Config) -> tuple[str | None, list[str]]:
    """The first stage to compute again, if any, and the jobs that are to publish their files again."""
    if options is None:
        return None, []
    if options.forceall or options.rulegraph:  # the graph of rules is that of a whole run
        return STAGES[0], []

    names = {*(options.forcerun or ()), *(options.targets if options.force else ())}
    paths = set(map(os.path.abspath, names))
    if any(path.startswith(os.path.abspath(RESULTS / ".work")) for path in paths):
        raise UserError("A flag file cannot be forced. Name its rule, as in `-R train`.")
    jobs = [
        job
        for job in publishing_jobs(config)
        if job.partition("-")[0] in names or os.path.abspath(RESULTS / published_file(job)) in paths
    ]
    return next((stage for stage in STAGES if stage in names), None), jobs
