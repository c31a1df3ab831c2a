"""Lets a published file be a rule's output, on our terms. This uses Snakemake's internals, which tests pin."""

import os
from typing import Any


def take_charge(workflow: Any, path: str) -> None:
    """Have Snakemake make `path` again, and otherwise leave it alone. Call it while the graph is built.

    Stamps say that the file is stale, whatever its date. Its job replaces it atomically, whereas Snakemake
    would copy a backup over it after a failure, or delete it. And Snakemake's lock on it would outlive a killed
    run, which the lock of the results folder does not.
    """
    workflow.dag.forcefiles.add(path)
    records = workflow.persistence
    if not hasattr(records, "published"):
        ours = records.published = set()
        backup, restore, outputs = records.backup_output, records.restore_output, records.all_outputfiles
        records.backup_output = lambda file: str(file) in ours or backup(file)
        records.restore_output = lambda file: os.path.exists(file) if str(file) in ours else restore(file)
        records.all_outputfiles = lambda: (file for file in outputs() if file not in ours)
    records.published.add(path)
