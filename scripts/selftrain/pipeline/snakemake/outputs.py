"""Lets a published file be a rule's output. This uses Snakemake's internals, which tests pin."""

import os
from typing import Any


def take_charge(workflow: Any, path: str, *, stale: bool) -> None:
    """Have Snakemake make `path` if it is `stale`, and else leave it be. Call it as the graph is built.

    Stamps say whether the file is stale, and neither its date nor Snakemake's records do. Its job replaces
    it atomically, whereas Snakemake would copy a backup over it after a failure, or delete it. And
    Snakemake's lock on it would outlive a killed run, which the lock of the results folder does not.
    """
    from snakemake.io import IOFile

    records = workflow.persistence
    if stale:
        workflow.dag.forcefiles.add(path)
    else:
        records.cleanup_metadata(IOFile(path))
    if not hasattr(records, "published"):
        ours = records.published = set()
        backup, restore, outputs = records.backup_output, records.restore_output, records.all_outputfiles
        records.backup_output = lambda file: str(file) in ours or backup(file)
        records.restore_output = lambda file: os.path.exists(file) if str(file) in ours else restore(file)
        records.all_outputfiles = lambda: (file for file in outputs() if file not in ours)
    records.published.add(path)
