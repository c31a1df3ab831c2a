"""Lets a published file be a rule's output. This is the one place that patches Snakemake.

Our jobs replace these files atomically, under a lock that dies with its process. Snakemake has no such kind
of output, and the nearest, `update`, fails the fault tests in two ways:

- It copies a backup before the job, and copies that back after a failure. On a full disk this puts a
  truncated copy in place of the last good cube.
- Its lock on the file outlives a killed run, so the same command would not carry on.

`pyproject.toml` bounds Snakemake to the minor version that these tests have passed with.
"""

import os
from typing import Any


def leave_to_job(workflow: Any, paths: list[str], *, is_stale: bool) -> None:
    """Have Snakemake run the job for these outputs if they are stale, and never touch them itself.

    Call it while the graph is built. Manifests say what is stale; dates and Snakemake's records do not.
    """
    from snakemake.io import IOFile

    persistence = workflow.persistence
    if not hasattr(persistence, "atomic_outputs"):
        _exempt_atomic_outputs(persistence)
    persistence.atomic_outputs.update(paths)
    if is_stale:
        workflow.dag.forcefiles.update(paths)
    else:
        for path in paths:
            persistence.cleanup_metadata(IOFile(path))


def _exempt_atomic_outputs(persistence: Any) -> None:
    atomic: set[str] = set()
    backup, restore = persistence.backup_output, persistence.restore_output
    outputs_to_lock = persistence.all_outputfiles
    persistence.atomic_outputs = atomic
    persistence.backup_output = lambda file: str(file) in atomic or backup(file)
    persistence.restore_output = lambda file: os.path.exists(file) if str(file) in atomic else restore(file)
    persistence.all_outputfiles = lambda: (file for file in outputs_to_lock() if file not in atomic)
