"""Follows a run through the events that Snakemake logs."""

import logging
import re

from snakemake_interface_logger_plugins.common import LogEvent


class Events(logging.Handler):
    """`finished` and `failed` are by job name. `failed` has the executor's reason, where it knows one."""

    def __init__(self, scheduled: dict[int, str]) -> None:
        super().__init__()
        self.scheduled = scheduled  # the jobs that the targets need, by Snakemake's id
        self.finished: list[str] = []
        self.failed: dict[str, str] = {}
        logging.getLogger("snakemake.logging").addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        fields = vars(record)
        if name := self.scheduled.get(fields.get("job_id", fields.get("jobid", -1))):
            if fields.get("event") == LogEvent.JOB_FINISHED:
                self.finished.append(name)
            elif fields.get("event") == LogEvent.JOB_ERROR:
                advice = r"sbatch call:|Detailed failure|For further error details"
                self.failed[name] = re.split(advice, fields["rule_msg"] or "")[0].strip()
