import io
import logging

import in_process
import pytest
from rich.console import Console
from snakemake_interface_logger_plugins.common import LogEvent

from selftrain.cli.progress import Watcher
from selftrain.core.text import duration
from selftrain.pipeline.jobs.launch import Launch
from selftrain.pipeline.plan.jobs import seconds_left
from selftrain.pipeline.snakemake.events import Events

LARGE = {"M": [0, 3000], "N": 300, "init": "near_truth", "trials": 20_000}


@pytest.mark.parametrize("gpus", [0, 1])
def test_the_bar_follows_snakemakes_events_and_the_pace_but_gives_no_time_for_a_gpu(tmp_path, gpus):
    launch = Launch(in_process.plan(tmp_path, {"a": LARGE}, gpus=gpus))
    scheduled = dict(enumerate(launch.jobs))
    watcher = Watcher(launch, launch.jobs, Events(scheduled).finished, Console(file=io.StringIO()))
    finished = range(len(scheduled) // 2)
    for number in finished:
        event = {"event": LogEvent.JOB_FINISHED, "job_id": number}
        logging.getLogger("snakemake.logging").warning("Finished", extra=event)
    watcher.stop()
    whole = seconds_left(launch.jobs, 1, {})
    spent = sum(launch.jobs[scheduled[number]].seconds for number in finished)
    share, text = watcher.measure(elapsed=3 * spent)  # a machine three times as slow
    assert text.startswith(f"{len(finished)}/{len(scheduled)} jobs")
    if gpus:
        assert "left" not in text
    else:
        assert share == pytest.approx(spent / whole, rel=0.05)
        assert any(f"about {duration(pace * (whole - spent))} left" in text for pace in (2.9, 2.95, 3))
